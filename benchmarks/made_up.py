"""The network that the speed benchmarks share: 40 inputs, five layers of 256, and 200 outputs."""

import numpy as np

from retrellis.alignment.aligner import Aligner, Member
from retrellis.alignment.spec import Spec
from retrellis.features.normalise import Moments
from retrellis.models.network import Sizes
from retrellis.models.steps import TdnnStep
from retrellis.models.tdnn import Tdnn
from retrellis.timebase import Clock

WIDTH, CLASSES = 40, 200
STEP = TdnnStep(
    hidden=256, offsets=((-2, -1, 0, 1, 2), (-1, 0, 1), (-1, 0, 1), (-3, 0, 3), (-3, 0, 3))
)


def random_tdnn() -> Tdnn:
    return Tdnn(STEP, Sizes(WIDTH, 0, CLASSES))


def as_aligner(network: Tdnn) -> Aligner:
    """For features that are normalised already, as Kaldi's would be."""
    spec = Spec(
        phoneset=tuple(map(str, range(CLASSES))),
        silence=None,
        states_per_phone=1,
        skip_weight=None,
        pause_weight=1,
        clock=Clock.from_shift(0.01),
        preproc=None,
        moments=Moments(1, [0] * WIDTH, [1] * WIDTH),
        per_speaker=False,
        directions=[],
    )
    return Aligner(
        spec, None, [Member(STEP, network)], np.ones(CLASSES, np.int64), [], spec.plain_tying()
    )
