"""An alignment as people read it: words and phones, in seconds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retrellis.alignment.record import Alignment
from retrellis.alignment.spec import GARBAGE, Spec
from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import TextGrid, Tier
from retrellis.hmm.phone_graph import NO_WORD


class Segment(NamedTuple):
    start: float  # seconds
    end: float
    label: str
    confidence: float  # from 0 to 1; 1 if the model would choose these states unforced


class Tiers(NamedTuple):
    """Silence is the gaps between segments."""

    words: list[Segment]
    phones: list[Segment]
    duration: float  # seconds

    def textgrid(self) -> TextGrid:
        tiers = [
            Tier(name, [Interval(*segment[:3]) for segment in segments])
            for name, segments in (("words", self.words), ("phones", self.phones))
        ]
        return TextGrid(0, self.duration, tiers)


def make_tiers(alignment: Alignment, words: Sequence[str], spec: Spec, duration: float) -> Tiers:
    """`duration` is the recording's own, which resampling may have changed by part of a sample."""
    times = [*spec.clock.samples_to_seconds(alignment.edges[:-1]).tolist(), duration]
    symbols, confidence = (*spec.phoneset, GARBAGE), alignment.confidence.tolist()
    phones = [
        Segment(times[at], times[at + 1], symbols[phone], confidence[at])
        for at, phone in enumerate(alignment.phones.tolist())
        if phone != spec.silence
    ]
    starts = np.flatnonzero(np.diff(alignment.words, prepend=NO_WORD - 1))
    stops = np.append(starts[1:], len(alignment.words))
    lengths = np.diff(alignment.edges)
    means = np.add.reduceat(alignment.confidence * lengths, starts) / np.add.reduceat(
        lengths, starts
    )
    spoken = [
        Segment(times[start], times[stop], words[word], mean)
        for start, stop, word, mean in zip(
            starts, stops, alignment.words[starts], means.tolist(), strict=True
        )
        if word != NO_WORD
    ]
    return Tiers(spoken, phones, duration)
