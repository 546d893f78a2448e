"""Each speaker's features, brought to mean 0 and variance 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PRIOR_FRAMES = 200  # a speaker with little speech leans this much on the whole corpus
_FRAMES_AT_ONCE = 2**15


@dataclass(frozen=True)
class Moments:
    """Sums that can be added up, in a fixed order, over utterances and blocks."""

    count: float  # frames
    sums: list[float]
    squares: list[float]

    @classmethod
    def of(cls, features: NDArray[np.float32]) -> "Moments":
        sums, squares = np.zeros((2, features.shape[1]))
        for first in range(0, len(features), _FRAMES_AT_ONCE):
            piece = features[first : first + _FRAMES_AT_ONCE].astype(np.float64)
            sums += piece.sum(axis=0)
            squares += np.einsum("tf,tf->f", piece, piece)
        return cls(len(features), sums.tolist(), squares.tolist())

    def plus(self, other: "Moments | None", weight: float = 1.0) -> "Moments":
        if other is None:
            return self
        return Moments(
            self.count + weight * other.count,
            (self.sums + weight * np.array(other.sums)).tolist(),
            (self.squares + weight * np.array(other.squares)).tolist(),
        )

    def mean_and_variance(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        mean = np.array(self.sums) / self.count
        return mean, np.maximum(np.array(self.squares) / self.count - mean**2, 0)


class Normaliser:
    def __init__(self, speaker: Moments, corpus: Moments) -> None:
        mean, variance = speaker.plus(corpus, PRIOR_FRAMES / corpus.count).mean_and_variance()
        self._mean = mean.astype(np.float32)
        # The floor keeps a column that is constant, but for rounding, at 0.
        self._scale = (1 / np.sqrt(variance + 1e-10 * mean**2 + 1e-30)).astype(np.float32)

    def __call__(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        normalised = features - self._mean
        normalised *= self._scale
        return normalised
