"""Whether an utterance's transcript is to be believed, and if not, where and why.

A phone's gap is how far, on average, its states score below each frame's best. A wrong word shows
as a run of large gaps. What is large depends on the model and the speech, and most transcripts are
right, so the corpus itself sets the standard.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.record import Alignment
from retrellis.alignment.spec import Spec
from retrellis.hmm.phone_graph import NO_WORD

_USUAL_SHARE = 0.9  # of all phones; their gaps count for the transcript, and the others' against
_DEVIATIONS = 2.6
_WINDOW_SECONDS = 15  # a longer utterance counts as several in setting the limit
_FEWEST_WINDOWS = 20
_LEAST, _MOST = 0.2, 2.0  # of an allowance; past the most, as of a limit, the corpus is no guide
_MOST_UNSEEN = 3.0
_LEAST_MARGIN = 1.25  # training can afford to be warier than a verdict
_LEAST_LIMIT = 1.4  # times the root of the scores' scale; short, easy utterances would set far less
_FILLER_GAP = 10.0
_LONGEST_GARBAGE = 3.0  # seconds that an unknown word may last
_MOSTLY = 0.4  # of the words' time


class Stretch(NamedTuple):
    misfit: float
    first: int  # phones
    stop: int


class Verdict(NamedTuple):
    is_doubtful: bool
    doubt: float  # the worst misfit over the limit; above 1 it is doubtful
    reason: str
    start: float  # seconds; where the worst is
    end: float

    @property
    def name(self) -> str:
        return "doubtful" if self.is_doubtful else "ok"


class Standard(NamedTuple):
    """The defaults serve where there is too little speech to tell."""

    allowance: float = 0.8  # a usual gap
    limit: float = 1.0  # of the misfit of a stretch that training uses
    unseen: float = 1.0  # how many times larger a usual gap is in speech that was not trained on
    margin: float = _LEAST_MARGIN  # of a verdict's limit over that one

    @classmethod
    def of(cls, alignments: Iterable[tuple[Alignment, bool]], spec: Spec, scale: float) -> Self:
        """Each comes with whether it was trained on."""
        seen, unseen = list[NDArray[np.float64]](), list[NDArray[np.float64]]()
        for alignment, is_seen in (one for one in alignments if not one[0].pinned.any()):
            gaps, seconds = _gaps(alignment, spec)
            count = min(max(round(seconds.sum() / _WINDOW_SECONDS), 1), len(gaps))
            (seen if is_seen else unseen).extend(
                np.array_split(np.stack([gaps, seconds]), count, axis=1)
            )
        factor = 1.0
        if seen and unseen:
            usual, others = (np.median([one[0].mean() for one in own]) for own in (seen, unseen))
            factor = round(float(np.clip(others / max(usual, 1e-6), 1, _MOST_UNSEEN)), 6)
        windows = seen + [window / [[factor], [1]] for window in unseen]
        if len(windows) < _FEWEST_WINDOWS:
            return cls()
        allowance = np.clip(np.quantile(np.hstack(windows)[0], _USUAL_SHARE), _LEAST, _MOST)
        worst = np.array([cls(allowance)._stretches(*window)[0].misfit for window in windows])
        low, high = np.quantile(worst, [0.25, 0.75])
        limit = high + 1.5 * (high - low)
        for _ in range(3):
            limit = worst[worst <= limit].mean() + _DEVIATIONS * worst[worst <= limit].std()
        limit = min(limit, _MOST)
        wary = max(limit, _LEAST_LIMIT * scale**0.5)
        # A stretch that training left out fits worse for that alone, as all unseen speech does.
        margin = max(limit * factor / wary, _LEAST_MARGIN)
        return cls(*(round(float(one), 6) for one in (allowance, wary, factor, margin)))

    def applied(self, *, is_seen: bool) -> "Standard":
        if is_seen:
            return self
        return Standard(self.allowance * self.unseen, self.limit * self.margin, margin=1.0)

    def trusted_phones(self, alignment: Alignment, spec: Spec) -> NDArray[np.bool_]:
        """(phones,) those that training may learn from."""
        gaps, seconds = _gaps(alignment, spec)
        is_trusted, spoken = np.ones(len(gaps), bool), seconds * (alignment.words != NO_WORD)
        for misfit, first, stop in self._stretches(gaps, seconds):
            is_trusted[first:stop] = misfit <= self.limit
        is_trusted &= spoken[~is_trusted].sum() <= _MOSTLY * spoken.sum()
        is_trusted[np.flatnonzero(alignment.pinned)] = True
        return is_trusted

    def judge(self, alignment: Alignment, words: Sequence[str], spec: Spec) -> Verdict:
        gaps, seconds = _gaps(alignment, spec)
        misfit, first, stop = self._stretches(gaps, seconds)[0]
        start, end = spec.clock.samples_to_seconds(alignment.edges[[first, stop]]).tolist()
        said = [words[at] for at in np.unique(alignment.words[first:stop]) if at != NO_WORD]
        is_unusable = not self.trusted_phones(alignment, spec).any()
        limit = self.limit * (1 if is_unusable else self.margin)
        if misfit <= limit:
            is_corrected = len(alignment.pinned) and alignment.pinned.all()
            reason = "it was corrected" if is_corrected else "its labels fit the sound"
        elif not words:
            reason = "its labels do not fit the sound"
        elif is_unusable:
            reason = "much of its transcript does not fit the sound; is it another recording's?"
        elif alignment.words[first + (gaps * np.sqrt(seconds))[first:stop].argmax()] == NO_WORD:
            reason = "there is sound that its transcript lacks"
        else:
            shown = " ".join(said if len(said) < 8 else [*said[:3], "...", *said[-3:]])
            reason = f'"{shown}" does not fit the sound; a word may be wrong, added or missing'
        return Verdict(misfit > limit, misfit / limit, reason, start, end)

    def _stretches(self, gaps: NDArray[np.float64], seconds: NDArray[np.float64]) -> list[Stretch]:
        """The runs of phones whose gaps add up to more than is usual, the worst first.

        Neighbouring frames say much the same, so a phone counts by the root of its length.
        """
        found, total, peak, first, stop = [], 0.0, 0.0, 0, 0
        for at, misfit in enumerate(
            [*((gaps - self.allowance) * np.sqrt(seconds)).tolist(), -np.inf]
        ):
            total += misfit
            if total > peak:
                peak, stop = total, at + 1
            if total <= max(peak - self.allowance, 0):
                found += [Stretch(peak, first, stop)] if peak else []
                total, peak, first = 0.0, 0.0, at + 1
        return sorted(found, reverse=True) or [Stretch(0.0, 0, len(gaps))]


def _gaps(alignment: Alignment, spec: Spec) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """And each phone's length in seconds. Garbage has no states to compare."""
    seconds = spec.clock.samples_to_seconds(np.diff(alignment.edges))
    gaps = -np.log(np.maximum(alignment.confidence, 1e-30), dtype=np.float64)
    is_garbage = (alignment.phones == spec.garbage) & (gaps > 0)
    is_filler = (alignment.words == NO_WORD) & np.any(alignment.words != NO_WORD)
    return np.where(
        is_garbage, _FILLER_GAP * (is_filler | (seconds > _LONGEST_GARBAGE)), gaps
    ), seconds
