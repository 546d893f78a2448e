"""Which column of the frame scores each state of a graph, or each frame of an alignment, has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retrellis.alignment.record import Alignment
from retrellis.alignment.spec import Spec
from retrellis.hmm.context import split_by_context
from retrellis.hmm.graph import Topology
from retrellis.hmm.phone_graph import START, PhoneGraph
from retrellis.hmm.tying import Integers, Tying, place_of
from retrellis.models.protocol import NO_TARGET

FILLER = 2**20  # its number as a phone, which it is only inside a graph


@dataclass(frozen=True, eq=False)
class States:
    """After the classes come two more columns: garbage, and the filler of untranscribed speech."""

    spec: Spec
    tying: Tying
    class_frames: Integers | None = None  # (classes,) in training; a phone without any is garbage

    @cached_property
    def outside(self) -> tuple[int, int]:
        """The neighbours before and after a sentence."""
        spec = self.spec
        if spec.joining and spec.joining.context:
            numbers = [spec.phone_numbers[phone] for phone in spec.joining.context]
            return numbers[-1], numbers[0]
        return (self.tying.unknown if spec.silence is None else spec.silence,) * 2

    @property
    def cross_word(self) -> bool:
        return self.spec.joining is None or self.spec.joining.cross_word

    def classes(
        self, left: ArrayLike, phones: ArrayLike, right: ArrayLike, places: ArrayLike = 0
    ) -> Integers:
        """(..., states)"""
        tying, own = self.tying, np.minimum(phones, self.tying.unknown)
        sides = np.minimum(left, tying.unknown), np.minimum(right, tying.unknown)
        classes = tying.classes(sides[0], np.minimum(own, tying.unknown - 1), sides[1], places)
        beyond = tying.num_classes + np.equal(phones, FILLER)
        return np.where(self._is_modelled[own][..., None], classes, np.asarray(beyond)[..., None])

    def in_context(self, graph: PhoneGraph) -> tuple[PhoneGraph, Topology]:
        """A graph with the same paths, in which each node has its classes."""
        tying, (first, last) = self.tying, self.outside
        lefts = rights = np.full(len(graph.phones), tying.unknown)
        if tying.has_context:
            bases = tying.base_of(graph.phones)
            is_asking = np.append((tying.roots >= 0).any(axis=1), False)[bases]
            sources, targets, begins = graph.sources, graph.targets, graph.sources == START
            is_seen = self.cross_word | (~begins & (graph.words[sources] == graph.words[targets]))
            graph, lefts, rights = split_by_context(
                graph,
                np.where(
                    is_seen & is_asking[targets],
                    np.where(begins, first, bases[sources]),
                    tying.unknown,
                ),
                np.where(is_seen & is_asking[sources], bases[targets], tying.unknown),
                np.where(self.cross_word & is_asking[graph.finals], last, tying.unknown),
            )
        places = _places_in(graph) if tying.asks_places else 0
        classes = self.classes(lefts, graph.phones, rights, places)
        return graph, Topology(classes, self.spec.skip_weight)

    def contexts(self, phones: Integers, words: Integers) -> tuple[Integers, Integers, Integers]:
        """For each phone of a sequence: the one on its left, that on its right, and its place."""
        tying, (first, last) = self.tying, self.outside
        known = tying.base_of([first, *phones.tolist(), last])
        is_within = np.pad(np.diff(words) == 0, 1)
        is_seen = self.cross_word | is_within
        return (
            np.where(is_seen[:-1], known[:-2], tying.unknown),
            np.where(is_seen[1:], known[2:], tying.unknown),
            place_of(~is_within[:-1], ~is_within[1:]),
        )

    def of_sequence(self, phones: Integers, words: Integers) -> Integers:
        """(phones, states)"""
        lefts, rights, places = self.contexts(phones, words)
        return self.classes(lefts, phones, rights, places)

    def targets(self, alignment: Alignment) -> Integers:
        """(frames,) what a model is trained to tell apart."""
        classes = self.of_sequence(alignment.phones, alignment.words)
        classes[classes >= self.tying.num_classes] = NO_TARGET
        return alignment.by_frame(classes, self.spec.clock)

    def classes_of(self, phones: ArrayLike) -> Integers:
        owners, _, classes = self.tying.members
        return np.unique(classes[np.isin(owners, phones)])

    @cached_property
    def silence_classes(self) -> Integers:
        return self.classes_of([] if self.spec.silence is None else self.spec.silence)

    @cached_property
    def _is_modelled(self) -> NDArray[np.bool_]:
        """(phones + 1,)"""
        phones, _, classes = self.tying.members
        frames = None if self.class_frames is None else self.class_frames[classes]
        is_modelled = np.bincount(phones, frames, self.tying.unknown + 1) > 0
        is_modelled[self.spec.garbage] = False
        return is_modelled


def _places_in(graph: PhoneGraph) -> Integers:
    """Each node's. A pronunciation is a chain, so all its paths agree."""
    sources, targets, nodes = graph.sources, graph.targets, np.arange(len(graph.phones))
    is_within = (sources != START) & (graph.words[sources] == graph.words[targets])
    return place_of(~np.isin(nodes, targets[is_within]), ~np.isin(nodes, sources[is_within]))
