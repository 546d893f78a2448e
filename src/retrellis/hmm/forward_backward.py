"""Forward-backward: the posterior probabilities of states, summed over all paths in a band."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.hmm.band import Band, band_around, checked_stream, distances
from retrellis.hmm.graph import Graph, NoPathError, chain
from retrellis.hmm.kernel import kernel

# The kernels multiply probabilities, which is ten times as fast as adding logarithms. So that
# nothing underflows, a cell that can be reached keeps at least this share of its frame's total,
# and a pdf is taken to be no more than this far below its frame's best.
_CELL_FLOOR = 1e-200
_SCORE_RANGE = 80.0  # nats
_REACH = 40  # frames by which a boundary may differ from the path's


class Posteriors(NamedTuple):
    log_likelihood: float  # of all the paths together
    durations: NDArray[np.float64]  # (states,) the frames that each state is expected to last
    pdfs: NDArray[np.float32]  # (frames, num_pdfs) each row sums to 1


def forward_backward(
    graph: Graph,
    scores: Iterable[NDArray[np.float32]],
    band: Band,
    *,
    num_pdfs: int = 0,
    paced: bool = True,
) -> Posteriors:
    """Sum over `band`, given finite log scores in consecutive pieces of shape (frames, pdfs).

    Posteriors by frame and pdf are gathered only if `num_pdfs` is given. Turn `paced` off
    for a graph in which a path may end anywhere, whose own weights must then set the pace.
    Memory is eight bytes per cell of the band.
    """
    if 0 < num_pdfs <= graph.pdfs.max():
        raise ValueError(f"the graph has more than {num_pdfs} pdfs")
    num_frames = len(band.first)
    linear, log_likelihood = _probabilities(graph, num_frames if paced else None)
    rows = np.zeros((2, len(graph.pdfs) + 1))
    forward = np.empty(band.num_cells)
    for start, piece in checked_stream(graph, band, scores):
        peaks = piece.max(axis=1, keepdims=True)
        likelihoods = np.exp(np.maximum(piece - peaks, -_SCORE_RANGE))
        log_likelihood += float(peaks.sum(dtype=np.float64))
        log_likelihood += _advance(linear, band, likelihoods, start, rows, forward)
    last = rows[(num_frames - 1) % 2, 1:] * linear.final
    if not last.sum() > 0:
        raise NoPathError("no path lies inside the band")
    durations = np.zeros(len(graph.pdfs))
    pdfs = np.zeros((num_frames, num_pdfs), np.float32)
    _smooth(linear, band, forward, last / last.sum(), durations, pdfs)
    return Posteriors(log_likelihood + float(np.log(last.sum())), durations, pdfs)


def _probabilities(graph: Graph, num_frames: int | None) -> tuple[Graph, float]:
    """Return the graph with probabilities for weights, and the log probability to add back.

    Left alone, the forward mass advances half a state a frame and runs so far ahead of the true
    path that the path sinks to the floor. So each unit of depth is charged for. Every complete path
    pays the same in all, which leaves the posteriors as they were.
    """
    before, after = distances(graph)
    length = int((before + after).min())
    pace = np.clip(length / num_frames, 0.01, 0.5) if num_frames else 0.5  # states per frame
    charge = float(np.log(pace / (1 - pace)))
    depth = np.minimum(before, len(before))
    gained = depth[graph.jump_targets] - depth[graph.jump_sources]
    paced = graph._replace(
        initial=np.exp(graph.initial),
        final=np.exp(graph.final + charge * (length - depth)),
        step=np.exp(graph.step + charge * np.diff(depth, prepend=0)),
        jump_weights=np.exp(graph.jump_weights + charge * gained),
    )
    return paced, -charge * length


@kernel(inline="always")
def _predict(
    graph: Graph, previous: NDArray[np.float64], first: int, predicted: NDArray[np.float64]
) -> None:
    """Compute the flow into the states from `first` on. `previous` holds state s at s + 1."""
    same, lower, step = previous[first + 1 :], previous[first:], graph.step[first:]
    for i in range(len(predicted)):
        predicted[i] = same[i] + lower[i] * step[i]
    for jump in range(graph.first_jump[first], graph.first_jump[first + len(predicted)]):
        flow = previous[graph.jump_sources[jump] + 1] * graph.jump_weights[jump]
        predicted[graph.jump_targets[jump] - first] += flow


@kernel(fastmath={"reassoc"}, error_model="numpy")
def _advance(
    graph: Graph,
    band: Band,
    likelihoods: NDArray[np.float32],
    start: int,
    rows: NDArray[np.float64],
    forward: NDArray[np.float64],
) -> float:
    # forward[t, s] = P(state s at t | frames up to t). Returns the log of what was divided out.
    log_scale = 0.0
    for frame in range(start, start + len(likelihoods)):
        first = band.first[frame]
        cells = forward[band.offsets[frame] : band.offsets[frame + 1]]
        if frame == 0:
            for i in range(len(cells)):
                cells[i] = graph.initial[first + i]
        else:
            _predict(graph, rows[(frame + 1) % 2], first, cells)
        emitted, pdfs = likelihoods[frame - start], graph.pdfs[first:]
        total = 0.0
        for i in range(len(cells)):
            cells[i] *= emitted[pdfs[i]]
            total += cells[i]
        row = rows[frame % 2]
        for state in range(band.first[max(frame - 2, 0)], first):
            row[state + 1] = 0.0
        current, scale = row[first + 1 :], 1 / total
        for i in range(len(cells)):
            cells[i] = max(cells[i] * scale, _CELL_FLOOR) if cells[i] > 0 else 0.0
            current[i] = cells[i]
        log_scale += np.log(total)
    return log_scale


@kernel(error_model="numpy")
def _smooth(
    graph: Graph,
    band: Band,
    forward: NDArray[np.float64],
    posterior: NDArray[np.float64],
    durations: NDArray[np.float64],
    by_pdf: NDArray[np.float32],
) -> None:
    # posterior[t - 1, r] = forward[t - 1, r] * sum over arcs r -> s of weight * ratio[t, s], with
    # ratio = posterior / predicted. Unlike the usual backward pass, this needs no scores.
    size = len(graph.pdfs)
    previous, ratios, outflow = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    for frame in range(len(band.first) - 1, -1, -1):
        first, stop = band.first[frame], band.stop[frame]
        current, lasting, pdfs = posterior[first:stop], durations[first:], graph.pdfs[first:]
        for i in range(len(current)):
            lasting[i] += current[i]
        if by_pdf.shape[1]:
            gathered = by_pdf[frame]
            for i in range(len(current)):
                if current[i] > 1e-10:
                    gathered[pdfs[i]] += current[i]
        if frame == 0:
            break
        low, high = band.first[frame - 1], band.stop[frame - 1]
        cells = forward[band.offsets[frame - 1] : band.offsets[frame]]
        loaded = previous[low + 1 :]
        for i in range(len(cells)):
            loaded[i] = cells[i]
        for state in range(high, stop):
            previous[state + 1] = 0.0
        ratio, step = ratios[first:stop], graph.step[first:]
        _predict(graph, previous, first, ratio)
        for i in range(len(ratio)):
            ratio[i] = current[i] / ratio[i] if current[i] > 1e-30 else 0.0
        for state in range(low, first + 1):
            outflow[state] = 0.0
        same, lower = outflow[first + 1 :], outflow[first:]
        for i in range(len(ratio)):
            same[i] = ratio[i]
        for i in range(len(ratio)):
            lower[i] += ratio[i] * step[i]
        for jump in range(graph.first_jump[first], graph.first_jump[stop]):
            flow = ratios[graph.jump_targets[jump]] * graph.jump_weights[jump]
            outflow[graph.jump_sources[jump] + 1] += flow
        earlier, leaving = posterior[low:], outflow[low + 1 :]
        for i in range(len(cells)):
            earlier[i] = cells[i] * leaving[i]


def expected_durations(
    graph: Graph,
    path: NDArray[np.int64],
    scores: Iterable[NDArray[np.float32]],
    reach: int | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the states that `path` visits, and each one's expected frames, at least 1.

    A `reach` keeps each boundary within so many frames of the path's.
    """
    states, places = np.unique(path, return_inverse=True)
    band = band_around(places, reach or _REACH)
    posteriors = forward_backward(chain(graph.pdfs[states]), scores, band)
    return states, posteriors.durations
