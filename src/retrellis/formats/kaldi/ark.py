"""Kaldi's archives: a key, a space and a value, again and again."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from numpy import asarray, ascontiguousarray
from numpy.typing import ArrayLike

from retrellis.errors import FormatError, RetrellisError
from retrellis.files import decode_text
from retrellis.formats.kaldi.byte_source import ByteSource, open_source
from retrellis.formats.kaldi.matrix import Array, binary_head, encode_value, read_value

_MAX_KEY_BYTES = 4096
_KEY_BYTES = re.compile(rb"[^\x00-\x20\x7f]*")  # all but white space and control codes
_SPACE_BYTES = re.compile(rb"\s*")


def read_ark(path: Path) -> Iterator[tuple[str, Array]]:
    """Yield each key and value, from a file or a pipe, gzipped or not."""
    with open_source(path) as source:
        while (key := read_key(source)) is not None:
            yield key, read_value(source, f"the value of {key}")


def read_key(source: ByteSource) -> str | None:
    """Read the next key, or return None at the end. The source is left at the key's value."""
    _read_run(source, _SPACE_BYTES)
    start = source.position
    key = _read_run(source, _KEY_BYTES)
    ahead = source.peek()[:2]
    if not key and not ahead:
        return None
    if key == b"[" or (not key and ahead == b"\0B"):
        raise source.fault(
            "this is a matrix or vector without a key, not an archive; "
            "to use it, name the file in an .scp, on a line `KEY FILE`",
            start,
        )
    if not ahead:
        raise source.fault(f"the file is cut short inside the key {key[:60]!r}")
    if not key or len(key) > _MAX_KEY_BYTES or not ahead[:1].isspace():
        problem = f"expected a key, but found {(key + ahead)[:30]!r}"
        raise source.fault(f"{problem}: this is corrupt, or not a Kaldi archive", start)
    if not ahead.startswith(b"\n"):  # that one belongs to an empty integer vector
        source.read(1, "a key")
    if key.isascii():  # nearly always; telling encodings apart takes longer than reading a value
        return key.decode()
    try:
        return decode_text(key, source.name)
    except FormatError as error:
        raise source.fault(f"the key {key[:60]!r}: {error.problem}", start) from None


def _read_run(source: ByteSource, pattern: re.Pattern[bytes]) -> bytes:
    """Read the bytes ahead that fit the pattern, stopping once they are too many for a key."""
    run = b""
    while len(run) <= _MAX_KEY_BYTES and (match := pattern.match(source.peek())) and match[0]:
        run += source.read(match.end(), "a key")
    return run


def check_key(key: str) -> None:
    if key.split() != [key] or key == "[" or not _KEY_BYTES.fullmatch(key.encode()):
        raise RetrellisError(
            f"the id {key!r} cannot be a key in a Kaldi archive, where a key is one word without "
            "white space; rename it, or choose another format"
        )


class ArkWriter:
    """Writes matrices, vectors and integer vectors, to a file or a pipe, as Kaldi does."""

    def __init__(self, stream: BinaryIO, *, text: bool = False) -> None:
        self._stream = stream
        self._text = text
        self._position = stream.tell() if stream.seekable() else 0

    def write(self, key: str, array: ArrayLike) -> int:
        """Write a value, and return its offset, which is what a line of an .scp gives."""
        check_key(key)
        head = key.encode() + b" "
        value = encode_value(asarray(array), text=self._text)
        self._stream.write(head)
        self._stream.write(value)
        offset = self._position + len(head)
        self._position = offset + len(value)
        return offset

    def write_pieces(self, key: str, shape: tuple[int, int], pieces: Iterable[Array]) -> None:
        """Write a binary float32 matrix whose rows come a few at a time."""
        check_key(key)
        self._position += self._stream.write(key.encode() + b" " + binary_head(b"FM", shape))
        for piece in pieces:
            self._position += self._stream.write(ascontiguousarray(piece, "<f4").data)
