"""Writing a recording's TextGrid and ELAN file: the user's own tiers, then words and phones."""

import math
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from retrellis.align.alignment import TIERS, AlignedTurn
from retrellis.align.results import AlignedUtterance
from retrellis.corpus.kept_tiers import combine, read_user_tiers, remove_overlaps, speaker_ranks
from retrellis.corpus.utterance import AudioSpan
from retrellis.export.settings import ExportSettings
from retrellis.file_names import relative_name
from retrellis.formats.eaf import add_tiers
from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import Tier, format_textgrid


def recording_files(
    recording: Sequence[AlignedUtterance], folder: Path, settings: ExportSettings
) -> Iterator[tuple[str, bytes]]:
    """Yield the suffix and content of each file for a recording, which is to lie below `folder`.

    The utterances are in the order of time.
    """
    _, utterance, alignment = recording[0]
    place, source = utterance.place, utterance.source
    user_tiers = []
    transcript = Path(place.transcript) if place and place.transcript else None
    if transcript and isinstance(source, AudioSpan):
        user_tiers = read_user_tiers(transcript, Path(source.path).name, source.praat_clock)
    ours = list(_our_tiers(recording, speaker_ranks(user_tiers), settings))
    grid = combine(user_tiers, ours, alignment.duration, alignment.praat_clock)
    yield ".TextGrid", format_textgrid(grid).encode()
    if transcript and transcript.suffix.lower() == ".eaf" and isinstance(source, AudioSpan):
        url = relative_name(source.path, folder / Path(recording[0].recording).parent)
        yield ".eaf", add_tiers(transcript.read_bytes(), ours, audio_url=url)


def turn_text(aligned: AlignedUtterance, turn: AlignedTurn) -> str | None:
    """Give a turn's text as it was typed, without speakers' labels or the times of cues."""
    is_retyped = any(word.offsets is None for word in turn.words)
    if len(aligned.alignment.speakers) < 2 and not (is_retyped and aligned.alignment.sentences):
        return aligned.utterance.spoken_text
    numbers = dict.fromkeys(word.sentence for word in turn.words)
    return " ".join(aligned.alignment.sentences[number].text for number in numbers)


def _our_tiers(
    recording: Sequence[AlignedUtterance], ranks: Mapping[str, int], settings: ExportSettings
) -> Iterator[Tier]:
    """Make the tiers in a player's time. The speakers come in the user's order."""

    def order(aligned: AlignedUtterance) -> tuple[int, str]:
        cut = aligned.cut
        return ranks.get(cut.place.tier if cut.place else "", 0), cut.tier_prefix

    by_prefix: dict[str, list[tuple[str, AlignedTurn]]] = {}  # the turns, each after its text
    for aligned in sorted(recording, key=order):
        speakers = aligned.alignment.speakers
        prefixes = {name: f"{name} - " for name in speakers} if len(speakers) > 1 else {}
        for prefix in prefixes.values():
            by_prefix.setdefault(prefix, [])
        for turn in aligned.alignment.turns():
            prefix = prefixes.get(turn.speaker, aligned.cut.tier_prefix)
            by_prefix.setdefault(prefix, []).append((turn_text(aligned, turn) or "", turn))
    for prefix, said in by_prefix.items():
        said.sort(key=lambda pair: pair[1].start)
        if settings.utterance_tier:
            texts = (Interval(turn.start, turn.end, " ".join(text.split())) for text, turn in said)
            yield Tier(f"{prefix}utterance", remove_overlaps(texts))
        turns = [turn for _, turn in said]
        for name in TIERS:
            intervals = _join(turns, name)
            if settings.silence_label:
                intervals = _fill_silences(intervals, turns, settings.silence_label)
            yield Tier(prefix + name, intervals)


def _join(turns: Sequence[AlignedTurn], tier: str) -> list[Interval]:
    """Join a speaker's intervals. A pinned one may start early, and the one before gives way."""
    joined: list[Interval] = []
    for turn in turns:
        for start, end, label, _ in turn.tier(tier):
            if start < turn.start and joined and joined[-1].start < start < joined[-1].end:
                joined[-1] = joined[-1]._replace(end=start)
            joined.append(Interval(start, end, label))
    return remove_overlaps(joined)


def _fill_silences(
    intervals: list[Interval], turns: Sequence[AlignedTurn], label: str
) -> list[Interval]:
    """Label the gaps inside the turns. Nobody knows what lies between those."""
    times = [-math.inf, *(time for interval in intervals for time in interval[:2]), math.inf]
    gaps = []
    for turn in turns:
        for at in range(bisect(times, turn.start) // 2 * 2, bisect(times, turn.end), 2):
            gaps.append(Interval(max(times[at], turn.start), min(times[at + 1], turn.end), label))
    return remove_overlaps(sorted(intervals + gaps))
