"""A person's correction of one utterance: what it pins, and what it leaves to the model."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from rapidfuzz.distance import Levenshtein

from retrellis.alignment.record import Alignment
from retrellis.alignment.task import Piece
from retrellis.alignment.tiers import Segment, Tiers
from retrellis.corpus.lexicon import Lexicon
from retrellis.corpus.text import lookup_key, split_words
from retrellis.formats.intervals import Interval
from retrellis.hmm.phone_graph import NO_WORD, PhoneGraph, sequence_graph

_Timed = TypeVar("_Timed", Interval, Segment)
Span = tuple[float, float]  # seconds

_SAME_TIME = 1e-6  # seconds; Praat's edges may differ by less
_MOST_WORDS = 0.8  # of the transcript; a tier with fewer holds only what was checked
_NO_ROOM = 0.01  # seconds between checked stretches, in which nothing can have been said


class Stretch(BaseModel):
    kind: Literal["free", "words", "phones"]  # what is pinned: its ends alone, or these too
    times: list[float]  # its start and end, and between them the edges of pinned phones
    words: list[int]  # positions; for pinned phones, that of each one's word
    phones: list[int] = []


class Correction(BaseModel):
    words: list[str]  # the transcript's, with the person's in their place where they are pinned
    stretches: list[Stretch]  # they tile the utterance
    checked: list[Span]
    shown: list[Interval]  # the words in those, as given

    def pieces(self, graph_of: Callable[[Stretch], PhoneGraph]) -> list[Piece]:
        return [
            Piece(
                one.times[0],
                one.times[-1],
                sequence_graph(np.array(one.phones), np.array(one.words)),
                np.array(one.times),
            )
            if one.kind == "phones"
            else Piece(one.times[0], one.times[-1], graph_of(one))
            for one in self.stretches
        ]

    def loosened(self, alignment: Alignment) -> list[Piece]:
        """The phones of its `alignment`, with only the ends of the checked stretches pinned."""
        cuts = np.unique(
            [
                0,
                *np.searchsorted(alignment.times, np.ravel(self.checked) - _SAME_TIME),
                len(alignment.phones),
            ]
        )
        return [
            Piece(
                alignment.times[first],
                alignment.times[stop],
                sequence_graph(alignment.phones[first:stop], alignment.words[first:stop]),
            )
            for first, stop in pairwise(cuts)
        ]

    def is_pinned(self, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of these edges the person placed, inside a checked stretch."""
        given = [time for one in self.stretches if one.kind != "free" for time in one.times]
        return np.isin(times, given) & ~np.isin(times, self.checked)

    def laid_over(self, tiers: Tiers) -> Tiers:
        """A given word keeps its label and times, even where they are not its phones'."""
        inside = {one for span in self.checked for one in within(tiers.words, span)}
        ours = [one for one in tiers.words if one not in inside]
        return tiers._replace(words=sorted(ours + [Segment(*one, 1.0) for one in self.shown]))


class Given(NamedTuple):
    """In seconds from the utterance's start, in order, and without silences."""

    words: Sequence[Interval]
    phones: Sequence[Interval]
    checked: Sequence[Interval] | None  # None pins everything


