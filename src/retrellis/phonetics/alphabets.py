"""Reading a phone as IPA, whether it is written in IPA, X-SAMPA, SAMPA, ARPAbet, pinyin or letters.

A phone is read as one or more segments, so a diphthong or an affricate has two. A segment is an
IPA letter with those of its diacritics that change its sound much. Stress and tone are dropped.
"""

import re
import unicodedata
from collections.abc import Collection
from enum import StrEnum
from functools import cache
from typing import Any

from retrellis.formats.symbols import SILENCE_SYMBOLS
from retrellis.phonetics.arpabet import is_arpabet, read_arpabet
from retrellis.phonetics.pinyin import is_pinyin, read_hanzi, read_pinyin

Segments = tuple[str, ...]
SPARE_PREFIX = "base:"  # of a phone that no word has, and that only competes with those that do


class Alphabet(StrEnum):
    IPA = "IPA"
    ARPABET = "ARPAbet"
    SAMPA = "X-SAMPA"  # SAMPA is all but a part of it
    PINYIN = "pinyin"
    LETTERS = "letters"


def _table(text: str) -> dict[str, list[str]]:
    """Parse entries such as `j=j,dʒ`: a symbol, and its sounds with the likeliest first."""
    entries = (entry.split("=") for entry in text.split())
    return {symbol: sounds.split(",") for symbol, sounds in entries}


# What spellings, romanisations and home-made alphabets mean by a symbol.
_SPELLINGS = _table(
    """a=a,æ,ə c=k,ts,tʃ,s,dʒ,c e=e,ɛ,ə,i g=ɡ,ɣ,dʒ h=h,x j=j,dʒ,x,ʒ o=o,ɔ,u q=k,q,ʔ,tɕ r=r,ɹ,ʁ,ɾ
    u=u,y,ʌ v=v,f,b,w w=w,v x=ks,x,ʃ,ɕ y=j,i,y,ɨ z=z,ts,s,θ ä=ɛ,æ å=o ç=s,tʃ č=tʃ ć=tɕ đ=dʑ,d ğ=ɰ
    ı=ɯ ł=w ñ=ɲ ń=ɲ ň=ɲ ö=ø ř=rʒ ş=ʃ ș=ʃ š=ʃ ś=ɕ ß=s ț=ts ü=y ž=ʒ ż=ʒ ź=ʑ þ=θ '=ʔ ь=j,ə ъ=ə,j
    ch=tʃ,x,ʃ,k
    dh=ð,d dj=dʒ dzh=dʒ gh=ɣ,ɡ gn=ɲ jj=ʝ kh=x,kʰ lh=ʎ ll=ʎ,l ng=ŋ nh=ɲ nj=ɲ ny=ɲ ph=f,pʰ rr=r sch=ʃ
    sh=ʃ shch=ɕ th=θ,tʰ tsh=tʃ zh=ʒ,tʂ"""
)
_SAMPA_DIALECTS = _table("Q=ɒ,ʔ R=ʁ,r 6=ɐ,ə J=ɲ,dʒ N=ŋ,n H=ɥ,h G=ɣ,ɡ B=β,b D=ð,d T=θ,t")

IPA_LETTERS = frozenset(
    "abcdefhijklmnopqrstuvwxyzæçðøħŋœǀǁǂǃɐɑɒɓɔɕɖɗɘəɚɛɜɞɟɠɡɢɣɤɥɦɧɨɪɬɭɮɯɰɱɲɳɴɵɶɸɹɺɻɽɾʀʁʂʃʄʈʉʊʋʌʍʎʏʐʑʒ"
    "ʔʕʘʙʛʝʟβθχ"
)
_OTHER_FORMS = {
    **dict(zip("gɝɫᵻᵿɩɷεγφǝʡʜʢⱱɿʅ:'’", "ɡɚlɪʊɪʊɛɣɸəʔħʕʋɨɨːʼʼ", strict=True)),
    **{"ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", "ʨ": "tɕ", "ʥ": "dʑ", "˞": "ɹ"},
    **{"ⁿ": "n", "ᵐ": "m", "ᵑ": "ŋ", "ʱ": "ʰ", "\u030a": "\u0325"},
}
_KEPT_MARKS = "\u0325\u0303ʲʷˤʰʼː"  # in the order in which a segment has them
WORD_POSITION_SUFFIX = re.compile("(?<=.)_[BEIS]$")  # as in Kaldi's AH0_B
# Tones, stress, and an underscore that ties two letters, as in t_S, but not that of t_h.
_SAMPA_PROSODY = re.compile(r'_[THMLBRF1-6]|_(?![0hjw>~?])|["%.!^-]|(?<=[^_])[1-5]+$')
_NOISE = re.compile(r"spn|nsn|lau|epi|noise|unk|oov|garbage|[<\[{+].+[>\]}+]", re.IGNORECASE)


