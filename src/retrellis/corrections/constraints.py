"""A person's correction of one utterance: what it pins, and what it leaves to the model."""

from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, groupby, islice, pairwise
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from rapidfuzz.distance import Levenshtein

from retrellis.arrays import Doubles
from retrellis.corpus.sentences import Sentence
from retrellis.corrections.matching import (
    TimeSpan,
    absent_sentences,
    find_leading,
    locate,
    match_places,
    pair_words,
)
from retrellis.findings import Finding
from retrellis.formats.intervals import Interval
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.lexicon.lexicon import GARBAGE, Lexicon
from retrellis.lexicon.text_normalisation import split_words

_AnyInterval = TypeVar("_AnyInterval", bound=tuple[Any, ...])  # it begins with a start and an end

SAME_TIME = 1e-6  # seconds; Praat's boundaries may differ by less
_MOST_WORDS = 0.8  # of the transcript; a tier with fewer holds only what was checked
_MANY_UNCHECKED = 20  # words; a tier with so many beside the checked ones holds all that was said
_NO_ROOM = 0.01  # seconds between checked spans, in which nothing can have been said


class Constraint(BaseModel):
    kind: Literal["free", "words", "phones"]  # what is pinned: its ends alone, or these too
    times: list[float]  # its start and end, and between them the boundaries of pinned phones
    words: list[int]  # positions in the transcript; for pinned phones, that of each one's word
    phones: list[int] = []


class Correction(BaseModel):
    words: list[str]  # the transcript's, with the person's in their place where they are pinned
    constraints: list[Constraint]  # they tile the utterance
    checked: list[TimeSpan]
    given_words: list[Interval]  # those in the checked spans, exactly as the person gave them
    given_positions: list[int] = []  # that of each given word's first token, in `words`
    origins: list[int | None] = []  # the transcript's word that each stands for; None if added
    leading: list[int] = []  # the positions of the added words that go with the word after them
    retyped: list[int] = []  # the positions of the words that the person typed, but did not pin
    left_out: list[TimeSpan] = []  # among the checked spans; they are pinned as garbage
    left_out_words: dict[int, TimeSpan] = {}  # by their places in the transcript
    pins_all: bool = False  # the file marks nothing as checked, so some of it may be untouched

    def anchors(self) -> list[int]:
        """Give the place of the transcript's word that each word stands for, or was added to."""
        anchors, place, leading = [], 0, set(self.leading)
        for origin in self.origins:
            place = place if origin is None else origin
            anchors.append(place)
        for at in reversed(range(len(anchors) - 1)):
            if at in leading:
                anchors[at] = anchors[at + 1]
        return anchors

    def is_pinned(self, times: Doubles) -> NDArray[np.bool_]:
        """Mark which of these boundaries the person placed, inside a checked span."""
        given = [time for part in self.constraints if part.kind != "free" for time in part.times]
        return np.isin(times, given) & ~np.isin(times, self.checked)


@dataclass(frozen=True)
class Corrections:
    """All the corrections of a dataset. By default there are none."""

    blocks: Mapping[str, Mapping[str, Correction]] = field(default_factory=dict)  # then by id
    new_phones: Sequence[str] = ()  # which the phoneset lacks; their numbers follow its own
    count: int = 0  # of utterances
    findings: Sequence[Finding] = ()
    digest: str | None = None  # of the files that gave them

    def of(self, block: str) -> Mapping[str, Correction]:
        return self.blocks.get(block, {})

    def wholly_pinned(self) -> dict[str, set[str]]:
        """List, by block, the utterances whose files pin everything."""
        found = {
            block: {id for id, correction in corrections.items() if correction.pins_all}
            for block, corrections in self.blocks.items()
        }
        return {block: ids for block, ids in found.items() if ids}


class _Token(NamedTuple):
    """A word of the corrected text."""

    text: str
    origin: int | None  # the place of the transcript's word that it stands for
    is_retyped: bool = False
    is_leading: bool = False  # it was added, and goes with the word after it


class ManualTiers(NamedTuple):
    """A person's intervals, in order and without silences, timed from the utterance's start."""

    words: Sequence[Interval]
    phones: Sequence[Interval]
    checked: Sequence[Interval] | None  # None pins everything
    retyped: Sequence[Interval] = ()  # where the words replace the transcript's, but are not pinned
    left_out: Sequence[Interval] = ()

    @property
    def is_empty(self) -> bool:
        if self.retyped or self.left_out:
            return False
        return not (self.words or self.phones) if self.checked is None else not self.checked


