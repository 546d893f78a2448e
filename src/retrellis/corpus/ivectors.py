"""The user's i-vectors: one for each utterance or speaker, or online, a row for each period."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from retrellis.formats.kaldi_scp import Location, index_ark, load_many, read_scp
from retrellis.formats.label_folders import suffix_of

_AT_ONCE = 256  # utterances


class IvectorTable:
    def __init__(self, path: Path, *, allow_commands: bool) -> None:
        self.path = path
        self._places = dict(read_scp(path) if suffix_of(path) == ".scp" else index_ark(path))
        self._allow_commands = allow_commands

    def files(self) -> set[Path]:
        return {self.path, *(Path(place.path) for place in self._places.values())}

    def rows(self, keys: Sequence[tuple[str, str]]) -> Iterator[NDArray[np.float32] | None]:
        """For each id and speaker, a (rows, width) matrix: the utterance's, or the speaker's."""
        for first in range(0, len(keys), _AT_ONCE):
            places = [self._find(*key) for key in keys[first : first + _AT_ONCE]]
            found = [place for place in places if place is not None]
            values = iter(load_many(found, allow_commands=self._allow_commands))
            for place in places:
                yield None if place is None else np.atleast_2d(next(values)).astype(np.float32)

    def _find(self, id: str, speaker: str) -> Location | None:
        return self._places.get(id) or self._places.get(speaker)
