"""Placing the boundaries that the sound leaves open, by how long their phones usually last.

Between a glide and a vowel the spectrum slides, and the states of either can claim the slope. The
usual lengths come from the corpus's own labels, so this too knows nothing of any language.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.record import Alignment
from retrellis.alignment.spec import Spec
from retrellis.alignment.task import Signal
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.hmm.tying import Integers

Doubles = NDArray[np.float64]

_PRIOR_PHONES = 3  # of a wider kind's usual length, among a phone's own
_PASSES = 3
_SPAN = 0.015  # seconds: the stretches compared, before and after a boundary
_OPEN_STEP = 0.8  # nats in a band; where the stretches differ by this much, the pull is halved
_STEEPNESS = 6
_PULL = 0.6  # of the way
_FURTHEST = 0.03  # seconds; a drawn-out vowel must stay long
_SQUEEZED = 0.02  # seconds; a phone this short may not have been said, and is not lengthened


class Lengths(NamedTuple):
    """A phone's usual length is its own, times a factor for each place that it is in."""

    phones: Doubles  # samples; 0 for silence and noises, which have none
    log_factors: Doubles  # see `_places`

    @classmethod
    def fit(
        cls,
        examples: Iterable[tuple[Alignment, NDArray[np.bool_]]],
        spec: Spec,
        earlier: Self | None,
    ) -> Self | None:
        """From alignments and which of their phones to trust. Few lean on `earlier` lengths."""
        unpaced = {spec.silence, spec.garbage, *spec.special}
        is_paced = np.array([phone not in unpaced for phone in range(len(spec.phoneset))])
        rows = (
            (one.phones[used], np.log(np.diff(one.edges))[used], _places(one.words)[used])
            for one, trusted in examples
            for used in [trusted & (one.words != NO_WORD) & np.isin(one.phones, is_paced.nonzero())]
        )
        phones, logs, places = map(np.concatenate, zip(*rows, strict=True))
        if not len(phones):
            return earlier
        priors, factors = np.full(len(spec.phoneset), np.median(logs)), np.zeros(places.shape[1])
        if earlier is not None:
            np.log(earlier.phones, out=priors, where=earlier.phones > 0)
            factors = earlier.log_factors
        ridge = _PRIOR_PHONES * np.eye(len(factors))
        for _ in range(_PASSES):
            plain = logs - places @ factors
            own = (np.append(plain[phones == n], [p] * _PRIOR_PHONES) for n, p in enumerate(priors))
            medians = np.array([np.median(one) for one in own])
            rest = logs - medians[phones]
            factors = np.linalg.solve(places.T @ places + ridge, places.T @ rest + ridge @ factors)
        return cls(np.exp(medians) * is_paced, factors)

    def of(self, phones: Integers, words: Integers, *, is_whole: bool = True) -> Doubles:
        """Unless the phones are a whole utterance, their ends are taken to be no pauses."""
        own = np.take(np.append(self.phones, 0), phones, mode="clip")
        return np.asarray(own * np.exp(_places(words, is_whole) @ self.log_factors))


def _places(words: Integers, is_whole: bool = True) -> Doubles:
    """(phones, 5): first in its word, last in it, after a pause, before one, and two before."""
    around = np.pad(words, (1, 2), constant_values=NO_WORD if is_whole else NO_WORD - 1)
    before, after, second = around[:-3], around[2:-1], around[3:]
    pauses = (one == NO_WORD for one in (before, after, second))
    return np.column_stack([before != words, after != words, *pauses]).astype(np.float64)


def pace_edges(edges: Doubles, usual: Doubles, signal: Signal, strength: float) -> Doubles:
    """Move each inner edge (samples) towards dividing its two phones as their `usual` lengths do.

    An edge stays beside a phone whose usual length is 0, and nearly so where the signal steps.
    """
    rate, lengths = signal.clock.sample_rate, np.diff(edges)
    shares = usual[:-1] / np.maximum(usual[:-1] + usual[1:], 1)
    moves = shares * (lengths[:-1] + lengths[1:]) - lengths[:-1]
    moves *= (usual[:-1] > 0) & (usual[1:] > 0)
    growing = np.where(moves < 0, lengths[1:], lengths[:-1])
    moves *= np.clip(growing / (_SQUEEZED * rate) - 1, 0, 1)

    span = max(int(signal.clock.seconds_to_frames(_SPAN)), 1)
    times = np.rint(edges[1:-1] / signal.clock.shift).astype(np.int64)
    steps = sum(
        np.take(signal.frames, times + n, 0, mode="clip")
        - np.take(signal.frames, times - 1 - n, 0, mode="clip")
        for n in range(span)
    )
    sizes = np.sqrt(np.mean(np.square(steps), axis=1)) / span
    openness = 1 / (1 + (sizes / _OPEN_STEP) ** _STEEPNESS)
    furthest = _FURTHEST * rate
    moves = strength * openness * np.clip(_PULL * moves, -furthest, furthest)
    return np.asarray(edges + np.pad(moves, 1))