def make_correction(
    given: ManualTiers,
    transcript: Sequence[str],
    duration: float,
    lexicon: Lexicon | None,
    phone_id: Callable[[str], int],
    sentences: Sequence[Sentence] = (),
) -> Correction:
    """Turn a person's tiers into constraints, or raise ValueError with the problem.

    `phone_id` gives a phone's number, and that of silence for the empty label.
    """
    if not given.words and lexicon is not None:
        given = given._replace(words=_infer_words(given.phones, transcript, lexicon))
    intervals = [*given.words, *given.phones]
    start = min([0, *(interval.start for interval in intervals)])
    end = max([duration, *(interval.end for interval in intervals)])
    left_out = _widen(given.left_out, intervals, (start, end))
    if not given.words and transcript and left_out not in ([], [(start, end)]):
        raise ValueError("only a part of it is left out, so it needs its `words` tier too")
    retyped = _widen([*given.retyped, *given.left_out], intervals, (start, end))
    text, left_out_words = _retype(transcript, sentences, given.words, retyped, left_out, lexicon)
    transcript = [token.text for token in text]
    given = _as_garbage(given, left_out)
    words, tokens = given.words, _tokenise(given.words, lexicon)
    checked = [(start, end)]
    if given.checked is not None:
        checked = _widen(given.checked, [*words, *given.phones], (start, end))
    ranges = [index_range(words, span) for span in checked]

    # Find the part of the transcript that each checked span replaces.
    flat = [token for word in tokens for token in word]
    firsts = np.cumsum([0, *map(len, tokens)]).tolist()
    pauses = _pauses(words, tokens)
    num_unchecked = len(words) - sum(stop - first for first, stop in ranges)
    has_all = given.checked is None or len(flat) >= _MOST_WORDS * len(transcript)
    has_all = has_all or num_unchecked >= _MANY_UNCHECKED
    earliest, latest = match_places(flat, transcript)
    replaced = []
    for (first, stop), span in zip(ranges, checked, strict=True):
        if first == stop and (has_all or words):
            replaced.append((earliest[firsts[first]], earliest[firsts[stop]]))
        elif has_all:
            replaced.append((latest[firsts[first]], earliest[firsts[stop]]))
        else:
            replaced.append(locate(flat[firsts[first] : firsts[stop]], transcript, span, duration))

    correction = Correction(
        words=[],
        constraints=[],
        checked=checked,
        given_words=[],
        left_out=left_out,
        left_out_words=left_out_words,
        pins_all=given.checked is None,
    )

    def append_words(added: Sequence[_Token]) -> list[int]:
        correction.words += [token.text for token in added]
        correction.origins += [token.origin for token in added]
        positions = list(range(len(correction.words) - len(added), len(correction.words)))
        correction.leading += compress(positions, (token.is_leading for token in added))
        return positions

    def leave_free(span: TimeSpan, part: slice) -> None:
        if span[1] > span[0]:
            positions = append_words(text[part])
            correction.retyped += compress(positions, (token.is_retyped for token in text[part]))
            correction.constraints.append(
                Constraint(kind="free", times=list(span), words=positions)
            )

    reached, taken = start, 0
    for span, (first, stop), (until, resume) in zip(checked, ranges, replaced, strict=True):
        leave_free((reached, span[0]), slice(taken, until))
        part, old = slice(firsts[first], firsts[stop]), text[max(until, taken) : resume]
        new = iter(_replacing(flat[part], pauses[part.start : part.stop + 1], old))
        pinned = [
            (words[at], append_words(list(islice(new, len(tokens[at])))))
            for at in range(first, stop)
        ]
        correction.constraints += _pin(span, pinned, within(given.phones, span), phone_id)
        correction.given_words += words[first:stop]
        correction.given_positions += [positions[0] for _, positions in pinned]
        reached, taken = span[1], max(resume, until, taken)
    leave_free((reached, end), slice(taken, None))
    return correction


def _tokenise(words: Sequence[Interval], lexicon: Lexicon | None) -> list[list[str]]:
    """Split each label into words. One that holds none stays as it is."""
    if lexicon is None:
        return [[word.label] for word in words]
    return [split_words(word.label, lexicon) or [word.label] for word in words]


def _pauses(words: Sequence[Interval], tokens: Sequence[Sequence[str]]) -> list[float]:
    """Give the seconds of silence before each token, and after the last. The ends have none."""
    pauses = []
    for at, (word, parts) in enumerate(zip(words, tokens, strict=True)):
        pauses += [word.start - words[at - 1].end if at else 0.0, *[0.0] * (len(parts) - 1)]
    return [*pauses, 0.0]


