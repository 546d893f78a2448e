"""Putting records that come by block into the order of their utterances, through a file."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

_Record = TypeVar("_Record")


class Spool(Mapping[Any, _Record]):
    """Records by key, iterated in rising order. Memory holds only where each one lies.

    The file has no name, and only this object ever reads it.
    """

    def __init__(self, records: Iterable[tuple[Any, _Record]], folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._offsets: dict[Any, int] = {}
        for key, record in records:
            self._offsets[key] = self._file.tell()
            pickle.dump(record, self._file)

    def __getitem__(self, key: Any) -> _Record:
        self._file.seek(self._offsets[key])
        record: _Record = pickle.load(self._file)
        return record

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(self._offsets))

    def __len__(self) -> int:
        return len(self._offsets)

    def __del__(self) -> None:
        self._file.close()
