"""Our own container: a ZIP file with a versioned JSON header and a member for each block.

Any member can be read alone, so a job's memory follows its blocks and not the corpus.
"""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from retrellis.errors import FormatError, refuse_newer
from retrellis.files import replacing

VERSION = 2
_Value = TypeVar("_Value")
_HEADER = "header.json"
_DAMAGED = "it is damaged; delete it to have it made again"


class LazyBlocks(Mapping[str, _Value]):
    """A value for each block, which is loaded whenever it is asked for, and never kept."""

    def __init__(self, names: Iterable[str], load: Callable[[str], _Value]) -> None:
        self._names, self._load = dict.fromkeys(names), load

    def __getitem__(self, name: str) -> _Value:
        if name not in self._names:
            raise KeyError(name)
        return self._load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class BlockArchive:
    """An archive that is open for reading. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._zip = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise FormatError(path, None, _DAMAGED) from None
        self.header: dict[str, Any] = json.loads(self.read(_HEADER))
        refuse_newer(path, self.header.pop("version"), VERSION)

    def close(self) -> None:
        """Let go of the file, which Windows cannot replace until then."""
        self._zip.close()

    def names(self) -> list[str]:
        return [name for name in self._zip.namelist() if name != _HEADER]

    def blocks(
        self, names: Iterable[str], decode: Callable[[bytes], _Value], prefix: str = ""
    ) -> LazyBlocks[_Value]:
        return LazyBlocks(names, lambda name: decode(self.read(prefix + name)))

    def read(self, name: str) -> bytes:
        try:
            return self._zip.read(name)
        except (zipfile.BadZipFile, KeyError):
            raise FormatError(self.path, name, _DAMAGED) from None


class BlockArchiveWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        self.header: dict[str, Any] = {"version": VERSION}  # written last, so it may still grow

    def write(self, name: str, data: bytes) -> None:
        self._zip.writestr(zipfile.ZipInfo(name), data)  # with no date, so that bytes repeat


@contextmanager
def write_block_archive(path: Path) -> Iterator[BlockArchiveWriter]:
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        writer = BlockArchiveWriter(archive)
        yield writer
        writer.write(_HEADER, json.dumps(writer.header, sort_keys=True).encode())
