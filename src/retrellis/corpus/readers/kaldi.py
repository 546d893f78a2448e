"""A corpus as a Kaldi data directory, with its audio."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from retrellis.corpus.audio import AudioInfo
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.records import (
    Channel,
    CorpusOptions,
    Record,
    check_count,
    chosen_channel,
    make_span,
    probe_records,
    unused_channels,
)
from retrellis.corpus.slip import slip_findings
from retrellis.corpus.utterance import AudioSpan, Listing, Utterance
from retrellis.file_names import windows_fault
from retrellis.findings import Finding, error, note, rejection
from retrellis.formats.kaldi.data_dir import DataDir, is_data_dir, read_data_dir


def matches(path: Path, options: CorpusOptions) -> bool:
    return is_data_dir(path)


def read(path: Path, cache: FileCache, options: CorpusOptions) -> Listing:
    """List the segments. None has a Place, so each gets a TextGrid of its own."""
    tables = read_data_dir(path)
    check_count(len(tables.segments))
    records = [_record(tables, id) for id in sorted(tables.segments)]
    infos = probe_records(records, cache, allow_commands=options.allow_commands)
    listing = Listing(
        findings=[*table_findings(tables), *unused_channels(options.channel, records)]
    )
    num_defaults = 0
    for record, info in zip(records, infos, strict=True):
        if fault := windows_fault(record.id):
            problem = f"its id cannot name a file: {fault}; rename it"
            listing.findings.append(rejection("ids", record.id, problem))
        elif isinstance(info, str):
            listing.findings.append(rejection("audio", record.id, info))
        elif isinstance(span := _make_span(record, info, options.channel), str):
            listing.findings.append(rejection("audio", record.id, span))
        else:
            if info.num_channels > 1 and chosen_channel(record, options.channel) is None:
                span = replace(span, channel=0)
                num_defaults += 1
            if (span.start, span.stop) != (0, info.num_samples):  # its TextGrid is not the MP3's
                span = replace(span, praat_clock=None)
            position = len(listing.utterances)
            listing.utterances.append(
                Utterance(record.id, position, record.speaker, record.text, span)
            )
    if num_defaults:
        problem = f"{num_defaults} utterances have several channels and name none, so the first "
        problem += "is used, as in Kaldi; the setting `channel` picks another"
        listing.findings.append(note("channel", "wav.scp", problem))
    listing.findings += slip_findings(listing.utterances)
    return listing


def table_findings(tables: DataDir) -> Iterator[Finding]:
    """Report the tables' faults. One in an utterance's entry costs only that utterance."""
    for fault in tables.faults:
        place = f"{fault.path}, line {fault.line}" if fault.line else str(fault.path)
        if fault.id is None:
            yield error("data directory", place, fault.problem)
        else:
            problem = fault.problem.removeprefix(f"{fault.id}: ")
            yield rejection("data directory", fault.id, f"{place}: {problem}")


def _record(tables: DataDir, id: str) -> Record:
    segment = tables.segments[id]
    source = tables.recordings[segment.recording]
    text, speaker = tables.texts.get(id), tables.speakers.get(id, segment.recording)
    channel = segment.channel if source.channel is None else source.channel
    where = segment.start, segment.end, channel, segment.recording, source.command
    return Record(id, str(source.path or ""), text, speaker, *where)


def _make_span(record: Record, info: AudioInfo, setting: Channel) -> AudioSpan | str:
    # Kaldi's tables count channels from 0, and a mono file does not serve for a second channel.
    if (channel := record.channel) is not None and channel >= info.num_channels:
        return f"it asks for channel {channel}, from 0, but its recording has {info.num_channels}"
    return make_span(record, info, setting)
