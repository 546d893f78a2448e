"""A prior on phone durations, which places the boundaries that the spectrum does not mark.

Between a glide and a vowel the spectrum changes gradually, and either phone's states can take the
transition. The durations come from the corpus's own alignments, so no language is assumed.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.config import ModelConfig
from retrellis.arrays import Doubles, Integers
from retrellis.features.frontend import DetailFeatures
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.hmm.state_alignment import StateAlignment

_PRIOR_PHONES = 3  # tokens of the prior duration that smooth each phone's median
_PASSES = 3
_SPAN = 0.015  # seconds that are compared, before and after a boundary
_HALF_PULL_STEP = 0.8  # nats per band; a spectral change of this size halves the pull
_STEEPNESS = 6
_PULL = 0.6  # the share of the distance to the expected place that a boundary moves
_MAX_MOVE = 0.03  # seconds; a drawn-out vowel must stay long
_SQUEEZED = 0.02  # seconds; a phone this short may not have been said, and is not lengthened


class DurationModel(NamedTuple):
    """A phone's expected duration is its median, times a factor for each positional feature."""

    phones: Doubles  # samples; 0 for silence and noises, which have no usual duration
    log_factors: Doubles  # for the columns of `_positions`

    @classmethod
    def fit(
        cls,
        examples: Iterable[tuple[StateAlignment, NDArray[np.bool_]]],
        config: ModelConfig,
        prior: Self | None,
    ) -> Self | None:
        """Fit to alignments, each with a mask of the phones to trust."""
        untimed = {config.silence, config.garbage, *config.special}
        is_timed = np.array([phone not in untimed for phone in range(len(config.phoneset))])
        rows = []
        for alignment, is_trusted in examples:
            phones, words = alignment.phones, alignment.words
            used = is_trusted & (words != NO_WORD) & np.isin(phones, is_timed.nonzero())
            logs = np.log(np.diff(alignment.boundaries))
            rows.append((phones[used], logs[used], _positions(words)[used]))
        phones, logs, positions = map(np.concatenate, zip(*rows, strict=True))
        if not len(phones):
            return prior
        priors = np.full(len(config.phoneset), np.median(logs))
        factors = np.zeros(positions.shape[1])
        if prior is not None:
            np.log(prior.phones, out=priors, where=prior.phones > 0)
            factors = prior.log_factors
        ridge = _PRIOR_PHONES * np.eye(len(factors))
        medians = np.empty_like(priors)
        for _ in range(_PASSES):
            plain = logs - positions @ factors
            for phone, usual in enumerate(priors):
                tokens = np.append(plain[phones == phone], [usual] * _PRIOR_PHONES)
                medians[phone] = np.median(tokens)
            sums = positions.T @ (logs - medians[phones]) + ridge @ factors
            factors = np.linalg.solve(positions.T @ positions + ridge, sums)
        return cls(np.exp(medians) * is_timed, factors)

    def expected(self, phones: Integers, words: Integers, *, is_whole: bool = True) -> Doubles:
        """Predict the phones' durations in samples. If `is_whole`, they lie between pauses."""
        medians = np.take(np.append(self.phones, 0), phones, mode="clip")
        return np.asarray(medians * np.exp(_positions(words, is_whole) @ self.log_factors))


def _positions(words: Integers, is_whole: bool = True) -> Doubles:
    """Mark the phones that begin a word, end it, follow a pause, or lie one or two before one."""
    padded = np.pad(words, (1, 2), constant_values=NO_WORD if is_whole else NO_WORD - 1)
    before, after, second = padded[:-3], padded[2:-1], padded[3:]
    pauses = [before == NO_WORD, after == NO_WORD, second == NO_WORD]
    return np.column_stack([before != words, after != words, *pauses]).astype(np.float64)


def apply_duration_prior(
    boundaries: Doubles, expected: Doubles, detail: DetailFeatures, strength: float
) -> Doubles:
    """Move the inner boundaries (samples) towards the ratio of their phones' `expected` durations.

    A boundary beside a phone whose expected duration is 0 stays, and one at a sharp spectral change
    barely moves.
    """
    rate, durations = detail.clock.sample_rate, np.diff(boundaries)
    shares = expected[:-1] / np.maximum(expected[:-1] + expected[1:], 1)
    moves = shares * (durations[:-1] + durations[1:]) - durations[:-1]
    moves *= (expected[:-1] > 0) & (expected[1:] > 0)
    growing = np.where(moves < 0, durations[1:], durations[:-1])
    moves *= np.clip(growing / (_SQUEEZED * rate) - 1, 0, 1)

    span = max(int(detail.clock.seconds_to_frames(_SPAN)), 1)
    times = np.rint(boundaries[1:-1] / detail.clock.shift).astype(np.int64)
    steps = sum(
        np.take(detail.frames, times + offset, 0, mode="clip")
        - np.take(detail.frames, times - 1 - offset, 0, mode="clip")
        for offset in range(span)
    )
    step_sizes = np.sqrt(np.mean(np.square(steps), axis=1)) / span
    openness = 1 / (1 + (step_sizes / _HALF_PULL_STEP) ** _STEEPNESS)
    max_move = _MAX_MOVE * rate
    moves = strength * openness * np.clip(_PULL * moves, -max_move, max_move)
    return np.asarray(boundaries + np.pad(moves, 1))
