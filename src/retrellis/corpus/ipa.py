"""Phones from transcriptions as dictionaries print them, such as /ˈhɛloʊ/."""

import re
import unicodedata
from collections.abc import Sequence

_PROSODY = frozenset("ˈˌ.‿‖")
_UNSOUNDED = _PROSODY | set("()|-'\"% ")
_TIES = "\u0361\u035c"
_ENCLOSED = re.compile(r"/([^/]+)/|\[([^][]+)\]")
_BETWEEN = " ,;~"


def enclosed(fields: Sequence[str]) -> list[str]:
    """The transcriptions between slashes, or in brackets, if the fields hold nothing else."""
    if not fields or fields[0][0] not in "/[":
        return []
    text = " ".join(fields)
    if _ENCLOSED.sub("", text).strip(_BETWEEN) or (text[0] == "[" and text.isascii()):  # [noise]
        return []
    return [(slashed or bracketed).strip() for slashed, bracketed in _ENCLOSED.findall(text)]


def without_prosody(phones: Sequence[str]) -> Sequence[str]:
    """Stress marks and syllable dots that stand alone are no phones."""
    if _PROSODY.isdisjoint(phones):
        return phones
    return [phone for phone in phones if phone not in _PROSODY] or phones


def cut(transcription: str) -> list[str]:
    """Letters with their diacritics, length and tone. A tie bar makes one phone of two letters."""
    phones: list[str] = []
    is_open = False  # the last phone awaits its letter
    for char in transcription:
        if char in _UNSOUNDED:
            continue
        is_modifier = char == ":" or unicodedata.category(char) in ("Mn", "Lm", "Sk", "No")
        if is_open or (is_modifier and phones):
            phones[-1] += char
            is_open = char in _TIES or (is_open and is_modifier)
        else:
            phones.append(char)
            is_open = is_modifier  # as in ⁿd
    return phones
