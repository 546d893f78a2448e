"""Turning what a corpus says of its utterances into a Listing. All readers share this."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from retrellis.characters import compose
from retrellis.corpus import audio
from retrellis.corpus.channels import speaker_channels
from retrellis.corpus.commands import named_files
from retrellis.corpus.decoding import AudioError
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.slip import slip_findings
from retrellis.corpus.utterance import (
    AudioSpan,
    Listing,
    Place,
    SpeakerLabels,
    Track,
    Turn,
    Utterance,
)
from retrellis.errors import RetrellisError
from retrellis.file_names import windows_fault, without_windows_signs
from retrellis.files import digest_value
from retrellis.findings import Finding, error, note, rejection
from retrellis.formats.kaldi.wav_scp import archive_entry
from retrellis.parallel import ordered_map

MAX_UTTERANCES = 2_000_000
MAX_TABLE_BYTES = 1_000_000_000  # of a table, or of a manifest once it is unpacked
_MAX_OVERSHOOT = 0.5  # seconds by which a segment may pass its recording's end, as in Kaldi
_NO_FILE_NAME = re.compile(r"(?:^|/)(?:[./]|$)|[\0-\x1f]")

Channel = int | Mapping[str, int] | None  # from 0; a mapping is by tier or by speaker


@dataclass(frozen=True)
class CorpusOptions:
    """What a reader is told. Most fields are settings of the same name."""

    transcripts: bool = True  # whether they are wanted
    passing: Path | None = None  # a folder that is passed over, as results go there
    allow_commands: bool = False
    text: str | None = None
    tiers: tuple[str, ...] = ()
    speaker_labels: SpeakerLabels = None
    transcript_suffix: str | None = None
    language: str | None = None
    channel: Channel = None
    columns: Mapping[str, str] = field(default_factory=dict)
    obsdir: Path | None = None
    suffix: str = "wav"
    other_inputs: Collection[Path] = ()  # files such as the lexicon, which may lie in the corpus


class Record(NamedTuple):
    """An utterance as its corpus describes it, before its audio has been looked at."""

    id: str
    path: str  # empty for a command
    text: str | None
    speaker: str
    start: float | None = None  # seconds; without a start and an end it gets no Place
    end: float | None = None  # None or -1 is the recording's end
    channel: int | None = None  # from 0; it overrides the setting
    recording: str | None = None  # its id; by default the name of its file without the suffix
    command: str | None = None
    tier: str | None = None  # by default the speaker
    transcript: str | None = None  # as in Place
    tracks: tuple[Track, ...] = ()  # as in AudioSpan
    turns: tuple[Turn, ...] = ()

    @property
    def has_times(self) -> bool:
        return self.start is not None or self.end is not None

    @property
    def tier_name(self) -> str:
        return self.tier or self.speaker

    @property
    def recording_id(self) -> str:
        return self.recording or compose(Path(self.path).stem)

    def times(self, duration: float) -> tuple[float, float]:
        """Give the start and the end in seconds, in a recording of this duration."""
        return self.start or 0.0, duration if self.end is None or self.end == -1 else self.end


def list_rows(
    rows: Iterable[Record | Finding], cache: FileCache, options: CorpusOptions
) -> Listing:
    """List the rows of a table or a manifest. A row that could not be read is a finding."""
    records, findings = [], []
    for row in rows:
        if isinstance(row, Finding):
            findings.append(row)
        else:
            records.append(row if options.transcripts else row._replace(text=None, turns=()))
    listing = list_records(records, findings, cache, options)
    row_numbers = {record.id: number for number, record in enumerate(records)}
    in_rows = sorted(listing.utterances, key=lambda utterance: row_numbers[utterance.id])
    listing.findings += slip_findings(in_rows)
    return listing


def list_records(
    records: Sequence[Record], findings: Iterable[Finding], cache: FileCache, options: CorpusOptions
) -> Listing:
    """Make an utterance or a rejection of each record, in the order of the ids."""
    check_count(len(records))
    infos = probe_records(records, cache, allow_commands=options.allow_commands)
    records, notes = _assign_channels(records, infos, options.channel, cache)
    listing = Listing(findings=[*findings, *unused_channels(options.channel, records), *notes])
    uses = Counter(record.id for record in records)
    segmented = {record.recording_id for record in records if record.has_times}
    for record, info in sorted(zip(records, infos, strict=True), key=lambda pair: pair[0].id):
        id = record.id
        if uses[id] > 1:
            problem = f"{uses[id]} utterances share this id; rename or remove all but one"
            listing.findings.append(rejection("ids", id, problem))
        elif not names_a_file(id) or not names_a_file(record.recording or id):
            problem = "its id or its recording's cannot name a file: a part of it is empty, starts "
            problem += "with a dot or holds a control character; rename it"
            listing.findings.append(rejection("ids", id, problem))
        elif fault := windows_fault(id) or windows_fault(record.recording or id):
            problem = f"its id or its recording's cannot name a file: {fault}; rename it"
            listing.findings.append(rejection("ids", id, problem))
        elif isinstance(info, str):
            listing.findings.append(rejection("audio", id, info))
        elif isinstance(span := make_span(record, info, options.channel), str):
            listing.findings.append(rejection("audio", id, span))
        else:
            # A whole recording that is named like a shared TextGrid must go into that one.
            place = _place(record, info) if record.has_times or id in segmented else None
            position = len(listing.utterances)
            turns = record.turns
            if remark := _describe_foreign_times(turns, span.seconds):
                listing.findings.append(note("stamps", id, remark))
                turns = tuple(replace(turn, start=None, end=None) for turn in turns)
            listing.utterances.append(
                Utterance(id, position, record.speaker, record.text, span, place, turns)
            )
    return listing


def _describe_foreign_times(turns: Sequence[Turn], duration: float) -> str:
    """Say so if all the times lie past the recording's end, as times of day do."""
    times = [time for turn in turns for time in (turn.start, turn.end) if time is not None]
    if not times or min(times) <= duration + _MAX_OVERSHOOT:
        return ""
    return f"its times start at {min(times):g} s, but it lasts {duration:.1f} s; they are not used"