def make_correction(
    given: Given,
    transcript: Sequence[str],
    duration: float,
    lexicon: Lexicon | None,
    number: Callable[[str], int],
) -> Correction:
    """`number` gives a phone's, and that of silence for the empty label. Raises ValueError."""
    listed = given.words or (_words_of(given.phones, transcript, lexicon) if lexicon else [])
    spelt = [(split_words(one.label, lexicon) if lexicon else []) or [one.label] for one in listed]
    firsts = np.cumsum([0, *map(len, spelt)]).tolist()
    tokens = [token for own in spelt for token in own]
    whole = (
        min([0, *(one.start for one in (*listed, *given.phones))]),
        max([duration, *(one.end for one in (*listed, *given.phones))]),
    )
    checked = (
        [whole] if given.checked is None else _widened(given.checked, [listed, given.phones], whole)
    )
    correction = Correction(words=[], stretches=[], checked=checked, shown=[])
    reached, taken = whole[0], 0

    def say(words: Sequence[str]) -> list[int]:
        correction.words += words
        return list(range(len(correction.words) - len(words), len(correction.words)))

    ranges = [_indices(listed, span) for span in checked]
    if given.checked is None or len(tokens) >= _MOST_WORDS * len(transcript):
        earliest, latest = _places(tokens, transcript)
        replaced = [
            ((latest if stop > first else earliest)[firsts[first]], earliest[firsts[stop]])
            for first, stop in ranges
        ]
    else:
        replaced = [
            _locate(tokens[firsts[first] : firsts[stop]], transcript, span, duration)
            for (first, stop), span in zip(ranges, checked, strict=True)
        ]
    closing = (whole[1], whole[1]), (0, 0), (len(transcript), 0)
    for span, (first, stop), (until, resume) in [
        *zip(checked, ranges, replaced, strict=True),
        closing,
    ]:
        if span[0] > reached:
            free = say(transcript[taken:until])
            correction.stretches.append(Stretch(kind="free", times=[reached, span[0]], words=free))
        words = [(listed[at], say(spelt[at])) for at in range(first, stop)]
        correction.stretches += _pinned(span, words, within(given.phones, span), number)
        correction.shown += listed[first:stop]
        reached, taken = span[1], max(resume, until, taken)
    return correction


def _indices(intervals: Sequence[_Timed], span: Span) -> tuple[int, int]:
    """Of those whose middles lie in the span."""
    first, stop = (
        bisect_left(intervals, time, key=lambda one: (one[0] + one[1]) / 2) for time in span
    )
    return first, stop


def within(intervals: Sequence[_Timed], span: Span) -> Sequence[_Timed]:
    return intervals[slice(*_indices(intervals, span))]


def _widened(
    checked: Sequence[Interval], tiers: Sequence[Sequence[Interval]], whole: Span
) -> list[Span]:
    """So that none cuts through a word or phone."""
    edges = np.unique(
        [*whole, *(time for tier in (*tiers, checked) for one in tier for time in one[:2])]
    )
    depth = np.zeros(len(edges) + 1)
    for start, end, _ in (one for tier in tiers for one in tier):
        depth[np.searchsorted(edges, start, "right") : np.searchsorted(edges, end)] = 1
    cuts, spans = edges[depth[:-1] == 0], list[Span]()
    for one in checked:
        start, end = max(one.start, whole[0]), min(one.end, whole[1])
        if end - start > 2 * _SAME_TIME:
            start = float(cuts[np.searchsorted(cuts, start + _SAME_TIME) - 1])
            end = float(cuts[np.searchsorted(cuts, end - _SAME_TIME)])
            start, end = (
                whole[0] if start < whole[0] + _NO_ROOM else start,
                whole[1] if end > whole[1] - _NO_ROOM else end,
            )
            if spans and start < spans[-1][1] + _NO_ROOM:
                start, end = spans[-1][0], max(end, spans.pop()[1])
            spans.append((start, end))
    return spans


def _places(tokens: Sequence[str], transcript: Sequence[str]) -> tuple[list[int], list[int]]:
    """For each place between the tokens, its earliest and its latest place in the transcript."""
    earliest, latest = [0] * (len(tokens) + 1), [0] * (len(tokens) + 1)
    for op in Levenshtein.opcodes(
        *([lookup_key(word) for word in one] for one in (tokens, transcript))
    ):
        for step, at in enumerate(range(op.src_start, op.src_end), 1):
            earliest[at + 1] = latest[at + 1] = min(op.dest_start + step, op.dest_end)
        latest[op.src_end] = op.dest_end
    return earliest, latest


