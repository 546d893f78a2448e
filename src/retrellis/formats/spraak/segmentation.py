"""SPRAAK's segmentation, `.seg`: lines `file label F1 F2`, where `-` continues an utterance."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from retrellis.errors import FormatError, RetrellisError
from retrellis.formats.framing import printing_error
from retrellis.formats.intervals import Interval, format_seconds
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.spraak.corpus import (
    SAME_FILE,
    distinct_ids,
    file_field,
    parse_span,
    span_end,
)
from retrellis.formats.spraak.header import SpraakFile, format_header, read_spraak_file
from retrellis.spool import Spool

_STATE_LABEL = re.compile("(.+)#([0-9]{1,9})")


class _SegLabel(NamedTuple):
    phone: str
    unit: str
    state: int | None  # None for a whole phone

    def continues(self, other: "_SegLabel") -> bool:
        if self.state is None or other.state is None:
            return False
        return self.unit == other.unit and self.state > other.state


def read_seg(path: Path, settings: LabelSettings) -> Iterator[tuple[str, list[Interval]]]:
    """Yield each utterance's phones. Time starts at the first phone of a part of a file."""
    source = read_spraak_file(path, "SEG")
    starts = [(line, fields[0]) for line, fields in source.rows() if fields[0] != SAME_FILE]
    ids = distinct_ids(path, starts)
    for phones, id, (_, file) in zip(_utterances(source, settings), ids, starts, strict=True):
        origin = phones[0].start if id != file or id in settings.excerpts else 0
        yield id, [Interval(start - origin, end - origin, phone) for start, end, phone in phones]


def _utterances(source: SpraakFile, settings: LabelSettings) -> Iterator[list[Interval]]:
    is_continuous = source.is_continuous
    shift = source.frame_shift or float(settings.clock.frames_to_seconds(1))
    seconds = 1 if is_continuous else shift  # in one unit of the file's
    tolerance = printing_error(shift)
    labels: dict[str, _SegLabel] = {}
    phones: list[Interval] = []
    previous = _SegLabel("", "", None)
    for line, fields in source.rows():
        if fields[0] != SAME_FILE and phones:
            yield phones
            phones = []
        try:  # not `blaming`, which is slow over millions of lines
            if fields[0] == SAME_FILE and not phones:
                raise ValueError(f"{SAME_FILE} means the file of the line before; name the file")
            start, end = (bound * seconds for bound in _parse_bounds(fields, is_continuous))
            gap = start - phones[-1].end if phones else math.inf
            if gap < -tolerance:
                raise ValueError(
                    f"this segment starts {-gap:.6g} s before the last one ends; "
                    "an utterance's segments must be in order and not overlap"
                    + ("" if is_continuous else " (the fourth field is a number of frames)")
                )
            if fields[1] not in labels:
                labels[fields[1]] = _parse_label(fields[1], settings)
        except ValueError as error:
            raise FormatError(source.path, f"line {line}", str(error)) from None
        label = labels[fields[1]]
        if gap <= tolerance and label.continues(previous):
            start = phones.pop().start
        phones.append(Interval(start, end, label.phone))
        previous = label
    if phones:
        yield phones


def _parse_bounds(fields: list[str], is_continuous: bool) -> tuple[float, float]:
    if len(fields) < 4:
        span = "start end" if is_continuous else "first-frame frames"
        raise ValueError(f"expected `file label {span}`, but found {len(fields)} fields")
    first, second = parse_span(fields[2:4], is_continuous)
    if (end := span_end(first, second, is_continuous)) == math.inf:
        raise ValueError("the length of the file is not known here, so replace -1 with a number")
    return first, end


def _parse_label(text: str, settings: LabelSettings) -> _SegLabel:
    table, units = settings.symbols, settings.units
    unit, state = text, None
    # A unit or a phone may itself be called s#98.
    match = _STATE_LABEL.fullmatch(text)
    if match and (match[1] in units or not (text in units or text in table)):
        unit, state = match[1], int(match[2])
    phone = units.get(unit, unit)
    if not table.grows and table.label(phone) is None:
        advice = "if it is a unit, name the .cd file (the ph_cd setting, or labcat's -units)"
        raise ValueError(f"{table.describe_unknown(phone)}; {advice}")
    return _SegLabel(phone, unit, state)


def format_seg(
    utterances: Iterable[tuple[str, Iterable[tuple[str, int, int]]]], frame_shift: float
) -> Iterator[str]:
    """Format ids and their (label, first frame, frames) segments, and yield the text in parts.

    As in `format_cor`, white space in an id becomes `_`. An utterance without segments is left out.
    """
    sizes = []

    def format_each() -> Iterator[str]:
        for id, segments in utterances:
            lines: list[str] = []
            for label, first, frames in segments:
                if label.split() != [label]:
                    problem = (
                        f"the label {label!r} of {id} is not one word, which a .seg file needs"
                    )
                    raise RetrellisError(f"{problem}; rename it, or choose another format")
                lines.append(f"{SAME_FILE if lines else file_field(id)} {label} {first} {frames}\n")
            if lines:
                sizes.append(len(lines))
                yield "".join(lines)

    blocks = Spool(enumerate(format_each()))  # the header counts them
    header = {
        "DATA": "SEG",
        "DIM1": sum(sizes),
        "DIM2": len(blocks),
        "SEGTYPE": "VITERBI",
        "TIMEBASE": "DISCRETE",
        "FSHIFT": format_seconds(frame_shift),
    }
    yield format_header(header)
    yield from blocks.values()