def check_count(num_utterances: int) -> None:
    if num_utterances > MAX_UTTERANCES:
        raise RetrellisError(f"it has over {MAX_UTTERANCES} utterances, which is the limit")


def check_size(path: Path, max_bytes: int) -> None:
    if path.stat().st_size > max_bytes:
        raise RetrellisError(f"it is over the limit of {max_bytes} bytes")


def names_a_file(id: str) -> bool:
    """Tell whether an id can be the path of a visible file below the results' folder."""
    return not _NO_FILE_NAME.search(id)


def segment_id(recording: str, tier: str, start: float, taken: set[str]) -> str:
    """Make a new id, and add it to those `taken`. The ids of one tier sort by time."""
    name = re.sub(r"[\s/\\\0-\x1f]", "_", without_windows_signs(tier))
    id = stem = f"{recording}-{name}-{max(start, 0) * 1000:08.0f}"
    number = 1
    while id in taken:
        number += 1
        id = f"{stem}-{number}"
    taken.add(id)
    return id


def probe_files(paths: Iterable[str], cache: FileCache) -> dict[str, audio.AudioInfo | str]:
    """Find, by path, what each recording holds or what is wrong with it."""
    unique = list(dict.fromkeys(paths))
    infos: dict[str, audio.AudioInfo | str] = {}
    for path, found in zip(unique, cache.get_each("audio", unique, audio.probe), strict=True):
        if isinstance(found, OSError):
            infos[path] = f"{path}: it cannot be read: {found.strerror}"
        elif isinstance(found, RetrellisError):
            infos[path] = f"{Path(path).name}: {found}"
        else:
            infos[path] = audio.AudioInfo.from_json(found)
    return infos


def probe_records(
    records: Sequence[Record], cache: FileCache, *, allow_commands: bool
) -> list[audio.AudioInfo | str]:
    """Find what each record's file or command holds, or what is wrong with it."""

    def run(command: str) -> audio.AudioInfo | str:
        if not allow_commands and not archive_entry(command):
            problem = "commands in data files are not run; if you trust it, set allow_commands"
            return f"`{command}`: {problem} to true"
        try:
            found = cache.get(command, named_files(command), lambda: audio.probe("", command))
            return audio.AudioInfo.from_json(found)
        except AudioError as cause:
            return f"`{command}`: {cause}"

    by_path = probe_files((record.path for record in records if record.command is None), cache)
    commands = sorted({record.command for record in records if record.command is not None})
    by_command = dict(zip(commands, ordered_map(run, commands, os.cpu_count() or 1), strict=True))
    return [
        by_path[record.path] if record.command is None else by_command[record.command]
        for record in records
    ]


