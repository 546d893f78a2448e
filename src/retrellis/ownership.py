"""Keeping the user's files safe: we replace only what we wrote and nobody changed, never an input.

A folder's ledger holds the digest of each file that we wrote there, and its writer. A writer is a
command, and perhaps a part of its work after a slash, as in `run/tables`. A file is read only
when it is about to be replaced or removed.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import count, islice
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple, Self

from retrellis.errors import RetrellisError, refuse_newer
from retrellis.file_names import Spellings
from retrellis.files import (
    changed_at,
    digest_bytes,
    digest_file,
    exclusively,
    move_file,
    partial_file,
    write_text,
)

LEDGER = ".published"
NO_WRITER = ""  # in a ledger of version 1, which did not name them

_VERSION = 2
_HEADING = json.dumps({"version": _VERSION}) + "\n"
_ANY_CONTENT = "*"  # in place of a digest, while a job is writing the file
_MOST_LISTED = 10
_FILES_AT_ONCE = 64  # for which the ledger is locked once


class InputFiles:
    """The files that a command reads, under whatever name or link. A folder means all below it."""

    def __init__(self, paths: Iterable[str | Path] = ()) -> None:
        """Keep `paths`, which are not iterated until an existing file is at stake."""
        self._paths = paths

    def __contains__(self, path: Path) -> bool:
        if not path.is_file() or not self._identities:
            return False
        places = (path, *path.resolve().parents)
        return any(_identity(place) in self._identities for place in places)

    def refuse(self, *outputs: Path) -> None:
        """Raise if an output is an input. A file that the user names needs no other check."""
        for path in outputs:
            if path in self:
                raise RetrellisError(f"the output would replace the input {path}; name another")

    @cached_property
    def _identities(self) -> set[tuple[int, int]]:
        return {identity for identity in map(_identity, self._paths) if identity}


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116  (a Path for each would double the time)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


class LedgerEntry(NamedTuple):
    writer: str
    digests: frozenset[str]  # more than one only until the writer has finished


class Obstacle(Enum):
    """Why a file is not a writer's to replace. The value follows the file's name in a message."""

    INPUT = "is an input"
    EDITED = "was changed after retrellis wrote it"
    FOREIGN = "was not written by retrellis"
    OTHER_COMMAND = "was written by another retrellis command"


class Ledger:
    """What we wrote below a folder. A lost ledger makes nothing ours.

    Several processes may change one ledger at a time, as long as they write different files.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / LEDGER
        self.entries = self._read()

    def other_spellings(self, name: str) -> list[str]:
        """List the other names under which a file was entered, as before Anna/ became anna/."""
        return [other for other in self._spellings.others(name) if other in self.entries]

    def entry(self, name: str) -> LedgerEntry | None:
        """Find a file's entry, under any spelling that this file system takes for its name."""
        names = [*self.other_spellings(name), name]
        found = [self.entries[spelling] for spelling in names if spelling in self.entries]
        if not found:
            return None
        digests = frozenset(digest for entry in found for digest in entry.digests)
        return LedgerEntry(found[-1].writer, digests)

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.folder, self.entries)

    def claim_against(self, name: str, writer: str, inputs: InputFiles) -> Obstacle | None:
        """Say why the file is somebody else's. It is not read, so edits go unnoticed."""
        path = self.folder / name
        if not os.path.lexists(path):
            return None
        entry = self.entry(name)
        if path in inputs:
            return Obstacle.INPUT
        if entry is None or not path.is_file():
            return Obstacle.FOREIGN
        if command_of(entry.writer) not in (NO_WRITER, command_of(writer)):
            return Obstacle.OTHER_COMMAND
        return None

    def obstacle(self, name: str, writer: str, inputs: InputFiles) -> Obstacle | None:
        """Say why `writer` may not replace or remove the file, or return None if it may."""
        path = self.folder / name
        if claim := self.claim_against(name, writer, inputs):
            return claim
        entry = self.entry(name) if path.exists() else None
        if entry is None or _ANY_CONTENT in entry.digests:
            return None
        return None if digest_file(path) in entry.digests else Obstacle.EDITED

    def may_have_changed(self, name: str) -> bool:
        """Tell, without reading it, whether a file may have changed since the ledger last did."""
        return changed_at((self.folder / name).stat()) >= self._path.stat().st_mtime_ns

    def announce(self, writer: str, digests: Mapping[str, str]) -> None:
        """Enter files before they appear, so that a crash cannot make them look edited."""
        with self._locked(), self._path.open("ab") as journal:
            if not journal.tell():
                journal.write(_HEADING.encode())
            journal.write(b"\n")  # a crash may have cut the last line short
            for name, digest in digests.items():
                journal.write(_line(name, digest, writer).encode())
                _add(self.entries, name, digest, writer)

    def settle(self, writer: str, digests: Mapping[str, str], dropped: Iterable[str] = ()) -> None:
        """Record what the files now hold, and forget the names in `dropped`."""
        if not digests and not self._path.exists():
            return
        with self._locked():
            self.entries = self._read()
            for name in dropped:
                self.entries.pop(name, None)
            for name, digest in digests.items():
                self.entries[name] = LedgerEntry(writer, frozenset([digest]))
            lines = (
                _line(name, digest, entry.writer)
                for name, entry in sorted(self.entries.items())
                for digest in sorted(entry.digests)
            )
            if self.entries:
                write_text(self._path, _HEADING + "".join(lines))
            else:
                self._path.unlink(missing_ok=True)

    def _read(self) -> dict[str, LedgerEntry]:
        entries: dict[str, LedgerEntry] = {}
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError):  # a line that a crash cut short
                    match json.loads(line):
                        case {"version": int(version)}:
                            refuse_newer(self._path, version, _VERSION)
                        case [str(name), str(digest)]:
                            _add(entries, name, digest, NO_WRITER)
                        case [str(name), str(digest), str(writer)]:
                            _add(entries, name, digest, writer)
        return entries

    def _locked(self) -> AbstractContextManager[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        return exclusively(self.folder / f"{LEDGER}.lock")


def command_of(writer: str) -> str:
    return writer.partition("/")[0]


def _line(name: str, digest: str, writer: str) -> str:
    return json.dumps([name, digest, writer]) + "\n"


def _add(entries: dict[str, LedgerEntry], name: str, digest: str, writer: str) -> None:
    earlier = entries[name].digests if name in entries else frozenset()
    entries[name] = LedgerEntry(writer, earlier | {digest})


def refuse_obstacles(obstacles: Mapping[Path, Obstacle], advice: str) -> None:
    """Raise if any file is in the way, naming each and why it stays."""
    if not obstacles:
        return
    lines = [f"  {path} {obstacle.value}" for path, obstacle in obstacles.items()]
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"  and {len(lines) - _MOST_LISTED} more"]
    heading = "These files are in the way, and retrellis will not overwrite them:"
    raise RetrellisError("\n".join([heading, *lines, advice]))


