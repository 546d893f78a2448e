"""Transcripts to words, and the one spelling by which words meet the lexicon."""

import re
import unicodedata
from collections.abc import Container

_APOSTROPHES_AND_HYPHENS = str.maketrans(
    dict.fromkeys("’‘ʼ`´", "'")
    | dict.fromkeys("‐‑", "-")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff\u200e\u200f")  # invisible, so they are dropped
)
_BRACKETED = re.compile(r"\[[^\]]*\]|<[^>]*>|\{[^}]*\}")  # a noise, such as [laugh]
_TOKEN = re.compile(r"(?:\[[^][\n]{0,80}\]|<[^<>\n]{0,80}>|\S)+")  # a noise may hold spaces
_JOINERS = re.compile(r"[-‐‑–—―/…,;:.]+")
_SPOKEN_SIGNS = "%&@§‰"  # punctuation to Unicode, but read aloud


def compose(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def lookup_key(word: str) -> str:
    """What is left of a word without case and the variety of apostrophes and hyphens."""
    return compose(compose(word).translate(_APOSTROPHES_AND_HYPHENS).casefold())


def split_words(text: str, known: Container[str]) -> list[str]:
    """The words as the user spelt them, less any punctuation that `known` keys do not have.

    A compound that is not known is split at its hyphens, if any of its parts is known.
    """
    words = []
    for token in _TOKEN.findall(compose(text)):
        word = _trim(token, known)
        parts = [_trim(part, known) for part in _JOINERS.split(word)]
        is_whole = lookup_key(word) in known or is_noise(word)
        if not is_whole and any(lookup_key(part) in known for part in parts):
            words += parts
        else:
            words.append(word)
    return [word for word in words if lookup_key(word)]


def _trim(token: str, known: Container[str]) -> str:
    """The longest known form between the token and its core, as 'em in "'em,". Else the core."""
    if lookup_key(token) in known:
        return token
    spoken = [at for at, char in enumerate(token) if not _is_punctuation(char)]
    if not spoken:
        return ""
    first, stop = spoken[0], spoken[-1] + 1
    if (noise := _BRACKETED.search(token)) and noise.start() <= first and stop <= noise.end():
        return noise[0]
    for before, after in ((1, 1), (1, 0), (0, 1)):
        if lookup_key(form := token[max(first - before, 0) : stop + after]) in known:
            return form
    return token[first:stop]


def is_noise(word: str) -> bool:
    return _BRACKETED.fullmatch(word) is not None


def _is_punctuation(char: str) -> bool:
    return unicodedata.category(char).startswith("P") and char not in _SPOKEN_SIGNS


def letters(word: str) -> list[str]:
    """A word's letters, each with its combining marks; none if a digit or sign hides its sound."""
    found: list[str] = []
    for char in "" if is_noise(word) else compose(word.lower()):
        kind = unicodedata.category(char)[0]
        if kind == "L":
            found.append(char)
        elif kind == "M" and found:
            found[-1] += char
        elif kind in "NS" or char in _SPOKEN_SIGNS:
            return []
    return found
