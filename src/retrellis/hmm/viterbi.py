"""The Viterbi search. It is exact: nothing inside the band is pruned."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.hmm.band import Band, checked_stream
from retrellis.hmm.graph import Graph, NoPathError
from retrellis.hmm.kernel import kernel

_STAY, _STEP, _FIRST_JUMP = 0, 1, 2  # back-pointers


class BestPath(NamedTuple):
    states: NDArray[np.int64]  # (frames,)
    score: float  # frame scores and log weights, summed


def viterbi(graph: Graph, scores: Iterable[NDArray[np.float32]], band: Band) -> BestPath:
    """Search `band`, given log scores in consecutive pieces of shape (frames, pdfs).

    Of equal predecessors the latest state wins, and of equal final states the earliest.
    Memory is one byte per cell of the band, or more if over 254 jumps lead to one state.
    """
    best = np.full((2, len(graph.pdfs) + 1), -np.inf)
    pointers = np.empty(band.num_cells, _pointer_type(graph))
    for start, piece in checked_stream(graph, band, scores):
        _advance(graph, band, piece, start, best, pointers[band.offsets[start] :])
    last, score = _best_end(graph, band, best)
    path = np.empty(len(band.first), np.int64)
    _trace_back(graph, band, pointers, last, 0, path)
    return BestPath(path, score)


def viterbi_in_parts(
    graph: Graph, scores: NDArray[np.float32], band: Band, max_cells: int = 2**27
) -> BestPath:
    """Find the same path with about `max_cells` of back-pointers, by searching parts twice."""
    [(_, scores)] = checked_stream(graph, band, [scores])
    starts = np.searchsorted(band.offsets[:-1], np.arange(0, band.offsets[-2] + 1, max_cells))
    parts = list(pairwise([*np.unique(starts).tolist(), len(scores)]))
    best = np.full((2, len(graph.pdfs) + 1), -np.inf)
    most = max(band.offsets[stop] - band.offsets[start] for start, stop in parts)
    pointers, checkpoints = np.empty(most, _pointer_type(graph)), []
    for start, stop in parts:
        live = slice(band.first[max(start - 2, 0)], band.stop[start] + 1)
        checkpoints.append((live, best[:, live].copy()))
        _advance(graph, band, scores[start:stop], start, best, pointers)
    state, score = _best_end(graph, band, best)
    path = np.empty(len(scores), np.int64)
    for (start, stop), (live, saved) in zip(parts[::-1], checkpoints[::-1], strict=True):
        if stop < len(scores):
            best[:] = -np.inf
            best[:, live] = saved
            _advance(graph, band, scores[start:stop], start, best, pointers)
        state = _trace_back(graph, band, pointers, state, start, path[start:stop])
    return BestPath(path, score)


def _pointer_type(graph: Graph) -> np.dtype[Any]:
    """Choose the smallest integer that tells apart all the ways into any one state."""
    return np.min_scalar_type(_FIRST_JUMP + int(np.diff(graph.first_jump).max()) - 1)


def _best_end(graph: Graph, band: Band, best: NDArray[np.float64]) -> tuple[int, float]:
    totals = best[(len(band.first) - 1) % 2, 1:] + graph.final
    last = int(totals.argmax())
    if not np.isfinite(totals[last]):
        raise NoPathError("no path inside the band has a finite score")
    return last, float(totals[last])


@kernel()
def _advance(
    graph: Graph,
    band: Band,
    scores: NDArray[np.float32],
    start: int,
    best: NDArray[np.float64],
    pointers: NDArray[np.unsignedinteger[Any]],
) -> None:
    # best[t, s] = scores[t, pdf of s] + max over arcs r -> s of (best[t - 1, r] + weight).
    # Two rows take turns. State s is at s + 1, so that state 0 needs no special case, and cells
    # outside the band hold -inf. The loops run over slices from 0, which lets them vectorise.
    for frame in range(start, start + len(scores)):
        first, stop = band.first[frame], band.stop[frame]
        previous, row = best[(frame + 1) % 2], best[frame % 2]
        current = row[first + 1 : stop + 1]
        back = pointers[band.offsets[frame] - band.offsets[start] :]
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
            # Unsigned indices spare numba's test for negative ones.
            first_jump, sources = graph.first_jump[first], previous[1:]
            jumps = slice(first_jump, graph.first_jump[stop])
            froms, targets = graph.jump_sources[jumps], graph.jump_targets[jumps]
            weights = graph.jump_weights[jumps]
            for i in range(len(weights)):
                cell = np.uint64(targets[i] - first)
                jumped = sources[np.uint64(froms[i])] + weights[i]
                if jumped > current[cell]:
                    current[cell] = jumped
                    back[cell] = _FIRST_JUMP + first_jump + i - graph.first_jump[targets[i]]
        emitted, pdfs = scores[frame - start], graph.pdfs[first:]
        for i in range(len(current)):
            current[i] += emitted[pdfs[i]]


@kernel()
def _trace_back(
    graph: Graph,
    band: Band,
    pointers: NDArray[np.unsignedinteger[Any]],
    state: int,
    start: int,
    path: NDArray[np.int64],
) -> int:
    """Fill `path`, which begins at frame `start` and ends in `state`. Returns the state before."""
    for frame in range(start + len(path) - 1, start - 1, -1):
        path[frame - start] = state
        pointer = pointers[band.offsets[frame] - band.offsets[start] + state - band.first[frame]]
        if frame == 0 or pointer == _STAY:
            continue
        if pointer == _STEP:
            state -= 1
        else:
            state = graph.jump_sources[graph.first_jump[state] + pointer - _FIRST_JUMP]
    return state


@kernel()
def chain_score(scores: NDArray[np.float32], pdfs: NDArray[np.int64], pause: int) -> float:
    """Return the score of the best path through `pdfs` in order, or -inf if none fits.

    `scores` is (frames, pdfs). A state with the pdf `pause` may be skipped. The first and the last
    state must have that pdf, and no two neighbours may.
    """
    # State s is at s + 2, and the path enters from place 1.
    previous, current = np.full(len(pdfs) + 2, -np.inf), np.full(len(pdfs) + 2, -np.inf)
    previous[1] = 0.0
    skip = np.full(len(pdfs), -np.inf)
    skip[1:][pdfs[:-1] == pause] = 0.0
    for row in scores:
        for state in range(len(pdfs)):
            moved = max(previous[state + 1], previous[state] + skip[state])
            current[state + 2] = max(previous[state + 2], moved) + row[pdfs[state]]
        previous, current = current, previous
        current[1] = -np.inf
    return float(max(previous[-1], previous[-2]))


@kernel()
def loop_score(scores: NDArray[np.float32], states_per_phone: int) -> float:
    """Return the best score of a free phone loop. A phone's columns are consecutive."""
    best, ended = np.full(scores.shape[1], -np.inf), 0.0
    for row in scores:
        entry, ended = ended, -np.inf
        for first in range(0, len(best), states_per_phone):
            for state in range(first + states_per_phone - 1, first, -1):
                best[state] = max(best[state], best[state - 1]) + row[state]
            best[first] = max(best[first], entry) + row[first]
            ended = max(ended, best[first + states_per_phone - 1])
    return ended