@contextmanager
def recording(paths: Iterable[Path], writer: str) -> Iterator[None]:
    """Enter in their folders' ledgers the files that the block writes by its own means.

    The caller has made sure that nothing is in their way.
    """
    ledgers = {path: Ledger(path.parent) for path in paths}
    for path, ledger in ledgers.items():
        ledger.announce(writer, {path.name: _ANY_CONTENT})
    try:
        yield
    finally:
        for path, ledger in ledgers.items():
            digests = {path.name: digest_file(path)} if path.is_file() else {}
            ledger.settle(writer, digests, [path.name])


def _stand_in(name: str, number: int) -> str:
    path = PurePosixPath(name)
    return str(path.with_stem(f"{path.stem}.new{number if number > 1 else ''}"))


def _stand_ins(ledger: Ledger, name: str) -> list[str]:
    """List the files that we wrote because `name` had to be kept."""
    names = []
    for number in count(1):
        other = _stand_in(name, number)
        if other in ledger.entries:
            names.append(other)
        elif not os.path.lexists(ledger.folder / other):
            break
    return names


def current_path(folder: Path, name: str) -> Path:
    """Find our latest version of a file, which lies beside it if it had to be kept."""
    if (folder / _stand_in(name, 1)).exists():
        for other in _stand_ins(Ledger(folder), name):
            if (folder / other).exists():
                return folder / other
    return folder / name


