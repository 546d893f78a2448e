"""A corpus as a Kaldi data directory, with its audio."""

from collections.abc import Iterator

from retrellis.corpus.audio import AudioInfo
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.findings import Finding, error, rejection
from retrellis.corpus.records import (
    Channel,
    Record,
    check_count,
    cut,
    probe_records,
    unused_channels,
)
from retrellis.corpus.utterance import AudioSpan, Listing, Utterance
from retrellis.formats.kaldi_data import DataDir


def list_recordings(
    tables: DataDir, cache: FileCache, *, allow_commands: bool, channel: Channel = None
) -> Listing:
    """No utterance has a Place: each gets a TextGrid of its own."""
    check_count(len(tables.segments))
    records = [_record(tables, id) for id in sorted(tables.segments)]
    infos = probe_records(records, cache, allow_commands=allow_commands)
    listing = Listing(findings=[*table_findings(tables), *unused_channels(channel, records)])
    for record, info in zip(records, infos, strict=True):
        span = info if isinstance(info, str) else _cut(record, info, channel)
        if isinstance(span, str):
            listing.findings.append(rejection("audio", record.id, span))
        else:
            position = len(listing.utterances)
            listing.utterances.append(
                Utterance(record.id, position, record.speaker, record.text, span)
            )
    return listing


def table_findings(tables: DataDir) -> Iterator[Finding]:
    """A fault in one utterance's entry costs that utterance; any other stops the run."""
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


def _cut(record: Record, info: AudioInfo, setting: Channel) -> AudioSpan | str:
    """Kaldi's tables count channels from 0, and mean the one that they name."""
    if (channel := record.channel) is not None and channel >= info.num_channels:
        return f"it asks for channel {channel}, from 0, but its recording has {info.num_channels}"
    return cut(record, info, setting)
