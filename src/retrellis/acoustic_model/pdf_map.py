"""Which pdf scores each state of a graph, or each frame of an alignment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retrellis.acoustic_model.config import ModelConfig
from retrellis.arrays import Integers
from retrellis.hmm.context_dependency import ContextDependency, word_position_of
from retrellis.hmm.graph import Topology
from retrellis.hmm.phone_graph import START, PhoneGraph
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.hmm.triphones import split_by_context
from retrellis.models.protocol import NO_TARGET

FILLER = 2**20  # the phone number, inside a graph alone, of untranscribed speech

# The search's scores have a column for each pdf, then one for garbage and one for the filler.
PDF_COLUMNS = slice(None, -2)
FILLER_COLUMN = -1


@dataclass(frozen=True, eq=False)
class PdfMap:
    config: ModelConfig
    tree: ContextDependency
    pdf_counts: Integers | None = None  # frames in training; a phone without any is garbage

    @cached_property
    def sentence_context(self) -> tuple[int, int]:
        """The phones that a triphone sees before a sentence, and after it."""
        config = self.config
        if config.phonology and config.phonology.context:
            phones = [config.phone_ids[phone] for phone in config.phonology.context]
            return phones[-1], phones[0]
        phone = self.tree.unknown if config.silence is None else config.silence
        return phone, phone

    @property
    def cross_word(self) -> bool:
        return self.config.phonology is None or self.config.phonology.cross_word

    def pdfs(
        self, left: ArrayLike, phones: ArrayLike, right: ArrayLike, places: ArrayLike = 0
    ) -> Integers:
        """Give the score column of each state of these triphones, as (..., states)."""
        unknown = self.tree.unknown
        left, right = np.minimum(left, unknown), np.minimum(right, unknown)
        pdfs = self.tree.pdfs(left, np.minimum(phones, unknown - 1), right, places)
        untrained = np.asarray(self.tree.num_pdfs + np.equal(phones, FILLER))
        is_trained = self.is_trained[np.minimum(phones, unknown)]
        return np.where(is_trained[..., None], pdfs, untrained[..., None])

    def expand_triphones(self, graph: PhoneGraph) -> tuple[PhoneGraph, Topology]:
        """Split a graph's nodes until each has one context, and give each node its pdfs."""
        tree, (before, after) = self.tree, self.sentence_context
        lefts = rights = np.full(len(graph.phones), tree.unknown)
        if tree.has_context:
            bases = tree.base_of(graph.phones)
            asks = np.append((tree.roots >= 0).any(axis=1), False)[bases]
            sources, targets, begins = graph.sources, graph.targets, graph.sources == START
            sees = self.cross_word | (~begins & (graph.words[sources] == graph.words[targets]))
            left_phones = np.where(begins, before, bases[sources])
            graph, lefts, rights = split_by_context(
                graph,
                np.where(sees & asks[targets], left_phones, tree.unknown),
                np.where(sees & asks[sources], bases[targets], tree.unknown),
                np.where(self.cross_word & asks[graph.finals], after, tree.unknown),
            )
        places = _word_places(graph) if tree.asks_word_position else 0
        pdfs = self.pdfs(lefts, graph.phones, rights, places)
        return graph, Topology(pdfs, self.config.skip_weight)

    def contexts(self, phones: Integers, words: Integers) -> tuple[Integers, Integers, Integers]:
        """Give each phone of a sequence its left and right neighbour, and its place in its word."""
        before, after = self.sentence_context
        bases = self.tree.base_of([before, *phones.tolist(), after])
        is_within = np.pad(np.diff(words) == 0, 1)
        sees = self.cross_word | is_within
        lefts = np.where(sees[:-1], bases[:-2], self.tree.unknown)
        rights = np.where(sees[1:], bases[2:], self.tree.unknown)
        return lefts, rights, word_position_of(~is_within[:-1], ~is_within[1:])

    def sequence_pdfs(self, phones: Integers, words: Integers) -> Integers:
        """Give the pdfs of a sequence of phones, as (phones, states)."""
        lefts, rights, places = self.contexts(phones, words)
        return self.pdfs(lefts, phones, rights, places)

    def frame_pdfs(self, alignment: StateAlignment) -> Integers:
        """Give each frame's pdf, or NO_TARGET for garbage, as Kaldi's ali-to-pdf does."""
        pdfs = self.sequence_pdfs(alignment.phones, alignment.words)
        pdfs[pdfs >= self.tree.num_pdfs] = NO_TARGET
        return alignment.by_frame(pdfs, self.config.clock)

    def pdfs_of(self, phones: ArrayLike) -> Integers:
        """List every pdf that these phones have, in any context."""
        owners, _, pdfs = self.tree.members
        return np.unique(pdfs[np.isin(owners, phones)])

    @cached_property
    def state_pdfs(self) -> list[list[list[int]]]:
        """The score columns in any context, by phone and state. One more phone is garbage."""
        states = range(self.config.states_per_phone)
        found = [[list[int]() for _ in states] for _ in self.is_trained]
        for phone, state, pdf in np.column_stack(self.tree.members).tolist():
            found[phone][state].append(pdf)
        for phone in np.flatnonzero(~self.is_trained):
            found[phone] = [[self.tree.num_pdfs] for _ in states]
        return found

    @cached_property
    def silence_pdfs(self) -> Integers:
        return self.pdfs_of([] if self.config.silence is None else self.config.silence)

    @cached_property
    def is_trained(self) -> NDArray[np.bool_]:
        """By phone, whether it has pdfs of its own. One that has none is scored as garbage."""
        phones, _, pdfs = self.tree.members
        frames = None if self.pdf_counts is None else self.pdf_counts[pdfs]
        is_trained = np.bincount(phones, frames, self.tree.unknown + 1) > 0
        is_trained[self.config.garbage] = False
        return is_trained


def _word_places(graph: PhoneGraph) -> Integers:
    """Give each node its place in its word. A pronunciation is a chain, so all paths agree."""
    sources, targets, nodes = graph.sources, graph.targets, np.arange(len(graph.phones))
    is_within = (sources != START) & (graph.words[sources] == graph.words[targets])
    return word_position_of(
        ~np.isin(nodes, targets[is_within]), ~np.isin(nodes, sources[is_within])
    )
