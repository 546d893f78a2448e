"""Reading text, writing whole files or nothing, and digests of content."""

import fcntl
import hashlib
import json
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

from retrellis.errors import FormatError

_JUST_WRITTEN = 1.0  # seconds; such a file may be about to be locked, or renamed
_DIGEST_DIGITS = 32  # hexadecimal: the first 128 bits of SHA-256


def decode_text(data: bytes, source: str | Path) -> str:
    """A user's text as editors save it: UTF-8, UTF-16 or Windows-1252. Lines end in LF."""
    from charset_normalizer import from_bytes  # late: binary formats never need it

    # IPA and tables of numbers look like noise to the library's statistics, so they are not
    # heeded: every reading that decodes is kept, and UTF-8, which is no accident, comes first.
    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    match = min(readings, key=lambda one: "utf_8" not in one.could_be_from_charset, default=None)
    if match is None or "\0" in str(match):
        problem = "this is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark"
        raise FormatError(source, None, problem)
    text = str(match).replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\n\ufeff", "\n")  # files that were joined keep their marks


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), path)


def read_words(path: Path) -> set[str]:
    """Those in a record of our own, which need not exist yet."""
    return set(path.read_text().split()) if path.exists() else set()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A seekable stream whose bytes become `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with temporary.open("x+b") as stream:
            mark_in_use(stream)
            yield stream
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def mark_in_use(stream: IO[Any]) -> None:
    """For as long as it is open, `sweep_partial_files` leaves it alone."""
    with suppress(OSError):  # some file systems have no locks
        fcntl.flock(stream, fcntl.LOCK_EX)


def sweep_partial_files(folders: Iterable[Path]) -> None:
    """Remove those that a killed process left."""
    for path in (path for folder in folders for path in folder.glob(".*.partial")):
        with suppress(OSError), path.open("r+b") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.time() - path.stat().st_mtime > _JUST_WRITTEN:
                path.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def copy_file(source: Path, copy: Path) -> None:
    with source.open("rb") as original, replacing(copy) as stream:
        shutil.copyfileobj(original, stream)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def digest_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGEST_DIGITS]


def digest_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:_DIGEST_DIGITS]


def digest_value(value: object) -> str:
    """The digest of anything that JSON can hold; the order of keys does not matter."""
    return digest_bytes(json.dumps(value, sort_keys=True).encode())