def _replacing(
    words: Sequence[str],
    pauses: Sequence[float],
    old: Sequence[_Token],
    absent: Container[int | None] = (),
) -> list[_Token]:
    """Give a person's words the origins of those that they replace, the `absent` origins last."""
    unlikely = {at for at, token in enumerate(old) if token.origin in absent}
    places = pair_words(words, [token.text for token in old], unlikely)
    leading = find_leading([place is None for place in places], pauses)
    return [
        _Token(word, None, is_leading=at in leading)
        if place is None
        else _Token(word, old[place].origin, is_leading=old[place].is_leading)
        for at, (word, place) in enumerate(zip(words, places, strict=True))
    ]


def _retype(
    transcript: Sequence[str],
    sentences: Sequence[Sentence],
    words: Sequence[Interval],
    spans: Sequence[TimeSpan],
    left_out: Sequence[TimeSpan],
    lexicon: Lexicon | None,
) -> tuple[list[_Token], dict[int, TimeSpan]]:
    """Put the person's words in these spans, less those left out, in place of the transcript's.

    Returns the new text, and the times of the transcript's words that were left out.
    """
    text = [_Token(word, at) for at, word in enumerate(transcript)]
    times: dict[int, TimeSpan] = {}
    if not spans:
        return text, times
    if left_out and not words:  # then all of it is left out, and its words share the time
        return [], dict(enumerate(pairwise(np.linspace(*left_out[0], len(text) + 1).tolist())))
    tokens = _tokenise(words, lexicon)
    flat = [token for word in tokens for token in word]
    firsts = np.cumsum([0, *map(len, tokens)]).tolist()
    earliest, latest = match_places(flat, transcript)
    absent, pauses = absent_sentences(flat, transcript, sentences), _pauses(words, tokens)
    dropped = {at for span in left_out for at in range(*index_range(words, span))}
    limit = len(transcript)
    for span in reversed(spans):
        first, stop = index_range(words, span)
        start, end = earliest[firsts[first]], min(latest[firsts[stop]], limit)
        # Unspoken sentences beside what is left out are not left out with it.
        while first in dropped and start < min(latest[firsts[first]], end) and start in absent:
            start += 1
        while (
            stop - 1 in dropped and end > max(earliest[firsts[stop]], start) and end - 1 in absent
        ):
            end -= 1
        owners = [at for at in range(first, stop) for _ in tokens[at]]
        part = slice(firsts[first], firsts[stop])
        new = _replacing(flat[part], pauses[part.start : part.stop + 1], text[start:end], absent)
        kept = []
        for at, token in zip(owners, new, strict=True):
            if at not in dropped:
                kept.append(token._replace(is_retyped=True))
            elif token.origin is not None:
                times[token.origin] = words[at][:2]
        text[start:end] = kept
        limit = start
    return text, times


def _as_garbage(given: ManualTiers, spans: Sequence[TimeSpan]) -> ManualTiers:
    """Pin these spans as garbage under no word, from which nothing is learnt."""
    garbage = [Interval(*span, GARBAGE) for span in spans]
    return given._replace(
        words=outside(given.words, spans),
        phones=sorted([*outside(given.phones, spans), *garbage]),
        checked=None if given.checked is None else [*given.checked, *garbage],
    )


def outside(intervals: Sequence[_AnyInterval], spans: Sequence[TimeSpan]) -> list[_AnyInterval]:
    """Select the intervals whose middles lie in none of the spans, which are in order."""
    kept, reached = list[_AnyInterval](), 0
    for span in spans:
        first, stop = index_range(intervals, span)
        kept += intervals[reached:first]
        reached = stop
    return [*kept, *intervals[reached:]]


def within(intervals: Sequence[_AnyInterval], span: TimeSpan) -> Sequence[_AnyInterval]:
    """Select the intervals whose middles lie in the span."""
    return intervals[slice(*index_range(intervals, span))]


def index_range(intervals: Sequence[_AnyInterval], span: TimeSpan) -> tuple[int, int]:
    """Give the first place, and the stop, of the intervals whose middles lie in the span."""

    def middle(interval: _AnyInterval) -> float:
        return float(interval[0] + interval[1]) / 2

    return bisect_left(intervals, span[0], key=middle), bisect_left(intervals, span[1], key=middle)


