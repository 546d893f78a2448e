"""Transcript error detection: which phones training may use, and each utterance's verdict.

A phone's *gap* is its negative GOP (goodness of pronunciation) score: the mean over its frames of
the best pdf's score minus the aligned pdf's. A wrong word shows as a run of large gaps, whose
*misfit* is the sum over its phones of (gap - allowance) * sqrt(seconds). What is large depends on
the model and the speech, so the thresholds are estimated on the corpus itself, leaving out the
windows that `health.py` refutes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import ceil
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.config import ModelConfig
from retrellis.acoustic_model.witness import tested_windows
from retrellis.align.health import Expectation
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.hmm.state_alignment import StateAlignment

_ALLOWANCE_QUANTILE = 0.9  # of all gaps; a smaller gap lowers a misfit, a larger one raises it
_DEVIATIONS = 2.6
_WINDOW_SECONDS = 15  # a longer utterance counts as several in setting the limit
_MIN_WINDOWS = 20
_MIN_ALLOWANCE = 0.2
_MAX_THRESHOLD = 2.0  # of the allowance and the limit; a corpus that suggests more is no guide
_MAX_UNSEEN = 3.0
_MIN_MARGIN = 1.25  # training can afford to be stricter than a verdict
_MIN_LIMIT = 1.4  # times sqrt(acoustic scale); short, easy utterances would set far less
_FILLER_GAP = 10.0
_LONGEST_GARBAGE = 3.0  # seconds that an unknown word may last
_MAX_UNTRUSTED = 0.4  # of the words' time; with more, no phone of the utterance is trusted
_GRAVE_MISFIT = 12.0  # about two seconds of sound that the text lacks; no length excuses it
_WINDOWS_PER_MISFIT = 2  # a right text has far fewer stretches over the limit than this
_REFUTED_DOUBT = 10.0  # for each unit of support that a window lacks

_WRONG_TRANSCRIPT = "much of its transcript does not fit the sound; is it another recording's?"
_WRONG_STRETCH = "a long stretch of its transcript does not match the sound"
_WRONG_SENTENCE = "much of it does not fit the sound; was something else said?"
_UNSUPPORTED = "its transcript fits the sound no better than a wrong one would"
_BAD_LABELS = "its labels do not fit the sound"
UNTRANSCRIBED = "there is sound that its transcript lacks"


class Misfit(NamedTuple):
    """A run of phones with large gaps."""

    misfit: float
    first: int  # the index of its first phone
    stop: int


class Verdict(NamedTuple):
    """Whether an utterance's transcript fits its audio, and if not, where and why.

    Attributes:
        is_doubtful: Whether a person should listen to the utterance.
        doubt: The worst stretch's misfit, divided by the limit. Above 1, it is doubtful.
        reason: Why the utterance is doubtful.
        start: Where the worst stretch starts, in seconds.
        end: Where the worst stretch ends, in seconds.
        is_failed: Whether the whole run failed. The utterance is then doubtful too.
    """

    is_doubtful: bool
    doubt: float
    reason: str
    start: float
    end: float
    is_failed: bool = False

    @property
    def name(self) -> str:
        """The verdict as the tables give it: `ok`, `doubtful` or `failed`."""
        if self.is_failed:
            return "failed"
        return "doubtful" if self.is_doubtful else "ok"


class ConfidenceThresholds(NamedTuple):
    """The thresholds on gaps and support. The defaults serve a corpus too small to estimate them.

    Results and models store these fields by name.
    """

    allowance: float = 0.8  # the largest gap that counts as usual
    limit: float = 1.0  # the largest misfit that training still uses
    unseen: float = 1.0  # how many times larger gaps are in speech that was not trained on
    margin: float = _MIN_MARGIN  # a verdict's limit is this many times `limit`
    support: float = Expectation().support  # this and `spread` are the fields of an Expectation
    spread: float = Expectation().spread
    is_failed: bool = False  # whether the whole run failed
    is_at_chance: bool = False  # whether its support is a wrong text's, though it may be too small

    @classmethod
    def of(
        cls,
        alignments: Iterable[tuple[StateAlignment, bool]],
        config: ModelConfig,
        scale: float,
        expectation: Expectation | None = None,
    ) -> Self:
        """Estimate the thresholds from alignments, each with whether it was trained on."""
        support, spread = expectation or Expectation()
        default = cls(support=support, spread=spread)
        seen, unseen = list[NDArray[np.float64]](), list[NDArray[np.float64]]()
        for alignment, is_seen in alignments:
            if alignment.pinned.any():
                continue
            is_kept = ~default._refuted_phones(alignment, config)
            if not is_kept.any():
                continue
            gaps, seconds = (values[is_kept] for values in _gaps(alignment, config))
            count = min(max(round(seconds.sum() / _WINDOW_SECONDS), 1), len(gaps))
            group = seen if is_seen else unseen
            group += np.array_split(np.stack([gaps, seconds]), count, axis=1)
        factor = 1.0
        if seen and unseen:
            usual = np.median([window[0].mean() for window in seen])
            others = np.median([window[0].mean() for window in unseen])
            factor = round(float(np.clip(others / max(usual, 1e-6), 1, _MAX_UNSEEN)), 6)
        windows = seen + [window / np.array([[factor], [1]]) for window in unseen]
        if len(windows) < _MIN_WINDOWS:
            return default
        allowance = np.clip(
            np.quantile(np.hstack(windows)[0], _ALLOWANCE_QUANTILE), _MIN_ALLOWANCE, _MAX_THRESHOLD
        )
        worst = np.array([cls(allowance)._misfits(*window)[0].misfit for window in windows])
        low, high = np.quantile(worst, [0.25, 0.75])
        limit = high + 1.5 * (high - low)
        for _ in range(3):
            limit = worst[worst <= limit].mean() + _DEVIATIONS * worst[worst <= limit].std()
        limit = min(limit, _MAX_THRESHOLD)
        training_limit = max(limit, _MIN_LIMIT * scale**0.5)
        # A stretch that training left out fits worse for that alone, as all unseen speech does.
        margin = max(limit * factor / training_limit, _MIN_MARGIN)
        allowance, training_limit, margin = (
            round(float(value), 6) for value in (allowance, training_limit, margin)
        )
        return cls(allowance, training_limit, factor, margin, support, spread)

    def applied(self, *, is_seen: bool) -> "ConfidenceThresholds":
        """Return the thresholds for an utterance, which are looser if it was not trained on."""
        if is_seen:
            return self
        allowance, limit = self.allowance * self.unseen, self.limit * self.margin
        return self._replace(allowance=allowance, limit=limit, unseen=1.0, margin=1.0)

    def trusted_phones(self, alignment: StateAlignment, config: ModelConfig) -> NDArray[np.bool_]:
        """Mark the phones that training may learn from."""
        gaps, seconds = _gaps(alignment, config)
        is_trusted, spoken = np.ones(len(gaps), bool), seconds * (alignment.words != NO_WORD)
        for misfit, first, stop in self._misfits(gaps, seconds):
            is_trusted[first:stop] = misfit <= self.limit
        is_trusted &= spoken[~is_trusted].sum() <= _MAX_UNTRUSTED * spoken.sum()
        if not self.is_failed:  # in a failed run that might leave nothing to recover from
            is_trusted &= ~self._refuted_phones(alignment, config)
        is_trusted[np.flatnonzero(alignment.pinned)] = True
        return is_trusted

    def judge(
        self, alignment: StateAlignment, words: Sequence[str], config: ModelConfig
    ) -> Verdict:
        """Give an utterance its verdict, from its gaps and its windows' support."""
        verdict = self._judge_gaps(alignment, words, config)
        shortfall, window = max(
            self._refuted(alignment, config), default=(0.0, None), key=itemgetter(0)
        )
        if window is not None:
            doubt = max(1 + _REFUTED_DOUBT * shortfall, verdict.doubt)
            start, end = config.clock.samples_to_seconds(
                alignment.boundaries[[window.start, window.stop]]
            )
            if verdict.is_doubtful and (verdict.reason == UNTRANSCRIBED or not words):
                verdict = verdict._replace(doubt=doubt)
            elif not words:
                verdict = Verdict(True, doubt, _BAD_LABELS, float(start), float(end))
            elif window == slice(0, len(alignment.phones)):
                verdict = Verdict(True, doubt, _WRONG_TRANSCRIPT, float(start), float(end))
            else:
                verdict = Verdict(True, doubt, _WRONG_STRETCH, float(start), float(end))
        return self._with_failure(verdict)

    def judge_parts(
        self,
        alignment: StateAlignment,
        runs: Sequence[tuple[int, int]],
        words: Sequence[str],
        config: ModelConfig,
    ) -> list[Verdict]:
        """Judge runs of phones by their own gaps, and by the support of the windows around them."""
        shortfalls, verdicts = np.zeros(len(alignment.phones)), []
        for shortfall, window in self._refuted(alignment, config):
            shortfalls[window] = shortfall
        for first, stop in runs:
            part = replace(alignment.part(first, stop), support=np.zeros(0, np.float32))
            verdict = self._judge_gaps(part, words, config)
            if verdict.reason == _WRONG_TRANSCRIPT:
                verdict = verdict._replace(reason=_WRONG_SENTENCE)
            if shortfall := float(np.median(shortfalls[first:stop])):
                doubt = max(1 + _REFUTED_DOUBT * shortfall, verdict.doubt)
                reason = verdict.reason if verdict.is_doubtful else _WRONG_STRETCH
                verdict = verdict._replace(is_doubtful=True, doubt=doubt, reason=reason)
            verdicts.append(self._with_failure(verdict))
        return verdicts

    def _with_failure(self, verdict: Verdict) -> Verdict:
        if self.is_failed:
            reason = verdict.reason if verdict.is_doubtful else "the run as a whole failed"
            return verdict._replace(is_doubtful=True, reason=reason, is_failed=True)
        if self.is_at_chance and not verdict.is_doubtful:
            return verdict._replace(is_doubtful=True, reason=_UNSUPPORTED)
        return verdict

    def _refuted(self, alignment: StateAlignment, config: ModelConfig) -> list[tuple[float, slice]]:
        """Return the shortfall and the phones of each window that has too little support."""
        expectation = Expectation(self.support, self.spread)
        shortfalls = (
            (float(expectation.threshold(phones)) - support, window)
            for window, support, phones in tested_windows(alignment, config)
        )
        return [(shortfall, window) for shortfall, window in shortfalls if shortfall > 0]

    def _refuted_phones(self, alignment: StateAlignment, config: ModelConfig) -> NDArray[np.bool_]:
        is_refuted = np.zeros(len(alignment.phones), bool)
        for _, window in self._refuted(alignment, config):
            is_refuted[window] = True
        return is_refuted

    def _judge_gaps(
        self, alignment: StateAlignment, words: Sequence[str], config: ModelConfig
    ) -> Verdict:
        gaps, seconds = _gaps(alignment, config)
        misfits = self._misfits(gaps, seconds)
        misfit, first, stop = misfits[0]
        start, end = config.clock.samples_to_seconds(alignment.boundaries[[first, stop]]).tolist()
        blamed = [words[at] for at in np.unique(alignment.words[first:stop]) if at != NO_WORD]
        is_unusable = not self.trusted_phones(alignment, config).any()
        limit = self.limit * (1 if is_unusable else self.margin)
        num_windows = float(seconds.sum() // _WINDOW_SECONDS)
        excused = ceil(num_windows / _WINDOWS_PER_MISFIT)
        is_widespread = len(misfits) > excused and misfits[excused].misfit > limit
        if num_windows > 1 and not is_widespread and not is_unusable:
            # The worst of many windows is far worse than the worst of one, though all are right.
            limit = min(limit * num_windows, max(limit, _GRAVE_MISFIT))
        if misfit <= limit:
            is_corrected = len(alignment.pinned) and alignment.pinned.all()
            reason = "it was corrected" if is_corrected else "its labels fit the sound"
        elif not words:
            reason = _BAD_LABELS
        elif is_unusable:
            reason = _WRONG_TRANSCRIPT
        elif alignment.words[first + (gaps * np.sqrt(seconds))[first:stop].argmax()] == NO_WORD:
            reason = UNTRANSCRIBED
        else:
            reason = (
                f"{quote(blamed)} does not fit the sound; a word may be wrong, added or missing"
            )
        return Verdict(misfit > limit, misfit / limit, reason, start, end)

    def _misfits(self, gaps: NDArray[np.float64], seconds: NDArray[np.float64]) -> list[Misfit]:
        """Find the runs of phones whose gaps exceed the allowance in sum, the worst first.

        Neighbouring frames are strongly correlated, so a phone counts by the root of its duration.
        """
        found, total, peak, first, stop = [], 0.0, 0.0, 0, 0
        excesses = (gaps - self.allowance) * np.sqrt(seconds)
        for at, misfit in enumerate([*excesses.tolist(), -np.inf]):
            total += misfit
            if total > peak:
                peak, stop = total, at + 1
            if total <= max(peak - self.allowance, 0):
                if peak:
                    found.append(Misfit(peak, first, stop))
                total, peak, first = 0.0, 0.0, at + 1
        return sorted(found, reverse=True) or [Misfit(0.0, 0, len(gaps))]


def quote(words: Sequence[str]) -> str:
    """Put words in quotation marks, leaving out the middle of a long run."""
    shown = " ".join(words if len(words) < 8 else [*words[:3], "...", *words[-3:]])
    return f'"{shown}"'


def _gaps(
    alignment: StateAlignment, config: ModelConfig
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each phone's gap (its negative GOP score) and its duration in seconds.

    Garbage has no pdfs to compare, so it gets a fixed gap if it is a filler or very long, else 0.
    """
    seconds = config.clock.samples_to_seconds(np.diff(alignment.boundaries))
    gaps = -np.log(np.maximum(alignment.confidence, 1e-30), dtype=np.float64)
    is_garbage = (alignment.phones == config.garbage) & (gaps > 0)
    is_filler = (alignment.words == NO_WORD) & np.any(alignment.words != NO_WORD)
    garbage_gaps = _FILLER_GAP * (is_filler | (seconds > _LONGEST_GARBAGE))
    return np.where(is_garbage, garbage_gaps, gaps), seconds
