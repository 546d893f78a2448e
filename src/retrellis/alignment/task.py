"""One utterance to align, and the outcome."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.record import Alignment
from retrellis.hmm.phone_graph import PhoneGraph
from retrellis.inference.batcher import Input
from retrellis.timebase import Clock

_NEAREST_HINT = 2.0  # frames; given boundaries are never trusted to be closer than this


class Signal(NamedTuple):
    frames: NDArray[np.float32]  # (frames, columns)
    clock: Clock
    is_log_energy: bool  # otherwise they are a user's features, normalised


class Hint(NamedTuple):
    """The user's labels. Where the sound leaves a boundary open, they decide it."""

    phones: NDArray[np.int64]  # (frames,)
    weight: float

    def bonus(self, aligned: NDArray[np.int64]) -> float:
        """For each frame that agrees with them: a Laplace prior on each boundary, as wide as
        their mean distance from the `aligned` phones. So poor labels hardly pull at all.
        """
        distance = np.sum(aligned != self.phones) / (np.count_nonzero(np.diff(aligned)) + 1)
        return self.weight / max(float(distance), _NEAREST_HINT)


class Task(NamedTuple):
    input: Input  # normalised
    signal: Signal
    graph: PhoneGraph
    num_samples: int
    hint: Hint | None = None


class Placed(NamedTuple):
    alignment: Alignment
    score: float  # of the best path
    best_phones: NDArray[np.int64]  # (frames,) each frame's likeliest, whatever the transcript
    reach: int | None  # states each side of the guide; None if the search was exact
