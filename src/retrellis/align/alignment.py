"""An alignment as people read it: words and phones in seconds, with a verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from retrellis.acoustic_model.config import ModelConfig
from retrellis.align.confidence import Verdict
from retrellis.corpus.kept_tiers import combine, remove_overlaps
from retrellis.errors import RetrellisError, as_user_error
from retrellis.files import write_text
from retrellis.formats.intervals import Interval
from retrellis.formats.praat_time import PraatClock
from retrellis.formats.textgrid import Tier, format_textgrid
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.lexicon.variation import Variation, join_names

if TYPE_CHECKING:
    import pandas as pd

TIERS = ("words", "phones")


class AlignedInterval(NamedTuple):
    """A word or a phone.

    Attributes:
        start: Its start in seconds.
        end: Its end in seconds.
        label: The word as it was typed, or the phone as the lexicon has it.
        confidence: From 0 to 1. It is 1 where the model would choose this without the transcript.
    """

    start: float
    end: float
    label: str
    confidence: float


class AlignedWord(AlignedInterval):
    """A word. It unpacks as an `AlignedInterval`, and also knows its place in the transcript.

    Attributes:
        text: Its characters in the transcript.
        offsets: Where they are, as a slice of `Utterance.text`; None if a correction changed it.
        sentence: Its place in `Alignment.sentences`.
        speaker: Who says it.
        canonical: The lexicon's pronunciation that is nearest to its phones; none if it has none.
        variations: A `Variation` for each place where it differs from that, or a rule lets it.
    """

    text: str = ""
    offsets: tuple[int, int] | None = None
    sentence: int = 0
    speaker: str = ""
    canonical: tuple[str, ...] = ()
    variations: tuple[Variation, ...] = ()


class AlignedPhone(AlignedInterval):
    """A phone. It unpacks as an `AlignedInterval`.

    Attributes:
        word: The place of its word in `Alignment.words`; None for sound that belongs to no word.
        canonical: The lexicon's phone that it stands for; empty if it was added.
        variant: The variant that it belongs to, as in `Variation.variant`; empty if there is none.
        rules: The variant rules that could have applied to it.
    """

    word: int | None = None
    canonical: str = ""
    variant: str = ""
    rules: str = ""


@dataclass(frozen=True)
class AlignedSentence:
    """A sentence, a turn or a cue, or else a stretch of speech that the transcript lacks.

    Attributes:
        start: Its start in seconds; None if it was not spoken.
        end: Its end in seconds; None if it was not spoken.
        speaker: Who says it.
        text: Its text as it was typed, with any corrected words.
        verdict: `ok`, `doubtful`, `unspoken`, `untranscribed`, `left out`, or `failed`.
        reason: Why it is not `ok`.
        offsets: Where its text is, as a slice of `Utterance.text`.
        doubt: How badly it fits, as a multiple of the limit; above 1 it is doubtful.
    """

    start: float | None
    end: float | None
    speaker: str
    text: str
    verdict: str
    reason: str = ""
    offsets: tuple[int, int] | None = None
    doubt: float = 0.0


class AlignedTurn(NamedTuple):
    """What one speaker says before another does."""

    speaker: str
    start: float
    end: float
    words: Sequence[AlignedWord]
    phones: Sequence[AlignedPhone]  # with any sound after them that belongs to no word

    def tier(self, name: str) -> Sequence[AlignedInterval]:
        return self.words if name == "words" else self.phones


class IntervalRow(NamedTuple):
    """A word or a phone as a row of a table. From `word` to `text_end`, it describes the word."""

    tier: str
    start: float
    end: float
    label: str
    confidence: float
    speaker: str
    word: str = ""
    word_index: int | None = None
    sentence: int | None = None
    text_start: int | None = None
    text_end: int | None = None
    canonical: str = ""  # phones, with spaces between them
    spoken: str = ""
    variant: str = ""  # a word's has that of each of its variations
    rules: str = ""


@dataclass(frozen=True)
class Alignment:
    """The words and phones of one utterance. Silence is the gaps between them.

    Times are in seconds. For an utterance that is a part of a recording with several, they count
    from the start of that recording.

    Attributes:
        words: An `AlignedWord` for each word that was spoken.
        phones: An `AlignedPhone` for each phone.
        verdict: Whether the transcript is to be believed: `ok`, `doubtful` or `failed`.
        oovs: The words that the lexicon lacks, which were guessed or aligned as `spn`.
        start: Where the utterance starts.
        end: Where the utterance ends.
        duration: The length of the whole recording.
        sentences: An `AlignedSentence` for each sentence and untranscribed stretch, in order.
    """

    words: list[AlignedWord]
    phones: list[AlignedPhone]
    verdict: Verdict
    oovs: list[str]
    start: float
    end: float
    duration: float
    sentences: list[AlignedSentence] = field(default_factory=list)
    praat_clock: PraatClock | None = field(default=None, repr=False)  # of an MP3

    def tier(self, name: str) -> Sequence[AlignedInterval]:
        """Give the intervals of `words` or `phones`, by that name."""
        return self.words if name == "words" else self.phones

    @property
    def speakers(self) -> list[str]:
        """The speakers who have aligned words, in the order in which they first come."""
        typed = (sentence for sentence in self.sentences if sentence.verdict != "untranscribed")
        names = list(dict.fromkeys(sentence.speaker for sentence in typed))
        heard = {word.speaker for word in self.words}
        return [name for name in names if name in heard] or names

    def turns(self) -> list[AlignedTurn]:
        """Divide the words and phones where the speaker changes. One speaker has a single turn."""
        speakers = self.speakers or [""]
        if len(speakers) == 1 or not self.words:
            return [AlignedTurn(speakers[0], self.start, self.end, self.words, self.phones)]
        runs = [list(run) for _, run in groupby(self.words, lambda word: word.speaker)]
        turn_of_word = [number for number, run in enumerate(runs) for _ in run]
        phones: list[list[AlignedPhone]] = [[] for _ in runs]
        number = 0
        for phone in self.phones:
            if phone.word is not None:
                number = turn_of_word[phone.word]
            phones[number].append(phone)
        return [
            AlignedTurn(words[0].speaker, words[0].start, words[-1].end, words, its_phones)
            for words, its_phones in zip(runs, phones, strict=True)
        ]

    def phones_by_word(self) -> list[list[AlignedPhone]]:
        """List each word's phones."""
        members: list[list[AlignedPhone]] = [[] for _ in self.words]
        for phone in self.phones:
            if phone.word is not None:
                members[phone.word].append(phone)
        return members

    def rows(self) -> Iterator[IntervalRow]:
        """Yield the words and then the phones, each with its word's place in the transcript."""

        def row(tier: str, interval: AlignedInterval, index: int, *said: str) -> IntervalRow:
            word = self.words[index]
            place = word.offsets or (None, None)
            text = word.text or word.label
            return IntervalRow(
                tier, *interval, word.speaker, text, index, word.sentence, *place, *said
            )

        speakers = self.speakers
        only_speaker = speakers[0] if len(speakers) == 1 else ""
        for index, (word, phones) in enumerate(zip(self.words, self.phones_by_word(), strict=True)):
            variant = rules = ""
            if word.variations:
                variant = join_names(variation.variant for variation in word.variations)
                rules = join_names(variation.rules for variation in word.variations)
            spoken = " ".join([phone.label for phone in phones])
            yield row("words", word, index, " ".join(word.canonical), spoken, variant, rules)
        for phone in self.phones:
            if phone.word is None:
                yield IntervalRow("phones", *phone, only_speaker, spoken=phone.label)
            else:
                said = phone.canonical, phone.label, phone.variant, phone.rules
                yield row("phones", phone, phone.word, *said)

    def to_textgrid(self, path: str | PathLike[str]) -> None:
        """Write a Praat TextGrid with the tiers `words` and `phones`.

        With several speakers, each gets `SPEAKER - words` and `SPEAKER - phones` instead.

        Args:
            path: The file to write. Its folder is made if need be.

        Examples:
            >>> model.align("hello.wav", "Hello, world.").to_textgrid("hello.TextGrid")
        """
        speakers, turns, tiers = self.speakers or [""], self.turns(), []
        for speaker in speakers:
            prefix = f"{speaker} - " if len(speakers) > 1 else ""
            for name in TIERS:
                said = [one for turn in turns if turn.speaker == speaker for one in turn.tier(name)]
                intervals = remove_overlaps(Interval(*one[:3]) for one in said)
                tiers.append(Tier(prefix + name, intervals))
        with as_user_error():
            write_text(
                Path(path), format_textgrid(combine([], tiers, self.duration, self.praat_clock))
            )

    def to_dataframe(self) -> "pd.DataFrame":
        """Make a pandas table with a row for each word and phone.

        Its columns are `tier`, `start`, `end`, `label`, `confidence` and `speaker`, and then, of
        the word or of the phone's word: `word` as typed, `word_index`, `sentence`, and the offsets
        `text_start` and `text_end`. Then come the `canonical` and the `spoken` phones, the
        `variant` that was taken, and the `rules` that could have applied.

        Examples:
            >>> table = alignment.to_dataframe()
            >>> phones = table[table.tier == "phones"]
            >>> (phones.end - phones.start).groupby(phones.label).mean()
        """
        import pandas as pd  # late: it takes half a second

        table = pd.DataFrame(list(self.rows()), columns=IntervalRow._fields)
        numbers = ("word_index", "sentence", "text_start", "text_end")
        return table.astype(dict.fromkeys(numbers, "Int64"))

    def durations(
        self,
        hop: int = 256,
        sample_rate: int = 22_050,
        frames: Literal["centred", "floor", "ceil"] = "centred",
        *,
        num_samples: int | None = None,
    ) -> list[tuple[str, int]]:
        """Give each phone, and each silence as the empty label, a whole number of frames.

        Boundaries are rounded, never durations, so the sum is exactly the frame count.

        Args:
            hop: The samples from one frame to the next.
            sample_rate: The rate in Hz at which those samples are counted.
            frames: `centred` counts 1 + samples // hop frames, as librosa does. `floor` and `ceil`
                round samples / hop.
            num_samples: The utterance's length at that rate; by default, as resamplers give it.

        Examples:
            >>> phones, lengths = zip(*alignment.durations(hop=256, sample_rate=22050))
        """
        if min(hop, sample_rate) < 1 or frames not in ("centred", "floor", "ceil"):
            choices = "hop and sample_rate are at least 1, and frames is centred, floor or ceil"
            raise RetrellisError(f"{choices}; got {hop}, {sample_rate} and {frames!r}")
        if num_samples is None:
            num_samples = math.ceil(round((self.end - self.start) * sample_rate, 6))
        total = math.ceil(num_samples / hop) if frames == "ceil" else num_samples // hop
        total += frames == "centred"
        labels, times, reached = [], [], self.start
        for start, end, label, _ in [*self.phones, (self.end, self.end, "", 0)]:
            if start > reached:
                labels.append("")
                times.append(reached)
            labels.append(label)
            times.append(start)
            reached = end
        middle = 0.5 if frames == "centred" else 0  # frame i then lies around sample i * hop
        exact = (np.array(times) - self.start) * sample_rate / hop + middle
        bounds = np.rint(exact).clip(0, total).astype(int)
        bounds[0], bounds[-1] = 0, total
        least = np.cumsum(
            [0, *map(bool, labels[:-1])]
        )  # a phone keeps a frame, if there are enough
        if least[-1] <= total:
            bounds = least + np.maximum.accumulate(np.clip(bounds - least, 0, total - least[-1]))
        sizes = zip(labels, np.diff(bounds).tolist(), strict=False)
        return [(label, size) for label, size in sizes if label or size]


def phone_intervals(
    alignment: StateAlignment, labels: Sequence[str], config: ModelConfig, duration: float
) -> list[AlignedPhone]:
    """Give every phone its times and label, silences included.

    `duration` is the recording's own, which resampling may have changed by part of a sample.
    """
    times = alignment.times.tolist()
    if not alignment.is_corrected:
        times = [*config.clock.samples_to_seconds(alignment.boundaries[:-1]).tolist(), duration]
    return list(map(AlignedPhone, times, times[1:], labels, alignment.confidence.tolist()))


def word_intervals(
    alignment: StateAlignment, phones: Sequence[AlignedInterval], words: Sequence[str]
) -> list[AlignedWord]:
    """Span each word over its phones. Its confidence is theirs, weighted by their durations."""
    samples, intervals = alignment.boundaries.tolist(), []
    sums = np.cumsum(np.append(0, alignment.confidence * np.diff(samples))).tolist()
    for word, first, stop in alignment.word_spans():
        confidence = min((sums[stop] - sums[first]) / (samples[stop] - samples[first]), 1.0)
        start, end = phones[first].start, phones[stop - 1].end
        intervals.append(AlignedWord(start, end, words[word], confidence))
    return intervals
