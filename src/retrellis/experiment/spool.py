"""Putting records that come by block into the order of their utterances, through a file."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

_Record = TypeVar("_Record")


class Spool(Mapping[int, _Record]):
    """Records by number, iterated in rising order. Memory holds only where each one lies.

    The file has no name, and only this object ever reads it.
    """

    def __init__(self, records: Iterable[tuple[int, _Record]], folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._offsets: dict[int, int] = {}
        for number, record in records:
            self._offsets[number] = self._file.tell()
            pickle.dump(record, self._file)

    def __getitem__(self, number: int) -> _Record:
        self._file.seek(self._offsets[number])
        record: _Record = pickle.load(self._file)
        return record

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._offsets))

    def __len__(self) -> int:
        return len(self._offsets)

    def __del__(self) -> None:
        self._file.close()
