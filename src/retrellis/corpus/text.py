"""Transcripts to words, and the one spelling by which words meet the lexicon."""

import re
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from typing import Protocol

from retrellis.corpus.characters import (
    compose,
    is_punctuation,
    plain,
    split_hangul,
    unify,
    visible,
    with_marks,
)

_BRACKETS = [tuple(map(re.escape, pair)) for pair in ("[]", "<>", "{}", "［］", "【】")]
_NOISE = re.compile("(" + "|".join(f"{a}[^{a}{b}]*{b}" for a, b in _BRACKETS) + ")")
_SHORT_NOISE = "|".join(f"{a}[^{a}{b}\n]{{0,80}}{b}" for a, b in _BRACKETS)
_TOKEN = re.compile(rf"(?:{_SHORT_NOISE}|\S)+")  # a noise may hold spaces
# What parts two words though no space follows it, and what may only join a compound's parts.
_BREAK = re.compile(
    r"([—―…;!?“”„«»、。，．；：！？「」『』（）《》〈〉・،؛।]|--+|\.\.+|(?<!\d),|,(?!\d))"
)
_JOINER = re.compile(r"([-‐‑‒–/,:._])")
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U000323af"
)
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_UNSPACED_OR_RUN = re.compile(f"([{_UNSPACED}]+)")
_ZERO_WIDTH_BREAK = re.compile(f"(?<=[{_UNSPACED}])\u200b")
_LONGEST_UNSPACED = 40  # characters of a word that is looked for in text without spaces


class Vocabulary(Protocol):
    """What splitting needs of a lexicon."""

    def __contains__(self, word: str) -> bool: ...

    @property
    def prefixes(self) -> Container[str]:
        """The `unspaced_prefixes` of its keys."""

    def unspelt_edges(self, token: str) -> tuple[int, int]:
        """How many characters at the start and at the end its spelling table does not read."""


@lru_cache(maxsize=2**16)
def lookup_key(word: str) -> str:
    """What is left of a word without case, ligatures and the variety of apostrophes and hyphens."""
    if word.isascii() and word.isalnum():
        return word.lower()
    folded = unify(plain(word)).casefold().replace("i\u0307", "i").replace("œ", "oe")
    return compose(" ".join(folded.split()))


def is_noise(word: str) -> bool:
    return _NOISE.fullmatch(word) is not None


def letters(word: str) -> list[str]:
    """A word's letters, each with its combining marks; none if a digit or sign hides its sound."""
    small = plain(word).lower().replace("i\u0307", "i").replace("ς", "σ")
    found = [one for one in with_marks(split_hangul(compose(small))) if not is_punctuation(one[0])]
    return found if all(one[0].isalpha() for one in found) and not is_noise(word) else []


def unspaced_prefixes(keys: Iterable[str]) -> set[str]:
    """The beginnings of those keys that are in a script without spaces."""
    keys = (key for key in keys if len(key) <= _LONGEST_UNSPACED and _UNSPACED_LETTER.search(key))
    return {key[: size + 1] for key in keys for size in range(len(key))}


def split_words(text: str, lexicon: Vocabulary) -> list[str]:
    """The words as the user spelt them, less any punctuation that the lexicon does not have."""
    words: list[str] = []
    for token in _TOKEN.findall(visible(_ZERO_WIDTH_BREAK.sub(" ", text))):
        words += [token] if token in lexicon else _split_token(token, lexicon)
    return [word for word in words if lookup_key(word)]


def _split_token(token: str, lexicon: Vocabulary) -> Iterator[str]:
    if (word := _trim(token, lexicon)) in lexicon and not _NOISE.search(token):
        yield word
        return
    for stretch in _NOISE.split(token):
        if is_noise(stretch):
            yield " ".join(stretch.split())
        else:
            for part in _cut(_BREAK, stretch, lexicon):
                yield from _split_compound(part, lexicon)


def _split_compound(word: str, lexicon: Vocabulary) -> Iterator[str]:
    """An unknown compound is split at its hyphens, if any of its parts is known."""
    parts = [word] if word in lexicon else _cut(_JOINER, word, lexicon)
    if not any(part in lexicon or _UNSPACED_LETTER.search(part) for part in parts):
        parts = [word]
    for part in parts:
        elided = unify(part).find("'") + 1
        if part in lexicon:
            yield part
        elif elided and part[:elided] in lexicon and part[elided:] in lexicon:  # l'homme
            yield from (part[:elided], part[elided:])
        elif lexicon.prefixes and _UNSPACED_LETTER.search(part):
            yield from (_trim(one, lexicon) for one in _longest_matches(part, lexicon))
        else:
            yield part


def _cut(separator: re.Pattern[str], token: str, lexicon: Vocabulary) -> list[str]:
    """The trimmed parts. A separator that the spelling table reads does not cut."""
    first, *rest = separator.split(token)
    parts = [[first]]
    for sign, after in zip(rest[::2], rest[1::2], strict=True):
        is_spelt = not lexicon.unspelt_edges(parts[-1][-1] + sign)[1]
        if is_spelt or not lexicon.unspelt_edges(sign + after)[0]:
            parts[-1] += [sign, after]
        else:
            parts.append([after])
    return [_trim("".join(part), lexicon) for part in parts]


def _trim(token: str, lexicon: Vocabulary) -> str:
    """The longest known form between the token and its core, as 'em in "'em,". Else the core."""
    if token in lexicon:
        return token
    spoken = [at for at, char in enumerate(token) if not is_punctuation(char)]
    if not spoken:
        return ""
    lead, tail = lexicon.unspelt_edges(token)
    first, stop = min(spoken[0], lead), max(spoken[-1] + 1, len(token) - tail)
    for before, after in ((1, 1), (1, 0), (0, 1)):
        if (form := token[max(first - before, 0) : stop + after]) in lexicon:
            return form
    return token[first:stop]


def _longest_matches(text: str, lexicon: Vocabulary) -> Iterator[str]:
    """From the left. What lies between known words is one word, and so is a run in Latin."""
    units: list[str] = []
    for run in filter(None, _UNSPACED_OR_RUN.split(text)):
        units += with_marks(run) if _UNSPACED_LETTER.match(run) else [run]
    at = unknown_from = 0
    while at < len(units):
        stop = at
        for end in range(at + 1, min(at + _LONGEST_UNSPACED, len(units)) + 1):
            if (form := "".join(units[at:end])) in lexicon:
                stop = end
            if lookup_key(form) not in lexicon.prefixes:
                break
        if stop == at and not _UNSPACED_LETTER.match(units[at]):
            stop += 1
        if stop > at:
            yield from ("".join(units[unknown_from:at]), "".join(units[at:stop]))
            unknown_from = stop
        at = max(stop, at + 1)
    yield "".join(units[unknown_from:])
