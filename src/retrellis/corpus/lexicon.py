"""Pronouncing dictionaries, in the styles of CMUdict, MFA and Kaldi."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from retrellis.corpus.findings import Finding, error, file_error, note
from retrellis.corpus.text import compose, letters, lookup_key
from retrellis.errors import FormatError
from retrellis.files import read_text

MAX_VARIANTS = 50  # of one word; the arcs between two words grow with the product of theirs
_MANY_PHONES = 100
_MIN_PROBABILITY = 1e-4
_VARIANT_MARK = re.compile(r"(?<=.)\([0-9]+\)$")  # read(2)
_NUMBER = re.compile(r"[0-9]*\.[0-9]+(e-?[0-9]+)?|[0-9](\.|e-[0-9]+)|[01]")  # 2 to 9 are X-SAMPA
_COMMENT = re.compile(r"\s#\s+[a-z]{3}.*")  # as in CMUdict; a # among short symbols is a phone


# Phones and their probability. Plain sequences, so that JSON restores a large lexicon at once.
Pronunciation = tuple[Sequence[str], float]


@dataclass(frozen=True)
class Lexicon:
    entries: dict[str, list[Pronunciation]]  # by lookup key; if empty, letters are the phones

    def __contains__(self, key: object) -> bool:
        return key in self.entries

    def pronounce(self, word: str) -> list[Pronunciation]:
        """Empty for a word whose sound is not known."""
        if self.entries:
            return self.entries.get(lookup_key(word), [])
        return [(spelt, 1.0)] if (spelt := letters(word)) else []

    def phones(self) -> set[str]:
        return {phone for word in self.entries.values() for phones, _ in word for phone in phones}

    def to_bytes(self) -> bytes:
        return json.dumps(self.entries, ensure_ascii=False, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Lexicon":
        return cls(json.loads(data))


def read_lexicon(path: Path) -> tuple[Lexicon, list[Finding]]:
    """The lines that can be read, and an error for each that cannot."""
    try:
        lines = compose(read_text(path)).split("\n")
    except (FormatError, OSError) as cause:
        return Lexicon({}), [file_error("lexicon", path, cause)]
    rows = [
        (number, fields)
        for number, line in enumerate(lines, 1)
        if (fields := _split(_COMMENT.sub("", line))) and not line.startswith(";;;")
    ]
    # A bare 0 or 1 may be a phone, so it counts as a number only in a file that has others,
    # or that has one on every line.
    seconds = [fields[1] for _, fields in rows if len(fields) > 1]
    numbers = [field for field in seconds if _NUMBER.fullmatch(field)]
    has_numbers = len(numbers) == len(seconds) or any(len(field) > 1 for field in numbers)

    variants: dict[str, dict[tuple[str, ...], float]] = {}
    findings = []
    for number, (word, *fields) in rows:
        count = _count_numbers(fields) if has_numbers else 0
        phones, probability = tuple(fields[count:]), float(fields[0]) if count else 1.0
        known = variants.setdefault(lookup_key(_VARIANT_MARK.sub("", word)), {})
        if not phones:
            problem = "has no phones; add them after a space or a tab, or remove the line"
        elif probability > 1:
            problem = f"has the probability {probability}, which is above 1"
        elif phones not in known and len(known) == MAX_VARIANTS:
            problem = f"has more than {MAX_VARIANTS} pronunciations; keep the likeliest"
        else:
            known[phones] = max(probability, known.get(phones, _MIN_PROBABILITY))
            continue
        findings.append(error("lexicon", f"{path}, line {number}", f"{word!r} {problem}"))
    phones_met = {phone for known in variants.values() for phones in known for phone in phones}
    if len(phones_met) > max(len(variants) / 2, _MANY_PHONES):
        problem = f"it has {len(phones_met)} phones for {len(variants)} words"
        findings.append(note("lexicon", path, f"{problem}; are the phones separated by spaces?"))
    if not rows:
        findings.append(error("lexicon", path, "it is empty; give a word and its phones a line"))
    entries: dict[str, list[Pronunciation]] = {
        key: sorted(known.items()) for key, known in sorted(variants.items()) if known
    }
    return Lexicon(entries), findings


def _split(line: str) -> list[str]:
    """Before a tab stands the word, even if it has spaces; no transcript's word is then that."""
    word, tab, rest = line.strip().partition("\t")
    return [word.strip(), *rest.split()] if tab else line.split()


def _count_numbers(fields: list[str]) -> int:
    """How many fields precede the phones: a probability, then perhaps MFA's three for silence."""
    if not fields or not _NUMBER.fullmatch(fields[0]):
        return 0
    has_silence = len(fields) > 3 and all(_NUMBER.fullmatch(field) for field in fields[1:4])
    return 4 if has_silence else 1
