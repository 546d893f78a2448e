"""Finding early the utterances that the checks will leave out, so that none costs a training."""

import re
from collections.abc import Iterator, Sequence

from retrellis.corpus.corpus import Corpus
from retrellis.corpus.id_tables import select
from retrellis.corpus.utterance import AudioSpan, Utterance
from retrellis.dataset.settings import DataSettings
from retrellis.errors import RetrellisError
from retrellis.findings import Finding, rejection
from retrellis.formats.labels import FORMATS, Trait, guess_format

_NOTES = re.compile(r"\[[^]]*]|<[^>]*>|\([^)]*\)|\{[^}]*}")
_MOST_LETTERS_A_SECOND = 100  # five times as many as in quick speech
_FEWEST_WORDS = 3  # a clip of one word may be very short
SHORTEST_LOOSE = 2.0  # seconds; in less, no part of a text can fit so clearly that the rest may go


def listed_sets(corpus: Corpus, settings: DataSettings) -> dict[str, set[str]]:
    """Give the ids that `train_list` and `test_list` pick. The checks report any faults."""
    ids, sets = [utterance.id for utterance in corpus], {}
    for key, value in (("train_list", settings.train_list), ("test_list", settings.test_list)):
        if value is not None:
            sets[key], _ = select(key, value, ids, corpus.rejected)
    return sets


def find_unusable(corpus: Corpus, settings: DataSettings, tested: set[str]) -> list[Utterance]:
    """List whole recordings that are silent, lack a transcript, or are far too short for it.

    One that is `tested` may still be recognised, and a part of a recording shows where others
    overlap. Where features or labels go by position, each utterance keeps its place.
    """
    if corpus.archive is not None or _has_labels_by_position(settings):
        return []
    return [
        utterance
        for utterance in corpus
        if utterance.place is None
        and utterance.id not in tested
        and (_is_silent(utterance) or (settings.aligns_words and _lacks_text_or_time(utterance)))
    ]


def reject_unusable(utterances: Sequence[Utterance]) -> Iterator[Finding]:
    """Leave out those with a transcript, before it is read: its words could change the phones."""
    for utterance in utterances:
        if _is_silent(utterance):
            problem = "the recording cannot be used: it is completely silent"
            yield rejection("audio", utterance.id, problem)
        elif letters := _surplus_letters(utterance):
            assert isinstance(utterance.source, AudioSpan)
            size = f"{letters} letters cannot be spoken in {utterance.source.seconds:.2f} s"
            yield rejection("transcript", utterance.id, f"its transcript is too long: {size}")


def _is_silent(utterance: Utterance) -> bool:
    return isinstance(utterance.source, AudioSpan) and utterance.source.is_silent


def _lacks_text_or_time(utterance: Utterance) -> bool:
    return not (utterance.text or "").strip() or bool(_surplus_letters(utterance))


def _surplus_letters(utterance: Utterance) -> int:
    """Count a transcript's letters if nobody could say them in the time, or else give 0."""
    span = utterance.source
    if not isinstance(span, AudioSpan) or span.seconds >= SHORTEST_LOOSE:
        return 0
    text = _NOTES.sub(" ", utterance.spoken_text or "")
    letters = sum(map(str.isalpha, text))
    is_surplus = letters > _MOST_LETTERS_A_SECOND * span.seconds
    return letters if is_surplus and len(text.split()) >= _FEWEST_WORDS else 0


def _has_labels_by_position(settings: DataSettings) -> bool:
    if settings.labels is None or settings.labels.is_dir():
        return False
    try:
        format = settings.labels_format or guess_format(settings.labels)
    except RetrellisError:  # the checks report it
        return True
    return Trait.NAMED not in FORMATS[format].traits
