"""The alignments as CTM, JSON, Lhotse manifests and tables. A new output goes here."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from operator import attrgetter
from pathlib import Path
from typing import Any

from retrellis.align.alignment import TIERS, AlignedInterval, AlignedPhone, AlignedWord
from retrellis.align.results import AlignedUtterance, Results
from retrellis.corpus.audio import probe
from retrellis.corpus.utterance import AudioSpan, Track
from retrellis.export.durations import DURATION_COLUMNS, duration_cells
from retrellis.export.names import PHONE_TABLE, VARIANT_TABLE
from retrellis.export.phone_table import format_phone_table, format_variant_table
from retrellis.export.settings import ExportSettings
from retrellis.export.tables import name_speakers
from retrellis.export.textgrid import turn_text
from retrellis.formats import lhotse
from retrellis.formats.ctm import format_ctm
from retrellis.formats.intervals import Interval
from retrellis.formats.table import format_rows

_Files = Iterator[tuple[str, Iterable[str]]]  # names in the results folder, and their text in parts


def _one_word(text: str) -> str:
    return "_".join(text.split())


def _json_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) + "\n"


def _ctm_source(aligned: AlignedUtterance) -> tuple[str, int]:
    """Give the recording's name, and the channel from 1. An utterance on its own has only one."""
    span = aligned.utterance.source
    heard = span.channel_numbers() if aligned.cut.place and isinstance(span, AudioSpan) else None
    return _one_word(aligned.recording), heard[0] + 1 if heard else 1


def _ctm(results: Results, _: ExportSettings) -> _Files:
    """Write a CTM for each tier, sorted by name, channel and start, as NIST's tools need."""

    def lines(tier: str) -> Iterator[str]:
        for group in results.grouped(_ctm_source, lambda _: 0):
            name, channel = _ctm_source(group[0])
            intervals = [interval for aligned in group for interval in aligned.alignment.tier(tier)]
            for start, end, label, confidence in sorted(intervals, key=attrgetter("start")):
                interval = Interval(round(start, 7), round(end, 7), _one_word(label))
                yield f"{format_ctm(name, [interval], channel).rstrip()} {confidence:.3f}\n"

    return ((f"{tier}.ctm", lines(tier)) for tier in TIERS)


def _json_interval(interval: AlignedInterval) -> dict[str, Any]:
    return interval._asdict() | {"confidence": round(interval.confidence, 3)}


def _json_word(word: AlignedWord) -> dict[str, Any]:
    return _json_interval(word) | {
        "text": word.text or word.label,
        "offsets": word.offsets,
        "sentence": word.sentence,
        "speaker": word.speaker,
        "canonical": word.canonical,
        "variations": [variation._asdict() for variation in word.variations],
    }


def _json_phone(phone: AlignedPhone) -> dict[str, Any]:
    return _json_interval(phone) | {
        "word": phone.word,
        "canonical": phone.canonical,
        "variant": phone.variant,
        "rules": phone.rules,
    }


def _json(results: Results, _: ExportSettings) -> _Files:
    def parts() -> Iterator[str]:
        yield '{"version": 1, "utterances": ['
        for number, aligned in enumerate(results):
            cut, utterance, alignment = aligned
            record: dict[str, Any] = {
                "id": cut.id,
                "recording": aligned.recording,
                "speaker": name_speakers(aligned),
                "start": alignment.start,
                "end": alignment.end,
                "text": utterance.text,
                "verdict": alignment.verdict.name,
                "reason": alignment.verdict.reason,
                "words": [_json_word(word) for word in alignment.words],
                "phones": [_json_phone(phone) for phone in alignment.phones],
                "sentences": [asdict(sentence) for sentence in alignment.sentences],
            }
            yield (",\n" if number else "\n") + json.dumps(record, ensure_ascii=False)
        yield "\n]}\n"

    yield "alignments.json", parts()


def _lhotse(results: Results, _: ExportSettings) -> _Files:
    recordings: dict[str, dict[str, Any]] = {}

    def supervisions() -> Iterator[str]:
        for aligned in results:
            cut, utterance, alignment = aligned
            span = utterance.source
            assert isinstance(span, AudioSpan)
            name = span.recording or cut.id
            offset = 0 if cut.place else span.start / span.sample_rate
            if name not in recordings:
                recordings[name] = _lhotse_recording(name, span)
            channels = list(span.channel_numbers() or recordings[name]["channel_ids"])
            turns = alignment.turns()
            for number, turn in enumerate(turns, 1):
                words, phones = (
                    [
                        lhotse.AlignmentItem(label, offset + start, end - start, round(score, 3))
                        for start, end, label, score in turn.tier(tier)
                        if len(turns) == 1 or turn.start <= (start + end) / 2 <= turn.end
                    ]
                    for tier in TIERS
                )
                text = turn_text(aligned, turn)
                entry = lhotse.supervision_entry(
                    cut.id if len(turns) == 1 else f"{cut.id}-{number:04d}",
                    name,
                    offset + turn.start,
                    offset + turn.end,
                    text=text and text.strip(),
                    speaker=turn.speaker or cut.speaker,
                    words=words,
                    phones=phones,
                    channel=channels if len(channels) > 1 else channels[0],
                )
                yield _json_line(entry)

    yield "lhotse/supervisions.jsonl", supervisions()
    yield "lhotse/recordings.jsonl", map(_json_line, recordings.values())


def _lhotse_recording(name: str, span: AudioSpan) -> dict[str, Any]:
    info = probe(span.path, span.command)
    only = Track(span.command or span.path, bool(span.command), tuple(range(info.num_channels)))
    sources = [
        lhotse.ManifestSource(
            type="command" if track.is_command else "file",
            channels=list(track.channels),
            source=track.source if track.is_command else str(Path(track.source).absolute()),
        )
        for track in span.tracks or [only]
    ]
    return lhotse.recording_entry(name, sources, info.sample_rate, info.num_samples)


def _durations(results: Results, settings: ExportSettings) -> _Files:
    silence = settings.name_silence(results.dataset.config)

    def lines() -> Iterator[str]:
        yield format_rows([DURATION_COLUMNS])
        for cut, utterance, alignment in results:
            assert isinstance(utterance.source, AudioSpan)
            cells = duration_cells(alignment, utterance.source, settings.durations, silence)
            yield format_rows([(cut.id, *cells)])

    yield "durations.tsv", lines()


def _phones(results: Results, settings: ExportSettings) -> _Files:
    yield PHONE_TABLE, format_phone_table(results, settings.name_silence(results.dataset.config))


def _variants(results: Results, settings: ExportSettings) -> _Files:
    silence = settings.name_silence(results.dataset.config)
    yield VARIANT_TABLE, format_variant_table(results, silence)


OUTPUTS: dict[str, Callable[[Results, ExportSettings], _Files]] = {
    "ctm": _ctm,
    "json": _json,
    "lhotse": _lhotse,
    "durations": _durations,
    "phones": _phones,
    "variants": _variants,
}
