"""Sorting records that come block by block, in bounded memory."""

import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

_Record = TypeVar("_Record")
_BYTES_IN_MEMORY = 2**22


class Spool(Mapping[Any, _Record]):
    """Records by key, iterated in rising order.

    Many records go to a nameless temporary file, which only this object ever reads.
    """

    def __init__(self, records: Iterable[tuple[Any, _Record]], folder: Path | None = None) -> None:
        directory = str(folder) if folder else None
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=directory)  # noqa: SIM115
        self._reading = threading.Lock()
        self._offsets: dict[Any, int] = {}
        for key, record in records:
            self._offsets[key] = self._file.tell()
            pickle.dump(record, self._file)

    def __getitem__(self, key: Any) -> _Record:
        with self._reading:
            self._file.seek(self._offsets[key])
            record: _Record = pickle.load(self._file)
        return record

    def __contains__(self, key: object) -> bool:
        return key in self._offsets

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(self._offsets))

    def __len__(self) -> int:
        return len(self._offsets)

    def __del__(self) -> None:
        self._file.close()


class OrderedSpool(Spool[_Record]):
    """Records by key, iterated in the order in which they came."""

    def __iter__(self) -> Iterator[Any]:
        return iter(self._offsets)


class SpooledLists(Mapping[Any, list[_Record]]):
    """The records that have each key. Only neighbours with one key are in memory together."""

    def __init__(self, records: Iterable[tuple[Any, _Record]]) -> None:
        self._runs = defaultdict[Any, list[int]](list)

        def numbered_runs() -> Iterator[tuple[int, list[_Record]]]:
            for number, (key, run) in enumerate(groupby(records, itemgetter(0))):
                self._runs[key].append(number)
                yield number, [record for _, record in run]

        self._spool = Spool(numbered_runs())

    def __getitem__(self, key: Any) -> list[_Record]:
        if key not in self._runs:
            raise KeyError(key)
        return [record for number in self._runs[key] for record in self._spool[number]]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)
