"""Statistics of speakers and phones, in memory that does not grow with the hours."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from retrellis.align.alignment import Alignment

_LONGEST_MS = 5000  # a longer phone counts as this long


class PhoneToken(NamedTuple):
    confidence: float
    utterance: str
    start: float


@dataclass
class PhoneStats:
    lengths: Counter[int] = field(default_factory=Counter)  # by milliseconds
    total_confidence: float = 0.0
    worst: PhoneToken | None = None

    @property
    def tokens(self) -> int:
        return self.lengths.total()

    @property
    def confidence(self) -> float:
        return self.total_confidence / self.tokens

    @property
    def quantiles(self) -> list[int]:
        """The milliseconds at 5, 25, 50, 75 and 95%."""
        lengths = sorted(self.lengths)
        running = np.cumsum([self.lengths[length] for length in lengths])
        places = np.searchsorted(running, np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * running[-1])
        return [lengths[at] for at in places]

    def merge(self, other: "PhoneStats") -> None:
        self.lengths.update(other.lengths)
        self.total_confidence += other.total_confidence
        if other.worst and (self.worst is None or other.worst.confidence < self.worst.confidence):
            self.worst = other.worst


@dataclass
class SpeakerStats:
    utterances: int = 0
    doubtful: int = 0
    seconds: float = 0.0  # in phones
    confident_seconds: float = 0.0  # each weighed by its confidence

    @property
    def confidence(self) -> float:
        return self.confident_seconds / (self.seconds or 1)

    def merge(self, other: "SpeakerStats") -> None:
        self.utterances += other.utterances
        self.doubtful += other.doubtful
        self.seconds += other.seconds
        self.confident_seconds += other.confident_seconds


@dataclass
class CorpusStats:
    speakers: dict[str, SpeakerStats] = field(default_factory=dict)
    phones: dict[str, PhoneStats] = field(default_factory=dict)
    seconds: float = 0.0  # pauses included

    def merge(self, other: "CorpusStats") -> None:
        self.seconds += other.seconds
        for name, speaker in other.speakers.items():
            self.speakers.setdefault(name, SpeakerStats()).merge(speaker)
        for label, phone in other.phones.items():
            self.phones.setdefault(label, PhoneStats()).merge(phone)

    def add(self, id: str, speaker: str, alignment: Alignment) -> None:
        """Count an utterance. Where speakers take turns in it, each has their own words."""
        self.seconds += alignment.end - alignment.start
        words = alignment.words
        for name in alignment.speakers or [speaker]:
            self.speakers.setdefault(name, SpeakerStats()).utterances += 1
            self.speakers[name].doubtful += alignment.verdict.is_doubtful
        for phone in alignment.phones:
            start, end, label, confidence = phone
            name = speaker if phone.word is None else words[phone.word].speaker or speaker
            if name in self.speakers:
                self.speakers[name].seconds += end - start
                self.speakers[name].confident_seconds += (end - start) * confidence
            if label not in self.phones:
                self.phones[label] = PhoneStats()
            stats = self.phones[label]
            stats.lengths[min(round(1000 * (end - start)), _LONGEST_MS)] += 1
            stats.total_confidence += confidence
            if stats.worst is None or confidence < stats.worst.confidence:
                stats.worst = PhoneToken(confidence, id, start)
