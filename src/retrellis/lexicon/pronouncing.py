"""How a transcript's words meet a lexicon and a model's phones, and which of them become `spn`."""

import re
from collections.abc import Iterable, Sequence

from retrellis.lexicon.lexicon import GARBAGE, Lexicon
from retrellis.lexicon.phone_groups import stand_in
from retrellis.lexicon.text_normalisation import is_noise

_UNKNOWN_WORD = re.compile(r"\W?(?:unk|oov|spn|spoken_noise)\W?", re.IGNORECASE)


def is_note(word: str, lexicon: Lexicon) -> bool:
    """Tell whether a word may stand for no sound at all, and otherwise is garbage.

    Such are `[noise]` and a lone sign such as `&`, unless the lexicon gives them phones.
    `<unk>` is not, since it says that a word was spoken.
    """
    if (not is_noise(word) and any(map(str.isalnum, word))) or _UNKNOWN_WORD.fullmatch(word):
        return False
    return all(set(phones) == {GARBAGE} for phones, _ in lexicon.pronounce(word))


def has_telling_case(words: Sequence[str], position: int) -> bool:
    """Tell whether a word's case is its own, and not due to its place or to the whole text."""
    word = words[position]
    if word.islower():
        return True
    neighbours = " ".join(words[max(position - 2, 0) : position + 3])
    return position > 0 and len(word) > 1 and not neighbours.isupper()


def lacking_phones(word: str, lexicon: Lexicon, phoneset: tuple[str, ...]) -> list[str]:
    """Return those of a word's phones for which a model has nothing, so that they are `spn`."""
    needed = {phone for phones, _ in lexicon.pronounce(word) for phone in phones} - {GARBAGE}
    return sorted(phone for phone in needed if not stand_in(phone, phoneset, lexicon.alphabet))


def describe_garbage(
    words: Iterable[str], lexicon: Lexicon, phoneset: tuple[str, ...]
) -> list[str]:
    """Return a phrase for each spoken word that will be aligned as `spn`, wholly or in part."""
    phrases = []
    for word in dict.fromkeys(words):
        if lacking := lacking_phones(word, lexicon, phoneset):
            phrases.append(f"{' '.join(lacking)} in {word!r}, which the model lacks")
        elif not (lexicon.pronounce(word) or is_noise(word) or is_note(word, lexicon)):
            phrases.append(f"{word!r}, which has no pronunciation")
    return phrases
