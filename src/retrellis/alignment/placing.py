"""From frame scores to an alignment: search, place the edges, refine them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.conventions import Conventions
from retrellis.alignment.pacing import Lengths, pace_edges
from retrellis.alignment.record import Alignment, a_frame_apart, spread_states
from retrellis.alignment.refine import refine_edges
from retrellis.alignment.states import FILLER, States
from retrellis.alignment.task import Piece, Placed, Task
from retrellis.hmm.band import make_band
from retrellis.hmm.edges import expected_durations
from retrellis.hmm.graph import NoPathError, chain
from retrellis.hmm.phone_graph import NO_WORD, PhoneGraph, Variant, shortest_path, substitute
from retrellis.hmm.search import search
from retrellis.hmm.tying import Integers
from retrellis.hmm.viterbi import viterbi
from retrellis.inference.batcher import Matrix

Scores = Callable[[range], Iterable[Matrix]]  # each call streams those of these frames
Doubles = NDArray[np.float64]

_FILLER_ENTRY = 0.6  # seconds times nats a frame, that the filler must gain to be used
_SHORTEST_FILLER = 0.45  # seconds; less is a breath or a click, which silence should learn
_HINT_SCALE = 0.15  # of scores; against stronger ones, given labels pull that much harder
_SKIP_IF_NEEDED = -2.0


class _Span(NamedTuple):
    """Phones that tile some frames."""

    phones: Integers
    words: Integers
    edges: Doubles  # (phones + 1,) samples from the utterance's start
    durations: Doubles  # (phones, states) in proportion
    confidence: Doubles
    score: float = 0.0
    reach: int | None = None


@dataclass(frozen=True)
class Placer:
    states: States
    scale: float  # of the scores
    refinement: float
    conventions: Conventions | None
    lengths: Lengths | None

    def place(self, task: Task, scores: Scores) -> Placed:
        clock, num_frames = self.states.spec.clock, len(task.input.features)
        best = np.zeros(num_frames, np.int64)
        if isinstance(task.wanted, PhoneGraph):
            spans = [self._free(task, task.wanted, range(num_frames), scores, best)]
            times, pinned = np.zeros(0), np.zeros(0, bool)
        else:
            spans = [self._piece(task, piece, scores, best) for piece in task.wanted]
            parts = list(zip(task.wanted, spans, strict=True))
            inner = [
                [piece.start, *clock.samples_to_seconds(span.edges[1:-1])]
                if piece.times is None
                else piece.times[:-1]
                for piece, span in parts
            ]
            times = np.append(np.concatenate(inner), task.wanted[-1].end)
            pinned = np.concatenate(
                [np.full(len(span.phones), piece.times is not None) for piece, span in parts]
            )
        phones, words, _, durations, confidence = (
            np.concatenate(part) for part in list(zip(*spans, strict=True))[:5]
        )
        edges = clock.seconds_to_samples(times) if len(times) else spans[0].edges
        edges = a_frame_apart(edges, range(num_frames), clock)
        edges[-1] = task.num_samples
        state_edges = spread_states(edges, durations)
        alignment = Alignment(phones, words, state_edges, confidence.astype("f"), times, pinned)
        reach = max((span.reach for span in spans if span.reach), default=None)
        return Placed(
            alignment, sum(span.score for span in spans), self.states.tying.owners[best], reach
        )

    def _piece(self, task: Task, piece: Piece, scores: Scores, best: Integers) -> _Span:
        clock, graph = self.states.spec.clock, piece.graph
        times = [piece.start, piece.end] if piece.times is None else piece.times
        bounds = np.clip(clock.seconds_to_frames(times), 0, len(best))
        if piece.times is not None:
            return self._fixed(graph.phones, graph.words, bounds, scores)
        nodes = shortest_path(graph)
        if len(nodes) <= bounds[1] - bounds[0]:
            return self._free(task, graph, range(*bounds), scores, best)
        even = np.linspace(piece.start, piece.end, len(nodes) + 1) * clock.sample_rate
        span = self._fixed(
            graph.phones[nodes], graph.words[nodes], bounds[:1].repeat(len(even)), scores
        )
        return span._replace(edges=even)

    def _fixed(self, phones: Integers, words: Integers, bounds: Integers, scores: Scores) -> _Span:
        """The phones lie between these frames; only their states are left to place."""
        classes, lengths = self.states.of_sequence(phones, words), np.diff(bounds)
        fits = np.arange(classes.shape[1]) < lengths[:, None]
        durations, score = np.ones(classes.shape), 0.0
        if fits.any():
            stops = np.cumsum(fits.sum(axis=1))
            band = make_band((stops - fits.sum(axis=1)).repeat(lengths), stops.repeat(lengths))
            path, score = viterbi(chain(classes[fits]), scores(range(bounds[0], bounds[-1])), band)
            durations[fits] = np.bincount(path)
        edges = self.states.spec.clock.frames_to_samples(bounds).astype(np.float64)
        return _Span(phones, words, edges, durations, np.ones(len(phones)), score)

    def _free(
        self, task: Task, graph: PhoneGraph, frames: range, scores: Scores, best: Integers
    ) -> _Span:
        """If the filler would fit a stretch far better than the words do, pauses may hold it."""
        states, clock = self.states, self.states.spec.clock
        span, gain = self._search(task, graph, frames, scores, best)
        entry = _FILLER_ENTRY * self.scale / float(clock.frames_to_seconds(1))
        is_pause = (graph.words == NO_WORD) & (graph.phones == states.spec.silence)
        if task.may_fill and gain > entry and is_pause.any():
            variants = [[Variant([phone])] for phone in graph.phones.tolist()]
            for node in np.flatnonzero(is_pause):
                variants[node].append(
                    Variant([graph.phones[node], FILLER, graph.phones[node]], -entry)
                )
            filled, _ = self._search(task, substitute(graph, variants), frames, scores, best)
            is_filler = (filled.phones == states.spec.garbage) & (filled.words == NO_WORD)
            if np.any(np.diff(filled.edges)[is_filler] >= _SHORTEST_FILLER * clock.sample_rate):
                span = filled
        edges = self._adjusted(span, task)
        return span._replace(edges=a_frame_apart(edges, frames, clock).astype(np.float64))

    def _adjusted(self, span: _Span, task: Task) -> Doubles:
        """The edges after pacing, refinement and a person's conventions. They may cross."""
        edges, signal, tying = span.edges.copy(), task.signal, self.states.tying
        if signal is None:
            return edges
        if self.lengths is not None and signal.is_log_energy and not task.hint:
            usual = self.lengths.of(
                span.phones, span.words, is_whole=isinstance(task.wanted, PhoneGraph)
            )
            edges = pace_edges(edges, usual, signal, self.refinement)
        edges = refine_edges(edges, signal, self.refinement)
        if self.conventions is not None:
            bases = tying.base_of(span.phones)
            edges[1:-1] = self.conventions.apply(edges[1:-1], bases, signal)
        return edges

    def _search(
        self, task: Task, wanted: PhoneGraph, frames: range, scores: Scores, best: Integers
    ) -> tuple[_Span, float]:
        """With the most that the filler would gain on any stretch. Fills in `best`."""
        spec, tying, size = self.states.spec, self.states.tying, self.states.spec.states_per_phone
        wanted, topology = self.states.in_context(wanted)
        find = partial(
            search,
            wanted,
            scores=partial(scores, frames),
            num_frames=len(frames),
            silence=spec.silence,
        )
        try:
            graph, path, reach = find(topology)
        except NoPathError:
            graph, path, reach = find(replace(topology, skip_weight=_SKIP_IF_NEEDED))
        classes, best = graph.classes[path.states], best[frames.start : frames.stop]
        gaps = np.empty((2, len(frames)))  # from the path up to the best class, and to the filler
        if task.hint:
            bases = tying.base_of(wanted.phones)
            given = tying.base_of(task.hint.phones)
            bonus = np.float32(self.scale / _HINT_SCALE) * np.float32(
                task.hint._replace(phones=given[frames]).bonus(bases[path.states // size])
            )

        def second_pass() -> Iterator[Matrix]:
            """The scores again, for the edges. On the way, compare the path with its rivals."""
            start = 0
            for piece in scores(frames):
                rows, own = np.arange(len(piece)), slice(start, start + len(piece))
                best[own] = piece[:, :-2].argmax(axis=1)
                gaps[:, own] = [piece[rows, best[own]], piece[:, -1]] - piece[rows, classes[own]]
                start += len(piece)
                if task.hint:
                    piece = piece.copy()
                    piece[:, :-2] += bonus * (given[frames[own], None] == tying.owners)
                yield piece

        visited, lasting = expected_durations(graph, path.states, second_pass())
        nodes, node_of_state = np.unique(visited // size, return_inverse=True)
        phones, words = wanted.phones[nodes], wanted.words[nodes]
        is_new = np.ones(len(nodes), bool)  # the garbage phones of one word become one
        is_new[1:] = (words[1:] != words[:-1]) | (words[1:] == NO_WORD)
        is_new[1:] |= (phones[1:] != spec.garbage) | (phones[:-1] != spec.garbage)
        durations = np.zeros((int(is_new.sum()), size))
        np.add.at(durations, ((np.cumsum(is_new) - 1)[node_of_state], visited % size), lasting)
        edges = np.cumsum([frames.start, *durations.sum(axis=1)]) * spec.clock.shift

        starts = np.searchsorted(path.states, nodes[is_new] * size)
        lengths = np.diff(starts, append=len(frames))
        behind = np.add.reduceat(np.maximum(gaps[0], 0), starts) / lengths
        phones = np.where(phones == FILLER, spec.garbage, phones)[is_new]
        gained = np.cumsum(np.append(0, gaps[1]))
        span = _Span(
            phones,
            words[is_new],
            edges,
            durations,
            np.exp(-behind),
            path.score,
            reach,
        )
        return span, float(np.max(gained - np.minimum.accumulate(gained)))
