"""One Gaussian for each pdf, on cepstra and their deltas, with one shared diagonal variance.

The variance is shared because a broad pdf with its own would take frames from its neighbours.
"""

import platform
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from retrellis.arrays import Matrix
from retrellis.features.deltas import DELTA_CONTEXT, add_deltas
from retrellis.inference.batcher import Batch
from retrellis.models.config import Step
from retrellis.models.protocol import (
    NO_TARGET,
    Arrays,
    Example,
    Generative,
    Runtime,
    TrainingSet,
    log_posteriors_from_ratios,
    log_priors_from_counts,
)
from retrellis.parallel import ordered_map

_SAVED_FRAMES = 50  # in MAP-like adaptation, a saved model counts as this many frames of each pdf
_VARIANCE_FLOOR = 1e-3  # of the overall variance


def observations(features: Matrix, projection: Matrix, differences: bool = True) -> Matrix:
    """Project an utterance's features for the Gaussians, and append deltas if `differences`."""
    projected = features @ projection
    if not differences:
        return projected
    return add_deltas(np.pad(projected, ((DELTA_CONTEXT, DELTA_CONTEXT), (0, 0)), "edge"))


def batch_observations(batch: Batch, projection: Matrix, dimensions: int) -> Matrix:
    """Project a batch to (chunks, outputs, dimensions), with deltas if the model has them."""
    wanted = batch.outputs
    if dimensions == projection.shape[1]:
        return batch.features[:, wanted.start : wanted.stop : wanted.step] @ projection
    frames = batch.features[:, wanted[0] - DELTA_CONTEXT : wanted[-1] + DELTA_CONTEXT + 1]
    return add_deltas(frames @ projection)[:, :: wanted.step]


def saved_frames(data: TrainingSet) -> Iterator[Matrix]:
    """Sample (pdfs, frames, dimensions) from each generative member of the model to adapt."""
    for saved in data.adapted:
        if isinstance(saved, Generative):
            yield saved.draw(_SAVED_FRAMES, np.random.default_rng(data.seed))


@dataclass
class Statistics:
    """The sufficient statistics of Gaussians that share a variance."""

    frames: NDArray[np.float64]  # (pdfs,)
    sums: NDArray[np.float64]  # (pdfs, dimensions)
    squares: NDArray[np.float64]  # (dimensions,) over all pdfs

    @classmethod
    def empty(cls, num_pdfs: int, dimensions: int) -> Self:
        return cls(np.zeros(num_pdfs), np.zeros((num_pdfs, dimensions)), np.zeros(dimensions))

    @classmethod
    def of(cls, posteriors: Matrix, observed: Matrix) -> Self:
        """Accumulate frames by their (frames, pdfs) posteriors, which may sum to less than 1."""
        parts = (
            posteriors.sum(axis=0),
            posteriors.T @ observed,
            posteriors.sum(axis=1) @ np.square(observed),
        )
        return cls(*(part.astype(np.float64) for part in parts))

    @classmethod
    def total(cls, parts: Iterable["Statistics"]) -> Self:
        """Add statistics up in the order given, so that rounding is reproducible."""
        rest = iter(parts)
        first = next(rest)
        total = cls(first.frames.copy(), first.sums.copy(), first.squares.copy())
        for part in rest:
            total.add(part)
        return total

    def add(self, other: "Statistics") -> None:
        self.frames += other.frames
        self.sums += other.sums
        self.squares += other.squares

    def add_example(self, example: Example, data: TrainingSet) -> None:
        used = example.targets != NO_TARGET
        targets = example.targets[used]
        observed = observations(example.input.features, data.projection, data.differences)[used]
        starts = np.flatnonzero(np.diff(targets, prepend=NO_TARGET))
        self.frames += np.bincount(targets, minlength=len(self.frames))
        np.add.at(self.sums, targets[starts], np.add.reduceat(observed, starts, dtype=np.float64))
        self.squares += np.square(observed).sum(axis=0, dtype=np.float64)


