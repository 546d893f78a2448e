"""What was learnt from the user's files, kept for as long as each file stays the same."""

import errno
import json
import os
import stat
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from retrellis.errors import RetrellisError
from retrellis.files import LEGACY_ENCODING, changed_at, digest_file, write_text
from retrellis.parallel import ordered_map

_VERSION = 5
# A second change within one tick of the file system's clock would leave the same times.
_SETTLING_NANOSECONDS = 50_000_000

_is_nfs: dict[int, bool] = {}  # by device


class FileCache:
    """A cache of answers to questions about files.

    A file is the same while its size, inode and both times are, whatever link leads to it. No
    program can set the change time back, so an edit that keeps the modification time is noticed.
    Windows has no such time.

    Answers must be plain JSON and depend on the files' content alone. Errors are not kept.
    """

    def __init__(self, path: Path | None, others: Sequence[Path] = ()) -> None:
        """Open the cache at `path`, if any. `others` are read at the first miss, never written."""
        self._path = path
        self._stored = _load(path) if path else {}
        self._used: dict[str, Any] = {}
        self._unread = [other for other in others if other != path]
        self._borrowed: dict[str, Any] = {}
        self._borrowing = threading.Lock()

    def get(self, question: str, files: Sequence[Path], answer: Callable[[], Any]) -> Any:
        """Recall or compute `answer()`. Without `files`, it is computed every time."""
        if not files:
            return answer()
        states = [fresh_status(file) for file in files]
        key = " ".join([question, *map(_identity, map(str, files), states)])
        if not self._recall(key):
            return self._learn(key, max(map(changed_at, states)), answer)
        return self._used[key]

    def get_each(
        self, question: str, paths: Sequence[str], answer: Callable[[str], Any]
    ) -> list[Any]:
        """Give `answer(path)` for each path, or the RetrellisError or OSError that it raised.

        Only files that are not known go to threads, and each only once.
        """
        if encoding := LEGACY_ENCODING.get():  # the text in a file depends on it
            question = f"{question} in {encoding}"
        answers: list[Any] = [None] * len(paths)
        unknown: dict[str, tuple[int, list[int]]] = {}  # the change time, and indices in `paths`
        for index, path in enumerate(paths):
            try:
                state = fresh_status(path)
                if not stat.S_ISREG(state.st_mode):  # reading a pipe might never end
                    raise OSError(errno.EINVAL, "Not a regular file")
            except OSError as cause:
                answers[index] = cause
                continue
            if self._recall(key := f"{question} {_identity(path, state)}"):
                answers[index] = self._used[key]
            else:
                unknown.setdefault(key, (changed_at(state), []))[1].append(index)

        def learn(key: str) -> Any:
            changed, indices = unknown[key]
            try:
                return self._learn(key, changed, lambda: answer(paths[indices[0]]))
            except (RetrellisError, OSError) as cause:
                return cause.with_traceback(None)

        learnt = ordered_map(learn, unknown, os.cpu_count() or 1)
        for (_, indices), found in zip(unknown.values(), learnt, strict=True):
            for index in indices:
                answers[index] = found
        return answers

    def digest(self, file: Path) -> str:
        return str(self.get("digest", [file], lambda: digest_file(file)))

    def save(self) -> None:
        if self._path and self._used.keys() != self._stored.keys():
            write_text(self._path, json.dumps({"version": _VERSION, "files": self._used}))

    def _recall(self, key: str) -> bool:
        """Tell whether an answer is known, and if so mark it as in use."""
        if key in self._stored:
            self._used[key] = self._stored[key]
        elif key not in self._used:
            with self._borrowing:
                while self._unread and key not in self._borrowed:
                    self._borrowed |= _load(self._unread.pop(0))
            if key not in self._borrowed:
                return False
            self._used[key] = self._borrowed[key]
        return True

    def _learn(self, key: str, changed: int, answer: Callable[[], Any]) -> Any:
        is_settled = time.time_ns() - changed > _SETTLING_NANOSECONDS
        found = answer()
        if is_settled:
            self._used[key] = found
        return found


def fresh_status(path: str | os.PathLike[str]) -> os.stat_result:
    """Look at a file. NFS answers from a cache up to a minute old, until the file is opened."""
    state = os.stat(path)  # noqa: PTH116  (a Path for each would double the time)
    if state.st_dev not in _is_nfs:
        _is_nfs[state.st_dev] = _file_system(Path(path)).startswith("nfs")
    if _is_nfs[state.st_dev] and stat.S_ISREG(state.st_mode):
        with Path(path).open("rb", buffering=0) as stream:
            return os.fstat(stream.fileno())
    return state


def _file_system(path: Path) -> str:
    """Name the kind of file system on which a file lies, such as ext4 or nfs4."""
    import psutil  # late: most jobs look at no file of the user's

    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    real = path.resolve()
    return next((kinds[place] for place in (real, *real.parents) if place in kinds), "")


def _identity(path: str, state: os.stat_result) -> str:
    """Identify a file's content without its device, whose number differs between mounts.

    Where a file system has no inodes or no fine clock, the path counts too.
    """
    identity = f"{state.st_ino}:{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}"
    is_telling = state.st_ino and state.st_ctime_ns % 1_000_000_000
    return identity if is_telling else f"{identity}:{Path(path).absolute()}"


def _load(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        match json.loads(path.read_bytes()):
            case {"version": version, "files": dict(answers)} if version == _VERSION:
                return answers
    return {}