def _locate(
    tokens: Sequence[str], transcript: Sequence[str], span: Span, duration: float
) -> tuple[int, int]:
    """The part of the transcript that is most like the tokens, and of such the nearest in time."""
    said, written = ([lookup_key(word) for word in one] for one in (tokens, transcript))
    middle, size = sum(span) / 2 / duration * len(written), len(said)

    def cost(part: tuple[int, int]) -> tuple[int, int, float]:
        distance = Levenshtein.distance(said, written[slice(*part)])
        return distance, abs(part[1] - part[0] - size), abs(sum(part) / 2 - middle)

    first, stop = min(((at, at + size) for at in range(len(written) - size + 1)), key=cost)
    stop = min(((first, at) for at in range(first, min(stop + size, len(written)) + 1)), key=cost)[
        1
    ]
    part = min(((at, stop) for at in range(max(first - size, 0), stop + 1)), key=cost)
    if cost(part)[0] >= size:
        raise ValueError(
            f"nothing checked from {span[0]:g} to {span[1]:g} s is in its transcript, so its place "
            "there is unknown; keep the other words in the `words` tier too"
        )
    return part


def _pinned(
    span: Span,
    words: Sequence[tuple[Interval, list[int]]],
    phones: Sequence[Interval],
    number: Callable[[str], int],
) -> Iterator[Stretch]:
    """A word without phones leaves them to the model. What has no label is silence."""
    owners, parts = [NO_WORD] * len(phones), list[tuple[Interval, list[int], bool]]()
    for word, positions in words:
        first, stop = _indices(phones, word[:2])
        owners[first:stop] = [positions[0]] * (stop - first)
        start = max(word.start, phones[first - 1].end) if first else word.start
        end = min(word.end, phones[stop].start) if stop < len(phones) else word.end
        if first == stop and start < end:
            parts.append((Interval(start, end, word.label), positions, False))
    parts += [(phone, [owner], True) for phone, owner in zip(phones, owners, strict=True)]
    tiled, reached = list[tuple[Interval, list[int], bool]](), span[0]
    for part in [*sorted(parts), (Interval(span[1], span[1], ""), [NO_WORD], True)]:
        if part[0].start > reached + _SAME_TIME:
            tiled.append((Interval(reached, part[0].start, ""), [NO_WORD], True))
        tiled.append(part)
        reached = part[0].end
    for are_phones, group in groupby(tiled[:-1], key=lambda part: part[2]):
        intervals, positions_of, _ = zip(*group, strict=True)
        if are_phones:
            times = [*(one.start for one in intervals), intervals[-1].end]
            numbers = [number(one.label) for one in intervals]
            yield Stretch(
                kind="phones", times=times, words=[own[0] for own in positions_of], phones=numbers
            )
        else:
            for one, own in zip(intervals, positions_of, strict=True):
                yield Stretch(kind="words", times=[one.start, one.end], words=own)


def _words_of(
    phones: Sequence[Interval], transcript: Sequence[str], lexicon: Lexicon
) -> list[Interval]:
    """The transcript's words over the phones that are most like their pronunciations."""
    labels = [phone.label for phone in phones]
    choices = [
        [list(own) for own, _ in lexicon.pronounce(word)] or [["", ""]] for word in transcript
    ]
    said: list[list[int]] = [[] for _ in transcript]
    for _ in range(2 if transcript else 0):  # the second time, with the variants that fitted best
        chosen = [
            min(variants, key=partial(Levenshtein.distance, [labels[at] for at in own]))
            for variants, own in zip(choices, said, strict=True)
        ]
        owners = [word for word, variant in enumerate(chosen) for _ in variant]
        said = [[] for _ in transcript]
        for op in Levenshtein.opcodes(labels, [phone for variant in chosen for phone in variant]):
            is_later = False  # a phone that no word has goes with the one before, until a pause
            for step, at in enumerate(range(op.src_start, op.src_end)):
                is_later |= at > 0 and phones[at].start > phones[at - 1].end + _SAME_TIME
                place = op.dest_start + (is_later - 1 if op.tag == "delete" else step)
                said[owners[min(max(place, 0), len(owners) - 1)]].append(at)
    return [
        Interval(phones[own[0]].start, phones[own[-1]].end, word)
        for word, own in zip(transcript, said, strict=True)
        if own
    ]
