"""Kaldi's script files, which say where each value lies, and reading values in place.

No two threads share an open file, so any may call at any time.
"""

import io
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from retrellis.errors import FormatError, RetrellisError
from retrellis.files import changed_at
from retrellis.formats.kaldi.ark import read_key
from retrellis.formats.kaldi.byte_source import ByteSource, open_source, wrap_source
from retrellis.formats.kaldi.matrix import (
    Array,
    read_header,
    read_rows,
    read_text_value,
    skip_value,
)
from retrellis.formats.streams import read_lines

InclusiveRange = tuple[int, int]  # the first and the last, counted from 0 and both included

_Result = TypeVar("_Result")
_THREAD = threading.local()

# Kaldi forgives this many rows past the end: its scripts derive ranges from rounded times.
_MAX_ROW_OVERSHOOT = 3

_SPAN = r"(?:([0-9]{1,18}):([0-9]{1,18})|:)"
_RANGES = re.compile(rf"{_SPAN}(?:,{_SPAN})?")
_PATH_AND_OFFSET = re.compile(r"(.+):([0-9]{1,30})")


@dataclass(frozen=True)
class Location:
    """Where a value lies. `Location(**fields)` restores one from the JSON of `asdict`."""

    path: str  # relative to the working directory; empty for a command
    offset: int = 0  # bytes before the value; in gzip, unpacked bytes
    rows: InclusiveRange | None = None  # None: all
    columns: InclusiveRange | None = None
    command: str | None = None  # a shell command that prints the value, without the final |

    def __post_init__(self) -> None:
        for name in ("rows", "columns"):
            if (span := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(span))

    def __str__(self) -> str:
        """Write the location as an .scp does."""
        place = f"{self.path}:{self.offset}" if self.command is None else f"{self.command} |"
        spans = [f"{span[0]}:{span[1]}" if span else ":" for span in (self.rows, self.columns)]
        if self.columns:
            return f"{place}[{spans[0]},{spans[1]}]"
        return f"{place}[{spans[0]}]" if self.rows else place


def parse_location(text: str) -> Location:
    """Parse what follows the key on a line of an .scp, or raise ValueError with the problem."""
    rows = columns = None
    if text.endswith("]"):
        text, bracket, ranges = text[:-1].rpartition("[")
        match = _RANGES.fullmatch(ranges)
        if not bracket or match is None:
            raise ValueError(f"expected a range such as [2:5] or [0:9,1:2], but found [{ranges}]")
        rows = (int(match[1]), int(match[2])) if match[1] else None
        columns = (int(match[3]), int(match[4])) if match[3] else None
        if any(span and span[0] > span[1] for span in (rows, columns)):
            raise ValueError(f"the range [{ranges}] ends before it starts")
    text = text.strip()
    if not text.strip("|"):
        raise ValueError("no file follows the key")
    if text.endswith("|"):
        return Location("", 0, rows, columns, command=text[:-1].rstrip())
    if match := _PATH_AND_OFFSET.fullmatch(text):
        return Location(match[1], int(match[2]), rows, columns)
    return Location(text, 0, rows, columns)


def read_scp(path: Path) -> list[tuple[str, Location]]:
    """Read the keys and locations in order, without opening an archive or running a command."""
    entries = []
    for number, line in read_lines(path):
        key, *rest = line.rstrip().split(maxsplit=1)
        try:
            entries.append((key, parse_location("".join(rest))))
        except ValueError as error:
            raise FormatError(path, f"line {number}", str(error)) from None
    return entries


def index_ark(path: Path) -> list[tuple[str, Location]]:
    """List what an archive's .scp would hold. Binary values are skipped, not read."""
    entries = []
    with open_source(path) as source:
        while (key := read_key(source)) is not None:
            entries.append((key, Location(str(path), source.position)))
            skip_value(source, f"the value of {key}")
    return entries


def load(location: Location, *, allow_commands: bool = False) -> Array:
    """Load one value. In gzip this unpacks all that precedes it, so use `load_many` for several."""
    return load_many([location], allow_commands=allow_commands)[0]


