"""The best path through a graph, exactly: nothing inside the band is pruned."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from retrellis.hmm.band import Band, NoPathError, checked_stream
from retrellis.hmm.graph import Graph

_STAY, _STEP, _FIRST_JUMP = 0, 1, 2  # back-pointers


class BestPath(NamedTuple):
    states: NDArray[np.int64]  # (frames,)
    score: float  # frame scores and log weights, summed


def viterbi(graph: Graph, scores: Iterable[NDArray[np.float32]], band: Band) -> BestPath:
    """Search `band`, given log scores in consecutive pieces of shape (frames, classes).

    Of equal predecessors the latest state wins, and of equal final states the earliest.
    Memory is one byte per cell of the band.
    """
    best = np.full((2, len(graph.classes) + 1), -np.inf)
    pointers = np.empty(band.num_cells, np.uint8)
    for start, piece in checked_stream(graph, band, scores):
        _advance(graph, band, piece, start, best, pointers)
    totals = best[(len(band.first) - 1) % 2, 1:] + graph.final
    last = int(totals.argmax())
    if not np.isfinite(totals[last]):
        raise NoPathError("no path inside the band has a finite score")
    return BestPath(_trace_back(graph, band, pointers, last), float(totals[last]))


@njit(cache=True, nogil=True)
def _advance(
    graph: Graph,
    band: Band,
    scores: NDArray[np.float32],
    start: int,
    best: NDArray[np.float64],
    pointers: NDArray[np.uint8],
) -> None:
    # best[t, s] = scores[t, class of s] + max over arcs r -> s of (best[t - 1, r] + weight).
    # Two rows take turns. State s is at s + 1, so that state 0 needs no special case, and cells
    # outside the band hold -inf. The loops run over slices from 0, which lets them vectorise.
    for frame in range(start, start + len(scores)):
        first, stop = band.first[frame], band.stop[frame]
        previous, row = best[(frame + 1) % 2], best[frame % 2]
        current = row[first + 1 : stop + 1]
        back = pointers[band.offsets[frame] : band.offsets[frame + 1]]
        if frame == 0:
            for i in range(len(current)):
                current[i] = graph.initial[first + i]
        else:
            for state in range(band.first[max(frame - 2, 0)], first):
                row[state + 1] = -np.inf
            same, lower, step = previous[first + 1 :], previous[first:], graph.step[first:]
            for i in range(len(current)):
                stayed, stepped = same[i], lower[i] + step[i]
                current[i] = stepped if stepped > stayed else stayed
                back[i] = _STEP if stepped > stayed else _STAY
            for jump in range(graph.first_jump[first], graph.first_jump[stop]):
                target = graph.jump_targets[jump]
                jumped = previous[graph.jump_sources[jump] + 1] + graph.jump_weights[jump]
                if jumped > current[target - first]:
                    current[target - first] = jumped
                    back[target - first] = _FIRST_JUMP + jump - graph.first_jump[target]
        emitted, classes = scores[frame - start], graph.classes[first:]
        for i in range(len(current)):
            current[i] += emitted[classes[i]]


@njit(cache=True, nogil=True)
def _trace_back(
    graph: Graph, band: Band, pointers: NDArray[np.uint8], state: int
) -> NDArray[np.int64]:
    path = np.empty(len(band.first), np.int64)
    for frame in range(len(path) - 1, 0, -1):
        path[frame] = state
        pointer = pointers[band.offsets[frame] + state - band.first[frame]]
        if pointer == _STEP:
            state -= 1
        elif pointer != _STAY:
            state = graph.jump_sources[graph.first_jump[state] + pointer - _FIRST_JUMP]
    path[0] = state
    return path