def make_span(record: Record, info: audio.AudioInfo, setting: Channel) -> AudioSpan | str:
    """Find a record's samples and channel in its recording, or say what is wrong with it."""
    first, stop, recording = 0, info.num_samples, record.recording
    if record.has_times:
        duration = info.duration
        start, end = record.times(duration)
        if not -_MAX_OVERSHOOT <= start < duration or end > duration + _MAX_OVERSHOOT:
            return f"it runs from {start} to {end} s, but its recording lasts {duration:.3f} s"
        first, stop = (round(min(max(t, 0), duration) * info.sample_rate) for t in (start, end))
        if stop <= first:
            return f"its end at {end} s must be after its start at {start} s"
        recording = record.recording_id
    channel = None
    if info.num_channels > 1:
        channel = chosen_channel(record, setting, info.default_channel)
    if channel is not None and not 0 <= channel < info.num_channels:
        return f"it asks for channel {channel + 1}, but its recording has {info.num_channels}"
    whole = record.path, record.command, info.digest, info.sample_rate
    return AudioSpan(
        *whole, first, stop, channel, recording, info.praat_clock, record.tracks, info.is_silent
    )


def _place(record: Record, info: audio.AudioInfo) -> Place:
    start, end = record.times(info.duration)
    times = max(start, 0.0), min(end, info.duration), info.duration
    return Place(record.recording_id, record.tier_name, *times, record.transcript)


def unused_channels(setting: Channel, records: Sequence[Record]) -> list[Finding]:
    """Report misspelt names in `channel`, whose speakers would get the mean of the channels."""
    if not isinstance(setting, Mapping) or not records:
        return []
    names = {name for record in records for name in (record.tier, record.speaker) if name}
    problem = f"no tier or speaker has this name; there are {', '.join(sorted(names)[:20])}"
    return [
        error("channel", f"channel: {key}", problem) for key in setting if compose(key) not in names
    ]


def chosen_channel(record: Record, setting: Channel, default: int | None = None) -> int | None:
    """Give the channel that the record or the setting names, or else the default."""
    if record.channel is not None:
        return record.channel
    if setting is None:
        return default
    if isinstance(setting, int):
        return setting
    by_name = {compose(name): channel for name, channel in setting.items()}
    return by_name.get(record.speaker, by_name.get(record.tier or "", default))


def _assign_channels(
    records: Sequence[Record],
    infos: Sequence[audio.AudioInfo | str],
    setting: Channel,
    cache: FileCache,
) -> tuple[list[Record], list[Finding]]:
    """Give speakers the channels that the sound shows to be theirs, where nothing else does."""
    by_file = defaultdict[tuple[str, float], list[int]](list)  # by its path and duration
    for index, (record, info) in enumerate(zip(records, infos, strict=True)):
        is_segment_of_file = record.path and record.start is not None
        if is_segment_of_file and not isinstance(info, str) and info.num_channels > 1:
            by_file[record.path, info.duration].append(index)
    assigned, notes = list(records), []
    for (path, duration), indices in by_file.items():
        undecided = [at for at in indices if chosen_channel(records[at], setting) is None]
        if not undecided:
            continue
        detected = _detect_channels(path, duration, [records[at] for at in indices], cache)
        used = {}
        for index in undecided:
            if (name := records[index].tier_name) in detected:
                assigned[index] = records[index]._replace(channel=detected[name])
                used[name] = f"{name} on channel {detected[name] + 1}"
        if used:
            problem = f"the sound shows {', '.join(used.values())}; `channel` overrides this"
            notes.append(note("channel", records[indices[0]].recording_id, problem))
    return assigned, notes


def _detect_channels(
    path: str, duration: float, records: Sequence[Record], cache: FileCache
) -> dict[str, int]:
    """Find the channel of each tier or speaker that has one to itself in this recording."""
    spans = defaultdict[str, list[tuple[float, float]]](list)
    for record in records:
        spans[record.tier_name].append(record.times(duration))
    if len(spans) == 1 and records[0].transcript is None:
        return {}
    speakers = list(spans.values())
    try:
        question = f"channels {digest_value(speakers)}"
        channels = cache.get(question, [Path(path)], partial(speaker_channels, path, speakers))
    except (AudioError, OSError):  # it has just changed, which is reported later
        return {}
    return {name: at for name, at in zip(spans, channels, strict=True) if at is not None}