@dataclass
class Receipt:
    """What a publisher wrote, removed and kept, as names below its folder."""

    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: dict[str, Obstacle] = field(default_factory=dict)
    stand_ins: dict[str, str] = field(default_factory=dict)  # by the name of the kept file


class Publisher:
    """Writes files below a folder, but keeps any that is not its writer's to replace.

    With `removes_rest`, what the same writer wrote before, and has not written now, is stale and
    is removed at the end.
    """

    def __init__(
        self, folder: Path, writer: str, inputs: InputFiles, *, removes_rest: bool = False
    ) -> None:
        self.folder, self.receipt = folder, Receipt()
        self._writer, self._inputs, self._removes_rest = writer, inputs, removes_rest
        self._ledger = Ledger(folder)
        self._digests: dict[str, str] = {}  # of the files that are up to date
        self._dropped: set[str] = set()
        self._spared: set[str] = set()
        self._claimed = Spellings(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is not None:
            return
        if self._removes_rest:
            for name, entry in sorted(self._ledger.entries.items()):
                is_met = name in self._digests or name in self.receipt.kept
                if entry.writer == self._writer and not is_met and name not in self._spared:
                    self.withdraw(name)
        self._ledger.settle(self._writer, self._digests, self._dropped)
        self.receipt.written = list(self._digests)

    def obstacle(self, name: str) -> Obstacle | None:
        return self._ledger.obstacle(name, self._writer, self._inputs)

    @contextmanager
    def open(self, name: str, *, or_beside: bool = True) -> Iterator[BinaryIO]:
        """Give a seekable stream whose bytes become the file when the block ends.

        With `or_beside`, the new version of a kept `a.tsv` becomes `a.new.tsv`.
        """
        with partial_file(self.folder) as stream:
            yield stream
            stream.close()
            self._place(Path(stream.name), name, or_beside)

    @contextmanager
    def staging(self, name: str, *, or_beside: bool = True) -> Iterator[Path]:
        """Do as `open` does, for a function that takes the path to write."""
        with partial_file(self.folder) as stream:
            stream.close()  # Windows lets nothing replace or move a file that is open
            yield Path(stream.name)
            self._place(Path(stream.name), name, or_beside)

    def write_text(self, name: str, text: str) -> None:
        with self.open(name) as stream:
            stream.write(text.encode())

    def write_many(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Write files by name as `open` would without `or_beside`, but sooner."""
        remaining = iter(files)
        while batch := dict(islice(remaining, _FILES_AT_ONCE)):
            new = {}
            for name, content in batch.items():
                self._claimed.claim(name)
                if not os.path.lexists(f"{self.folder}/{name}"):
                    new[name] = digest_bytes(content)
                elif not self._keep_if_same(name, content):
                    with self.open(name, or_beside=False) as stream:
                        stream.write(content)
            if new:
                self._ledger.announce(self._writer, new)
            for folder in {name.rpartition("/")[0] for name in new}:
                (self.folder / folder).mkdir(parents=True, exist_ok=True)
            for name, digest in new.items():
                with partial_file(self.folder) as stream:
                    stream.write(batch[name])
                    stream.close()
                    move_file(Path(stream.name), self.folder / name)
                self._note_current(name, digest)

    def copy(self, source: Path, name: str, *, or_beside: bool = True) -> None:
        with source.open("rb") as original, self.open(name, or_beside=or_beside) as stream:
            shutil.copyfileobj(original, stream)

    def spare(self, is_current: Callable[[str], bool]) -> list[str]:
        """Keep those of the writer's earlier files that are not stale, and return their names."""
        names = (
            name for name, entry in self._ledger.entries.items() if entry.writer == self._writer
        )
        self._spared = {
            name for name in names if is_current(name) and (self.folder / name).exists()
        }
        return sorted(self._spared)

    def disown(self, name: str) -> None:
        """Make a file the user's for good."""
        self._ledger.entries.pop(name, None)
        self._dropped.add(name)

    def withdraw(self, name: str) -> None:
        """Remove a file if it is ours and unchanged, with the folders that this leaves empty."""
        path = self.folder / name
        if name not in self._ledger.entries or not _is_below(name):
            return
        if obstacle := self.obstacle(name):
            self.receipt.kept[name] = obstacle
            return
        self.disown(name)
        with suppress(FileNotFoundError):
            path.unlink()
            self.receipt.removed.append(name)
        with suppress(OSError):  # the first folder that is not empty
            for parent in Path(name).parents[:-1]:
                (self.folder / parent).rmdir()

    def _place(self, staged: Path, name: str, or_beside: bool) -> None:
        self._claimed.claim(name)
        digest, stand_in = digest_file(staged), None
        if obstacle := self._put(staged, name, digest):
            self.receipt.kept[name] = obstacle
            entry = self._ledger.entry(name)
            is_outdated = entry is None or digest not in entry.digests
            if or_beside and is_outdated:
                names = (_stand_in(name, number) for number in count(1))
                stand_in = next(other for other in names if not self._put(staged, other, digest))
                self.receipt.stand_ins[name] = stand_in
        if not or_beside:
            return
        for other in _stand_ins(self._ledger, name):
            if other != stand_in:
                self.withdraw(other)
                self.disown(other)
                self.receipt.kept.pop(other, None)

    def _put(self, staged: Path, name: str, digest: str) -> Obstacle | None:
        path = self.folder / name
        obstacle = self.obstacle(name)
        if not has_content(path, staged, digest):
            if obstacle:
                return obstacle
            self._ledger.announce(self._writer, {name: digest})
            path.parent.mkdir(parents=True, exist_ok=True)
            move_file(staged, path)
        elif obstacle is Obstacle.OTHER_COMMAND or (obstacle and not self._ledger.entry(name)):
            return None  # it is right as it is, but does not become ours
        self._note_current(name, digest)
        return None

    def _keep_if_same(self, name: str, content: bytes) -> bool:
        """Tell whether this writer has written just this content before, and it is still there."""
        path, digest = self.folder / name, digest_bytes(content)
        if self._ledger.entries.get(name) != LedgerEntry(self._writer, frozenset([digest])):
            return False
        if not path.is_file() or path.read_bytes() != content:
            return False
        self._note_current(name, digest)
        return True

    def _note_current(self, name: str, digest: str) -> None:
        self._digests[name] = digest
        for former in self._ledger.other_spellings(name):  # or it would be withdrawn as stale
            self.disown(former)


def has_content(path: Path, staged: Path, digest: str) -> bool:
    """Say whether `path` already holds what `staged` does, which has this digest."""
    if not path.is_file() or path.stat().st_size != staged.stat().st_size:
        return False
    return digest_file(path) == digest


def _is_below(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def obstacles_to_results(
    folder: Path, needed: Iterable[str], writer: str, inputs: InputFiles
) -> dict[Path, Obstacle]:
    """Find the named files that exist, but that this writer did not write.

    One that we wrote is no obstacle even if it was edited or is an input, since it can be kept.
    """
    ledger, obstacles = Ledger(folder), {}
    for name in needed:
        if claim := ledger.claim_against(name, writer, InputFiles()):
            obstacles[folder / name] = Obstacle.INPUT if folder / name in inputs else claim
    return obstacles
