"""Finding what a person should look at: doubtful sentences, and what a correction left alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from retrellis.align.alignment import AlignedInterval, AlignedSentence, Alignment
from retrellis.align.confidence import Verdict
from retrellis.align.results import AlignedUtterance, Results
from retrellis.corrections.constraints import Correction, within

_HEARD_DOUBTS = ("doubtful", "untranscribed")
_UNTOUCHED = "; its correction has the same words and phones there"


def doubts_in(alignment: Alignment) -> Iterator[tuple[Verdict, str]]:
    """Yield a verdict and the text of each doubtful sentence, or else the utterance's verdict."""
    doubted = [sentence for sentence in alignment.sentences if sentence.verdict in _HEARD_DOUBTS]
    if len(alignment.sentences) < 2 or not doubted:
        yield alignment.verdict, ""
        return
    framed = set()  # untranscribed speech inside a sentence is also that sentence's worst stretch
    for sentence in doubted:
        verdict = _verdict_of(sentence, alignment)
        if (verdict.start, verdict.end) not in framed:
            framed.add((verdict.start, verdict.end))
            yield verdict, sentence.text


def _verdict_of(sentence: AlignedSentence, alignment: Alignment) -> Verdict:
    """Frame the utterance's worst stretch if it lies here, and otherwise the weakest word."""
    assert sentence.start is not None and sentence.end is not None
    start, end, whole = sentence.start, sentence.end, alignment.verdict
    if start <= (whole.start + whole.end) / 2 <= end:
        return Verdict(True, sentence.doubt or whole.doubt, sentence.reason, whole.start, whole.end)
    if words := within(alignment.words, (start, end)):
        start, end, *_ = min(words, key=attrgetter("confidence"))
    return Verdict(True, sentence.doubt, sentence.reason, start, end)


def with_untouched_doubts(
    alignment: Alignment, correction: Correction, earlier: Alignment
) -> Alignment:
    """Keep the doubts of the `earlier`, uncorrected alignment where the labels are still the same.

    A whole TextGrid pins all its intervals, though the person may have looked at only one.
    """

    def is_untouched(start: float, end: float) -> bool:
        # A word that was skipped has no length, so the words that it lies between stand for it.
        words = [word for word in earlier.words if word.start <= end and word.end >= start]
        span = (min(start, words[0].start), max(end, words[-1].end)) if words else (start, end)
        return all(
            _labels(within(earlier.tier(tier), span)) in _labels(_near(alignment.tier(tier), span))
            for tier in ("words", "phones")
        )

    if not correction.pins_all or alignment.verdict.is_doubtful:
        return alignment
    verdicts = [verdict for verdict, _ in doubts_in(earlier) if verdict.is_doubtful]
    kept = [
        verdict._replace(reason=verdict.reason + _UNTOUCHED)
        for verdict in verdicts
        if is_untouched(verdict.start, verdict.end)
    ]
    if not kept:
        return alignment
    sentences = list(alignment.sentences)
    for at, sentence in enumerate(sentences):
        for verdict in kept:
            if (sentence.start or 0) < verdict.end and verdict.start < (sentence.end or 0):
                sentences[at] = replace(
                    sentence, verdict="doubtful", reason=verdict.reason, doubt=verdict.doubt
                )
    return replace(alignment, verdict=max(kept, key=attrgetter("doubt")), sentences=sentences)


class EarlierDoubts:
    """The doubtful alignments that utterances had before whole files pinned them."""

    def __init__(self, results: Results, uncorrected: Results | None) -> None:
        self.alignments: dict[str, Alignment] = {}  # by id
        self._corrections: dict[str, Correction] = {}
        if uncorrected is None:
            return
        pinned = results.corrections.wholly_pinned()
        for block in pinned.keys() & results.dataset.blocks.keys():
            corrections = results.corrections.of(block)
            for cut, _, alignment in uncorrected.by_block({block: pinned[block]}):
                if alignment.verdict.is_doubtful:
                    self.alignments[cut.id] = alignment
                    self._corrections[cut.id] = corrections[cut.id]

    def restore(self, aligned: AlignedUtterance) -> AlignedUtterance:
        """Give an utterance back the doubts that its correction did not touch."""
        id = aligned.cut.id
        if id not in self.alignments:
            return aligned
        judged = with_untouched_doubts(
            aligned.alignment, self._corrections[id], self.alignments[id]
        )
        return aligned._replace(alignment=judged)


def _near(intervals: Sequence[AlignedInterval], span: tuple[float, float]) -> list[AlignedInterval]:
    """Select the intervals within a second of a span, since their boundaries may have moved."""
    return list(within(intervals, (span[0] - 1, span[1] + 1)))


def _labels(intervals: Sequence[AlignedInterval]) -> str:
    """Join labels so that one sequence is in another just if its text is."""
    return "".join(f"\t{interval.label}\n" for interval in intervals)
