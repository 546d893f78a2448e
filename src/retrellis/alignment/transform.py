"""What is learnt between the features and the scorers: one matrix, then a map for each speaker."""

from dataclasses import asdict, dataclass

import numpy as np

from retrellis.features.fmllr import Target, mapped
from retrellis.features.taps import Matrix, apply_taps
from retrellis.inference.batcher import Input
from retrellis.models.protocol import Arrays

ADAPTATION_SECONDS = 120  # of a speaker, for their map


@dataclass(frozen=True, eq=False)
class Transform:
    taps: Matrix  # (taps, width, dimensions) from neighbouring frames
    is_discriminant: bool  # otherwise it only adds differences, as Gaussians would
    target: Target | None = None  # if there are speakers' maps, what they aim at

    @property
    def dimensions(self) -> int:
        return int(self.taps.shape[2])

    def apply(self, input: Input, speaker: Matrix | None = None) -> Input:
        return input._replace(features=mapped(apply_taps(input.features, self.taps), speaker))

    def arrays(self) -> Arrays:
        own = {"taps": self.taps, "is_discriminant": np.array([self.is_discriminant])}
        return own | (asdict(self.target) if self.target else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Transform":
        taps, [is_discriminant] = arrays.pop("taps"), arrays.pop("is_discriminant")
        return cls(taps, bool(is_discriminant), Target(**arrays) if arrays else None)


def is_same_space(one: Transform | None, other: Transform | None) -> bool:
    """Whether a scorer that was trained behind one can stand behind the other."""
    if one is None or other is None:
        return one is other
    return np.array_equal(one.taps, other.taps)
