"""Grouping phones that differ only in stress or tone, and finding one to stand in for another."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from string import digits

from retrellis.characters import compose, decompose, with_marks
from retrellis.phonetics.alphabets import Alphabet, without_positions
from retrellis.phonetics.distance import nearest_in_alphabet

_VOWELS = frozenset("aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻɿʅαεηιουωаеиоуыэюя")
_ASCII_VOWELS = frozenset("AEIOUYQV@{}&")  # of ARPAbet and X-SAMPA
_NASALS = frozenset("mnŋ")  # they may carry a syllable's tone
_IPA_SIGNS = re.compile("[ˈˌ˥-˩\ua700-\ua71f↗↘⁰¹²³⁴-⁹]")
_SAMPA_SIGNS = re.compile(r'^["%]+|(?<=.)(?:_[HLMTBRF1-6])+(?=$|[_:])')
_NUMBERED = re.compile(r"(.+?)([1-5]{2,3}|[0-9])")
_SAMPA_OFFGLIDES = ("6", "9")
_MOST_TONES = 16  # of one phone; with more, the numbers only tell phones apart
_ACCENTS = "\u0301\u0300\u0302\u030c\u030b\u030f\u1dc4\u1dc5\u1dc6\u1dc7\u1dc8\u1dc9"
_MACRON = "\u0304"  # a mid tone beside other tones, and otherwise length


def strip_variants(phones: Sequence[str]) -> list[str]:
    """Return each phone's name without its stress or tone."""
    names = without_positions(phones)
    bases = [_SAMPA_SIGNS.sub("", _IPA_SIGNS.sub("", name)) or name for name in names]
    bases = _without_accents(_without_numbers(bases))
    return [
        base + phone[len(name) :] for base, name, phone in zip(bases, names, phones, strict=True)
    ]


def variant_marks(phones: Sequence[str]) -> list[str]:
    """Return the characters that mark each phone's stress or tone. A plain phone has none."""
    pairs = zip(map(decompose, phones), map(decompose, strip_variants(phones)), strict=True)
    return ["".join((Counter(phone) - Counter(base)).elements()) for phone, base in pairs]


@lru_cache(maxsize=4096)
def stand_in(phone: str, phoneset: tuple[str, ...], alphabet: Alphabet | None) -> str | None:
    """Return the phone of a model that scores this one: its own, a variant, or the nearest.

    Without an `alphabet`, the phoneset tells it.
    """
    if variant := find_variant(phone, phoneset):
        return variant
    bases = dict(zip(reversed(strip_variants(phoneset)), reversed(phoneset), strict=True))
    return nearest_in_alphabet(phone, sorted(bases.values()), alphabet)


def find_variant(phone: str, phoneset: tuple[str, ...]) -> str | None:
    """Return the phone if the phoneset has it, or else one that differs in stress or tone."""
    if phone in phoneset:
        return phone
    *bases, base = strip_variants([*phoneset, phone])
    if base in phoneset:
        return base
    return phoneset[bases.index(base)] if base in bases else None


def _without_numbers(names: list[str]) -> list[str]:
    """Drop the digits that mark stress or tone, as in AH0 and a55."""
    inventory = set(names)
    series = Counter(name.rstrip(digits) for name in inventory)
    few = (name for name in inventory if series[name.rstrip(digits)] <= _MOST_TONES)
    matches = {name: _NUMBERED.fullmatch(name) for name in few if not name.isdigit()}
    parts = {name: (found[1], found[2]) for name, found in matches.items() if found}
    numbers = defaultdict(set)  # by stem
    for stem, number in parts.values():
        numbers[stem].add(number)
    vowels = set(filter(_has_vowel, numbers))
    used = {number for stem in vowels for number in numbers[stem]}
    # A digit that may be a phone, as in German a6, is a tone only as one of a series.
    tones = {
        number
        for number in used
        if used & {str(int(number) - 1), str(int(number) + 1)}
        or not (number in inventory or number in _SAMPA_OFFGLIDES)
    }
    # A consonant with one number beside its plain form, as t1 beside t, is another consonant.
    toned = vowels | {
        stem
        for stem, suffixes in numbers.items()
        if suffixes <= tones and (len(suffixes) > 1 or stem not in inventory)
    }
    bases = {name: stem for name, (stem, n) in parts.items() if stem in toned and n in tones}
    return [bases.get(name, name) for name in names]


def _has_vowel(name: str) -> bool:
    return any(char in _VOWELS or char in _ASCII_VOWELS for char in decompose(name))


def _without_accents(names: list[str]) -> list[str]:
    """Drop tone accents. One that few vowels take, as Polish ó, makes a distinct vowel."""
    spelt = [with_marks(decompose(name)) for name in names]
    vowels = {letter for name in spelt for letter in name if letter[0] in _VOWELS}
    enough = min(len({letter[0] for letter in vowels}) / 2, 3)
    carriers = {a: {letter[0] for letter in vowels if a in letter} for a in _ACCENTS + _MACRON}
    tones = {accent for accent in _ACCENTS if len(carriers[accent]) >= max(enough, 1)}
    if len(tones) > 1:  # a tone language, whose rarer tones are tones too
        tones.update(_MACRON, _ACCENTS[2:])
    drop = dict.fromkeys(map(ord, tones))
    bearers = _VOWELS | _NASALS
    bases = ("".join(c.translate(drop) if c[0] in bearers else c for c in name) for name in spelt)
    return [
        name if base == decompose(name) else compose(base)
        for name, base in zip(names, bases, strict=True)
    ]
