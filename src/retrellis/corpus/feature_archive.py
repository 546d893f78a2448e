"""The user's own archive of features: a pfile, or Kaldi's ark or scp. It is read in place."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.utterance import ArchiveEntry, Listing, Utterance
from retrellis.errors import FormatError, RetrellisError
from retrellis.files import changed_at, digest_bytes, digest_value
from retrellis.findings import error
from retrellis.formats.icsi.pfile import Pfile
from retrellis.formats.kaldi.scp import Location, index_ark, load_many, read_scp, shape_many
from retrellis.formats.label_folders import suffix_of

_PFILE_START = b"-pfile_header"


def is_pfile(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_PFILE_START)) == _PFILE_START or suffix_of(path) == ".pfile"


def list_archive(path: Path, cache: FileCache, *, allow_commands: bool) -> Listing:
    """List an archive's utterances in its order, without speakers or transcripts."""
    if is_pfile(path):
        pfile = Pfile(path)
        if not pfile.num_features:
            raise FormatError(path, None, "it holds labels but no features")
        entries = (ArchiveEntry(size, pfile.num_features) for size in pfile.lengths.tolist())
        utterances = [Utterance(str(n), n, "", None, entry) for n, entry in enumerate(entries)]
        return Listing(utterances, has_ids=False, archive_digest=cache.digest(path))
    if suffix_of(path) == ".scp":
        return list_locations(read_scp(path), path, cache, allow_commands=allow_commands)
    rows = cache.get(
        "index", [path], lambda: [[key, asdict(place)] for key, place in index_ark(path)]
    )
    locations = [(key, Location(**(place | {"path": str(path)}))) for key, place in rows]
    return list_locations(locations, path, cache, allow_commands=False)


def list_locations(
    located: Sequence[tuple[str, Location]], source: Path, cache: FileCache, *, allow_commands: bool
) -> Listing:
    locations = [location for _, location in located]
    files = sorted({Path(location.path) for location in locations if location.command is None})
    if missing := next((file for file in files if not file.is_file()), None):
        problem = f"it points into {missing}, which does not exist from the working directory"
        raise FormatError(source, None, problem)
    commands = [location for location in locations if location.command is not None]
    shapes = cache.get(
        f"shapes {digest_value(list(map(str, locations)))}",
        [] if commands else files,
        lambda: list(map(list, shape_many(locations, allow_commands=allow_commands))),
    )
    digests = {str(file): cache.digest(file) for file in files}
    contents = [
        [digests[str(Path(location.path))], location.offset, location.rows, location.columns]
        if location.command is None
        else digest_bytes(load_many([location], allow_commands=allow_commands)[0].tobytes())
        for location in locations
    ]
    listing = Listing(archive_digest=digest_value(contents))
    seen = set()
    for (id, location), shape in zip(located, shapes, strict=True):
        if len(shape) != 2:
            raise FormatError(
                source, f"utterance {id}", "this is a vector, not a matrix of features"
            )
        if id in seen:
            listing.findings.append(error("ids", id, f"{source} holds this id more than once"))
            continue
        seen.add(id)
        entry = ArchiveEntry(shape[0], shape[1], location)
        listing.utterances.append(Utterance(id, len(listing.utterances), "", None, entry))
    return listing


def read_archive(
    path: Path, utterances: Sequence[Utterance], *, allow_commands: bool
) -> Iterator[NDArray[np.float32]]:
    """Yield each utterance's features as (frames, width)."""
    entries = [one.source for one in utterances if isinstance(one.source, ArchiveEntry)]
    if locations := [entry.location for entry in entries if entry.location is not None]:
        matrices = iter(load_many(locations, allow_commands=allow_commands))
    else:
        matrices = (_open_pfile(path).features(one.position) for one in utterances)
    for entry, matrix in zip(entries, matrices, strict=True):
        if matrix.shape != (entry.num_frames, entry.width):
            raise RetrellisError(f"{path} changed during the run; start it again")
        with np.errstate(over="ignore"):  # a double too large becomes inf, which checks find
            yield matrix.astype(np.float32, copy=False)


def _open_pfile(path: Path) -> Pfile:
    return _indexed_pfile(path, changed_at(path.stat()))


@lru_cache(maxsize=1)
def _indexed_pfile(path: Path, _version: int) -> Pfile:
    """Keep the latest pfile open, because one without an index takes a whole pass to open."""
    return Pfile(path)
