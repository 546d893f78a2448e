"""Our own container: a ZIP file with a versioned JSON header and a member for each block.

Any member can be read alone, so a job's memory follows its blocks and not the corpus.
"""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from retrellis.errors import FormatError, refuse_newer
from retrellis.files import replacing

VERSION = 2
_HEADER = "header.json"
_DAMAGED = "it is damaged; delete it to have it made again"


class Bundle:
    """Threads may share one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._zip = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise FormatError(path, None, _DAMAGED) from None
        self.header: dict[str, Any] = json.loads(self.read(_HEADER))
        refuse_newer(path, self.header.pop("version"), VERSION)

    def names(self) -> list[str]:
        return [name for name in self._zip.namelist() if name != _HEADER]

    def read(self, name: str) -> bytes:
        try:
            return self._zip.read(name)
        except (zipfile.BadZipFile, KeyError):
            raise FormatError(self.path, name, _DAMAGED) from None


class BundleWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        self.header: dict[str, Any] = {"version": VERSION}  # written last, so it may still grow

    def write(self, name: str, data: bytes) -> None:
        self._zip.writestr(zipfile.ZipInfo(name), data)  # with no date, so that bytes repeat


@contextmanager
def write_bundle(path: Path) -> Iterator[BundleWriter]:
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        writer = BundleWriter(archive)
        yield writer
        writer.write(_HEADER, json.dumps(writer.header, sort_keys=True).encode())
