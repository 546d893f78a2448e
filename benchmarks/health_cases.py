"""Corpora that should fail and hard ones that should not, made from the sample corpora."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import TextGrid, Tier, format_textgrid, read_textgrid

RATE = 16_000
Sound = NDArray[np.float64]


@dataclass(frozen=True)
class Recording:
    id: str
    sound: Sound
    text: str
    words: Sequence[Interval] = ()  # the reference, which is only ever scored against
    phones: Sequence[Interval] = ()
    is_wrong: bool = False  # whether the text is another recording's


@dataclass(frozen=True)
class Case:
    source: str  # the sample corpus
    change: Callable[[list[Recording]], list[Recording]] = list
    uses_model: bool = False  # whether a saved model aligns it, with no training


def read_corpus(folder: Path) -> list[Recording]:
    references = {path.stem: path for path in folder.glob("reference/**/*.TextGrid")}
    recordings = []
    for path in sorted(folder.glob("corpus/*/*.flac")):
        samples, rate = soundfile.read(path)
        tiers = read_textgrid(references[path.stem]).tiers if path.stem in references else []
        marked = {tier.name: [span for span in tier.intervals if span.label] for tier in tiers}
        recordings.append(
            Recording(
                f"{path.parent.name}/{path.stem}",
                soxr.resample(samples, rate, RATE),
                path.with_suffix(".lab").read_text().strip(),
                marked.get("words", ()),
                marked.get("phones", ()),
            )
        )
    return recordings


def write_corpus(recordings: Sequence[Recording], folder: Path) -> None:
    for recording in recordings:
        path = folder / "corpus" / recording.id
        path.parent.mkdir(parents=True, exist_ok=True)
        peak = max(np.abs(recording.sound).max(), 1.0)
        soundfile.write(f"{path}.flac", recording.sound / peak, RATE)
        Path(f"{path}.lab").write_text(recording.text)
        if recording.words and not recording.is_wrong:
            path = folder / "reference" / recording.id
            path.parent.mkdir(parents=True, exist_ok=True)
            end = max(len(recording.sound) / RATE, recording.words[-1].end)
            grid = TextGrid(0, end, [Tier("words", list(recording.words))])
            Path(f"{path}.TextGrid").write_text(format_textgrid(grid))


def swapped(recordings: list[Recording], share: float) -> list[Recording]:
    """This share of them get the text of one of about their length, which is the hardest case."""
    chosen = random.Random(0).sample(recordings, round(share * len(recordings)))
    texts = {}
    for recording in chosen:
        others = [other for other in recordings if other.text != recording.text]
        others.sort(key=lambda other: abs(len(other.sound) - len(recording.sound)))
        texts[recording.id] = random.Random(recording.id).choice(others[:5]).text
    return [
        replace(recording, text=texts[recording.id], is_wrong=True)
        if recording.id in texts
        else recording
        for recording in recordings
    ]


def joined(recordings: Sequence[Recording], id: str = "all/all") -> Recording:
    starts = np.cumsum([0, *(len(recording.sound) for recording in recordings)]) / RATE
    words = [
        Interval(start + word.start, start + word.end, word.label)
        for recording, start in zip(recordings, starts.tolist(), strict=False)
        for word in recording.words
    ]
    sound = np.concatenate([recording.sound for recording in recordings])
    return Recording(id, sound, " ".join(recording.text for recording in recordings), words)


def without_ends(recordings: list[Recording], share: float = 0.1) -> list[Recording]:
    """One recording, whose text lacks this share of the sentences at each end."""
    count = round(share * len(recordings))
    silent = [replace(recording, text="", words=()) for recording in recordings]
    return [joined([*silent[:count], *recordings[count:-count], *silent[-count:]])]


def as_chapter(recordings: list[Recording]) -> list[Recording]:
    """One recording with a preamble, in whose text every tenth sentence was not read."""
    parts = [replace(recording, text="", words=()) for recording in recordings[:8]]
    for at, recording in enumerate(recordings[8:]):
        unread = replace(recording, sound=recording.sound[:0], words=())
        parts.append(unread if at % 10 == 5 else recording)
    return [joined([replace(part, text=part.text and f"{part.text}.") for part in parts])]


def half_transcribed(recordings: list[Recording]) -> list[Recording]:
    """In every fourth recording, a sentence follows that the text lacks."""
    changed = list(recordings)
    for at in range(0, len(recordings), 4):
        extra = replace(recordings[at - 15], text="", words=())
        changed[at] = replace(joined([recordings[at], extra], recordings[at].id), is_wrong=True)
    return changed


def with_noise(recordings: list[Recording], decibels: float | None) -> list[Recording]:
    """White noise this far below the speech, or in its place."""
    chance, noisy = np.random.default_rng(0), []
    for recording in recordings:
        noise = chance.normal(0, recording.sound.std(), len(recording.sound))
        sound = noise if decibels is None else recording.sound + noise / 10 ** (decibels / 20)
        noisy.append(replace(recording, sound=sound, is_wrong=decibels is None))
    return noisy


def _music(size: int, chance: np.random.Generator) -> Sound:
    """Plucked chords and a drum, of unit power."""
    times, beats = np.arange(RATE * 2 // 5) / RATE, list[Sound]()
    while len(beats) * len(times) < size:
        beat = 2 * chance.normal(size=len(times)) * np.exp(-30 * times)
        for pitch in 110 * 2 ** (chance.integers(0, 30, 3) / 12):
            for harmonic in range(1, 12):
                wave = np.sin(2 * np.pi * pitch * harmonic * times) * np.exp(-3 * times)
                beat += wave * chance.uniform(0.2, 1) / harmonic**0.7
        beats.append(beat)
    music = np.concatenate(beats)[:size]
    return np.asarray(music / music.std())


def as_songs(recordings: list[Recording], decibels: float) -> list[Recording]:
    """Recordings of ten sung sentences with breaks, under music that is this much louder."""
    chance, songs, lines = np.random.default_rng(0), [], sung(recordings)
    for first in range(0, len(lines), 10):
        parts = []
        for line in lines[first : first + 10]:
            parts += [Recording("", np.zeros(int(chance.exponential(2) * RATE)), ""), line]
        song = joined(parts, f"song{first}/song{first}")
        music = _music(len(song.sound), chance) * song.sound.std() * 10 ** (decibels / 20)
        songs.append(replace(song, sound=song.sound + music))
    return songs


def sung(recordings: list[Recording]) -> list[Recording]:
    """Each vowel is held up to eight times as long, and most are moved to another pitch."""
    chance, grain, lines = np.random.default_rng(0), RATE // 25, []
    for recording in recordings:
        old, new, notes = [0.0], [0.0], []
        for start, end, label in recording.phones:
            if label[0].upper() in "AEIOU":
                begins = new[-1] + start - old[-1]
                old += [start, end]
                new += [begins, begins + (end - start) * chance.uniform(1, 8)]
                notes.append((begins, new[-1], 2 ** (chance.integers(-2, 3) / 12)))
        old.append(len(recording.sound) / RATE)
        new.append(new[-1] + old[-1] - old[-2])
        sound, window = np.zeros(int(new[-1] * RATE) + grain), np.hanning(grain)
        for at in range(0, len(sound) - grain, grain // 2):
            speed = next((note for start, end, note in notes if start <= at / RATE < end), 1.0)
            centre = np.interp((at + grain / 2) / RATE, new, old) * RATE
            places = centre + speed * (np.arange(grain) - grain / 2)
            source = np.arange(len(recording.sound))
            sound[at : at + grain] += window * np.interp(places, source, recording.sound)
        words = [
            Interval(float(np.interp(start, old, new)), float(np.interp(end, old, new)), label)
            for start, end, label in recording.words
        ]
        lines.append(replace(recording, sound=sound, words=words))
    return lines


def _few_sentences(recordings: list[Recording]) -> list[Recording]:
    return [recording for recording in recordings if recording.id[-3:] in ("sa1", "sa2")]


TIMIT, LIBRISPEECH = "timit-sample", "librispeech-30min"
CASES = {
    "timit": Case(TIMIT),
    "timit-swapped-10": Case(TIMIT, lambda corpus: swapped(corpus, 0.1)),
    "timit-swapped-30": Case(TIMIT, lambda corpus: swapped(corpus, 0.3)),
    "timit-swapped-60": Case(TIMIT, lambda corpus: swapped(corpus, 0.6)),
    "timit-swapped-100": Case(TIMIT, lambda corpus: swapped(corpus, 1)),
    "two-minutes": Case(TIMIT, lambda corpus: corpus[::4]),
    "two-minutes-swapped": Case(TIMIT, lambda corpus: swapped(corpus[::4], 1)),
    "one-minute": Case(TIMIT, lambda corpus: corpus[2::8]),
    "half-a-minute": Case(TIMIT, lambda corpus: corpus[3::16]),
    "15-seconds": Case(TIMIT, lambda corpus: [joined(corpus[:5])]),
    "long": Case(TIMIT, lambda corpus: [joined(corpus)]),
    "long-without-ends": Case(TIMIT, without_ends),
    "long-chapter": Case(TIMIT, as_chapter),
    "songs": Case(TIMIT, lambda corpus: as_songs(corpus[:50], 6)),
    "songs-0dB": Case(TIMIT, lambda corpus: as_songs(corpus[80:], 0)),
    "songs-10dB": Case(TIMIT, lambda corpus: as_songs(corpus[80:], -10)),
    "songs-alone": Case(TIMIT, lambda corpus: as_songs(corpus[80:], -40)),
    "sung": Case(TIMIT, lambda corpus: sung(corpus[:80])),
    "noise-10dB": Case(TIMIT, lambda corpus: with_noise(corpus, 10)),
    "two-sentences": Case(TIMIT, _few_sentences),
    "griko": Case("griko-half"),
    "voxangeles": Case("voxangeles-half"),
    "asterisk": Case("asterisk-en"),
    "an4": Case("an4"),
    "librispeech-swapped-30": Case(LIBRISPEECH, lambda corpus: swapped(corpus, 0.3)),
    "griko-swapped-30": Case("griko-half", lambda corpus: swapped(corpus, 0.3)),
    "asterisk-swapped-30": Case("asterisk-en", lambda corpus: swapped(corpus, 0.3)),
    "asterisk-swapped-100": Case("asterisk-en", lambda corpus: swapped(corpus, 1)),
    "voxangeles-swapped-100": Case("voxangeles-half", lambda corpus: swapped(corpus, 1)),
    "saved-half-transcribed": Case(TIMIT, half_transcribed, True),
    "saved-without-ends": Case(LIBRISPEECH, lambda corpus: without_ends(corpus[:5], 0.2), True),
    "long-wrong-middle": Case(
        TIMIT, lambda corpus: [joined([*corpus[:40], *swapped(corpus[40:120], 1), *corpus[120:]])]
    ),
    "long-librispeech": Case(LIBRISPEECH, lambda corpus: [joined(corpus[70:])]),
    "long-griko": Case("griko-half", lambda corpus: [joined(corpus)]),
    "songs-with-chorus": Case(TIMIT, lambda corpus: as_songs(corpus[100:105] * 8, 0)),
    "songs-faint-music": Case(TIMIT, lambda corpus: as_songs(corpus[50:100], -15)),
    "an4-swapped-30": Case("an4", lambda corpus: swapped(corpus[::2], 0.3)),
    "librispeech-swapped-100": Case(LIBRISPEECH, lambda corpus: swapped(corpus[::2], 1)),
    "saved-long-swapped": Case(LIBRISPEECH, lambda corpus: [joined(swapped(corpus[:30], 1))], True),
    "saved-white-noise": Case(TIMIT, lambda corpus: with_noise(corpus[:30], None), True),
    "saved-librispeech": Case(LIBRISPEECH, uses_model=True),
    "saved-librispeech-long": Case(LIBRISPEECH, lambda corpus: [joined(corpus[:70])], True),
    "saved-asterisk": Case("asterisk-en", uses_model=True),
    "saved-swapped-30": Case(LIBRISPEECH, lambda corpus: swapped(corpus, 0.3), True),
}
