"""Files, pipes and gzip made alike, for formats that must seek."""

import fcntl
import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, cast

from retrellis.errors import FormatError, RetrellisError
from retrellis.files import replacing

STANDARD_STREAM = Path("-")

_GZIP_MAGIC = b"\x1f\x8b\x08"
_COPY_BYTES = 2**20


def is_gzip_name(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def without_gzip(path: Path) -> Path:
    return path.with_suffix("") if is_gzip_name(path) else path


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor, which no rename may replace."""
    if path == STANDARD_STREAM or str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def _stand_in(name: str, shown: str) -> Iterator[Path]:
    """A temporary path. Errors that mention it are made to mention `shown`."""
    with tempfile.TemporaryDirectory(prefix="retrellis-") as folder:
        path = Path(folder, name)
        try:
            yield path
        except RetrellisError as error:
            if str(path) not in str(error):
                raise
            if isinstance(error, FormatError):
                raise FormatError(shown, error.place, error.problem) from None
            raise RetrellisError(str(error).replace(str(path), shown)) from None


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """`path` itself, or a temporary copy of what comes from a pipe or standard input."""
    if not is_stream(path):
        yield path
        return
    is_stdin = path == STANDARD_STREAM
    with _stand_in(*(("stdin", "standard input") if is_stdin else (path.name, str(path)))) as copy:
        source = nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb")
        with source as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target, _COPY_BYTES)
        yield copy


@contextmanager
def plain_file(path: Path, *, by_content: bool = True) -> Iterator[Path]:
    """A regular file with the unpacked content of `path`, which may be a pipe, gzipped or both.

    Gzip is known by its name, and with `by_content` by its first bytes too.
    """
    with rereadable(path) as file:
        with file.open("rb") as stream:
            has_magic = stream.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
        if is_gzip_name(file) and not has_magic:
            raise FormatError(file, "byte 0", "the name ends in .gz, but this is not gzip")
        if not (has_magic and (by_content or is_gzip_name(file))):
            yield file
            return
        with _stand_in(without_gzip(file).name.lstrip(".") or "unpacked", str(file)) as unpacked:
            with gzip.open(file) as source, unpacked.open("wb") as target:
                try:
                    shutil.copyfileobj(source, target, _COPY_BYTES)
                except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                    place = f"after {target.tell()} unpacked bytes"
                    raise FormatError(file, place, f"gzip is cut or damaged: {error}") from None
            yield unpacked


class Outputs(ExitStack):
    """Files that take their names only when the `with` block ends without an error.

    Until then the files that they replace can still be read. Pipes and devices are written at once.
    """

    def __init__(self) -> None:
        super().__init__()
        self._paths: set[Path] = set()

    @contextmanager
    def open(self, path: Path, *, seekable: bool) -> Iterator[BinaryIO]:
        """A stream for `path`, gzipped if the name says so, and able to seek if asked."""
        with ExitStack() as stack:
            stream = stack.enter_context(self._destination(path))
            can_seek = not is_stream(path) or _can_seek(stream)
            if is_gzip_name(path):
                packer = gzip.GzipFile("", "wb", 6, stream, mtime=0)  # the same bytes every time
                stream, can_seek = cast(BinaryIO, stack.enter_context(packer)), False
            if can_seek or not seekable:
                yield stream
                return
            with tempfile.TemporaryFile() as whole:
                yield whole
                whole.seek(0)
                shutil.copyfileobj(whole, stream, _COPY_BYTES)

    @contextmanager
    def _destination(self, path: Path) -> Iterator[BinaryIO]:
        if path in (STANDARD_STREAM, Path("/dev/stdout")):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif is_stream(path):
            with path.open("wb") as stream:
                yield stream
        else:
            with self._stage(path) as stream:  # closed now: there may be thousands of these
                yield stream

    def _stage(self, path: Path) -> BinaryIO:
        target = Path(os.path.realpath(path))  # write through a link, as a shell would
        if target in self._paths:
            raise RetrellisError(f"two outputs have the same name, {path}")
        if target.is_dir():
            raise RetrellisError(f"cannot write {path}: it is a folder")
        if target.exists() and not os.access(target, os.W_OK):
            raise RetrellisError(f"cannot write {path}: it is read-only")
        self._paths.add(target)
        try:
            stream = self.enter_context(replacing(target))
        except OSError as error:
            raise RetrellisError(f"cannot write {path}: {error.strerror}") from None
        if target.exists():
            os.fchmod(stream.fileno(), target.stat().st_mode & 0o777)
        return stream


def _can_seek(stream: BinaryIO) -> bool:
    """True after a shell's `> name`. After `>> name` a seek succeeds, but writes ignore it."""
    try:
        appends = fcntl.fcntl(stream.fileno(), fcntl.F_GETFL) & os.O_APPEND
    except OSError:
        return False
    return stream.seekable() and not appends
