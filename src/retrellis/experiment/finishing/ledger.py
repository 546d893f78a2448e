"""Files that people edit. A ledger of digests says which are still ours to replace or remove."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from retrellis.errors import refuse_newer
from retrellis.files import digest_file, write_text

_VERSION = 1
_HEADING = json.dumps({"version": _VERSION}) + "\n"


def read_ledger(path: Path) -> dict[str, set[str]]:
    """By name, the digests of what we have written there. A lost ledger makes nothing ours."""
    digests = defaultdict(set)
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # a line that a crash cut short
                if isinstance(entry := json.loads(line), dict):
                    refuse_newer(path, entry["version"], _VERSION)
                else:
                    digests[entry[0]].add(entry[1])
    return digests


class Publisher:
    """Replaces the files below the ledger's folder with a new set, but never one that was edited.

    A file enters the ledger before it appears, so that a crash cannot make it look edited.
    """

    def __init__(self, ledger: Path, *, removes_others: bool = True) -> None:
        self._removes_others = removes_others
        self._ledger, self._root = ledger, ledger.parent
        self._ours = read_ledger(ledger)
        self.written: dict[str, str] = {}  # digests, by name
        self.kept: list[str] = []  # the names of those that somebody changed
        self._rewrite(self._ours)

    def __enter__(self) -> Self:
        return self

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        name, staged = path.relative_to(self._root).as_posix(), self._root / ".publishing"
        with staged.open("w+b") as stream:
            yield stream
        digest = digest_file(staged)
        present = digest_file(path) if path.exists() else None
        if present not in (None, digest, *self._ours[name]):
            self.kept.append(name)
            return
        self.written[name] = digest
        if present != digest:
            with self._ledger.open("a") as journal:
                journal.write(json.dumps([name, digest]) + "\n")
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.replace(path)

    def disown(self, name: str) -> None:
        self._ours.pop(name, None)

    def withdraw(self, name: str) -> None:
        """Remove a file that we once wrote, unless it was edited."""
        path = self._root / name
        if path.is_file() and digest_file(path) in self._ours[name]:
            path.unlink()
            with suppress(OSError):  # the first folder that is not empty
                for folder in Path(name).parents[:-1]:
                    (self._root / folder).rmdir()
        if not path.exists():
            self._ours.pop(name, None)
        elif self._ours[name]:
            self.kept.append(name)

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        (self._root / ".publishing").unlink(missing_ok=True)
        if error_type is None:
            others = self._ours.keys() - self.written.keys() - set(self.kept)
            for name in sorted(others) if self._removes_others else ():
                self.withdraw(name)
            self._rewrite(self._ours | {name: {digest} for name, digest in self.written.items()})

    def _rewrite(self, digests: dict[str, set[str]]) -> None:
        pairs = sorted([name, digest] for name in digests for digest in digests[name])
        write_text(self._ledger, _HEADING + "".join(json.dumps(pair) + "\n" for pair in pairs))
