"""The phones as spoken: letting a path drop, swap or add a phone of the lexicon, at a cost.

A search that may change any phone changes those that the model merely fits badly, and that places
boundaries worse. So a phone changes only by a process of connected speech that many languages
share. What each costs is learnt: from the base model's corpora, and then from the user's.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.config import ModelConfig
from retrellis.arrays import Doubles, Integers
from retrellis.hmm.phone_graph import NO_WORD, PhoneGraph
from retrellis.phonetics.manners import Manner, PhoneSounds

USUAL_RATE = 0.1  # of a process, for a model that has learnt none
_RATE_LIMITS = (0.01, 0.8)
_MARGIN = 2.0  # nats; a phone that is wrongly changed does more harm than one that is wrongly kept

_Mask = NDArray[np.bool_]


class Neighbour:
    """The phones on one side of some places, or at them."""

    def __init__(self, sounds: PhoneSounds, phones: Integers) -> None:
        self._sounds = sounds
        self._phones = np.minimum(phones, len(sounds.manners) - 1)

    def is_a(self, manner: Manner) -> _Mask:
        return np.asarray(self._sounds.manners[self._phones] & int(manner) > 0)

    def is_one_of(self, sounds: str) -> _Mask:
        wanted = sounds.split()
        return np.array([ipa in wanted for ipa in self._sounds.ipa.tolist()])[self._phones]


class Context(NamedTuple):
    """Places at which a phone of a word stands between two neighbours."""

    left: Neighbour
    phone: Neighbour
    right: Neighbour
    begins_word: _Mask
    ends_word: _Mask


class Process(NamedTuple):
    """A change of one phone. It drops the phone if `new` is empty."""

    name: str
    applies: Callable[[Context], _Mask]
    new: str = ""  # sounds in IPA, of which the first that the phoneset has is used
    adds: bool = False  # whether the new phone comes before the old one, and not in its place


_SCHWAS = "ə ʌ"  # ARPAbet's AH is both
_CLOSED = Manner.OBSTRUENT | Manner.NASAL


def _unreleased_stop(at: Context) -> _Mask:
    is_cluster = at.left.is_a(_CLOSED) & at.right.is_a(_CLOSED) & ~at.begins_word
    is_after_nasal = at.left.is_a(Manner.NASAL) & at.right.is_a(Manner.SPEECH) & at.ends_word
    return at.phone.is_a(Manner.STOP) & (is_cluster | is_after_nasal)


def _elided_schwa(at: Context) -> _Mask:
    is_syllabic = at.right.is_a(Manner.NASAL) | at.right.is_one_of("l")
    return at.phone.is_one_of(_SCHWAS) & at.left.is_a(_CLOSED) & is_syllabic & ~at.ends_word


def _dropped_h(at: Context) -> _Mask:
    return at.phone.is_one_of("h ɦ") & at.left.is_a(Manner.SPEECH) & at.begins_word & ~at.ends_word


def _glottal_onset(at: Context) -> _Mask:
    is_joined = at.left.is_a(Manner.SPEECH) & ~at.left.is_one_of("ʔ")
    return at.phone.is_a(Manner.VOWEL) & at.begins_word & is_joined


def _raised_schwa(at: Context) -> _Mask:
    is_closed = at.left.is_a(_CLOSED) & at.right.is_a(_CLOSED)
    return at.phone.is_one_of(_SCHWAS) & is_closed


def _nasal_beside(stops: str) -> Callable[[Context], _Mask]:
    def applies(at: Context) -> _Mask:
        is_syllabic = at.left.is_one_of(stops) & ~at.right.is_a(Manner.VOWEL) & ~at.begins_word
        return at.phone.is_one_of("n") & (at.right.is_one_of(stops) | is_syllabic)

    return applies


# The second group sees the neighbours that the first has left, so that [bən] can become [bm].
DROPS = (
    Process("unreleased stop", _unreleased_stop),
    Process("elided schwa", _elided_schwa),
    Process("dropped h", _dropped_h),
)
SWAPS = (
    Process("raised schwa", _raised_schwa, "ɪ"),
    Process("labial nasal", _nasal_beside("p b"), "m"),
    Process("velar nasal", _nasal_beside("k ɡ"), "ŋ"),
    Process("glottal onset", _glottal_onset, "ʔ", adds=True),
)


def context_of(config: ModelConfig, phones: Integers, words: Integers) -> Context:
    """Describe places by the phones and the words of their left, own and right nodes: (3, places)."""
    left, phone, right = (Neighbour(config.sounds, row) for row in phones)
    return Context(left, phone, right, words[0] != words[1], words[2] != words[1])


class _Triples(NamedTuple):
    """Every way of entering a word's node by one arc, and leaving it by another."""

    arcs_in: Integers
    arcs_out: Integers
    context: Context


