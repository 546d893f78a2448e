"""An utterance, and where its sound or its features lie."""

from dataclasses import dataclass, field

from retrellis.corpus.findings import Finding
from retrellis.formats.kaldi_scp import Location
from retrellis.timebase import Clock

MAX_HOURS = 8  # of one utterance


@dataclass(frozen=True)
class AudioSpan:
    path: str  # empty for a command
    command: str | None  # a shell command that prints the recording
    digest: str  # of the whole recording's bytes
    sample_rate: int  # Hz, the recording's own
    start: int  # samples
    stop: int
    channel: int | None = None  # from 0; None is the mean of all
    recording: str | None = None  # its id, where that is not the utterance's

    @property
    def seconds(self) -> float:
        return (self.stop - self.start) / self.sample_rate

    def num_samples(self, sample_rate: int) -> int:
        """The length after resampling."""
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
class Utterance:
    id: str
    position: int  # from 0, in the archive's order or else that of the ids; results keep it
    speaker: str
    text: str | None  # None if there is no transcript
    source: AudioSpan | ArchiveEntry
    place: Place | None = None  # None if it gets a TextGrid of its own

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
