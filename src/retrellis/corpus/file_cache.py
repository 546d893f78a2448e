"""What was learnt from the user's files, kept for as long as each file stays the same."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from retrellis.files import digest_file, write_text

_VERSION = 1
# A second change within one tick of the file system's clock would leave the same times.
_SETTLING_NANOSECONDS = 50_000_000


class FileCache:
    """A file is the same while its size, inode and both times are. No program can set the
    change time back, so an edit that keeps the modification time is noticed too.
    """

    def __init__(self, path: Path | None) -> None:
        """Without a `path`, nothing is kept."""
        self._path = path
        self._stored: dict[str, Any] = {}
        self._used: dict[str, Any] = {}
        with suppress(OSError, ValueError):
            content = json.loads(path.read_bytes() if path else "")
            self._stored = content["files"] if content["version"] == _VERSION else {}

    def get(self, question: str, files: Sequence[Path], answer: Callable[[], Any]) -> Any:
        """`answer()`, which must depend on `files` alone and be plain JSON; errors are not kept."""
        key = "\n".join([question, *(str(file.absolute()) for file in files)])
        stats = [file.stat() for file in files]
        state = [[one.st_size, one.st_ino, one.st_mtime_ns, one.st_ctime_ns] for one in stats]
        entry = self._stored.get(key)
        if entry is None or entry[0] != state:
            now = time.time_ns()
            settled = all(now - one.st_ctime_ns > _SETTLING_NANOSECONDS for one in stats)
            entry = [state if settled and stats else None, answer()]
        self._used[key] = entry
        return entry[1]

    def digest(self, file: Path) -> str:
        return str(self.get("digest", [file], lambda: digest_file(file)))

    def save(self) -> None:
        if self._path and self._used != self._stored:
            write_text(self._path, json.dumps({"version": _VERSION, "files": self._used}))
