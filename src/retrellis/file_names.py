"""Names of files that mean the same on Linux, macOS and Windows."""

import os
import re
import sys
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from retrellis.errors import RetrellisError

ON_WINDOWS = sys.platform == "win32"

_WINDOWS_SIGNS = re.compile(r'[<>:"|?*\\]')
_WINDOWS_DEVICE = re.compile(r"(?:^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(?=[./]|$)", re.I)


def windows_fault(name: str) -> str | None:
    """On Windows, say why a relative path, with slashes, cannot be that of a file."""
    if not ON_WINDOWS:
        return None
    if sign := _WINDOWS_SIGNS.search(name):
        return f"Windows allows no {sign[0]} in a name"
    if device := _WINDOWS_DEVICE.search(name):
        return f"Windows keeps the name {device[1]} for a device"
    if re.search(r"[. ]/", name):
        return "Windows drops a dot or a space from the end of a folder's name"
    return None


def without_windows_signs(name: str) -> str:
    """On Windows, put _ for each character that no file's name may hold."""
    return _WINDOWS_SIGNS.sub("_", name) if ON_WINDOWS else name


def relative_name(path: str | Path, start: str | Path) -> str:
    """Give the way from a folder to a path, with slashes. To another drive it is the whole path."""
    try:
        way = os.path.relpath(path, start)
    except ValueError:
        way = os.fspath(path)
    return way.replace(os.path.sep, "/")


def fold(name: str) -> str:
    """Give one spelling to all the names that some file system takes for the same."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).upper().casefold())


def share_a_file(first: Path, second: Path) -> bool:
    """Tell whether paths that differ only in case or composed accents lead to one file here.

    They need not exist. Inodes do not settle it, since some mounts give each spelling its own.
    """
    with suppress(OSError):
        if first.samefile(second):
            return True
    first, second = first.absolute(), second.absolute()
    for depth, (ours, other) in enumerate(zip(first.parts, second.parts, strict=True)):
        if ours != other and not _is_one_name(Path(*first.parts[:depth]), ours, other):
            return False
    return True


def _is_one_name(folder: Path, first: str, second: str) -> bool:
    """Find out, by trying, whether a folder's file system takes two names for the same."""
    existing = next(place for place in (folder, *folder.parents) if place.is_dir())
    with tempfile.TemporaryDirectory(prefix=".", dir=existing) as trial:
        Path(trial, first).touch()
        return Path(trial, second).exists()


class Spellings:
    """Paths below a folder, among which to find those that are one file under several names."""

    def __init__(self, folder: Path, names: Iterable[str] = ()) -> None:
        self._folder = folder
        self._by_folded = defaultdict[str, list[str]](list)
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        if name not in (spellings := self._by_folded[fold(name)]):
            spellings.append(name)

    def others(self, name: str) -> list[str]:
        """List the other names that lead to the same file."""
        return [
            other
            for other in self._by_folded.get(fold(name), ())
            if other != name and share_a_file(self._folder / other, self._folder / name)
        ]

    def claim(self, name: str) -> None:
        """Add the name of a file that is to be written, or raise if it would replace another."""
        if others := self.others(name):
            first, second = self._folder / others[0], self._folder / name
            raise RetrellisError(
                f"{first} and {second} would be one file, since this file system ignores case or "
                "how accents are composed; rename one of the two inputs"
            )
        self.add(name)


def refuse_shared_files(folder: Path, names: Iterable[str]) -> None:
    """Raise if two of these paths below a folder would be one file."""
    unique = set(names)
    if len(set(map(fold, unique))) < len(unique):
        spellings = Spellings(folder)
        for name in sorted(unique):
            spellings.claim(name)