@dataclass(eq=False)
class Gaussians:
    means: Matrix  # (pdfs, dimensions)
    variance: Matrix  # (dimensions,)
    overall: Matrix  # (2, dimensions) the mean and variance of all frames
    log_priors: Matrix  # (pdfs,)
    projection: Matrix  # (width, dimensions), or (width, dimensions / 3) if deltas are appended

    context = (DELTA_CONTEXT, DELTA_CONTEXT)
    computed_with = f"float32 on {platform.machine()}"
    is_feed_forward = True
    scores_in_torch = False
    batch_scale = 1

    def __post_init__(self) -> None:
        means, variance, (centre, spread) = self.means, self.variance, self.overall
        self._linear = np.ascontiguousarray((means / variance - centre / spread).T)
        self._quadratic = (1 / spread - 1 / variance) / 2
        distances = (centre**2 / spread).sum() - (means**2 / variance).sum(axis=1)
        self._constant = (distances + np.log(spread / variance).sum()) / 2

    @classmethod
    def from_statistics(
        cls, statistics: Statistics, projection: Matrix, prior_frames: float = 1.0
    ) -> Self:
        """Estimate the Gaussians, smoothing each mean with `prior_frames` at the global mean."""
        frames, total = statistics.frames[:, None], max(statistics.frames.sum(), 1.0)
        centre = statistics.sums.sum(axis=0) / total
        spread = np.maximum(statistics.squares / total - centre**2, 1e-6)
        means = (statistics.sums + prior_frames * centre) / (frames + prior_frames)
        explained = (means * (2 * statistics.sums - frames * means)).sum(axis=0)
        variance = np.maximum((statistics.squares - explained) / total, _VARIANCE_FLOOR * spread)
        parts = (
            means,
            variance,
            [centre, spread],
            log_priors_from_counts(statistics.frames),
            projection,
        )
        return cls(*(np.asarray(part, np.float32) for part in parts))

    def draw(self, count: int, random: np.random.Generator) -> Matrix:
        noise = random.standard_normal((len(self.means), count, len(self.variance)), np.float32)
        return np.asarray(self.means[:, None] + np.sqrt(self.variance) * noise)

    @classmethod
    def fit(cls, step: Step, data: TrainingSet, start: Self | None, runtime: Runtime) -> Self:
        def gather(block: int) -> Statistics:
            dimensions = data.projection.shape[1] * (3 if data.differences else 1)
            statistics = Statistics.empty(data.num_pdfs, dimensions)
            for example in data.blocks[block]():
                statistics.add_example(example, data)
            return statistics

        total = Statistics.total(ordered_map(gather, range(len(data.blocks)), runtime.threads))
        for drawn in saved_frames(data):
            counts = np.full(len(drawn), float(drawn.shape[1]))
            sums = drawn.sum(axis=1).astype(float)
            squares = np.square(drawn).sum(axis=(0, 1)).astype(float)
            total.add(Statistics(counts, sums, squares))
        return cls.from_statistics(total, data.projection)

    @classmethod
    def restore(cls, step: Step, arrays: Arrays, runtime: Runtime) -> Self:
        return cls(**arrays)

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def score(self, batch: Batch) -> Matrix:
        observed = batch_observations(batch, self.projection, self.means.shape[1])
        return self.score_observations(observed.reshape(-1, observed.shape[2])).reshape(
            *observed.shape[:2], -1
        )

    def log_posteriors(self, batch: Batch) -> Matrix:
        return log_posteriors_from_ratios(self.score(batch), self.log_priors)

    def score_observations(self, observed: Matrix) -> Matrix:
        """Score projected (frames, dimensions) against every pdf."""
        scores: Matrix = observed @ self._linear
        scores += self._constant
        scores += (np.square(observed) @ self._quadratic)[:, None]
        return scores