def is_silence_phone(name: str) -> bool:
    return WORD_POSITION_SUFFIX.sub("", name) in SILENCE_SYMBOLS


def is_speech_phone(name: str) -> bool:
    """Tell whether a phone's name is none of the usual ones for silence and noises."""
    return not (is_silence_phone(name) or _NOISE.fullmatch(WORD_POSITION_SUFFIX.sub("", name)))


def without_positions(phones: Collection[str]) -> list[str]:
    """Drop Kaldi's suffixes for a phone's place in its word, if the inventory has them."""
    suffixes = {phone[-2:] for phone in phones}
    if "_E" in suffixes and suffixes & {"_B", "_I"}:  # X-SAMPA has a tone _B too
        return [WORD_POSITION_SUFFIX.sub("", phone) for phone in phones]
    return list(phones)


def read_inventory(
    phones: Collection[str], alphabet: Alphabet | None = None
) -> dict[str, list[Segments]]:
    """List, for each phone, the sounds that it may stand for, with the likeliest first.

    By default, the inventory as a whole tells its alphabet.
    """
    names = dict(zip(phones, without_positions(phones), strict=True))
    alphabet = alphabet or guess_alphabet(set(names.values()))
    return {phone: read_phone(name, alphabet) for phone, name in names.items()}


def guess_alphabet(names: Collection[str]) -> Alphabet:
    """Tell the alphabet of an inventory. Plain lower-case symbols are taken for IPA."""
    if is_arpabet(names):
        return Alphabet.ARPABET
    if is_pinyin(names):
        return Alphabet.PINYIN
    text = "".join(names)
    if not text.isascii():
        num_read = sum(bool(read_ipa(name)) for name in names)
        return Alphabet.IPA if 2 * num_read > len(names) else Alphabet.LETTERS
    if text.isupper() and not re.search(r"[@{}?\\]", text):
        return Alphabet.LETTERS
    if re.search(r"[A-Z@{}?\\&`~=]", text) or any(name[0].isdigit() for name in names):
        return Alphabet.SAMPA
    stems = {name.lower().rstrip("012") for name in names}
    is_romanised = len({"ch", "sh", "zh", "ng", "ny", "kh"}.intersection(stems)) > 1
    return Alphabet.LETTERS if is_romanised else Alphabet.IPA


def read_phone(name: str, alphabet: Alphabet) -> list[Segments]:
    """List the sounds that a symbol may stand for, with the likeliest first. There may be none."""
    stem = name.rstrip("0123456789")
    if not stem and len(name) > 1:  # a number, where a single digit may be SAMPA's
        return []
    if alphabet is Alphabet.ARPABET:
        sounds = read_arpabet(name)
    elif alphabet is Alphabet.PINYIN:
        sounds = read_pinyin(stem)
    elif alphabet is Alphabet.LETTERS:
        sounds = _spelt_sounds(stem.lower())
    else:
        literal = name if alphabet is Alphabet.IPA else _from_sampa(name)
        sounds = [literal, *_SPELLINGS.get(stem, ())]
        if len(stem) > 1 and stem in _SPELLINGS:  # `sh` is seldom [s] and then [h]
            sounds = [*_SPELLINGS[stem], literal]
        if alphabet is Alphabet.SAMPA:
            sounds += _SAMPA_DIALECTS.get(name, ())
    readings = [segments for sound in sounds if (segments := read_ipa(sound))]
    if not readings and alphabet is not Alphabet.LETTERS:
        return read_phone(name, Alphabet.LETTERS)
    return list(dict.fromkeys(readings))


