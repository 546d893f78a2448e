"""An utterance, and where its sound or its features lie."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

from retrellis.findings import Finding
from retrellis.formats.kaldi.scp import Location
from retrellis.formats.praat_time import PraatClock
from retrellis.timebase import Clock

MAX_HOURS = 8  # of one utterance
_TOUCHING = 0.001  # seconds of overlap that are none
_MOST_AT_ONCE = 20  # speakers

# The names before typed turns: these, all that look like one, or none. None lets the text decide.
SpeakerLabels = tuple[str, ...] | bool | None


@dataclass(frozen=True)
class Track:
    """One of the files of a recording that has several, as a Lhotse manifest lists it."""

    source: str  # a path, or a shell command
    is_command: bool
    channels: tuple[int, ...]  # the manifest's numbers for those in the file


@dataclass(frozen=True)
class AudioSpan:
    """The samples of a recording that an utterance covers."""

    path: str  # empty for a command
    command: str | None  # a shell command that prints the recording
    digest: str  # of the whole recording's bytes
    sample_rate: int  # Hz, the recording's own
    start: int  # samples
    stop: int
    channel: int | None = None  # from 0; None is the mean of all
    recording: str | None = None  # its id, where that is not the utterance's
    praat_clock: PraatClock | None = None  # of an MP3, if a TextGrid covers the whole of it
    tracks: tuple[Track, ...] = ()  # of its recording, unless that is just this file
    is_silent: bool = False  # every sample of its file is 0

    def channel_numbers(self) -> tuple[int, ...] | None:
        """List the recording's channels that it uses, from 0. None is all those of its file."""
        for track in self.tracks:
            if track.source == (self.command or self.path):
                if self.channel is None:
                    return track.channels
                return track.channels[self.channel : self.channel + 1]
        return None if self.channel is None else (self.channel,)

    @property
    def seconds(self) -> float:
        return (self.stop - self.start) / self.sample_rate

    def num_samples(self, sample_rate: int) -> int:
        """Count the samples after resampling to this rate."""
        return round((self.stop - self.start) * sample_rate / self.sample_rate)


@dataclass(frozen=True)
class ArchiveEntry:
    """A matrix in the user's own archive of features."""

    num_frames: int
    width: int
    location: Location | None = None  # None in a pfile, where `Utterance.position` says it


@dataclass(frozen=True)
class Place:
    """Where an utterance lies in a recording whose utterances all go into one TextGrid."""

    recording: str  # its id, which names that TextGrid
    tier: str  # the speaker, as in `SPEAKER - words`
    start: float  # seconds, as the user gave them, but inside the recording
    end: float
    duration: float  # of the whole recording
    transcript: str | None = None  # the path of the TextGrid or .eaf whose tiers are kept


@dataclass(frozen=True)
class Turn:
    """A part of a transcript that has its own speaker or times, as a typed turn or a cue has."""

    first: int  # characters of `Utterance.text`; labels and time stamps lie between the turns
    stop: int
    speaker: str | None = None  # None for the utterance's own
    # Seconds from the utterance's start. They are hints, which may be late, early or drifting.
    start: float | None = None
    end: float | None = None
    is_cue: bool = False  # a subtitle is judged as a whole, however many sentences it has
    is_chat: bool = False  # it is in CHAT's notation


@dataclass(frozen=True)
class Utterance:
    """A stretch of speech with its transcript, which is aligned as a whole.

    Attributes:
        id: Its name in the corpus and in the results, such as `anna/u01`.
        position: Its index in the archive, or else among the sorted ids. Results keep this order.
        speaker: Who says it.
        text: Its transcript as it was typed, or None if it has none.
    """

    id: str
    position: int
    speaker: str
    text: str | None
    source: AudioSpan | ArchiveEntry
    place: Place | None = None  # None if it gets a TextGrid of its own
    turns: tuple[Turn, ...] = ()  # in order; without any, all of the text is one speaker's

    @property
    def spoken_text(self) -> str | None:
        """The text without the labels, stamps and headers that lie between its turns."""
        if self.text is None or not self.turns:
            return self.text
        return "\n".join(self.text[turn.first : turn.stop] for turn in self.turns)

    def seconds(self, clock: Clock) -> float:
        if isinstance(self.source, AudioSpan):
            return self.source.seconds
        return self.source.num_frames * clock.shift / clock.sample_rate


@dataclass
class Listing:
    """Everything in a corpus: each input is an utterance, or the subject of a rejection."""

    utterances: list[Utterance] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    has_ids: bool = True  # False if the ids are just the positions
    archive_digest: str | None = None  # of the user's features


def praat_clocks(utterances: Iterable[Utterance]) -> Iterator[tuple[str, PraatClock | None]]:
    """Yield the id that names each TextGrid, with a clock if its recording is an MP3."""
    for utterance in utterances:
        if isinstance(span := utterance.source, AudioSpan):
            yield utterance.place.recording if utterance.place else utterance.id, span.praat_clock


def find_overlaps(utterances: Iterable[Utterance]) -> dict[str, tuple[tuple[float, float], ...]]:
    """Find, by id, the seconds from its start in which another speaker is on the same channel."""
    channels = defaultdict(list)
    for utterance, place in _in_time_order(utterances):
        if isinstance(span := utterance.source, AudioSpan):
            channels[place.recording, span.channel_numbers()].append((utterance.id, place))
    found = defaultdict(list)
    for on_channel in channels.values():
        unfinished: list[tuple[str, Place]] = []
        for id, place in on_channel:
            unfinished = [pair for pair in unfinished[-_MOST_AT_ONCE:] if pair[1].end > place.start]
            for other_id, other in unfinished:
                if other.tier != place.tier:
                    end = min(place.end, other.end)
                    found[id].append((0.0, end - place.start))
                    found[other_id].append((place.start - other.start, end - other.start))
            unfinished.append((id, place))
    return {id: tuple(spans) for id, spans in found.items()}


def find_tier_prefixes(utterances: Iterable[Utterance]) -> dict[str, str]:
    """Find the prefix of each id's tiers. Speakers who overlap themselves get `NAME 2 - ` too."""
    prefixes = {}
    ends: dict[tuple[str, str], float] = {}  # by recording and prefix
    for utterance, place in _in_time_order(utterances):
        for number in count(1):
            prefix = f"{numbered_tier(place.tier, number)} - "
            if ends.get((place.recording, prefix), 0) <= place.start + _TOUCHING:
                break
        prefixes[utterance.id] = prefix
        ends[place.recording, prefix] = place.end
    return prefixes


def numbered_tier(name: str, number: int) -> str:
    return name if number == 1 else f"{name} {number}"


def _in_time_order(utterances: Iterable[Utterance]) -> list[tuple[Utterance, Place]]:
    placed = [(utterance, utterance.place) for utterance in utterances if utterance.place]
    return sorted(placed, key=lambda pair: (pair[1].start, pair[0].id))