@dataclass(frozen=True, eq=False)
class ConnectedSpeech:
    """The processes that a model's phones allow, with their costs."""

    config: ModelConfig
    rates: Mapping[str, float]  # by a process's name, the share of its chances that speakers take

    @cached_property
    def new_phones(self) -> dict[str, int]:
        """The phone that each process brings in, if the phoneset has it, and unstressed if it can."""
        found = {}
        for process in SWAPS:
            phones = np.flatnonzero(self.config.sounds.ipa == process.new).tolist()
            if phones:
                found[process.name] = min(phones, key=self._markedness)
        return found

    def _markedness(self, phone: int) -> tuple[int, str]:
        return len(self.config.phoneset[phone]), self.config.phoneset[phone]

    def log_weight(self, process: Process) -> float:
        rate = float(np.clip(self.rates.get(process.name, USUAL_RATE), *_RATE_LIMITS))
        return float(np.log(rate / (1 - rate))) - _MARGIN

    def apply(self, graph: PhoneGraph) -> PhoneGraph:
        """Add the paths on which phones change. No two neighbours are both dropped."""
        return self._with_swaps(self._with_drops(graph))

    def _triples(self, graph: PhoneGraph) -> _Triples:
        by_source = np.argsort(graph.sources, kind="stable")
        firsts = np.searchsorted(graph.sources[by_source], np.arange(len(graph.phones) + 1))
        counts = np.diff(firsts)[graph.targets] * (graph.words[graph.targets] != NO_WORD)
        arcs_in = np.repeat(np.arange(len(counts)), counts)
        ranks = np.arange(len(arcs_in)) - np.repeat(np.cumsum(counts) - counts, counts)
        arcs_out = by_source[firsts[graph.targets[arcs_in]] + ranks]
        nodes = np.stack([graph.sources[arcs_in], graph.targets[arcs_in], graph.targets[arcs_out]])
        # The source START is -1, and so takes the last entries: no phone, and no word.
        phones = np.append(graph.phones, len(self.config.phoneset))[nodes]
        words = np.append(graph.words, NO_WORD)[nodes]
        return _Triples(arcs_in, arcs_out, context_of(self.config, phones, words))

    def _matches(
        self, graph: PhoneGraph, processes: Sequence[Process]
    ) -> Iterator[tuple[Process, Integers, Integers]]:
        arcs_in, arcs_out, context = self._triples(graph)
        for process in processes:
            if (applies := process.applies(context)).any():
                yield process, arcs_in[applies], arcs_out[applies]

    def _with_drops(self, graph: PhoneGraph) -> PhoneGraph:
        weights = graph.log_weights
        arcs = [
            (
                graph.sources[arcs_in],
                graph.targets[arcs_out],
                weights[arcs_in] + weights[arcs_out] + self.log_weight(process),
            )
            for process, arcs_in, arcs_out in self._matches(graph, DROPS)
        ]
        return _extended(graph, arcs, []) if arcs else graph

    def _with_swaps(self, graph: PhoneGraph) -> PhoneGraph:
        arcs, new_nodes = list[_Arcs](), list[tuple[int, int]]()
        possible = [process for process in SWAPS if process.name in self.new_phones]
        for process, arcs_in, arcs_out in self._matches(graph, possible):
            old, ranks = np.unique(graph.targets[arcs_in], return_inverse=True)
            new = len(graph.phones) + len(new_nodes) + ranks
            new_nodes += [(node, self.new_phones[process.name]) for node in old.tolist()]
            entering = graph.log_weights[arcs_in] + self.log_weight(process)
            arcs.append((graph.sources[arcs_in], new, entering))
            if process.adds:
                arcs.append((new, old[ranks], np.zeros(len(new))))
            else:
                arcs.append((new, graph.targets[arcs_out], graph.log_weights[arcs_out]))
        return _extended(graph, arcs, new_nodes) if arcs else graph


_Arcs = tuple[Integers, Integers, Doubles]  # sources, targets and log weights


def _extended(
    graph: PhoneGraph, arcs: Sequence[_Arcs], new_nodes: Sequence[tuple[int, int]]
) -> PhoneGraph:
    """Add arcs and nodes. A new node is a phone that stands just before an old node, in its word."""
    olds, phones = np.array(new_nodes, np.int64).reshape(-1, 2).T
    order = np.argsort(np.append(np.arange(len(graph.phones)), olds - 0.5), kind="stable")
    numbers = np.append(np.argsort(order), -1)  # START stays as it is
    own = (graph.sources, graph.targets, graph.log_weights)
    sources, targets, weights = map(np.concatenate, zip(own, *arcs, strict=True))
    sources, targets = numbers[sources], numbers[targets]
    # Of the arcs between one pair of nodes, only the best stays.
    ranked = np.argsort(-weights, kind="stable")
    kept = ranked[np.unique((targets * len(numbers) + sources)[ranked], return_index=True)[1]]
    return PhoneGraph(
        phones=np.append(graph.phones, phones)[order],
        words=np.append(graph.words, graph.words[olds])[order],
        sources=sources[kept],
        targets=targets[kept],
        log_weights=weights[kept],
        finals=numbers[graph.finals],
    )