def load_many(locations: Sequence[Location], *, allow_commands: bool = False) -> list[Array]:
    """Load the values in the order given. Each file is opened once, and read front to back."""
    return _visit(locations, _load_parts, allow_commands)


def shape_many(
    locations: Sequence[Location], *, allow_commands: bool = False
) -> list[tuple[int, ...]]:
    """Return the shapes that `load_many` would give, reading only headers of binary values."""
    return _visit(locations, _measure_parts, allow_commands)


def _visit(
    locations: Sequence[Location],
    read_parts: Callable[[ByteSource, list[Location]], list[_Result]],
    allow_commands: bool,
) -> list[_Result]:
    """Call `read_parts` once at each value, with all the locations that select from it."""
    files: dict[tuple[str, str | None], dict[int, list[Location]]] = {}
    for location in locations:
        if location.command is not None and not allow_commands:
            raise RetrellisError(
                f"`{location}` is a shell command, and those in data files are not run; "
                "if you trust it, set allow_commands to true"
            )
        values = files.setdefault((location.path, location.command), {})
        values.setdefault(location.offset, []).append(location)
    results: dict[Location, _Result] = {}
    for (path, command), values in files.items():
        with _open(path) if command is None else _run(command) as source:
            for offset, parts in sorted(values.items()):
                source.move_to(offset)
                results.update(zip(parts, read_parts(source, parts), strict=True))
    return [results[location] for location in locations]


@contextmanager
def _open(path: str) -> Iterator[ByteSource]:
    """Open an archive. A thread keeps its last .gz open, to save unpacking it from the start."""
    if not path.endswith(".gz") or not Path(path).is_file():
        with open_source(path) as source:
            yield source
        return
    key, last = (path, changed_at(Path(path).stat())), vars(_THREAD).pop("last", None)
    if last is None or last[0] != key:
        opener = open_source(path)  # when it is dropped, it closes the file
        last = key, opener, opener.__enter__()
    yield last[2]
    _THREAD.last = last


def _run(command: str) -> AbstractContextManager[ByteSource]:
    import subprocess  # late: it is rarely needed, and slow to import

    finished = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
    if finished.returncode != 0:
        complaint = finished.stderr.strip()[-400:].decode(errors="replace")
        raise RetrellisError(f"`{command}` failed with status {finished.returncode}: {complaint}")
    return wrap_source(io.BufferedReader(io.BytesIO(finished.stdout)), f"the output of `{command}`")


def _load_parts(source: ByteSource, parts: list[Location]) -> list[Array]:
    what = f"the value at offset {source.position}"
    header = read_header(source, what)
    if header is None:
        block = read_text_value(source, what)
        selections = [_select(part, block.shape) for part in parts]
        first_row = 0
    else:  # a segment of a long recording reads only its own rows
        selections = [_select(part, header.shape) for part in parts]
        first_row = min(selection[0].start for selection in selections)
        stop_row = max(selection[0].stop for selection in selections)
        block = read_rows(source, header, first_row, stop_row, what)
    views = [
        block[rows.start - first_row : rows.stop - first_row, *columns]
        for rows, *columns in selections
    ]
    if len(views) == 1 and views[0].size == block.size:
        return [block]
    return [view.copy() for view in views]  # a view would keep the whole block in memory


def _measure_parts(source: ByteSource, parts: list[Location]) -> list[tuple[int, ...]]:
    whole = skip_value(source, f"the value at offset {source.position}")
    return [tuple(axis.stop - axis.start for axis in _select(part, whole)) for part in parts]


def _select(location: Location, whole: tuple[int, ...]) -> list[slice]:
    """Return an exact slice for each axis of a value of shape `whole`."""
    fits = len(whole) == 2 or location.columns is None
    slices = []
    axes = zip(whole, (location.rows, location.columns), (_MAX_ROW_OVERSHOOT, 0), strict=False)
    for size, span, overshoot in axes:
        first, last = span or (0, size - 1)
        fits &= span is None or (0 <= first < size and first <= last < size + overshoot)
        slices.append(slice(first, min(last + 1, size)))
    if not fits:
        size_text = " x ".join(map(str, whole))
        raise FormatError(str(location), None, f"the range lies outside the value's {size_text}")
    return slices
