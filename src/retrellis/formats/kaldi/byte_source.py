"""Reading a plain file, a gzipped one or a pipe without trusting the sizes that it declares."""

import gzip
import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from retrellis.errors import FormatError
from retrellis.formats.streams import GZIP_ERRORS, STANDARD_INPUT

_GZIP_MAGIC = b"\x1f\x8b"
_MAX_GZIP_RATIO = 1032  # the most that deflate can shrink anything
_PIECE_BYTES = 1 << 20
_TRUSTED_BYTES = 64 << 20  # in gzip, a larger claim is checked before anything is kept
_MAX_PIPED_BYTES = 4 << 30  # a pipe has no size to check a claim against

_Stream = io.BufferedReader | gzip.GzipFile


class ByteSource:
    """A stream that knows its name and place. In gzip, `position` counts unpacked bytes."""

    def __init__(self, stream: _Stream, name: str, file_size: int | None) -> None:
        self.name = name
        self.position = 0
        self._stream = stream
        self._file_size = file_size  # on disk; None for a pipe
        self._is_packed = isinstance(stream, gzip.GzipFile)
        self._size = None if self._is_packed else file_size  # unpacked, where it is known

    def fault(self, problem: str, position: int | None = None) -> FormatError:
        place = f"byte {self.position if position is None else position}"
        return FormatError(self.name, f"unpacked {place}" if self._is_packed else place, problem)

    def peek(self) -> bytes:
        """Return some of the bytes ahead: at least one, except at the end."""
        return self._stream.peek(1)

    def read_line(self) -> bytes:
        line = self._stream.readline()
        self.position += len(line)
        return line

    def read(self, size: int, what: str) -> bytes:
        """Read exactly `size` bytes. `what` names them for an error message."""
        if size <= _PIECE_BYTES or self._size is not None:
            self.require(size, what)
            data = self._stream.read(size)
            self.position += len(data)
            if len(data) < size:
                raise self._cut_short(what)
            return data
        return b"".join(self._read_pieces(size, what))

    def skip(self, size: int, what: str) -> None:
        if self._size is None:
            for _ in self._read_pieces(size, what):
                pass
        else:
            self.require(size, what)
            self.position = self._stream.seek(self.position + size)

    def move_to(self, offset: int) -> None:
        """Seek to `offset`. Going back in gzip unpacks the file again from its start."""
        if self._file_size is None:
            if offset < self.position:
                raise self.fault(f"a pipe cannot go back to byte {offset}")
            self.skip(offset - self.position, f"the bytes before offset {offset}")
            return
        limit = self._file_size * _MAX_GZIP_RATIO if self._size is None else self._size
        self.position = self._stream.seek(min(offset, limit))
        if self.position < offset:
            raise self.fault(f"the file ends before the offset {offset}")

    def require(self, size: int, what: str) -> None:
        """Refuse a declared size that the rest of the file cannot hold."""
        if self._size is not None:
            available = self._size - self.position
        elif self._file_size is None:
            available = _MAX_PIPED_BYTES
        else:
            available = self._file_size * _MAX_GZIP_RATIO - self.position
            if _TRUSTED_BYTES < size <= available:
                with gzip.open(self.name) as second_stream:
                    self._size = second_stream.seek(0, os.SEEK_END)
                available = self._size - self.position
        if size > available:
            raise self.fault(
                f"{what} needs {size:,} bytes, but at most {available:,} can follow: "
                "the file is cut short or corrupt"
            )

    def _read_pieces(self, size: int, what: str) -> Iterator[bytes]:
        """Read in pieces, so that memory follows the bytes that exist, not those promised."""
        self.require(size, what)
        end = self.position + size
        while self.position < end:
            piece = self._stream.read(min(end - self.position, _PIECE_BYTES))
            if not piece:
                raise self._cut_short(what)
            self.position += len(piece)
            yield piece

    def _cut_short(self, what: str) -> FormatError:
        return self.fault(f"the file ends inside {what}: it is cut short or corrupt")


@contextmanager
def open_source(path: str | Path) -> Iterator[ByteSource]:
    """Open a file or a pipe, gzipped or not. Any failure in reading becomes a FormatError."""
    try:
        is_stdin = Path(path) == STANDARD_INPUT
        file = open(0 if is_stdin else path, "rb", closefd=not is_stdin)  # noqa: SIM115
    except (OSError, ValueError) as error:  # ValueError: a zero byte in the name
        reason = error.strerror if isinstance(error, OSError) else error
        raise FormatError(path, None, f"cannot be opened: {reason}") from None
    with file:
        status = os.fstat(file.fileno())
        file_size = status.st_size if stat.S_ISREG(status.st_mode) else None
        with wrap_source(file, str(path), file_size) as source:
            yield source


@contextmanager
def wrap_source(
    file: io.BufferedReader, name: str, file_size: int | None = None
) -> Iterator[ByteSource]:
    """Do what `open_source` does, for a stream that is open already."""
    source = ByteSource(file, name, file_size)
    try:
        with ExitStack() as stack:
            if file.peek(2).startswith(_GZIP_MAGIC):
                unpacked = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
                source = ByteSource(unpacked, name, file_size)
            yield source
    except GZIP_ERRORS as error:
        raise source.fault(f"the gzip data is cut short or corrupt ({error})") from None
    except OSError as error:
        raise source.fault(f"cannot be read: {error.strerror}") from None
