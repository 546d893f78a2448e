"""Boundary error: how far a hypothesis's boundaries lie from a reference's."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter

import numpy as np
from rapidfuzz.distance import Levenshtein

from retrellis.align.alignment import TIERS
from retrellis.formats.intervals import Interval
from retrellis.phonetics.phone_classes import PhoneClasses, classify, fold

TOLERANCES_MS = (10, 20, 25, 50)
_SLACK_MS = 1e-6  # 0.07 - 0.05 is over 0.02 in floats
_STEPS_IN_A_MS = 80  # errors are counted in steps, so that memory does not grow with the corpus

FIGURE_HEADINGS = (
    {"edges": "edges", "paired": "paired %"}
    | {f"within_{ms}ms": f"≤{ms} ms %" for ms in TOLERANCES_MS}
    | {"mean_ms": "mean ms", "bias_ms": "bias ms"}
)

TierIntervals = Mapping[str, Sequence[Interval]]  # a recording's words, phones, or both
Figures = dict[str, float]  # by the keys of FIGURE_HEADINGS


def boundary_errors(
    reference: Sequence[Interval], hypothesis: Sequence[Interval]
) -> Iterator[tuple[int, float]]:
    """Pair intervals by edit distance on their labels, and yield the errors of their boundaries.

    Each is an index into the reference, and the seconds by which the hypothesis is late.
    """
    labels = ([interval.label for interval in side] for side in (reference, hypothesis))
    for op in Levenshtein.opcodes(*labels):
        if op.tag in ("equal", "replace"):
            for at, partner in enumerate(hypothesis[op.dest_start : op.dest_end], op.src_start):
                yield at, partner.start - reference[at].start
                yield at, partner.end - reference[at].end


class _ErrorStats:
    """The errors of some boundaries. A boundary without a partner is a miss at every tolerance."""

    def __init__(self, parts: Iterable["_ErrorStats"] = ()) -> None:
        self.count = 0
        self.errors_ms = Counter[float]()  # of the paired boundaries, as `_tally` rounds them
        for part in parts:
            self.count += part.count
            self.errors_ms.update(part.errors_ms)

    def figures(self) -> Figures:
        """Give percentages of all the boundaries, and the mean and bias of the paired ones."""
        errors, paired = np.array(sorted(self.errors_ms)), self.errors_ms.total()
        counts = np.array([self.errors_ms[error] for error in errors])
        figures = {"paired": 100 * paired / self.count}
        for ms in TOLERANCES_MS:
            figures[f"within_{ms}ms"] = 100 * int(counts[np.abs(errors) <= ms].sum()) / self.count
        if paired:
            figures["mean_ms"] = math.fsum(np.abs(errors) * counts) / paired
            middle = np.searchsorted(np.cumsum(counts), [(paired + 1) // 2, paired // 2 + 1])
            figures["bias_ms"] = float(errors[middle].mean())
        return {"edges": self.count} | {key: round(value, 1) for key, value in figures.items()}


def _tally(error_ms: float) -> float:
    """Round an error away from 0, so that it stays on its side of each tolerance."""
    steps = math.ceil((abs(error_ms) - _SLACK_MS) * _STEPS_IN_A_MS)
    return math.copysign(steps / _STEPS_IN_A_MS, error_ms) if steps else 0.0


class BoundaryErrors:
    """The evaluator behind `score`, `reference` and the API. It takes one recording at a time."""

    def __init__(self, phone_map: Mapping[str, str]) -> None:
        self._exact = phone_map
        self._folded = {fold(label): target for label, target in phone_map.items() if fold(label)}
        self._phones = defaultdict[str, _ErrorStats](_ErrorStats)  # by the reference's mapped label
        self._words = _ErrorStats()

    def add(self, reference: TierIntervals, hypothesis: TierIntervals) -> None:
        for tier in TIERS:
            expected, found = self._spoken(reference, tier), self._spoken(hypothesis, tier)
            stats = [self._words] * len(expected)
            if tier == "phones":
                stats = [self._phones[phone.label] for phone in expected]
            for totals in stats:
                totals.count += 2
            for at, error in boundary_errors(_relabel(expected, fold), _relabel(found, fold)):
                stats[at].errors_ms[_tally(1000 * error)] += 1

    def by_tier(self) -> dict[str, Figures]:
        """Give the figures of each tier that the reference has."""
        tiers = {"phones": _ErrorStats(self._phones.values()), "words": self._words}
        return {name: stats.figures() for name, stats in tiers.items() if stats.count}

    def by_class(self, given: PhoneClasses | None = None) -> dict[str, Figures]:
        """Give the figures of each class of phones: the given ones, or else the manners."""
        return {
            name: _ErrorStats(self._phones[phone] for phone in phones).figures()
            for name, phones in classify(self._phones, given).items()
            if phones
        }

    def _spoken(self, tiers: TierIntervals, tier: str) -> list[Interval]:
        intervals = tiers.get(tier, ())
        if tier == "phones" and self._exact:
            intervals = _relabel(intervals, self._map_phone)
        return sorted((one for one in intervals if fold(one.label)), key=attrgetter("start"))

    def _map_phone(self, label: str) -> str:
        return self._exact.get(label, self._folded.get(fold(label), label))


def _relabel(intervals: Iterable[Interval], change: Callable[[str], str]) -> list[Interval]:
    return [Interval(start, end, change(label)) for start, end, label in intervals]