def is_written_like(phone: str, inventory: Collection[str], alphabet: Alphabet) -> bool:
    """Tell whether a phone could be one more of an inventory in this alphabet."""
    if alphabet is Alphabet.ARPABET:
        has_same_case = phone.isupper() == "".join(inventory).isupper()
        return has_same_case and bool(read_arpabet(phone))
    if alphabet is Alphabet.PINYIN:
        return bool(read_pinyin(phone.rstrip("012345")))
    if alphabet is Alphabet.LETTERS:
        return _kinds_of_letter(phone) <= _kinds_of_letter("".join(inventory))
    return phone.isascii() if alphabet is Alphabet.SAMPA else bool(read_ipa(phone))


def _kinds_of_letter(text: str) -> set[tuple[str, bool]]:
    """Give the letters' scripts, each with whether it is in capitals. IPA counts as a script."""
    return {
        ("IPA" if "ɐ" <= char <= "ʯ" else unicodedata.name(char, "?").split()[0], char.isupper())
        for char in text
        if char.isalpha()
    }


def write_sampa(ipa: str) -> str:
    """Write a phone in X-SAMPA, without a tie or the mark of a glide, as lexicons do."""
    symbols = _sampa_symbols()
    letters = unicodedata.normalize("NFD", ipa).replace("c\u0327", "ç")
    return "".join(symbols.get(char, char) for char in re.sub("[\u0361\u032f]", "", letters))


def read_ipa(text: str) -> Segments:
    """Cut IPA into segments. There are none if any letter is not IPA's."""
    letters, marks = list[str](), list[set[str]]()
    decomposed = unicodedata.normalize("NFD", text).replace("c\u0327", "ç")
    for char in "".join(_OTHER_FORMS.get(char, char) for char in decomposed):
        if char in IPA_LETTERS:
            if letters and letters[-1] == char:  # a doubled letter is a long sound
                marks[-1].add("ː")
            else:
                letters.append(char)
                marks.append(set())
        elif unicodedata.category(char) in ("Ll", "Lu", "Lo"):
            return ()
        elif marks:
            marks[-1].add(char)
    return tuple(
        letter + "".join(mark for mark in _KEPT_MARKS if mark in found)
        for letter, found in zip(letters, marks, strict=True)
    )


def _spelt_sounds(letters: str) -> list[str]:
    """Give the sounds of a letter of any script, by way of its romanisation."""
    if letters in _SPELLINGS:
        return _SPELLINGS[letters]
    if not letters.isascii() and read_ipa(letters):
        return [letters]
    if syllable := read_hanzi(letters):
        return syllable
    from anyascii import anyascii

    roman = re.sub("[^a-z]", "", anyascii(letters).lower())
    if roman in _SPELLINGS:
        return _SPELLINGS[roman]
    parts = re.findall("ch|sh|zh|kh|ng|.", roman)
    return ["".join(_SPELLINGS.get(part, [part])[0] for part in parts)]


def _from_sampa(phone: str) -> str:
    ipa: str = _sampa_converter().convert(_SAMPA_PROSODY.sub("", phone))
    return ipa


@cache
def _sampa_symbols() -> dict[str, str]:
    """Give each IPA character's shortest symbol in X-SAMPA."""
    pairs = sorted(_sampa_converter().xs2ipa.items(), key=lambda pair: -len(pair[0]))
    return {ipa: symbol for symbol, ipa in pairs} | {"ç": "C", "ʲ": "'", "\u0303": "~"}


@cache
def _sampa_converter() -> Any:
    from panphon.xsampa import XSampa  # late, as it takes a quarter of a second

    return XSampa()
