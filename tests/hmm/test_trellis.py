"""The kernels against a sum and a maximum over every path, written out."""

import itertools

import numpy as np
import pytest

from retrellis.hmm.band import band_around, full_band, make_band
from retrellis.hmm.forward_backward import forward_backward
from retrellis.hmm.graph import NoPathError, build_graph, chain
from retrellis.hmm.viterbi import viterbi, viterbi_in_parts

NUM_CLASSES = 4


def random_case(seed):
    """A graph, its dense weights, scores, and a band. Small integers make ties common."""
    rng = np.random.default_rng(seed)
    size, frames = rng.integers(1, 7), rng.integers(1, 8)
    drawn = rng.integers(-2, 1, (size, size)) if seed % 2 else rng.normal(size=(size, size))
    weights = np.where(np.triu(rng.random((size, size)) < 0.6, 1), drawn, -np.inf)
    initial, final = np.where(rng.random((2, size)) < 0.4, rng.integers(-2, 1, (2, size)), -np.inf)
    initial[0] = final[-1] = 0
    sources, targets = np.nonzero(np.isfinite(weights))
    arcs = sources, targets, weights[sources, targets]
    graph = build_graph(rng.integers(0, NUM_CLASSES, size), initial, final, arcs)
    np.fill_diagonal(weights, 0)
    scores = rng.normal(0, 2, (frames, NUM_CLASSES)).astype(np.float32)
    first = np.sort(rng.integers(0, size, frames))
    stop = np.maximum.accumulate(np.minimum(first + rng.integers(1, 5, frames), size))
    return graph, weights, scores.round() if seed % 2 else scores, make_band(first, stop)


def every_path(graph, weights, scores, band=None):
    paths = {}
    for path in itertools.combinations_with_replacement(range(len(weights)), len(scores)):
        states = np.array(path)
        if band is None or np.all((band.first <= states) & (states < band.stop)):
            total = graph.initial[path[0]] + weights[states[:-1], states[1:]].sum()
            total += scores[np.arange(len(scores)), graph.pdfs[states]].sum(dtype=np.float64)
            if np.isfinite(total := total + graph.final[path[-1]]):
                paths[path] = total
    return paths


def cases(narrow):
    for seed in range(400):
        graph, weights, scores, band = random_case(seed)
        paths = every_path(graph, weights, scores, band if narrow else None)
        if paths:
            yield graph, scores, band if narrow else full_band(graph, len(scores)), paths


@pytest.mark.parametrize("narrow", [False, True])
def test_viterbi_finds_the_best_path_and_breaks_ties_by_rule(narrow):
    ties = 0
    for graph, scores, band, paths in cases(narrow):
        found = viterbi(graph, np.array_split(scores, 3), band)
        best = [path for path, total in paths.items() if total > max(paths.values()) - 1e-9]
        assert found.score == pytest.approx(paths[best[0]])
        assert tuple(found.states) in best
        if len(best) > 1 and np.all(scores == scores.round()):  # ties that rounding cannot break
            assert tuple(found.states) == max(best, key=lambda path: (-path[-1], path[::-1]))
            ties += 1
    assert ties > 5


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("max_cells", [1, 4, 1000])
def test_searching_in_parts_gives_the_same_path(narrow, max_cells):
    for graph, scores, band, _ in cases(narrow):
        whole, parts = (
            viterbi(graph, [scores], band),
            viterbi_in_parts(graph, scores, band, max_cells),
        )
        assert (parts.states.tolist(), parts.score) == (whole.states.tolist(), whole.score)


@pytest.mark.parametrize("narrow", [False, True])
def test_forward_backward_sums_every_path(narrow):
    for graph, scores, band, paths in cases(narrow):
        found = forward_backward(graph, np.array_split(scores, 3), band, num_pdfs=NUM_CLASSES)
        total = np.logaddexp.reduce(list(paths.values()))
        durations, pdfs = np.zeros(len(graph.pdfs)), np.zeros(scores.shape)
        for path, score in paths.items():
            np.add.at(durations, list(path), np.exp(score - total))
            pdfs[np.arange(len(path)), graph.pdfs[list(path)]] += np.exp(score - total)
        assert found.log_likelihood == pytest.approx(total, abs=1e-4)
        np.testing.assert_allclose(found.durations, durations, atol=1e-5)
        np.testing.assert_allclose(found.pdfs, pdfs, atol=1e-5)


@pytest.mark.parametrize("kernel", [viterbi, forward_backward])
def test_a_search_without_a_path_says_so(kernel):
    refused = 0
    for seed in range(200):
        graph, weights, scores, band = random_case(seed)
        if not every_path(graph, weights, scores, band):
            with pytest.raises(NoPathError):
                kernel(graph, [scores], band)
            refused += 1
    assert refused > 5


def test_forward_backward_does_not_underflow_on_a_long_flat_utterance():
    graph, frames = chain(np.zeros(600)), 12_000
    found = forward_backward(graph, [np.zeros((frames, 1), np.float32)], full_band(graph, frames))
    np.testing.assert_allclose(found.durations, frames / 600, rtol=1e-6)


def test_too_few_frames_are_refused_with_both_counts():
    with pytest.raises(NoPathError, match="takes 5 frames, but there are 4"):
        full_band(chain(np.zeros(5)), 4)


def test_a_band_around_a_path_reaches_both_ways():
    band = band_around(np.array([0, 0, 1, 2, 2, 3]), 1)
    assert band.first.tolist() == [0, 0, 0, 1, 2, 2]
    assert band.stop.tolist() == [1, 2, 3, 3, 4, 4]


@pytest.mark.parametrize("kernel", [viterbi, forward_backward])
@pytest.mark.parametrize("shape", [(4, 3), (6, 3), (5, 2), (5,)])
def test_scores_of_the_wrong_shape_never_reach_a_kernel(kernel, shape):
    graph = chain([0, 1, 2])
    with pytest.raises(ValueError, match="scores"):
        kernel(graph, [np.zeros(shape, np.float32)], full_band(graph, 5))


@pytest.mark.parametrize("size", [255, 256, 400])
def test_a_state_may_follow_any_number_of_others(size):
    """So it does after a word with many pronunciations, each of which may lose its last phone."""
    arcs = np.arange(size), np.full(size, size), np.zeros(size)
    initial, final = np.full((2, size + 1), -np.inf)
    initial[0] = final[size] = 0  # the first state has the last back-pointer
    graph = build_graph(np.zeros(size + 1), initial, final, arcs)
    scores, band = np.zeros((2, 1), np.float32), make_band(np.zeros(2, int), np.full(2, size + 1))
    assert viterbi(graph, [scores], band).states.tolist() == [0, size]
    assert viterbi_in_parts(graph, scores, band).states.tolist() == [0, size]
