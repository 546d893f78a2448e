"""What may have been said, as a graph of phones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NO_WORD = -1
START = -1  # the source of the arcs by which a path may begin


class Variant(NamedTuple):
    """One pronunciation of a word."""

    phones: Sequence[int]
    log_weight: float = 0.0


@dataclass(frozen=True, eq=False)
class PhoneGraph:
    """Phones are nodes. Every arc runs from a lower node to a higher one, or from START."""

    phones: NDArray[np.int64]  # (nodes,)
    words: NDArray[np.int64]  # (nodes,) position in the transcript, or NO_WORD
    sources: NDArray[np.int64]  # (arcs,)
    targets: NDArray[np.int64]  # (arcs,)
    log_weights: NDArray[np.float64]  # (arcs,)
    finals: NDArray[np.int64]  # the nodes in which a path may end


def transcript_graph(
    words: Sequence[Sequence[Variant]], silence: int, pause_weight: float
) -> PhoneGraph:
    """Each word in any of its variants, with optional silence around and between the words.

    Silence between words is weighted by `pause_weight`; at either end it is free.
    """
    phones: list[int] = []
    positions: list[int] = []
    arcs: list[tuple[int, int, float]] = []

    def append(variant: Variant, position: int, after: list[int]) -> int:
        first = len(phones)
        phones.extend(variant.phones)
        positions.extend([position] * len(variant.phones))
        arcs.extend((source, first, variant.log_weight) for source in after)
        arcs.extend((node, node + 1, 0.0) for node in range(first, len(phones) - 1))
        return len(phones) - 1

    ends = [START, append(Variant([silence]), NO_WORD, [START])]
    for position, variants in enumerate(words):
        ends = [append(variant, position, ends) for variant in variants]
        pause = math.log(pause_weight) if position + 1 < len(words) else 0.0
        ends = [*ends, append(Variant([silence], pause), NO_WORD, ends)]
    sources, targets, log_weights = zip(*arcs, strict=True)
    return PhoneGraph(
        phones=np.array(phones),
        words=np.array(positions),
        sources=np.array(sources),
        targets=np.array(targets),
        log_weights=np.array(log_weights),
        finals=np.array([end for end in ends if end != START]),
    )


def sequence_graph(phones: NDArray[np.int64]) -> PhoneGraph:
    """Exactly these phones, in this order, belonging to no word."""
    nodes = np.arange(len(phones))
    return PhoneGraph(
        phones=phones,
        words=np.full(len(phones), NO_WORD),
        sources=nodes - 1,
        targets=nodes,
        log_weights=np.zeros(len(phones)),
        finals=nodes[-1:],
    )
