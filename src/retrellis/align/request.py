"""One utterance as the forced aligner takes it, and what the aligner gives back."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retrellis.align.loose_text import LooseText
from retrellis.arrays import Doubles, Integers, Matrix
from retrellis.features.frontend import DetailFeatures
from retrellis.hmm.phone_graph import PhoneGraph
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.inference.batcher import ModelInput

_CLOSEST_LABELS = 2.0  # frames; given boundaries are never trusted to be closer than this


class LabelPrior(NamedTuple):
    """The user's own labels, which decide a boundary where the sound leaves it open."""

    phones: Integers  # (frames,)
    weight: float

    def bonus(self, aligned: Integers) -> float:
        """Give the score that a frame gains by agreeing with the labels.

        That is a Laplace prior on each boundary, as wide as the labels' mean distance from the
        `aligned` phones. So poor labels hardly pull at all.
        """
        distance = np.sum(aligned != self.phones) / (np.count_nonzero(np.diff(aligned)) + 1)
        return self.weight / max(float(distance), _CLOSEST_LABELS)


class PinnedSpan(NamedTuple):
    """A part of a corrected utterance, whose two ends stay where they are."""

    start: float  # seconds
    end: float
    graph: PhoneGraph
    times: Doubles | None = None  # (phones + 1,) seconds, if its phones are pinned too
    text: LooseText | None = None  # if the graph's words may be skipped


class AlignRequest(NamedTuple):
    input: ModelInput  # after CMVN
    graph: PhoneGraph | Sequence[PinnedSpan]  # the spans tile the utterance
    num_samples: int
    detail: DetailFeatures | None = None  # without these, boundaries are not refined
    label_prior: LabelPrior | None = None
    fmllr: Matrix | None = None
    allows_filler: bool = True  # whether pauses may hold speech that the graph lacks
    first_fold: int | None = None  # if the model's witness may have learnt from this utterance
    text: LooseText | None = None  # if the graph's words may be skipped
    scratch: Path | None = None  # the folder in which a long utterance's scores are kept


class AlignResult(NamedTuple):
    alignment: StateAlignment
    score: float  # of the best path
    best_phones: Integers  # (frames,) each frame's likeliest phone, whatever the transcript
    reach: int | None  # the band's states on each side of its guide; None for an exact search
