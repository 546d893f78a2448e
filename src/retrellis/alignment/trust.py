"""Whether an utterance's transcript is to be believed, and if not, where and why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.record import Alignment
from retrellis.alignment.spec import Spec
from retrellis.hmm.phone_graph import NO_WORD

_ALLOWANCE = 0.5  # nats a frame by which garbage may beat a phone that is right
_LEAST_LIMIT = 0.5
_SPREADS = 2.0
_FEWEST_TO_COMPARE = 20  # utterances
_MOSTLY = 0.5  # of the words' time


class Stretch(NamedTuple):
    misfit: float  # seconds times nats a frame
    first: int  # phones
    stop: int


class Verdict(NamedTuple):
    is_doubtful: bool
    doubt: float  # the worst misfit over the limit; from 1 it is doubtful
    reason: str
    start: float  # seconds; where the worst is
    end: float

    @property
    def name(self) -> str:
        return "doubtful" if self.is_doubtful else "ok"


def _misfits(alignment: Alignment, spec: Spec) -> NDArray[np.float64]:
    seconds = spec.clock.samples_to_seconds(np.diff(alignment.edges))
    if not len(alignment.misfit):
        return np.zeros(len(seconds))
    is_filler = (alignment.phones == spec.garbage) & (alignment.words == NO_WORD)
    is_filler[np.flatnonzero(alignment.pinned)] = False
    return np.where(is_filler, 100.0, alignment.misfit - _ALLOWANCE) * seconds


def stretches(alignment: Alignment, spec: Spec) -> list[Stretch]:
    """The runs of phones that garbage would fit better, the worst first."""
    found, total, peak, first, stop = [], 0.0, 0.0, 0, 0
    for at, misfit in enumerate([*_misfits(alignment, spec).tolist(), -np.inf]):
        total += misfit
        if total > peak:
            peak, stop = total, at + 1
        if total <= 0 or total < peak - _LEAST_LIMIT:
            found += [Stretch(peak, first, stop)] if peak else []
            total, peak, first = 0.0, 0.0, at + 1
    return sorted(found, reverse=True) or [Stretch(0.0, 0, len(alignment.phones))]


def misfit_limit(worst: Sequence[float]) -> float:
    """From each utterance's worst: most transcripts are right, so they show what is usual."""
    if len(worst) < _FEWEST_TO_COMPARE:
        return 2 * _LEAST_LIMIT
    low, middle = np.quantile(worst, [0.25, 0.5])
    return round(max(float(middle + _SPREADS * (middle - low)), _LEAST_LIMIT), 6)


def trusted_phones(alignment: Alignment, spec: Spec, limit: float) -> NDArray[np.bool_]:
    """(phones,) those that training may learn from."""
    is_trusted, edges = np.ones(len(alignment.phones), bool), alignment.edges
    for misfit, first, stop in stretches(alignment, spec):
        if misfit > limit:
            is_trusted[first:stop] = False
    is_spoken = np.diff(edges) * (alignment.words != NO_WORD)
    is_trusted &= is_spoken[~is_trusted].sum() <= _MOSTLY * is_spoken.sum()
    is_trusted[np.flatnonzero(alignment.pinned)] = True
    return is_trusted


def judge(alignment: Alignment, words: Sequence[str], spec: Spec, limit: float) -> Verdict:
    misfit, first, stop = stretches(alignment, spec)[0]
    start, end = spec.clock.samples_to_seconds(alignment.edges[[first, stop]]).tolist()
    if misfit <= limit:
        is_corrected = len(alignment.pinned) and alignment.pinned.all()
        return Verdict(
            False,
            misfit / limit,
            "it was corrected" if is_corrected else "its labels fit the sound",
            start,
            end,
        )
    own = np.unique(alignment.words[first:stop])
    said = [words[at] for at in own[own != NO_WORD]]
    shown = " ".join(said if len(said) < 8 else [*said[:3], "...", *said[-3:]])
    if not trusted_phones(alignment, spec, limit).any():
        reason = "most of its transcript does not fit the sound; is it another recording's?"
    elif alignment.words[first + _misfits(alignment, spec)[first:stop].argmax()] == NO_WORD:
        reason = (
            "there is sound that its transcript lacks"
            if words
            else "its labels do not fit the sound"
        )
    else:
        reason = f'"{shown}" does not fit the sound; a word may be wrong, added or missing'
    return Verdict(True, misfit / limit, reason, start, end)
