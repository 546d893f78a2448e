"""Giving an alignment's words and phones their canonical phones and their variants."""

from collections.abc import Container, Sequence

from retrellis.align.alignment import AlignedPhone, AlignedWord, Alignment
from retrellis.corrections.constraints import SAME_TIME
from retrellis.lexicon.phonological_rules import Phones
from retrellis.lexicon.variation import Realisation, VariationFinder


def add_variations(
    alignment: Alignment,
    finder: VariationFinder,
    texts: Sequence[Phones],
    pinned: Container[int],
) -> None:
    """Complete an alignment's words and phones in place.

    `texts` are the words in each word's label. A phone gets back a stress, a tone or a name that
    the model lacks, unless its place is among the `pinned`.
    """
    words, phones = alignment.words, alignment.phones
    members: list[list[int]] = [[] for _ in words]  # the places of each word's phones
    for at, phone in enumerate(phones):
        if phone.word is not None:
            members[phone.word].append(at)
    spoken = [tuple([phones[at].label for at in places]) for places in members]
    found = list(map(finder.find, texts, spoken))
    if any(finder.rules.reach):
        found = _between_neighbours(words, found, finder, texts, spoken)
    for word, places, realisation in zip(words, members, found, strict=True):
        word.canonical = realisation.canonical
        for at, label in zip(places, realisation.spoken, strict=True):
            phone = phones[at]
            if label != phone.label and at not in pinned:
                phones[at] = AlignedPhone(phone.start, phone.end, label, phone.confidence)
                phones[at].word = phone.word
            if word.canonical:
                phones[at].canonical = label
        if realisation.variations:
            word.variations = realisation.variations
            _mark_phones([phones[at] for at in places], realisation)


def _between_neighbours(
    words: Sequence[AlignedWord],
    found: Sequence[Realisation],
    finder: VariationFinder,
    texts: Sequence[Phones],
    spoken: Sequence[Phones],
) -> list[Realisation]:
    """Compare each word again, now that the canonical phones of the words beside it are known."""
    left, right = finder.rules.reach
    phones = [realisation.canonical or realisation.spoken for realisation in found]
    again = []
    for at, word in enumerate(words):
        before: Phones = ()
        after: Phones = ()
        if left and at > 0 and word.start - words[at - 1].end < SAME_TIME:
            before = phones[at - 1][-left:]
        if at + 1 < len(words) and words[at + 1].start - word.end < SAME_TIME:
            after = phones[at + 1][:right]
        again.append(finder.find(texts[at], spoken[at], before, after))
    return again


def _mark_phones(phones: Sequence[AlignedPhone], realisation: Realisation) -> None:
    """Describe the phones that lie in a variation. Of several, the narrowest counts."""
    for variation in sorted(realisation.variations, key=lambda one: -len(one.canonical)):
        first = variation.spoken_index
        is_paired = len(variation.canonical) == len(variation.spoken)
        for step, phone in enumerate(phones[first : first + len(variation.spoken)]):
            canonical = variation.canonical[step : step + 1] if is_paired else variation.canonical
            phone.canonical = " ".join(canonical)
            phone.variant, phone.rules = variation.variant, variation.rules
