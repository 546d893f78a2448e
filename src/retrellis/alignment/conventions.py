"""Where a person puts each kind of boundary, compared with where the model would."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.task import LOUDNESS_POWER, Signal
from retrellis.hmm.tying import Integers
from retrellis.models.edge_net import EdgeNet, Edges
from retrellis.models.protocol import Arrays

_PRIOR_EDGES = (5.0, 5.0, 2.0)  # with no offset: after a phone, before one, and between two
_TYPICAL_ERROR = 0.008  # seconds; an edge that is much further off counts for less
_PASSES = 20
_EDGES_AT_ONCE = 1024
_KINDS = 2**16  # more than there can be phones


class Conventions(NamedTuple):
    """An edge moves by three offsets: for its left phone, its right, and the pair. Given enough
    corrections, a network then looks at the signal around it.
    """

    keys: Integers  # rising; see `_keys`
    offsets: NDArray[np.float64]  # seconds
    net: EdgeNet | None = None

    @classmethod
    def fit(cls, phones: Integers, errors: NDArray[np.float64]) -> Self:
        """`errors` are the person's times less ours, for edges between these pairs of phones."""
        keys, places = np.unique(_keys(phones), return_inverse=True)
        offsets = np.zeros(len(keys))
        for _ in range(_PASSES):
            for own, prior in zip(places, _PRIOR_EDGES, strict=True):
                left = errors - offsets[places].sum(axis=0)
                weights = 1 / (1 + (left / (2 * _TYPICAL_ERROR)) ** 2)
                sums = np.bincount(own, weights * (left + offsets[own]), len(keys))
                offsets[own] = (sums / (np.bincount(own, weights, len(keys)) + prior))[own]
        return cls(keys, offsets)

    def offsets_of(self, pairs: Integers) -> NDArray[np.float64]:
        at = np.minimum(np.searchsorted(self.keys, wanted := _keys(pairs)), len(self.keys) - 1)
        return np.asarray(np.where(self.keys[at] == wanted, self.offsets[at], 0).sum(axis=0))

    def apply(
        self, edges: NDArray[np.float64], phones: Integers, signal: Signal
    ) -> NDArray[np.float64]:
        """The inner `edges` (samples) of these phones, moved. They may cross afterwards."""
        pairs = np.column_stack([phones[:-1], phones[1:]])
        moved = edges + self.offsets_of(pairs) * signal.clock.sample_rate
        for first in range(0, len(moved), _EDGES_AT_ONCE) if signal.is_log_energy else ():
            own = slice(first, first + _EDGES_AT_ONCE)
            if self.net is not None:
                moved[own] += (
                    self.net.moves(edges_of(signal, moved[own], pairs[own])) * signal.clock.shift
                )
        return np.asarray(moved)

    def arrays(self) -> Arrays:
        return {"keys": self.keys, "offsets": self.offsets} | (
            self.net._asdict() if self.net else {}
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays.pop("keys"), arrays.pop("offsets"), EdgeNet(**arrays) if arrays else None)


def edges_of(signal: Signal, samples: NDArray[Any], phones: Integers) -> Edges:
    edges = Edges.around(signal.frames, samples / signal.clock.shift, phones)
    return edges._replace(windows=np.exp(LOUDNESS_POWER * edges.windows))


def _keys(phones: Integers) -> Integers:
    """(3, edges)"""
    lefts, rights = (phones.T + 1) * [[_KINDS], [1]]
    return np.array([lefts, rights, lefts + rights])
