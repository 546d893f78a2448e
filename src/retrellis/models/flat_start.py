"""The first Gaussians, from transcripts alone.

Every class starts the same. Passes of forward-backward pull them apart while the acoustic scale
rises, so that no early guess hardens. At first a phone's states share their mean, which keeps them
from settling on a neighbouring phone.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.hmm.band import Band
from retrellis.hmm.forward_backward import forward_backward
from retrellis.hmm.graph import Graph
from retrellis.inference.batcher import Matrix
from retrellis.models.gaussian import Gaussians, Statistics
from retrellis.parallel import ordered_map

_SCALES = tuple(np.geomspace(0.01, 0.1, 20).tolist())  # one for each pass


class Trellis(NamedTuple):
    observations: Matrix  # (frames, dimensions)
    graph: Graph  # a class beyond the phones' is garbage
    band: Band


def flat_start(
    trellises: Sequence[Trellis],
    projection: Matrix,
    num_phones: int,
    states_per_phone: int,
    threads: int = 1,
) -> tuple[Gaussians, NDArray[np.float64]]:
    """The Gaussians, a phone's states side by side, and the frames that each class drew."""
    shape = num_phones * states_per_phone, trellises[0].observations.shape[1]
    total = Statistics.empty(*shape)
    for number, scale in enumerate(_SCALES):
        gather = partial(_expect, Gaussians.from_statistics(total, projection), scale, shape[0])
        total = Statistics.total(ordered_map(gather, trellises, threads))
        if number < len(_SCALES) // 2:
            for sums in (total.frames, total.sums):
                by_phone = sums.reshape(num_phones, states_per_phone, -1)
                by_phone[:] = by_phone.mean(axis=1, keepdims=True)
    return Gaussians.from_statistics(total, projection), total.frames


def _expect(model: Gaussians, scale: float, num_classes: int, trellis: Trellis) -> Statistics:
    seen, graph, band = trellis
    scores = np.zeros((len(seen), num_classes + 1), np.float32)  # garbage is the overall Gaussian
    np.multiply(model.score_observations(seen), np.float32(scale), out=scores[:, :-1])
    posteriors = forward_backward(graph, [scores], band, num_classes=num_classes + 1).classes
    return Statistics.of(posteriors[:, :-1], seen)
