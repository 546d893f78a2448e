"""Matching the words and phones that a person gave with the words of the transcript."""

from collections.abc import Container, Sequence
from itertools import groupby

from rapidfuzz.distance import Indel, Levenshtein

from retrellis.corpus.sentences import Sentence
from retrellis.lexicon.text_normalisation import lookup_key

TimeSpan = tuple[float, float]  # seconds


def match_places(tokens: Sequence[str], transcript: Sequence[str]) -> tuple[list[int], list[int]]:
    """Give each place between the tokens its earliest and its latest place in the transcript."""
    earliest, latest = [0] * (len(tokens) + 1), [0] * (len(tokens) + 1)
    given, written = list(map(lookup_key, tokens)), list(map(lookup_key, transcript))
    for op in Levenshtein.opcodes(given, written):
        for step, at in enumerate(range(op.src_start, op.src_end), 1):
            earliest[at + 1] = latest[at + 1] = min(op.dest_start + step, op.dest_end)
        latest[op.src_end] = op.dest_end
    return earliest, latest


def pair_words(
    tokens: Sequence[str], transcript: Sequence[str], unlikely: Container[int] = ()
) -> list[int | None]:
    """Give each token the place of the word that it stands for, by spelling and then by position.

    A token for which no word is left has None. The `unlikely` places are the last to be taken.
    """
    places: list[int | None] = []
    given, written = list(map(lookup_key, tokens)), list(map(lookup_key, transcript))
    taken = 0
    for block in Indel.editops(given, written).as_matching_blocks():  # the last one is empty
        unmatched = sorted(range(taken, block.b), key=lambda place: place in unlikely)
        places += sorted(unmatched[: block.a - len(places)])
        places += [None] * (block.a - len(places))
        taken = block.b + block.size
        places += range(block.b, taken)
    return places


def find_leading(is_added: Sequence[bool], pauses: Sequence[float]) -> set[int]:
    """Find the added words of a marked stretch that go with the word after, not the one before.

    They go with the neighbour that is marked with them. If both are, or neither, the longest of the
    `pauses`, which lie before each word and after the last, divides them.
    """
    leading, size = set[int](), len(is_added)
    for are_added, group in groupby(range(size), is_added.__getitem__):
        run = list(group)
        first, stop = run[0], run[-1] + 1
        if not are_added or (first > 0 and stop == size):
            continue
        if first > 0 or stop == size:
            first = max(range(first, stop + 1), key=lambda at: (round(pauses[at], 3), at))
        leading.update(range(first, stop))
    return leading


def absent_sentences(
    tokens: Sequence[str], transcript: Sequence[str], sentences: Sequence[Sentence]
) -> set[int]:
    """Give the places of the words of those sentences of which the tokens have under half."""
    given, written = list(map(lookup_key, tokens)), list(map(lookup_key, transcript))
    lacking = {op.dest_pos for op in Indel.editops(given, written) if op.tag == "insert"}
    absent = set[int]()
    for sentence in sentences:
        places = range(sentence.first_word, sentence.stop_word)
        if 2 * len(lacking.intersection(places)) > len(places):
            absent.update(places)
    return absent


def locate(
    tokens: Sequence[str], transcript: Sequence[str], span: TimeSpan, duration: float
) -> tuple[int, int]:
    """Find the part of the transcript that is most like the tokens, the nearest in time first."""
    given, written = list(map(lookup_key, tokens)), list(map(lookup_key, transcript))
    middle, size = sum(span) / 2 / duration * len(written), len(given)

    def cost(part: tuple[int, int]) -> tuple[int, int, float]:
        distance = Levenshtein.distance(given, written[slice(*part)])
        return distance, abs(part[1] - part[0] - size), abs(sum(part) / 2 - middle)

    first, stop = min(((at, at + size) for at in range(len(written) - size + 1)), key=cost)
    _, stop = min(
        ((first, at) for at in range(first, min(stop + size, len(written)) + 1)), key=cost
    )
    part = min(((at, stop) for at in range(max(first - size, 0), stop + 1)), key=cost)
    if cost(part)[0] >= size:
        raise ValueError(
            f"nothing checked from {span[0]:g} to {span[1]:g} s is in its transcript, so its place "
            "there is unknown; keep the other words in the `words` tier too"
        )
    return part
