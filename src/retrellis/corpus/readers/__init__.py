"""The kinds of corpus that can be read.

To add one, write a module that yields a `Record` for each utterance and hands them to `list_rows`,
as `nemo` does, and give it a row in `READERS`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.readers import folder, kaldi, lhotse, nemo, spraak, table
from retrellis.corpus.records import CorpusOptions
from retrellis.corpus.utterance import Listing
from retrellis.errors import RetrellisError
from retrellis.findings import file_error


class Reader(NamedTuple):
    description: str  # for messages
    matches: Callable[[Path, CorpusOptions], bool]
    read: Callable[[Path, FileCache, CorpusOptions], Listing]


READERS = (  # the first that matches is used
    Reader("a Kaldi data directory", kaldi.matches, kaldi.read),
    Reader("a NeMo manifest", nemo.matches, nemo.read),
    Reader("a Lhotse manifest", lhotse.matches, lhotse.read),
    Reader("a .cor file", spraak.matches, spraak.read),
    Reader("a table saved as .csv, .tsv or .txt", table.matches, table.read),
    Reader("a folder or one recording", folder.matches, folder.read),
)
CORPUS_KINDS = ", or ".join(reader.description for reader in reversed(READERS))


def is_corpus(path: Path) -> bool:
    return any(reader.matches(path, CorpusOptions()) for reader in READERS)


def is_plain_folder(path: Path, options: CorpusOptions) -> bool:
    """Tell whether a corpus is a folder without tables that could name files elsewhere."""
    return path.is_dir() and not any(reader.matches(path, options) for reader in READERS[:-1])


def list_corpus(path: Path, cache: FileCache, options: CorpusOptions) -> Listing:
    """List a corpus of any kind. Whatever keeps all of it from being read is a finding too."""
    try:
        path.stat()
        for reader in READERS:
            if reader.matches(path, options):
                return reader.read(path, cache, options)
        raise RetrellisError(f"a corpus is {CORPUS_KINDS}")
    except RetrellisError as cause:
        return Listing(findings=[file_error("corpus", path, cause)])
    except OSError as cause:
        return Listing(findings=[file_error("corpus", cause.filename or path, cause)])
