"""Folders with a file for each utterance. An id is the path below the folder, without a suffix."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from retrellis.errors import RetrellisError
from retrellis.file_names import windows_fault
from retrellis.formats.streams import without_gzip


def suffix_of(path: Path) -> str:
    """Return the suffix in lower case, looking past a .gz."""
    return without_gzip(path).suffix.lower()


def files_below(folder: Path, ancestors: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield all files but hidden ones. Links are followed unless they lead in a circle."""
    real = os.path.realpath(folder)
    if real not in ancestors:
        for path in folder.iterdir():
            if not path.name.startswith("."):
                yield from files_below(path, (*ancestors, real)) if path.is_dir() else [path]


def utterance_files(folder: Path, suffixes: Collection[str]) -> list[tuple[str, Path]]:
    """List the id and path of each file with one of these suffixes, sorted by id."""
    wanted = {suffix.lower() for suffix in suffixes}
    files: dict[str, Path] = {}
    for path in sorted(files_below(folder)):
        if suffix_of(path) in wanted:
            id = without_gzip(path).relative_to(folder).with_suffix("").as_posix()
            if files.setdefault(id, path) != path:
                raise RetrellisError(f"{files[id]} and {path} both label {id}; remove one of them")
    if not files:
        raise RetrellisError(f"there is no {' or '.join(suffixes)} file in {folder}")
    return sorted(files.items())


def utterance_path(folder: Path, id: str, suffix: str) -> Path:
    if "\0" in id or any(not part or part.startswith(".") for part in id.split("/")):
        raise RetrellisError(
            f"the id {id!r} cannot name a file in {folder}: it starts with a /, or a part of it "
            "is empty or starts with a dot; rename it, or choose a format with a single file"
        )
    if fault := windows_fault(id):
        raise RetrellisError(f"the id {id!r} cannot name a file in {folder}: {fault}; rename it")
    return folder / f"{id}{suffix}"
