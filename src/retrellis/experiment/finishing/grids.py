"""A recording's tiers: the user's own, then the words and phones of each speaker."""

import math
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from retrellis.experiment.finishing.outcome import Aligned
from retrellis.experiment.settings.config import Config
from retrellis.formats.eaf import read_eaf
from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import TextGrid, Tier, read_textgrid

_SHORTEST = 1e-9  # seconds; Praat drops an interval without length, and misreads those after it


def our_tiers(recording: Sequence[Aligned], config: Config) -> Iterator[Tier]:
    for lane in sorted({one.item.lane for one in recording}):
        own = [one for one in recording if one.item.lane == lane]
        if config.utterance_tier:
            texts = (
                Interval(one.start, one.end, " ".join((one.utterance.text or "").split()))
                for one in own
            )
            yield Tier(f"{lane}utterance", _in_turn(texts))
        for name in ("words", "phones"):
            yield Tier(lane + name, _with_silences(_joined(own, name), own, config.silence_label))


def textgrid(recording: Sequence[Aligned], config: Config) -> TextGrid:
    """It ends where the audio does."""
    ours, duration = list(our_tiers(recording, config)), recording[0].tiers.duration
    names = {tier.name for tier in ours}
    theirs = [tier for tier in _original_tiers(recording[0]) if tier.name not in names]
    return TextGrid(0, duration, [_within(tier, duration) for tier in (*theirs, *ours)])


def _original_tiers(one: Aligned) -> Iterator[Tier]:
    """ELAN allows overlaps in a tier, and Praat does not; they go to a further tier."""
    if one.item.place is None or one.item.place.transcript is None:
        return
    if (path := Path(one.item.place.transcript)).suffix.lower() != ".eaf":
        yield from read_textgrid(path).tiers
        return
    for tier in read_eaf(path):
        lanes: list[list[Interval]] = [[]]
        for interval in sorted(tier.intervals):
            free = (lane for lane in lanes if not lane or lane[-1].end <= interval.start)
            if (lane := next(free, None)) is None:
                lanes.append([interval])
            else:
                lane.append(interval)
        for number, lane in enumerate(lanes, 1):
            yield Tier(tier.name + f" {number}" * (number > 1), _in_turn(lane))


def _joined(utterances: Sequence[Aligned], tier: str) -> list[Interval]:
    """Only a pinned interval can start before its utterance, so the one before gives way."""
    joined: list[Interval] = []
    for one in utterances:
        for start, end, label, _ in getattr(one.tiers, tier):
            if start < one.start and joined and joined[-1].start < start < joined[-1].end:
                joined[-1] = joined[-1]._replace(end=start)
            joined.append(Interval(start, end, label))
    return _in_turn(joined)


def _with_silences(
    intervals: list[Interval], utterances: Sequence[Aligned], label: str
) -> list[Interval]:
    """Only inside the utterances, since nobody knows what lies between them."""
    edges, gaps = [-math.inf, *(time for one in intervals for time in one[:2]), math.inf], []
    for one in utterances if label else ():
        for at in range(bisect(edges, one.start) // 2 * 2, bisect(edges, one.end), 2):
            gaps.append(Interval(max(edges[at], one.start), min(edges[at + 1], one.end), label))
    return _in_turn(sorted(intervals + gaps))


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
    wanted = [one for one in tier.intervals if one.label or 0 <= one.start < one.end <= duration]
    for one in reversed(wanted):
        stop = min(one.end, end)
        end = max(one.start if one.start < stop else stop - 1e-6, 0)
        if stop > end:
            kept.append(Interval(end, stop, one.label))
    return Tier(tier.name, kept[::-1])
