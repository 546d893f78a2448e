"""The words of an ARPA model of any order and size. Only its unigrams are read."""

import gzip
import zlib
from pathlib import Path

from retrellis.errors import FormatError


def read_arpa_words(path: Path) -> list[str]:
    """The file may be gzipped. It must be UTF-8, since Kaldi matches words by their bytes."""
    words: list[str] = []
    with path.open("rb") as file:
        lines = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        rows = (line.split() for line in lines)
        try:
            # Each test reads on to its line. A comment before \data\ may quote the headings.
            if [b"\\data\\"] in rows and [b"\\1-grams:"] in rows:
                for row in rows:
                    if row and row[0].startswith(b"\\"):
                        return words
                    words += [word.decode() for word in row[1:2]]
        except UnicodeDecodeError:
            raise FormatError(path, None, "its words are not in UTF-8; convert it") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as cause:
            raise FormatError(path, None, f"it cannot be unpacked: {cause}") from None
    raise FormatError(path, None, "expected \\data\\, \\1-grams: and \\end\\, as in an ARPA model")
