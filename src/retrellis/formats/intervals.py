"""Labelled stretches of time: the record that the time-based label formats share."""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from retrellis.errors import RetrellisError


class Interval(NamedTuple):
    start: float  # seconds
    end: float  # seconds
    label: str


def one_word_labels(intervals: Iterable[Interval], refusal: str) -> Iterator[Interval]:
    """Those that have a label, for a format in which spaces separate the fields."""
    for interval in intervals:
        if not interval.label:
            continue
        if interval.label.split() != [interval.label]:
            raise RetrellisError(
                f"the label {interval.label!r} {refusal}, because it holds white space; "
                "rename it, or choose another format"
            )
        yield interval


def format_seconds(seconds: float) -> str:
    """The shortest decimal that reads back exactly, without an exponent: some tools trip on one."""
    if not math.isfinite(seconds):
        raise ValueError(f"a time must be finite, not {seconds}")
    text = repr(float(seconds) + 0.0)  # the sum turns -0 into 0
    return f"{Decimal(text):f}" if "e" in text else text.removesuffix(".0")
