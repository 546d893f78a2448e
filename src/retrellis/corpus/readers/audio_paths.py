"""Finding the recordings that the rows of a table name, and naming the rows after them."""

# A Path for each row would take most of the time.
# ruff: noqa: PTH100, PTH112, PTH117, PTH118, PTH120, PTH208

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from retrellis.characters import compose
from retrellis.corpus.audio import SUFFIXES, preferred_recordings
from retrellis.corpus.records import Record, segment_id
from retrellis.findings import Finding, rejection

NAMES_AUDIO = re.compile(rf"(?:{'|'.join(map(re.escape, SUFFIXES))})\b", re.IGNORECASE)
_SUBFOLDERS = ("", "wavs", "clips", "audios")  # as in LJSpeech and Common Voice
_PLACEHOLDER = re.compile(r"^DUMMY\d*/")  # for the audio's folder, in Tacotron's and VITS's lists
_SAMPLE_ROWS = 200  # that show where the paths start

_Item = TypeVar("_Item")


class AudioFinder:
    """A finder that forgives backslashes, case and decomposed letters, as Windows and macOS do.

    All of a table's paths start at one folder, so that a missing recording is never replaced by a
    namesake elsewhere. Unless `obsdir` names it, it is the one where most of them are found.
    """

    def __init__(self, table: Path, written: Sequence[str], obsdir: Path | None) -> None:
        self.table = table
        self._folder = os.path.abspath(table.parent)
        self._contents: dict[str, dict[str, list[str]]] = {}
        self._folders: dict[tuple[str, str], list[str]] = {}
        sample = spread(written, _SAMPLE_ROWS)
        roots = [self._folder, os.path.abspath("."), os.path.dirname(self._folder)]
        if obsdir is not None:
            roots = [os.path.abspath(obsdir)]
        self._root = roots[0]
        self.num_found = 0  # of the sample
        for root in roots:
            if self.num_found < len(sample):
                count = sum(bool(self._candidates(root, path)) for path in sample)
                if count > self.num_found:
                    self._root, self.num_found = root, count

    def find(self, written: str) -> str:
        """Give the absolute path of a recording, or raise ValueError."""
        if not written:
            raise ValueError("it names no recording")
        paths = self._candidates(self._root, written)
        if len(paths) > 1:
            names = " or ".join(Path(path).name for path in paths)
            raise ValueError(f"{written} may be {names}; give the whole name")
        if paths:
            return paths[0]
        if os.path.isabs(written):
            raise ValueError(f"there is no {written}")
        where = "beside the table" if self._root == self._folder else f"in {self._root}"
        advice = "" if self.num_found else "; the setting `obsdir` names the recordings' folder"
        raise ValueError(f"there is no {written} {where}, nor in wavs/ or clips/ there{advice}")

    def _candidates(self, root: str, written: str) -> list[str]:
        written = compose(written).replace("\\", "/")
        parent, name = os.path.split(written)
        if (root, parent) not in self._folders:
            parents = dict.fromkeys(
                [parent, _PLACEHOLDER.sub("", f"{parent}/")] if parent else [""]
            )
            starts = (os.path.join(root, sub, end) for end in parents for sub in _SUBFOLDERS)
            self._folders[root, parent] = [self._real_folder(os.path.normpath(x)) for x in starts]
        for folder in self._folders[root, parent]:
            if names := self._names(folder, name):
                return [os.path.join(folder, found) for found in names]
        return []

    def ids(self, paths: Iterable[str]) -> dict[str, str]:
        """Name each recording by its path below the paths' start, or below a shared folder."""
        inside = os.path.join(self._root, "")
        unique = set(paths)
        folders = {os.path.dirname(path) for path in unique if not path.startswith(inside)}
        outside = os.path.join(os.path.commonpath(folders), "") if folders else ""
        return {
            path: compose(
                without_suffix(path.removeprefix(inside if path.startswith(inside) else outside))
            ).replace(os.path.sep, "/")
            for path in unique
        }

    def _real_folder(self, folder: str) -> str:
        parent, name = os.path.split(folder)
        if os.path.isdir(folder) or not name or len(folder) > 1000:
            return folder
        parent = self._real_folder(parent)
        return os.path.join(parent, next(iter(self._names(parent, name)), name))

    def _names(self, folder: str, name: str) -> list[str]:
        if folder not in self._contents:
            contents = self._contents[folder] = defaultdict(list)
            with suppress(OSError, ValueError):
                for entry in sorted(os.listdir(folder)):
                    key = compose(entry).casefold()
                    for form in {key, without_suffix(key)}:
                        contents[form].append(entry)
        names = self._contents[folder].get(compose(name).casefold(), [])
        if len(names) > 1:  # a recording beside a folder of its name, or names that differ in case
            names = [one for one in names if without_suffix(one) != one] or names
            names = [one for one in names if name in (compose(one), without_suffix(one))] or names
            return preferred_recordings(names)
        return names


def spread(items: Sequence[_Item], count: int) -> Sequence[_Item]:
    """Take about this many items from all over a sequence, since tables are often sorted."""
    return items[:: max(len(items) // count, 1)]


def without_suffix(name: str) -> str:
    """Remove a suffix of audio, and no other, as ids may hold dots."""
    stem, dot, ending = name.rpartition(".")
    return stem if dot + ending.lower() in SUFFIXES else name


def name_records(records: Mapping[str, Record], finder: AudioFinder) -> Iterator[Record | Finding]:
    """Fill in the ids and speakers that rows lack. `records` are by place, such as "line 3"."""
    names = finder.ids(record.path for record in records.values())
    paths: dict[str, str] = {}  # by the recording's id
    taken = {record.id for record in records.values()}
    for place, record in records.items():
        recording = names[record.path]
        if (other := paths.setdefault(recording, record.path)) != record.path:
            problem = f"{other} and {record.path} would share the id {recording}; rename one"
            yield bad_row(finder.table, place, record.id, problem)
            continue
        speaker = record.speaker or recording.partition("/")[0]
        id = record.id or recording
        if not record.id and record.has_times:
            id = segment_id(recording, speaker, record.start or 0, taken)
        yield record._replace(id=id, speaker=speaker, recording=recording)


def bad_row(table: Path, place: str, id: str, problem: object) -> Finding:
    """Reject a row under its id or, if it has none, under its place."""
    if id:
        return rejection("table", id, f"{table.name}, {place}: {problem}")
    return rejection("table", f"{table.name}, {place}", str(problem))
