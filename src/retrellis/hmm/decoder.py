"""Recognition: the likeliest words, by passing tokens through a word network within a beam."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.hmm.kernel import kernel
from retrellis.hmm.ngram import Automaton, advance
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.hmm.word_network import WordNetwork

_NO_LINK = -1


class Search(NamedTuple):
    """All in nats of the language model."""

    acoustic_scale: float
    insertion_penalty: float
    beam: float
    max_active: int


class _Tokens(NamedTuple):
    """At most one for each place and history, found through a hash table."""

    places: NDArray[np.int64]  # an HMM state, or a junction
    histories: NDArray[np.int64]  # a state of the language model
    scores: NDArray[np.float64]
    links: NDArray[np.int64]  # to the words so far
    words: NDArray[np.int64]  # at a junction: one that has just ended, and has no link yet
    slots: NDArray[np.int64]  # where each token is in the table
    table: NDArray[np.int64]  # tokens, or -1; its size is a power of 2
    size: NDArray[np.int64]  # (1,)


def _tokens(capacity: int) -> _Tokens:
    places, histories, links, words, slots = np.empty((5, capacity), np.int64)
    table = np.full(2 << capacity.bit_length(), -1)
    return _Tokens(
        places, histories, np.empty(capacity), links, words, slots, table, np.zeros(1, np.int64)
    )


def decode(
    network: WordNetwork, model: Automaton, scores: NDArray[np.float32], search: Search
) -> list[int]:
    """The words, given log scores (frames, classes)."""
    if scores.shape[1] <= network.classes.max():
        raise ValueError(f"the network has more than {scores.shape[1]} classes")
    capacity = 8 * search.max_active + len(network.members)
    tokens = (_tokens(capacity) for _ in range(3))
    return _decode(network, model, np.ascontiguousarray(scores), search, *tokens)[::-1]


@kernel(inline="always")
def _offer(tokens: _Tokens, place: int, history: int, score: float, link: int, word: int) -> None:
    mask = len(tokens.table) - 1
    slot = (place * 40503 + history * 2654435761) & mask
    while (at := tokens.table[slot]) >= 0:
        if tokens.places[at] == place and tokens.histories[at] == history:
            if score > tokens.scores[at]:
                tokens.scores[at], tokens.links[at], tokens.words[at] = score, link, word
            return
        slot = (slot + 1) & mask
    if (at := tokens.size[0]) < len(tokens.places):
        tokens.table[slot], tokens.slots[at], tokens.size[0] = at, slot, at + 1
        tokens.places[at], tokens.histories[at] = place, history
        tokens.scores[at], tokens.links[at], tokens.words[at] = score, link, word


@kernel()
def _clear(tokens: _Tokens) -> None:
    for at in range(tokens.size[0]):
        tokens.table[tokens.slots[at]] = -1
    tokens.size[0] = 0


@kernel(inline="always")
def _leave(
    network: WordNetwork, model: Automaton, search: Search, node: int, history: int
) -> tuple[int, float]:
    """The history after a node, and the log weight of leaving it."""
    weight = network.log_weights[node] - network.outlooks[node]
    if network.words[node] == NO_WORD:
        return history, weight
    history, log_prob = advance(model, history, network.words[node])
    return history, weight + log_prob - search.insertion_penalty


@kernel()
def _decode(
    network: WordNetwork,
    model: Automaton,
    scores: NDArray[np.float32],
    search: Search,
    old: _Tokens,
    new: _Tokens,
    junctions: _Tokens,
) -> list[int]:
    """The last word comes first."""
    size, classes, scale = network.classes.shape[1], network.classes.ravel(), search.acoustic_scale
    link_words, link_before = [NO_WORD], [_NO_LINK]
    _offer(junctions, 0, model.start, 0.0, _NO_LINK, NO_WORD)
    for row in scores:
        count, least, floor, beam = old.size[0], -np.inf, -np.inf, search.beam
        if count:
            best = np.argmax(old.scores[:count])
            if count > search.max_active:
                kept = np.partition(old.scores[:count], count - search.max_active)
                beam = min(beam, old.scores[best] - kept[count - search.max_active])
            least = old.scores[best] - beam
            floor = least + scale * row[classes[old.places[best]]] - 0.5
        for at in range(count):
            place, history, score, link = (
                old.places[at],
                old.histories[at],
                old.scores[at],
                old.links[at],
            )
            if score < least:
                continue
            node, is_last = place // size, (place + 1) % size == 0
            for target in range(place, place + (1 if is_last else 2)):
                if (total := score + scale * row[classes[target]]) > floor:
                    _offer(new, target, history, total, link, NO_WORD)
                    floor = max(floor, total - beam - 0.5)
            if is_last:
                history, weight = _leave(network, model, search, node, history)
                for exit in range(network.first_exit[node], network.first_exit[node + 1]):
                    _offer(
                        junctions,
                        network.exits[exit],
                        history,
                        score + weight,
                        link,
                        network.words[node],
                    )
        for at in range(junctions.size[0]):
            junction, link, word = junctions.places[at], junctions.links[at], junctions.words[at]
            for member in range(network.first_member[junction], network.first_member[junction + 1]):
                node = network.members[member]
                total = (
                    junctions.scores[at]
                    + network.outlooks[node]
                    + scale * row[classes[node * size]]
                )
                if total > floor:
                    if word != NO_WORD:
                        link_words.append(word)
                        link_before.append(link)
                        link, word = len(link_words) - 1, NO_WORD
                    _offer(new, node * size, junctions.histories[at], total, link, NO_WORD)
                    floor = max(floor, total - beam - 0.5)
        _clear(junctions)
        _clear(old)
        old, new = new, old

    link, word, most = _NO_LINK, NO_WORD, -np.inf
    for at in range(old.size[0]):
        node, total, ending = old.places[at] // size, old.scores[at] - 1e6, NO_WORD
        if (
            network.is_final[node] and (old.places[at] + 1) % size == 0
        ):  # any other is a last resort
            history, weight = _leave(network, model, search, node, old.histories[at])
            weight += advance(model, history, model.end)[1] if model.end >= 0 else 0.0
            total, ending = old.scores[at] + weight, network.words[node]
        if total > most:
            link, word, most = old.links[at], ending, total
    words = [word]
    while link != _NO_LINK:
        words.append(link_words[link])
        link = link_before[link]
    return [word for word in words if word != NO_WORD]
