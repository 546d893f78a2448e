"""From an utterance's frame scores to its alignment: search, place the edges, refine them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.record import Alignment, spread_states
from retrellis.alignment.refine import refine_edges
from retrellis.alignment.spec import Spec
from retrellis.alignment.task import Placed, Task
from retrellis.hmm.edges import expected_durations
from retrellis.hmm.graph import Topology
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.hmm.search import Scores, search
from retrellis.inference.batcher import Matrix


def place(task: Task, scores: Scores, spec: Spec, topology: Topology, refinement: float) -> Placed:
    num_frames, size = len(task.input.features), spec.states_per_phone
    graph, path, reach = search(task.graph, topology, scores, num_frames, spec.silence)
    classes = graph.classes[path.states]
    best, gaps = np.empty(num_frames, np.int64), np.empty(num_frames)
    bonus = task.hint.bonus(task.graph.phones[path.states // size]) if task.hint else 0.0

    def second_pass() -> Iterator[Matrix]:
        """The scores again, for the edges. On the way, note each frame's best class."""
        start = 0
        for piece in scores():
            rows, frames = np.arange(len(piece)), slice(start, start + len(piece))
            best[frames] = piece[:, : spec.num_classes].argmax(axis=1)
            gaps[frames] = piece[rows, classes[frames]] - piece[rows, best[frames]]
            start += len(piece)
            if task.hint:
                piece = piece.copy()
                piece[rows[:, None], task.hint.phones[frames, None] * size + np.arange(size)] += (
                    bonus
                )
            yield piece

    states, lasting = expected_durations(graph, path.states, second_pass())

    nodes, node_of_state = np.unique(states // size, return_inverse=True)
    phones, words = task.graph.phones[nodes], task.graph.words[nodes]
    is_new = np.ones(len(nodes), bool)  # the garbage phones of one word become one
    is_new[1:] = (words[1:] != words[:-1]) | (words[1:] == NO_WORD)
    is_new[1:] |= (phones[1:] != spec.garbage) | (phones[:-1] != spec.garbage)
    durations = np.zeros((int(is_new.sum()), size))
    np.add.at(durations, ((np.cumsum(is_new) - 1)[node_of_state], states % size), lasting)

    edges = np.concatenate(([0], np.cumsum(durations.sum(axis=1)))) * spec.clock.shift
    refined = _a_frame_apart(refine_edges(edges, task.signal, refinement), task, spec)
    starts = np.searchsorted(path.states, nodes[is_new] * size)
    mean_gaps = np.add.reduceat(np.minimum(gaps, 0), starts) / np.diff(starts, append=num_frames)
    confidence = np.exp(mean_gaps).astype(np.float32)
    alignment = Alignment(
        phones[is_new], words[is_new], spread_states(refined, durations), confidence
    )
    return Placed(alignment, path.score, best // size, reach)


def _a_frame_apart(edges: NDArray[np.float64], task: Task, spec: Spec) -> NDArray[np.int64]:
    """Whole samples from 0 to the utterance's end, such that every phone keeps a frame."""
    least = spec.clock.frames_to_samples(np.arange(len(edges)))
    room = int(spec.clock.frames_to_samples(len(task.input.features)) - least[-1])
    spare = np.maximum.accumulate(np.clip(np.rint(edges).astype(np.int64) - least, 0, room))
    return np.append((least + spare)[:-1], task.num_samples)
