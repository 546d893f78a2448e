"""What the symbols in a variant rule stand for: phones, with any stress or tone, and classes."""

from collections import defaultdict
from collections.abc import Collection
from difflib import get_close_matches

from retrellis.lexicon.phone_groups import strip_variants
from retrellis.lexicon.phonological_rules import Phones
from retrellis.lexicon.variant_rules import PAUSE, WORD_BOUNDARY
from retrellis.phonetics.alphabets import (
    Alphabet,
    guess_alphabet,
    is_written_like,
    read_inventory,
    read_ipa,
    read_phone,
    without_positions,
)
from retrellis.phonetics.phone_classes import OTHER, StressReader, classify

_MOST_SEGMENTS = 2  # of a phone that no word has; a longer symbol is a mistyped name


class RuleSymbols:
    """The phones and classes that rules may name. A bad symbol raises ValueError."""

    def __init__(self, phones: Collection[str], alphabet: Alphabet | None) -> None:
        self.phones = sorted(phones)
        self.notes: list[str] = []  # on the symbols that have been read
        self.defined: dict[str, list[str]] = {}  # the members' symbols, by the user's class
        self._alphabet = alphabet or guess_alphabet(set(without_positions(self.phones)))
        self._bases = dict(zip(self.phones, strip_variants(self.phones), strict=True))
        self._variants = defaultdict[str, list[str]](list)  # by base
        for phone, base in self._bases.items():
            self._variants[base].append(phone)
        manners, stress = classify(self.phones), StressReader(self.phones)
        self._vowels = vowels = manners["vowel"]
        consonants = [phone for phone in self.phones if phone not in vowels]
        del manners[OTHER]
        self._built_in = manners | {"consonant": consonants, "C": consonants, "V": vowels}
        for level in "012":
            self._built_in[f"V{level}"] = [one for one in vowels if stress.read([one]) == [level]]
        self._built_in |= {"#": [WORD_BOUNDARY], "pause": [PAUSE]}

    def matching(self, symbol: str, *, prefers_class: bool = False) -> Phones:
        """List the phones that a symbol matches. One without stress or tone matches all."""
        if self.is_built_in(symbol, prefers_class=prefers_class):
            if not self._built_in[symbol]:
                self.notes.append(f"no word has a phone of the class {symbol}")
            return tuple(self._built_in[symbol])
        name = self._phone(symbol)
        if name not in self._variants and name not in self._bases:
            self.notes.append(f"no word has the phone {name}")
        return tuple(self._variants.get(name, [name]))

    def replacing(self, symbol: str, old: Phones) -> str:
        """Give the phone that a symbol puts in. A vowel takes the stress or tone of an old one."""
        if self.is_built_in(symbol):
            raise ValueError(f"{symbol} cannot follow the arrow; name the new phones")
        name = self._phone(symbol)
        with_name = [*self.phones, name]
        if strip_variants(with_name)[-1] != name:  # it has its own
            return name
        if name in classify(with_name)["vowel"]:
            if old_vowel := next((phone for phone in old if phone in self._vowels), None):
                return old_vowel.replace(self._bases[old_vowel], name)
            if self._alphabet is Alphabet.ARPABET and self._built_in["V1"]:
                return f"{name}0"
        return name if name in self._bases else self._variants.get(name, [name])[0]

    def is_built_in(self, symbol: str, *, prefers_class: bool = False) -> bool:
        """Tell whether a symbol is a built-in class. ARPAbet and X-SAMPA have a phone V too."""
        if symbol not in self._built_in:
            return False
        if symbol in self._variants:
            word = "vowel" if symbol.startswith("V") else "consonant"
            if not prefers_class:
                choice = f"write [{symbol}] for the phone, or {word} for any {word}"
                raise ValueError(f"{symbol} is both a phone and a class; {choice}")
            self.notes.append(f"{symbol} is taken for any {word}; the phone is [{symbol}]")
        return True

    def _phone(self, symbol: str) -> str:
        """Give a phone's name as the lexicon would write it, whether or not any word has it."""
        name = symbol[1:-1] if symbol[0] + symbol[-1] == "[]" else symbol
        if self._alphabet is Alphabet.ARPABET and name not in self._variants and name.isascii():
            name = name.upper() if "".join(self.phones).isupper() else name.lower()
        if name in self._variants or name in self._bases:
            return name
        if strip_variants([*self.phones, name])[-1] in self._variants:
            return name
        sounds = read_phone(name, self._alphabet)[:1] or [read_ipa(name)]
        readings = read_inventory(self.phones, self._alphabet)
        alike = [self._bases[phone] for phone, found in readings.items() if found[:1] == sounds]
        is_phone = 0 < len(sounds[0]) <= _MOST_SEGMENTS
        if is_phone and not alike and is_written_like(name, self.phones, self._alphabet):
            return name
        known = [*self._variants, *self.defined, *self._built_in]
        close = alike or get_close_matches(name, known, 1) or get_close_matches(symbol, known, 1)
        advice = (
            f"did you mean {close[0]}?" if close else f"the phones are {' '.join(self._variants)}"
        )
        raise ValueError(f"there is no phone or class {symbol!r}; {advice}")
