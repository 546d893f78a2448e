"""The phones as spoken: letting a path drop, swap or add a phone of the lexicon, at a cost.

A search that may change any phone changes those that the model merely fits badly, and that places
boundaries worse. So a phone changes only by a process of connected speech that many languages
share. What each costs is learnt: from the base model's corpora, and then from the user's.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.config import ModelConfig
from retrellis.arrays import Doubles, Integers
from retrellis.hmm.phone_graph import NO_WORD, PhoneGraph
from retrellis.lexicon.phone_groups import variant_marks
from retrellis.phonetics.manners import Manner, PhoneSounds

USUAL_RATE = 0.1  # of a process, for a model that has learnt none
_RATE_LIMITS = (0.01, 0.8)
_NO_PHONE = -1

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
    follows_vowel: _Mask  # whether its word has a vowel before it
    right_is_onset: _Mask  # whether a vowel of its own word may follow the right neighbour


class Process(NamedTuple):
    """A change of one phone. It drops the phone if `new` is empty."""

    name: str
    applies: Callable[[Context], _Mask]
    # In nats, at a rate of a half. It is mostly above 0, as a wrong change does more harm than a
    # missed one. But a schwa's states can always take a part of a syllabic consonant, at no loss.
    cost: float
    new: str = ""  # in IPA; the process applies only if the phoneset has this sound
    adds: bool = False  # whether the new phone comes before the old one, and not in its place


_CLOSED = Manner.OBSTRUENT | Manner.NASAL


def _unreleased_stop(at: Context) -> _Mask:
    is_cluster = at.left.is_a(_CLOSED) & at.right.is_a(_CLOSED)
    is_after_nasal = at.left.is_a(Manner.NASAL) & at.right.is_a(Manner.SPEECH) & at.ends_word
    return at.phone.is_a(Manner.STOP) & ~at.begins_word & (is_cluster | is_after_nasal)


def _schwa_before(consonants: str) -> Callable[[Context], _Mask]:
    def applies(at: Context) -> _Mask:
        is_syllabic = at.right.is_one_of(consonants) & ~at.right_is_onset & at.left.is_a(_CLOSED)
        return at.phone.is_one_of("ə") & is_syllabic & at.follows_vowel & ~at.ends_word

    return applies


def _dropped_h(at: Context) -> _Mask:
    return at.phone.is_one_of("h ɦ") & at.left.is_a(Manner.SPEECH) & at.begins_word & ~at.ends_word


def _glottal_onset(at: Context) -> _Mask:
    is_joined = at.left.is_a(Manner.SPEECH) & ~at.left.is_one_of("ʔ")
    return at.phone.is_a(Manner.VOWEL) & at.begins_word & is_joined


def _raised_schwa(at: Context) -> _Mask:
    is_closed = at.left.is_a(_CLOSED) & at.right.is_a(_CLOSED)
    return at.phone.is_one_of("ə") & is_closed


def _nasal_beside(stops: str) -> Callable[[Context], _Mask]:
    def applies(at: Context) -> _Mask:
        is_syllabic = at.left.is_one_of(stops) & ~at.right.is_a(Manner.VOWEL) & ~at.begins_word
        return at.phone.is_one_of("n") & (at.right.is_one_of(stops) | is_syllabic)

    return applies


# The second group sees the neighbours that the first has left, so that [bən] can become [bm].
DROPS = (
    Process("unreleased stop", _unreleased_stop, 3.0),
    Process("syllabic nasal", _schwa_before("n m"), 0.0),
    Process("syllabic l", _schwa_before("l"), -3.0),
    Process("dropped h", _dropped_h, 2.0),
)
SWAPS = (
    Process("raised schwa", _raised_schwa, 1.0, "ɪ"),
    Process("labial nasal", _nasal_beside("p b"), 4.0, "m"),
    Process("velar nasal", _nasal_beside("k ɡ"), 4.0, "ŋ"),
    Process("glottal onset", _glottal_onset, 2.0, "ʔ", adds=True),
)


class Places(NamedTuple):
    """Every way of entering a node of a word by one arc, and leaving it by another."""

    arcs_in: Integers
    arcs_out: Integers
    context: Context

    @classmethod
    def of(cls, graph: PhoneGraph, sounds: PhoneSounds) -> Self:
        sources, targets = graph.sources, graph.targets
        by_source = np.argsort(sources, kind="stable")
        firsts = np.searchsorted(sources[by_source], np.arange(len(graph.phones) + 1))
        counts = np.diff(firsts)[targets] * (graph.words[targets] != NO_WORD)
        arcs_in = np.repeat(np.arange(len(counts)), counts)
        ranks = np.arange(len(arcs_in)) - np.repeat(np.cumsum(counts) - counts, counts)
        arcs_out = by_source[firsts[targets[arcs_in]] + ranks]
        left, own, right = sources[arcs_in], targets[arcs_in], targets[arcs_out]
        # The source START is -1, and so takes the last entries: no phone, and no word.
        phones, words = np.append(graph.phones, len(sounds.ipa)), np.append(graph.words, NO_WORD)
        leads_to_vowel = sounds.manners_of(phones[targets]) == Manner.VOWEL
        is_onset = np.zeros(len(phones), bool)
        is_onset[sources[leads_to_vowel & (words[sources] == words[targets])]] = True
        context = Context(
            left=Neighbour(sounds, phones[left]),
            phone=Neighbour(sounds, phones[own]),
            right=Neighbour(sounds, phones[right]),
            begins_word=words[left] != words[own],
            ends_word=words[right] != words[own],
            follows_vowel=_follows_vowel(graph, sounds)[own],
            right_is_onset=is_onset[right],
        )
        return cls(arcs_in, arcs_out, context)


def _follows_vowel(graph: PhoneGraph, sounds: PhoneSounds) -> _Mask:
    """Mark the nodes after a vowel of their pronunciation, whose nodes are numbered in a row."""
    sources, targets, nodes = graph.sources, graph.targets, np.arange(len(graph.phones))
    is_inside = (targets == sources + 1) & (graph.words[sources] == graph.words[targets])
    firsts = np.maximum.accumulate(np.where(np.isin(nodes, targets[is_inside]), 0, nodes))
    vowels = np.cumsum(np.append(0, sounds.manners_of(graph.phones) == Manner.VOWEL))
    return np.asarray(vowels[nodes] > vowels[firsts])


@dataclass(frozen=True, eq=False)
class ConnectedSpeech:
    """The processes that a model's phones allow, with their costs."""

    config: ModelConfig
    rates: Mapping[str, float]  # by a process's name, the share of its chances that speakers take
    fixed: Collection[int] = ()  # the phones that no process changes
    untrained: Collection[int] = ()  # those that none brings in, since they would fit any sound

    @cached_property
    def _new_phones(self) -> dict[str, Integers]:
        """By a process's name, the phone that it brings in at each phone, or `_NO_PHONE`.

        A phone that takes another's place must have the same stress or tone. The last entry
        serves any number outside the phoneset.
        """
        marks, found = variant_marks(self.config.phoneset), {}
        for process in SWAPS:
            phones = np.flatnonzero(self.config.sounds.ipa == process.new).tolist()
            phones = [phone for phone in phones if phone not in self.untrained]
            table = np.full(len(marks) + 1, _NO_PHONE)
            for phone in sorted(phones, key=self._markedness, reverse=True):  # the plainest stays
                table[:-1][[process.adds or one == marks[phone] for one in marks]] = phone
            found[process.name] = table
        return found

    def _brought_in(self, process: Process, olds: Integers) -> Integers:
        return np.take(self._new_phones[process.name], olds, mode="clip")

    def _markedness(self, phone: int) -> tuple[int, str]:
        return len(self.config.phoneset[phone]), self.config.phoneset[phone]

    def log_weight(self, process: Process) -> float:
        rate = float(np.clip(self.rates.get(process.name, USUAL_RATE), *_RATE_LIMITS))
        return float(np.log(rate / (1 - rate))) - process.cost

    def apply(self, graph: PhoneGraph) -> PhoneGraph:
        """Add the paths on which phones change. No two neighbours are both dropped."""
        return self._with_swaps(self._with_drops(graph))

    def matches(
        self, graph: PhoneGraph, processes: Sequence[Process]
    ) -> Iterator[tuple[Process, Integers, Integers]]:
        """Yield each process that applies somewhere, with the arcs into and out of its phones."""
        arcs_in, arcs_out, context = Places.of(graph, self.config.sounds)
        phones = graph.phones[graph.targets[arcs_in]]
        is_free = ~np.isin(phones, list(self.fixed))
        for process in processes:
            applies = process.applies(context) & is_free
            if process.new:
                applies &= self._brought_in(process, phones) != _NO_PHONE
            if applies.any():
                yield process, arcs_in[applies], arcs_out[applies]

    def _with_drops(self, graph: PhoneGraph) -> PhoneGraph:
        weights = graph.log_weights
        arcs = [
            (
                graph.sources[arcs_in],
                graph.targets[arcs_out],
                weights[arcs_in] + weights[arcs_out] + self.log_weight(process),
            )
            for process, arcs_in, arcs_out in self.matches(graph, DROPS)
        ]
        return _extended(graph, arcs, []) if arcs else graph

    def _with_swaps(self, graph: PhoneGraph) -> PhoneGraph:
        arcs, new_nodes = list[_Arcs](), list[tuple[int, int]]()
        for process, arcs_in, arcs_out in self.matches(graph, SWAPS):
            old, ranks = np.unique(graph.targets[arcs_in], return_inverse=True)
            new = len(graph.phones) + len(new_nodes) + ranks
            phones = self._brought_in(process, graph.phones[old])
            new_nodes += zip(old.tolist(), phones.tolist(), strict=True)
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
    """Add arcs and nodes. A new node is given as the old one that it precedes, and a phone."""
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
