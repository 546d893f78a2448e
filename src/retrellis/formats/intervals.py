"""Labelled stretches of time: the record that the time-based label formats share."""

import math
from decimal import Decimal
from typing import NamedTuple


class Interval(NamedTuple):
    start: float  # seconds
    end: float  # seconds
    label: str


def format_seconds(seconds: float) -> str:
    """The shortest decimal that reads back exactly, without an exponent: some tools trip on one."""
    if not math.isfinite(seconds):
        raise ValueError(f"a time must be finite, not {seconds}")
    text = repr(float(seconds) + 0.0)  # the sum turns -0 into 0
    return f"{Decimal(text):f}" if "e" in text else text.removesuffix(".0")
