"""Comparing labels, and telling manner and stress from a phone's name."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from retrellis.formats.symbols import SILENCE_SYMBOLS, SILENCE_WORDS
from retrellis.phonetics import arpabet
from retrellis.phonetics.alphabets import (
    WORD_POSITION_SUFFIX,
    Alphabet,
    guess_alphabet,
    is_speech_phone,
    read_phone,
)

OTHER = "other"
PhoneClasses = Mapping[str, Sequence[str]]  # phones by the name of their class

_ARPABET_STOPS = ("dx", "cl", "vcl")  # a flap, and closures that have no sound of their own
# IPA's letters, then X-SAMPA's further ones. No letter has two manners, so one table serves both.
_LETTERS = {
    "vowel": "a e i o u y æ ø œ ɐ ɑ ɒ ɔ ɘ ə ɚ ɛ ɜ ɝ ɞ ɤ ɨ ɪ ɯ ɵ ɶ ʉ ʊ ʌ ʏ ᵻ "
    "A E I O U Y V Q M @ { } & 1 2 3 6 7 8 9",
    "stop": "p b t d ʈ ɖ c ɟ k g ɡ q ɢ ʔ ʡ ɓ ɗ ʄ ɠ ʛ ? J\\ G\\ >\\",
    "affricate": "ʦ ʣ ʧ ʤ ʨ ʥ",
    "fricative": "ɸ β f v θ ð s z ʃ ʒ ʂ ʐ ɕ ʑ ç ʝ x ɣ χ ʁ ħ ʕ h ɦ ɬ ɮ ɧ ʍ "
    "B T D S Z C G X R K W p\\ j\\ ?\\ H\\ <\\",
    "nasal": "m ɱ n ɳ ɲ ŋ ɴ F J N",
    "approximant": "ʋ ɹ ɻ j ɰ w ɥ l ɫ ɭ ʎ ʟ r ɾ ɽ ɺ ʀ ʙ P H L 4 5 v\\ M\\ R\\ B\\",
    OTHER: "O\\",  # a click
}
_OF_LETTER = {letter: name for name, text in _LETTERS.items() for letter in text.split()}
_SILENCES = {label.lower() for label in (*SILENCE_SYMBOLS, *SILENCE_WORDS)}
_STRESS_MARKS = {"ˈ": "1", '"': "1", "ˌ": "2", "%": "2"}
_LETTER = re.compile(r'([^_"%ˈˌ\u02b0-\u02ff\u0300-\u036f\u207f`]\\?)')
_SAMPA_DIACRITIC = re.compile(r"_(?![sSzZfK]).")  # the others tie an affricate


@lru_cache(2**16)
def fold(label: str) -> str:
    """Drop a label's case and stress. Any label of silence becomes empty."""
    label = unicodedata.normalize("NFC", label.strip().lower())
    return "" if label in _SILENCES else re.sub(r"(?<=\D)[012]$", "", label)


def is_phone(label: str) -> bool:
    """Tell whether a label looks like a phone's name, and not like a word."""
    return _arpabet_manner(_bare(label)) != OTHER or len(_letters(label)) == 1


def classify(phones: Collection[str], given: PhoneClasses | None = None) -> dict[str, list[str]]:
    """Sort phones into the `given` classes, which may overlap, or else by manner."""
    if given is None:
        manners = find_manners(phones)
        classes = {
            name: [p for p in phones if manners[p] == name] for name in _LETTERS if name != OTHER
        }
    else:
        unlisted = set(phones).difference(*given.values())  # these match without case and stress
        classes = {}
        for name, members in given.items():
            alike = {phone for phone in unlisted if fold(phone) in map(fold, members)}
            classes[name] = [phone for phone in phones if phone in members or phone in alike]
    taken = set[str]().union(*classes.values())
    return classes | {OTHER: classes.get(OTHER, []) + [p for p in phones if p not in taken]}


def find_manners(phones: Collection[str]) -> dict[str, str]:
    """Give each phone's manner. All the names tell the alphabet: y is a vowel in IPA alone."""
    speech = [phone for phone in phones if _bare(phone) and is_speech_phone(phone)]
    if arpabet.is_arpabet([name for name in map(_bare, speech) if name not in _ARPABET_STOPS]):
        return {phone: _arpabet_manner(_bare(phone)) for phone in phones}
    alphabet = guess_alphabet(speech)
    is_spelt = alphabet in (Alphabet.LETTERS, Alphabet.PINYIN)
    manners = dict.fromkeys(phones, OTHER)
    for phone in speech:
        manners[phone] = manner_of(phone)
        if is_spelt or (manners[phone] == OTHER and not phone.isascii()):
            sounds = read_phone(phone, alphabet if is_spelt else Alphabet.LETTERS)
            manners[phone] = manner_of("".join(sounds[0])) if sounds else OTHER
            if alphabet is Alphabet.PINYIN and phone[0] in "iuvü":  # a final may begin with a glide
                manners[phone] = "vowel"
    return manners


class StressReader:
    """A reader of stress, for phones that mark it with 0, 1 and 2, or as IPA or X-SAMPA does."""

    def __init__(self, phones: Collection[str]) -> None:
        self._manners = find_manners(phones)
        digits = {_digit(phone) for phone in phones if self._manners[phone] == "vowel"} - {""}
        self._has_digits = "1" in digits and digits <= {"0", "1", "2"}  # further ones are tones
        self._has_marks = any(_STRESS_MARKS.keys() & set(phone) for phone in phones)

    def read(self, word: Sequence[str]) -> list[str]:
        """Give a word's vowels 1 for primary stress, 2 for secondary, and 0 for none.

        Consonants get nothing, nor do vowels if the phones do not say. A mark on a consonant is
        that of the next vowel.
        """
        levels, marked = [], "0"
        for phone in word:
            marked = next((_STRESS_MARKS[c] for c in phone if c in _STRESS_MARKS), marked)
            if self._manners[phone] != "vowel":
                levels.append("")
            elif self._has_marks:
                levels.append(marked)
                marked = "0"
            else:
                levels.append(_digit(phone) if self._has_digits else "")
        return levels


def _digit(phone: str) -> str:
    found = re.search(r"(?<=[^\d_])\d+$", WORD_POSITION_SUFFIX.sub("", phone))
    return found[0] if found else ""


def _bare(phone: str) -> str:
    return fold(WORD_POSITION_SUFFIX.sub("", phone))


def _letters(phone: str) -> list[str]:
    plain = unicodedata.normalize("NFD", WORD_POSITION_SUFFIX.sub("", phone)).replace(
        "c\u0327", "ç"
    )
    return _LETTER.findall(_SAMPA_DIACRITIC.sub("", plain))


def _arpabet_manner(name: str) -> str:
    if name in _ARPABET_STOPS:
        return "stop"
    return manner_of(arpabet.SOUNDS[name]) if name in arpabet.SOUNDS else OTHER


def manner_of(phone: str) -> str:
    """Name the manner of a phone in IPA or X-SAMPA."""
    letters = _letters(phone)
    manners = [_OF_LETTER.get(one) or _OF_LETTER.get(one[0], OTHER) for one in letters]
    if manners[:2] == ["stop", "fricative"] and letters[1] != "h":
        return "affricate"
    return manners[0] if manners else OTHER
