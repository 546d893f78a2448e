"""A corpus as a Kaldi data directory, with its audio."""

import os
from collections.abc import Iterator
from pathlib import Path

from retrellis.corpus import audio
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.findings import Finding, error, rejection
from retrellis.corpus.utterance import AudioSpan, Listing, Utterance
from retrellis.formats.kaldi_data import AudioSource, DataDir, Segment
from retrellis.parallel import ordered_map

_MAX_OVERSHOOT = 0.5  # seconds by which a segment may pass its recording's end, as in Kaldi


def list_recordings(tables: DataDir, cache: FileCache, *, allow_commands: bool) -> Listing:
    def examine(recording: str) -> audio.AudioInfo | str:
        source = tables.recordings[recording]
        try:
            return _probe(source, cache, allow_commands)
        except audio.AudioError as cause:
            return f"{source.path or f'`{source.command}`'}: {cause}"
        except OSError as cause:
            return f"{source.path}: it cannot be read: {cause.strerror}"

    names = sorted({segment.recording for segment in tables.segments.values()})
    infos = dict(zip(names, ordered_map(examine, names, os.cpu_count() or 1), strict=True))
    listing = Listing(findings=list(table_findings(tables)))
    for id, segment in sorted(tables.segments.items()):
        info = infos[segment.recording]
        source = tables.recordings[segment.recording]
        span = info if isinstance(info, str) else _cut(source, info, segment)
        if isinstance(span, str):
            listing.findings.append(rejection("audio", id, span))
        else:
            speaker, text = tables.speakers.get(id, segment.recording), tables.texts.get(id)
            listing.utterances.append(Utterance(id, len(listing.utterances), speaker, text, span))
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


def _probe(source: AudioSource, cache: FileCache, allow_commands: bool) -> audio.AudioInfo:
    path, command = str(source.path or ""), source.command
    if command is not None and not allow_commands:
        raise audio.AudioError(
            "commands in data files are not run; if you trust it, set allow_commands to true"
        )
    named = (Path(word.strip("'\"")) for word in (command or "").split())
    files = [source.path] if source.path else [file for file in named if file.is_file()]
    found = cache.get(command or "audio", files, lambda: list(audio.probe(path, command)))
    return audio.AudioInfo(*found)


def _cut(source: AudioSource, info: audio.AudioInfo, segment: Segment) -> AudioSpan | str:
    """The segment's span, or what is wrong with it."""
    duration = info.num_samples / info.sample_rate
    end = duration if segment.end is None else segment.end
    if segment.start >= duration or end > duration + _MAX_OVERSHOOT:
        return f"it runs from {segment.start} to {end} s, but its recording lasts {duration:.3f} s"
    channel = segment.channel if source.channel is None else source.channel
    if channel is not None and channel >= info.num_channels:
        return f"it asks for channel {channel}, from 0, but its recording has {info.num_channels}"
    start, stop = (round(time * info.sample_rate) for time in (segment.start, min(end, duration)))
    path = str(source.path or "")
    whole = path, source.command, info.digest, info.sample_rate
    return AudioSpan(*whole, start, stop, channel, segment.recording)
