"""`phones.tsv` and `variants.tsv`: phones and their variants in context, for R or pandas."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from retrellis.align.alignment import AlignedPhone, AlignedWord
from retrellis.align.results import AlignedUtterance, Results
from retrellis.export.tables import format_number
from retrellis.formats.table import format_rows
from retrellis.language.disfluencies import is_fragment
from retrellis.lexicon.lexicon import GARBAGE, Lexicon
from retrellis.lexicon.phone_groups import strip_variants
from retrellis.phonetics.phone_classes import StressReader, find_manners

_COLUMNS = (
    "recording", "utterance", "speaker", "sentence", "word", "word_index",
    "phone", "base_phone", "phone_index", "position", "stress", "class",
    "start", "end", "duration",
    "previous_phone", "next_phone", "previous_word", "next_word",
    "confidence", "guessed", "fragment", "doubtful",
    "canonical", "variant", "rules",
)  # fmt: skip
_VARIANT_COLUMNS = (
    "recording", "utterance", "speaker", "sentence", "word", "word_index", "pronunciation",
    "phone_index", "canonical", "spoken", "variant", "rules", "start", "end",
    "previous_phone", "next_phone", "previous_word", "next_word",
    "guessed", "fragment", "doubtful",
)  # fmt: skip
_TOUCHING = 1e-6  # seconds between two phones that are no pause
_TRUTH = {True: "TRUE", False: "FALSE"}  # both R and pandas read these as booleans


def format_phone_table(results: Results, silence: str) -> Iterator[str]:
    """Yield the table's text in parts. `silence` names a pause as a phone's neighbour."""
    lexicon = results.lexicon
    used = {phone.label for aligned in results for phone in aligned.alignment.phones}
    describer = _PhoneDescriber(sorted({*results.symbols, *used}), lexicon, silence)
    yield format_rows([_COLUMNS])
    for aligned in results:
        rows = describer.rows(aligned)
        yield format_rows([row.get(column, "") for column in _COLUMNS] for row in rows)


def format_variant_table(results: Results, silence: str) -> Iterator[str]:
    """Yield the text of a row for each place where a word varied, or where a rule let it."""
    yield format_rows([_VARIANT_COLUMNS])
    for aligned in results:
        rows = _variant_rows(aligned, results.lexicon, silence)
        yield format_rows([row[column] for column in _VARIANT_COLUMNS] for row in rows)


def _variant_rows(
    aligned: AlignedUtterance, lexicon: Lexicon | None, silence: str
) -> Iterator[dict[str, str]]:
    words, members = aligned.alignment.words, aligned.alignment.phones_by_word()

    def beside(index: int, other: int) -> Sequence[str]:
        """Give the canonical phones of the word next to another, or silence for a pause."""
        if not 0 <= other < len(words):
            return [silence]
        first, second = words[min(index, other)], words[max(index, other)]
        if second.start - first.end > _TOUCHING or first.speaker != second.speaker:
            return [silence]
        return words[other].canonical or [GARBAGE]

    for index, (word, phones) in enumerate(zip(words, members, strict=True)):
        for variation in word.variations:
            padded = [beside(index, index - 1)[-1], *word.canonical, beside(index, index + 1)[0]]
            times, at = [*(phone.start for phone in phones), word.end], variation.spoken_index
            yield _word_cells(aligned, index, lexicon) | {
                "recording": aligned.recording,
                "utterance": aligned.cut.id,
                "pronunciation": " ".join(word.canonical),
                "phone_index": str(variation.canonical_index),
                "canonical": " ".join(variation.canonical),
                "spoken": " ".join(variation.spoken),
                "variant": variation.variant,
                "rules": variation.rules,
                "start": format_number(times[at]),
                "end": format_number(times[at + len(variation.spoken)]),
                "previous_phone": padded[variation.canonical_index],
                "next_phone": padded[variation.canonical_index + len(variation.canonical) + 1],
            }


class _PhoneDescriber:
    def __init__(self, inventory: Sequence[str], lexicon: Lexicon | None, silence: str) -> None:
        self._lexicon, self._silence = lexicon, silence
        self._manners, self._stress = find_manners(inventory), StressReader(inventory)
        self._bases = dict(zip(inventory, strip_variants(inventory), strict=True))

    def rows(self, aligned: AlignedUtterance) -> Iterator[dict[str, str]]:
        """Describe each phone of a word. Labels without words give rows without them."""
        cut, _, alignment = aligned
        names = {"recording": aligned.recording, "utterance": cut.id, "speaker": cut.speaker}
        by_word = defaultdict[int | None, list[int]](list)  # places among the phones
        for at, phone in enumerate(alignment.phones):
            by_word[phone.word].append(at)
        if not cut.sentences:
            for cells in self._phone_cells(aligned, range(len(alignment.phones))):
                yield names | cells
            return
        for index in range(len(alignment.words)):
            places, word_cells = by_word[index], _word_cells(aligned, index, self._lexicon)
            for at, cells in enumerate(self._phone_cells(aligned, places)):
                place = {"phone_index": str(at), "position": _position(at, len(places))}
                yield names | word_cells | cells | place

    def _phone_cells(
        self, aligned: AlignedUtterance, places: Sequence[int]
    ) -> Iterator[dict[str, str]]:
        phones = aligned.alignment.phones
        levels = self._stress.read([phones[at].label for at in places])
        for at, stress in zip(places, levels, strict=True):
            phone = phones[at]
            yield {
                "phone": phone.label,
                "base_phone": self._bases[phone.label],
                "stress": stress,
                "class": self._manners[phone.label],
                "start": format_number(phone.start),
                "end": format_number(phone.end),
                "duration": format_number(phone.end - phone.start),
                "previous_phone": self._neighbour(aligned, at, at - 1),
                "next_phone": self._neighbour(aligned, at, at + 1),
                "confidence": format_number(phone.confidence, 3),
                "canonical": phone.canonical,
                "variant": phone.variant,
                "rules": phone.rules,
            }

    def _neighbour(self, aligned: AlignedUtterance, at: int, other: int) -> str:
        """Name the phone beside another. Silence stands for a pause, an end or another speaker."""
        phones, words = aligned.alignment.phones, aligned.alignment.words
        if not 0 <= other < len(phones):
            return self._silence
        first, second = phones[min(at, other)], phones[max(at, other)]
        if second.start - first.end > _TOUCHING or _changes_speaker(first, second, words):
            return self._silence
        return phones[other].label


def _changes_speaker(first: AlignedPhone, then: AlignedPhone, words: Sequence[AlignedWord]) -> bool:
    if first.word is None or then.word is None:
        return False
    return words[first.word].speaker != words[then.word].speaker


def _word_cells(aligned: AlignedUtterance, index: int, lexicon: Lexicon | None) -> dict[str, str]:
    alignment = aligned.alignment
    word = alignment.words[index]

    def neighbour(other: int) -> str:
        if not 0 <= other < len(alignment.words):
            return ""
        beside = alignment.words[other]
        is_next = beside.speaker == word.speaker and abs(beside.sentence - word.sentence) <= 1
        return beside.label if is_next else ""

    return {
        "speaker": word.speaker,
        "sentence": str(word.sentence),
        "word": word.text or word.label,
        "word_index": str(index),
        "previous_word": neighbour(index - 1),
        "next_word": neighbour(index + 1),
        "guessed": _TRUTH[lexicon is not None and lexicon.is_guessed(word.label)],
        "fragment": _TRUTH[is_fragment(word.label)],
        "doubtful": _TRUTH[alignment.sentences[word.sentence].verdict != "ok"],
    }


def _position(at: int, num_phones: int) -> str:
    if num_phones == 1:
        return "only"
    if at == 0:
        return "initial"
    return "final" if at == num_phones - 1 else "medial"