def _widen(
    checked: Sequence[Interval], intervals: Sequence[Interval], whole: TimeSpan
) -> list[TimeSpan]:
    """Widen the checked intervals until none cuts through a word or a phone."""
    if not checked:
        return []
    times = np.unique([*whole, *(time for one in (*intervals, *checked) for time in one[:2])])
    is_inside = np.zeros(len(times), bool)
    for start, end, _ in intervals:
        is_inside[np.searchsorted(times, start, "right") : np.searchsorted(times, end)] = True
    cuts, spans = times[~is_inside], list[TimeSpan]()
    for interval in sorted(checked):
        start, end = max(interval.start, whole[0]), min(interval.end, whole[1])
        if end - start <= 2 * SAME_TIME:
            continue
        start = float(cuts[np.searchsorted(cuts, start + SAME_TIME) - 1])
        end = float(cuts[np.searchsorted(cuts, end - SAME_TIME)])
        if start < whole[0] + _NO_ROOM:
            start = whole[0]
        if end > whole[1] - _NO_ROOM:
            end = whole[1]
        if spans and start < spans[-1][1] + _NO_ROOM:
            start, previous_end = spans.pop()
            end = max(end, previous_end)
        spans.append((start, end))
    return spans


class _Tile(NamedTuple):
    interval: Interval
    words: list[int]
    is_phone: bool


def _pin(
    span: TimeSpan,
    words: Sequence[tuple[Interval, list[int]]],
    phones: Sequence[Interval],
    phone_id: Callable[[str], int],
) -> Iterator[Constraint]:
    """Tile a checked span. A word without phones leaves them to the model, and a gap is silence."""
    owners, tiles = [NO_WORD] * len(phones), list[_Tile]()
    for word, positions in words:
        first, stop = index_range(phones, word[:2])
        owners[first:stop] = [positions[0]] * (stop - first)
        start = max(word.start, phones[first - 1].end) if first else word.start
        end = min(word.end, phones[stop].start) if stop < len(phones) else word.end
        if first == stop and start < end:
            tiles.append(_Tile(Interval(start, end, word.label), positions, is_phone=False))
    tiles += [_Tile(phone, [owner], True) for phone, owner in zip(phones, owners, strict=True)]
    tiles.sort()
    gaps = zip(
        [span[0], *(tile.interval.end for tile in tiles)],
        [*(tile.interval.start for tile in tiles), span[1]],
        strict=True,
    )
    tiles += [_Tile(Interval(a, b, ""), [NO_WORD], True) for a, b in gaps if b > a + SAME_TIME]
    for are_phones, group in groupby(sorted(tiles), key=attrgetter("is_phone")):
        run = list(group)
        if are_phones:
            yield Constraint(
                kind="phones",
                times=[*(tile.interval.start for tile in run), run[-1].interval.end],
                words=[tile.words[0] for tile in run],
                phones=[phone_id(tile.interval.label) for tile in run],
            )
        else:
            for interval, positions, _ in run:
                yield Constraint(kind="words", times=list(interval[:2]), words=positions)


def _infer_words(
    phones: Sequence[Interval], transcript: Sequence[str], lexicon: Lexicon
) -> list[Interval]:
    """Lay the transcript's words over the phones that are most like their pronunciations."""
    if not transcript:
        return []
    labels = [phone.label for phone in phones]
    choices = [
        [list(variant) for variant, _ in lexicon.pronounce(word)] or [["", ""]]
        for word in transcript
    ]
    members: list[list[int]] = [[] for _ in transcript]  # each word's phones
    for _ in range(2):  # the second time, with the variants that fitted best
        chosen = [
            min(variants, key=partial(Levenshtein.distance, [labels[at] for at in places]))
            for variants, places in zip(choices, members, strict=True)
        ]
        owners = [word for word, variant in enumerate(chosen) for _ in variant]
        members = [[] for _ in transcript]
        for op in Levenshtein.opcodes(labels, [phone for variant in chosen for phone in variant]):
            has_paused = False  # a phone that no word has goes with the word before, until a pause
            for step, at in enumerate(range(op.src_start, op.src_end)):
                has_paused |= at > 0 and phones[at].start > phones[at - 1].end + SAME_TIME
                place = op.dest_start + (has_paused - 1 if op.tag == "delete" else step)
                members[owners[min(max(place, 0), len(owners) - 1)]].append(at)
    return [
        Interval(phones[places[0]].start, phones[places[-1]].end, word)
        for word, places in zip(transcript, members, strict=True)
        if places
    ]
