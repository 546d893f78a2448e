"""Where a person puts each kind of boundary, compared with where the model would."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.hmm.tying import Integers

_PRIOR_EDGES = (5.0, 5.0, 2.0)  # with no offset: after a phone, before one, and between two
_TYPICAL_ERROR = 0.008  # seconds; an edge that is much further off counts for less
_PASSES = 20
_KINDS = 2**16  # more than there can be phones


class Conventions(NamedTuple):
    """An edge moves by the sum of three offsets: for its left phone, its right, and the pair."""

    keys: Integers  # rising; see `_keys`
    offsets: NDArray[np.float64]  # seconds

    @classmethod
    def fit(cls, lefts: Integers, rights: Integers, errors: NDArray[np.float64]) -> Self:
        """`errors` are the person's times less ours."""
        keys, places = np.unique(_keys(lefts, rights), return_inverse=True)
        offsets = np.zeros(len(keys))
        for _ in range(_PASSES):
            for own, prior in zip(places, _PRIOR_EDGES, strict=True):
                left = errors - offsets[places].sum(axis=0)
                weights = 1 / (1 + (left / (2 * _TYPICAL_ERROR)) ** 2)
                sums = np.bincount(own, weights * (left + offsets[own]), len(keys))
                offsets[own] = (sums / (np.bincount(own, weights, len(keys)) + prior))[own]
        return cls(keys, offsets)

    def moves(self, lefts: Integers, rights: Integers) -> NDArray[np.float64]:
        wanted = _keys(lefts, rights)
        at = np.minimum(np.searchsorted(self.keys, wanted), len(self.keys) - 1)
        return np.asarray(np.where(self.keys[at] == wanted, self.offsets[at], 0).sum(axis=0))


def _keys(lefts: Integers, rights: Integers) -> Integers:
    """(3, edges)"""
    return np.array([(lefts + 1) * _KINDS, rights + 1, (lefts + 1) * _KINDS + rights + 1])
