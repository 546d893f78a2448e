"""A recording's tiers: the user's own, then the words and phones of each speaker."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from retrellis.experiment.config import Config
from retrellis.experiment.outcome import Aligned
from retrellis.formats.eaf import read_eaf
from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import TextGrid, Tier, read_textgrid

_SHORTEST = 1e-9  # seconds; Praat drops an interval without length, and misreads those after it


def our_tiers(recording: Sequence[Aligned], config: Config) -> Iterator[Tier]:
    """A speaker whose utterances overlap each other gets a further pair of tiers, `NAME 2`."""
    lanes: dict[str, list[Aligned]] = {}
    for one in recording:
        names = (
            f"{one.item.place.tier}{f' {n}' * (n > 1)} - " if one.item.place else ""
            for n in count(1)
        )
        free = next(
            name for name in names if name not in lanes or lanes[name][-1].end <= one.start + 1e-3
        )
        lanes.setdefault(free, []).append(one)
    for prefix, own in sorted(lanes.items()):
        if config.utterance_tier:
            texts = (
                Interval(one.start, one.end, " ".join((one.utterance.text or "").split()))
                for one in own
            )
            yield Tier(f"{prefix}utterance", _in_turn(texts))
        for name in ("words", "phones"):
            intervals = (
                interval for one in own for interval in _labelled(one, name, config.silence_label)
            )
            yield Tier(prefix + name, _in_turn(intervals))


def textgrid(recording: Sequence[Aligned], config: Config) -> TextGrid:
    """It ends where the audio does."""
    ours, duration = list(our_tiers(recording, config)), recording[0].tiers.duration
    names = {tier.name for tier in ours}
    theirs = [tier for tier in _original_tiers(recording[0]) if tier.name not in names]
    return TextGrid(0, duration, [_within(tier, duration) for tier in (*theirs, *ours)])


def _original_tiers(one: Aligned) -> Sequence[Tier]:
    if one.item.place is None or one.item.place.transcript is None:
        return []
    if (path := Path(one.item.place.transcript)).suffix.lower() == ".eaf":
        return [Tier(tier.name, _in_turn(sorted(tier.intervals))) for tier in read_eaf(path)]
    return read_textgrid(path).tiers


def _labelled(one: Aligned, name: str, silence: str) -> Iterator[Interval]:
    reached = one.start
    for start, end, label, _ in [*getattr(one.tiers, name), (one.end, one.end, "", 0)]:
        if silence and start > reached:
            yield Interval(reached, start, silence)
        if label:
            yield Interval(start, end, label)
        reached = end


def _in_turn(intervals: Iterable[Interval]) -> list[Interval]:
    """Each starts no earlier than the one before it ends."""
    kept: list[Interval] = []
    for one in intervals:
        if one.end - (start := max(one.start, kept[-1].end) if kept else one.start) > _SHORTEST:
            kept.append(one._replace(start=start))
    return kept


def _within(tier: Tier, duration: float) -> Tier:
    """A label beyond the audio's end stays, squeezed in at the end."""
    if tier.is_points:
        points = ((min(max(one.start, 0), duration), one.label) for one in tier.intervals)
        return Tier(tier.name, [Interval(time, time, label) for time, label in points], True)
    kept, end = list[Interval](), duration
    for one in reversed(
        [one for one in tier.intervals if one.label or 0 <= one.start < one.end <= duration]
    ):
        stop = min(one.end, end)
        end = max(one.start if one.start < stop else stop - 1e-6, 0)
        kept += [Interval(end, stop, one.label)] * (stop > end)
    return Tier(tier.name, kept[::-1])
