"""How far two sets of boundaries agree."""

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from retrellis.formats.intervals import Interval


def edge_errors(
    reference: Sequence[Interval], aligned: Sequence[Interval]
) -> Iterator[tuple[int, float]]:
    """Intervals are paired by edit distance on their labels. For the start and the end of each
    that has a partner: its place in the reference, and the aligned time less its own, in seconds.
    """
    for op in Levenshtein.opcodes([one.label for one in reference], [one.label for one in aligned]):
        if op.tag in ("equal", "replace"):
            for at, partner in zip(
                range(op.src_start, op.src_end), aligned[op.dest_start : op.dest_end], strict=False
            ):
                yield at, partner.start - reference[at].start
                yield at, partner.end - reference[at].end
