"""Reading text, writing whole files or nothing, and digests of content."""

import codecs
import errno
import hashlib
import json
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, BinaryIO

from filelock import lock_descriptor

from retrellis.errors import FormatError

_JUST_WRITTEN = 1.0  # seconds; such a file may be about to be locked, or renamed
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)  # seconds between the tries to replace a file that is open
_DIGEST_DIGITS = 32  # hexadecimal: the first 128 bits of SHA-256
_LATIN_CODE_PAGES = {"cp1250", "cp1252", "cp1254", "cp1257"}

# The setting `encoding`. It holds for every text file of a run, whichever reader opens it.
LEGACY_ENCODING = ContextVar[str | None]("legacy_encoding", default=None)


def standard_encoding_name(name: str) -> str:
    """Return the name by which `decode_text` knows an encoding, or raise ValueError."""
    from charset_normalizer.utils import iana_name

    try:
        return iana_name(codecs.lookup(name).name.removesuffix("-sig"))
    except (LookupError, ValueError):
        raise ValueError("there is no such encoding; try one such as cp1252 or shift_jis") from None


@contextmanager
def legacy_encoding(name: str | None) -> Iterator[None]:
    """Inside this block, a text file that is not in Unicode is read in the named encoding."""
    token = LEGACY_ENCODING.set(name)
    try:
        yield
    finally:
        LEGACY_ENCODING.reset(token)


def decode_text(data: bytes, source: str | Path) -> str:
    """Decode a user's text file, and end its lines in LF.

    UTF-8 and UTF-16 with a byte-order mark show themselves. Nothing in a file tells one legacy
    encoding from another, so unless the user names it, all the Latin code pages must agree.
    """
    from charset_normalizer import from_bytes  # late: binary formats never need it

    named = LEGACY_ENCODING.get()
    legacy = {named} if named else _LATIN_CODE_PAGES
    # The threshold turns off the library's statistics, to which IPA and numbers look like noise.
    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", *legacy], threshold=100)
    for needed in ({"utf_8"}, {"utf_16"}, legacy):
        for reading in readings:
            if needed.issubset(reading.could_be_from_charset) and "\0" not in str(reading):
                text = str(reading).replace("\r\n", "\n").replace("\r", "\n")
                return text.replace("\n\ufeff", "\n")  # files that were joined keep their marks
    raise FormatError(
        source,
        None,
        f"this is not text in UTF-8{f' or {named}' if named else ''}; save it as UTF-8, or name "
        "its encoding in the setting `encoding`, such as cp1252 (Western European), cp1250 "
        "(Central European), cp1251 (Cyrillic), cp1253 (Greek), cp932 (Japanese) or mac_roman",
    )


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), path)


def read_tokens(path: Path) -> set[str]:
    """Read a file's tokens; a missing file has none."""
    return set(path.read_text("utf-8").split()) if path.exists() else set()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a seekable stream whose bytes become `path` if the block ends without an error."""
    with partial_file(path.parent) as stream:
        yield stream
        stream.close()
        move_file(Path(stream.name), path)


def move_file(source: Path, target: Path) -> None:
    """Put a closed file in the place of another, at one stroke.

    Windows refuses while any program has either open, as a virus scanner does for a moment.
    """
    for pause in _PAUSES:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
        except OSError as cause:
            if cause.errno != errno.EXDEV:
                raise
            copy_file(source, target)
            source.unlink()
            return
    problem = "it cannot be replaced; is it read-only, or open in another program?"
    raise PermissionError(errno.EACCES, problem, str(target))


def changed_at(status: os.stat_result) -> int:
    """Give the time of a file's last change, in nanoseconds. Windows has only the settable one."""
    return status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns


def refresh_folder(folder: Path) -> None:
    """Make NFS forget which files a folder lacked, as it does when the folder is opened."""
    with suppress(FileNotFoundError), os.scandir(folder):
        pass


@contextmanager
def partial_file(folder: Path) -> Iterator[BinaryIO]:
    """Open a new, hidden file in `folder`, which is removed at the end unless it was moved."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".{secrets.token_hex(8)}.partial"
    try:
        with path.open("x+b") as stream:
            if sys.platform != "win32":  # which never removes an open file, nor reads a locked one
                lock_until_closed(stream)
            yield stream
    finally:
        path.unlink(missing_ok=True)


def lock_until_closed(stream: IO[Any]) -> None:
    """Wait for a file's lock, and hold it until the file is closed."""
    with suppress(OSError):  # some file systems have no locks
        lock_descriptor(stream.fileno(), poll_interval=0.005)


def sweep_partial_files(folders: Iterable[Path]) -> None:
    """Remove the partial files that a killed process left. A living one holds their locks."""
    for path in (path for folder in folders for path in folder.glob(".*.partial")):
        with suppress(OSError), path.open("r+b") as stream:
            is_free = lock_descriptor(stream.fileno(), blocking=False)
            if is_free and time.time() - path.stat().st_mtime > _JUST_WRITTEN:
                stream.close()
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
    """Digest anything that JSON can hold; the order of keys does not matter."""
    return digest_bytes(json.dumps(value, sort_keys=True).encode())


@contextmanager
def exclusively(lock_path: Path) -> Iterator[None]:
    """Wait until no other process is in a block with this lock, whose file is then removed."""
    while True:
        with lock_path.open("ab") as lock:
            lock_until_closed(lock)
            if not _is_at(lock, lock_path):
                continue  # its holder removed it while this process waited
            try:
                yield
            finally:
                _remove_lock(lock, lock_path)
            return


def _is_at(stream: IO[Any], path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(stream.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _remove_lock(lock: IO[Any], path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except PermissionError:  # Windows removes it only once it is closed, and nobody waits for it
        lock.close()
        with suppress(OSError):
            path.unlink()
