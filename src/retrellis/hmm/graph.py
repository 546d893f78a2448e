"""The graph of HMM states that the kernels search."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retrellis.hmm.phone_graph import START, PhoneGraph


class NoPathError(ValueError):
    """No path through the graph fits the frames."""


class Graph(NamedTuple):
    """States in topological order; a tuple, so that numba takes it whole.

    Every state has a self-loop of weight 1. Most other arcs are *steps*, from s - 1 to s, which
    the kernels handle in vector instructions. The few that are not are *jumps*, sorted by target.
    Weights are logarithms, and -inf means no arc.
    """

    pdfs: NDArray[np.uint32]  # (states,) the column of the frame scores that a state reads
    initial: NDArray[np.float64]  # (states,)
    final: NDArray[np.float64]  # (states,)
    step: NDArray[np.float64]  # (states,)
    first_jump: NDArray[np.int64]  # (states + 1,) where the jumps into each state begin
    jump_sources: NDArray[np.int64]  # (jumps,)
    jump_targets: NDArray[np.int64]  # (jumps,)
    jump_weights: NDArray[np.float64]  # (jumps,)


@dataclass(frozen=True, eq=False)
class Topology:
    """The left-to-right states of each node of a phone graph, as the pdfs that score them.

    A phone normally passes through all its states. If `skip_weight` is set, it may end early, at
    that log weight for each state that it leaves out.
    """

    pdfs: NDArray[np.int64]  # (nodes, states per phone)
    skip_weight: float | None = None

    @property
    def states_per_phone(self) -> int:
        return int(self.pdfs.shape[1])


def build_graph(
    pdfs: ArrayLike,
    initial: NDArray[np.float64],
    final: NDArray[np.float64],
    arcs: tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]],
) -> Graph:
    """Build a graph from (sources, targets, log weights), at most one arc to a pair of states."""
    sources, targets, weights = arcs
    if np.any(sources >= targets):
        raise ValueError("every arc must lead to a later state")
    is_step = targets == sources + 1
    step = np.full(len(initial), -np.inf)
    step[targets[is_step]] = weights[is_step]
    jumps = np.flatnonzero(~is_step)
    jumps = jumps[np.lexsort((-sources[jumps], targets[jumps]))]
    first_jump = np.searchsorted(targets[jumps], np.arange(len(initial) + 1))
    return Graph(
        np.asarray(pdfs, np.uint32),
        initial,
        final,
        step,
        first_jump,
        sources[jumps],
        targets[jumps],
        weights[jumps],
    )


def chain(pdfs: ArrayLike) -> Graph:
    """Build a linear graph, whose states must all be visited in order."""
    states = np.arange(np.size(pdfs))
    initial = np.where(states == 0, 0.0, -np.inf)
    arcs = states[:-1], states[1:], np.zeros(len(states) - 1)
    return build_graph(pdfs, initial, initial[::-1].copy(), arcs)


def expand(phones: PhoneGraph, topology: Topology) -> Graph:
    """Give each phone its states: state k of node n is number n * states_per_phone + k."""
    size = topology.states_per_phone
    states = np.arange(len(phones.phones) * size)
    begins = phones.sources == START
    initial = np.full(len(states), -np.inf)
    initial[phones.targets[begins] * size] = phones.log_weights[begins]
    final = np.full(len(states), -np.inf)

    inner = states[states % size > 0]
    sources, targets, weights = [inner - 1], [inner], [np.zeros(len(inner))]
    for skipped in range(1 if topology.skip_weight is None else size):
        last, cost = size - 1 - skipped, skipped * (topology.skip_weight or 0.0)
        sources.append(phones.sources[~begins] * size + last)
        targets.append(phones.targets[~begins] * size)
        weights.append(phones.log_weights[~begins] + cost)
        final[phones.finals * size + last] = cost
    arcs = np.concatenate(sources), np.concatenate(targets), np.concatenate(weights)
    return build_graph(topology.pdfs.ravel(), initial, final, arcs)
