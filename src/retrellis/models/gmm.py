"""Diagonal GMMs, grown by splitting. Several pdfs may share Gaussians."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.arrays import Matrix
from retrellis.features.deltas import DELTA_CONTEXT
from retrellis.hmm.kernel import kernel
from retrellis.inference.batcher import Batch
from retrellis.models.config import GmmStep
from retrellis.models.gaussian import batch_observations, observations, saved_frames
from retrellis.models.protocol import (
    NO_TARGET,
    Arrays,
    Runtime,
    TrainingSet,
    log_priors_from_counts,
)
from retrellis.parallel import ordered_map

_MIN_FRAMES = 30  # that each Gaussian of a pdf needs
_OCCUPANCY_POWER = 0.3  # a pdf's share of the Gaussians goes with its frames to this power
_SPLIT_DISTANCE = 0.6  # standard deviations
_POWER_STEPS = 4
_PASSES_PER_SPLIT, _LAST_PASSES = 3, 4
_FRAMES_AT_ONCE = 256  # so that their densities stay in the processor's cache
_SCORE_RANGE = 80.0  # nats below a frame's best Gaussian; float32 holds no more


class _GaussianPool(NamedTuple):
    means: Matrix  # (gaussians, dimensions)
    variances: Matrix

    def coefficients(self) -> Matrix:
        """Return the (2 * dimensions + 1, gaussians) that turn expanded frames to log densities."""
        precisions = 1 / self.variances
        constants = (np.log(precisions) - self.means**2 * precisions).sum(axis=1, keepdims=True)
        return np.hstack([self.means * precisions, -precisions / 2, constants / 2]).T.copy()


def _expand(frames: Matrix) -> Matrix:
    """Append the squares and a constant 1 to each frame."""
    return np.hstack([frames, np.square(frames), np.ones((len(frames), 1), np.float32)])


@dataclass(eq=False)
class Gmm:
    means: Matrix  # (gaussians, dimensions)
    variances: Matrix
    firsts: NDArray[np.int64]  # (pdfs + 1,) where each pdf begins in `members` and `weights`
    members: NDArray[np.int64]  # indices into `means` and `variances`
    weights: Matrix
    log_priors: Matrix  # (pdfs,)
    projection: Matrix  # as in `Gaussians`

    context = (DELTA_CONTEXT, DELTA_CONTEXT)
    computed_with = f"float32 on {platform.machine()}"
    is_feed_forward = True
    scores_in_torch = False
    batch_scale = 1

    def __post_init__(self) -> None:
        self._coefficients = _GaussianPool(self.means, self.variances).coefficients()
        in_order = self.firsts[0] == 0 and np.all(np.diff(self.firsts) > 0)
        if not (in_order and self.firsts[-1] == len(self.members) == len(self.weights)):
            raise ValueError("its pdfs do not fit its weights")
        if not 0 <= self.members.min() <= self.members.max() < len(self.means):
            raise ValueError("its pdfs name Gaussians that it lacks")

    @classmethod
    def fit(cls, step: GmmStep, data: TrainingSet, start: Self | None, runtime: Runtime) -> Self:
        frames = _frames_by_pdf(data, runtime.threads)
        for drawn in saved_frames(data):
            frames = [np.concatenate(pair) for pair in zip(frames, drawn, strict=True)]
        trainer = _GmmTrainer(frames, step, runtime.threads)
        pool, members, weights = trainer.train(data.pdf_phones)
        firsts = np.cumsum([0, *map(len, members)])
        mixed = np.concatenate(members), np.concatenate(weights, dtype=np.float32)
        return cls(*pool, firsts, *mixed, log_priors_from_counts(data.pdf_counts), data.projection)

    def draw(self, count: int, random: np.random.Generator) -> Matrix:
        ends = np.cumsum(self.weights, dtype=np.float64)  # each pdf's weights sum to 1
        places = np.arange(len(self.log_priors))[:, None] + random.random(count)
        chosen = np.take(self.members, np.searchsorted(ends, places), mode="clip")
        noise = random.standard_normal(self.means[chosen].shape, np.float32)
        return np.asarray(self.means[chosen] + np.sqrt(self.variances[chosen]) * noise)

    @classmethod
    def restore(cls, step: GmmStep, arrays: Arrays, runtime: Runtime) -> Self:
        return cls(**arrays)

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def score(self, batch: Batch) -> Matrix:
        observed = batch_observations(batch, self.projection, self.means.shape[1])
        frames, priors = _expand(observed.reshape(-1, observed.shape[2])), np.exp(self.log_priors)
        scores = np.empty((len(frames), len(priors)), np.float32)
        for first in range(0, len(frames), _FRAMES_AT_ONCE):
            densities = self._coefficients.T @ frames[first : first + _FRAMES_AT_ONCE].T
            densities -= densities.max(axis=0)
            np.exp(np.maximum(densities, -_SCORE_RANGE, out=densities), out=densities)
            mixed = _mix(densities, self.firsts, self.members, self.weights)
            scores[first : first + _FRAMES_AT_ONCE] = (np.log(mixed) - np.log(priors @ mixed)).T
        return scores.reshape(*observed.shape[:2], -1)

    def log_posteriors(self, batch: Batch) -> Matrix:
        return self.score(batch) + self.log_priors


@kernel(fastmath={"contract"})
def _mix(
    densities: Matrix, firsts: NDArray[np.int64], members: NDArray[np.int64], weights: Matrix
) -> Matrix:
    """Mix (gaussians, frames) densities into (pdfs, frames) likelihoods."""
    mixed = np.zeros((len(firsts) - 1, densities.shape[1]), np.float32)
    for pdf in range(len(mixed)):
        total = mixed[pdf]
        for at in range(firsts[pdf], firsts[pdf + 1]):
            density, weight = densities[members[at]], weights[at]
            for frame in range(len(total)):
                total[frame] += weight * density[frame]
    return mixed


def _frames_by_pdf(data: TrainingSet, threads: int) -> list[Matrix]:
    """Read all training frames, projected, and group them by their target pdf."""

    def read(block: int) -> tuple[Matrix, NDArray[np.int64]]:
        examples = data.blocks[block]()
        observed = [
            observations(one.input.features, data.projection, data.differences) for one in examples
        ]
        return np.concatenate(observed), np.concatenate([one.targets for one in examples])

    parts = zip(*ordered_map(read, range(len(data.blocks)), threads), strict=True)
    frames, targets = map(np.concatenate, parts)
    order = np.argsort(targets, kind="stable")
    starts = np.searchsorted(targets[order], np.arange(NO_TARGET + 1, data.num_pdfs))
    return np.split(frames[order], starts)[1:]


class _GmmTrainer:
    def __init__(self, frames: Sequence[Matrix], step: GmmStep, threads: int) -> None:
        self._frames, self._step, self._threads = frames, step, threads
        self._counts = np.array([len(part) for part in frames])
        scatter = sum(len(x) * x.var(axis=0, dtype=np.float64) for x in frames if len(x))
        self._variance = np.asarray(scatter / self._counts.sum() + 1e-6, np.float32)

    def train(self, phones: NDArray[np.int64]) -> tuple[_GaussianPool, list[Any], list[Any]]:
        """Return the Gaussians, the indices of those that each pdf mixes, and their weights."""
        shares = self._counts**_OCCUPANCY_POWER
        sizes = np.minimum(self._step.gaussians * shares / shares.sum(), self._counts / _MIN_FRAMES)
        sizes = np.maximum(np.rint(sizes), 1).astype(int)
        pdfs = range(len(sizes))
        grown = ordered_map(
            lambda pdf: self._grow(self._frames[pdf], sizes[pdf]), pdfs, self._threads
        )
        pools, weights = zip(*grown, strict=True)
        pool = _GaussianPool(*map(np.concatenate, zip(*pools, strict=True)))
        owners = np.repeat(pdfs, sizes)  # the pdf that grew each Gaussian
        if self._step.ggi == "untied":
            return pool, [np.flatnonzero(owners == pdf) for pdf in pdfs], list(weights)
        if self._step.ggi == "phone":
            members = [np.flatnonzero(phones[owners] == phone) for phone in phones]
        else:
            members = list(ordered_map(partial(self._nearest, pool, owners), pdfs, self._threads))
        shared = [np.where(owners[members[pdf]] == pdf, 1.0, 0.1) for pdf in pdfs]
        for _ in range(_LAST_PASSES):
            pool, shared = self._update_shared(pool, members, shared)
        return pool, members, shared

    def _update_shared(
        self, pool: _GaussianPool, members: list[Any], weights: list[Any]
    ) -> tuple[_GaussianPool, list[Any]]:
        """Run one EM pass over GMMs that share Gaussians."""
        coefficients = pool.coefficients()

        def accumulate(pdf: int) -> Matrix:
            frames = _expand(self._frames[pdf])
            return _accumulate(frames, coefficients[:, members[pdf]], weights[pdf])

        parts = list(ordered_map(accumulate, range(len(members)), self._threads))
        sums = np.zeros(coefficients.T.shape)
        for indices, part in zip(members, parts, strict=True):
            sums[indices] += part
        return self._maximise(sums, pool), [_weights(part) for part in parts]

    def _grow(self, frames: Matrix, size: int) -> tuple[_GaussianPool, Matrix]:
        """Grow one pdf's GMM to `size` Gaussians, by splitting the heaviest and running EM."""
        expanded = _expand(frames)
        pool = _GaussianPool(np.zeros_like(self._variance)[None], self._variance[None])
        weights = np.ones(1, np.float32)
        while True:
            passes = _LAST_PASSES if len(weights) == size else _PASSES_PER_SPLIT
            for _ in range(passes if len(weights) > 1 else 1):
                sums = _accumulate(expanded, pool.coefficients(), weights)
                pool, weights = self._maximise(sums, pool), _weights(sums)
            if len(weights) == size:
                return pool, weights
            heaviest = np.argsort(-weights, kind="stable")[: size - len(weights)]
            nearest = (expanded @ pool.coefficients() + np.log(weights)).argmax(axis=1)
            moves = np.array(
                [self._split_step(frames[nearest == one]) for one in heaviest], np.float32
            )
            means = np.concatenate([pool.means, pool.means[heaviest] + moves])
            means[heaviest] -= moves
            weights[heaviest] /= 2
            pool = _GaussianPool(means, np.concatenate([pool.variances, pool.variances[heaviest]]))
            weights = np.concatenate([weights, weights[heaviest]])

    def _split_step(self, frames: Matrix) -> Matrix:
        """Return a step along the frames' principal axis, by which to split their Gaussian."""
        deviations = np.sqrt(self._variance)
        if len(frames) < 2:
            return np.asarray(_SPLIT_DISTANCE * deviations)
        centred = (frames - frames.mean(axis=0)) / deviations
        axis = centred[np.square(centred).sum(axis=1).argmax()] + np.float32(1e-6)
        for _ in range(_POWER_STEPS):
            axis = centred.T @ (centred @ axis)
            axis /= np.linalg.norm(axis) + 1e-20
        return np.asarray(_SPLIT_DISTANCE * (centred @ axis).std() * axis * deviations)

    def _nearest(
        self, pool: _GaussianPool, owners: NDArray[np.int64], pdf: int
    ) -> NDArray[np.int64]:
        """Choose a pdf's own Gaussians, and the others with the most occupancy on its frames."""
        frames = self._frames[pdf][:: self._counts[pdf] // 500 + 1]
        taken = _accumulate(_expand(frames), pool.coefficients(), np.ones(len(owners)))[:, -1]
        taken[owners == pdf] = np.inf
        size = max(self._step.pool_size, np.count_nonzero(owners == pdf))
        return np.sort(np.argsort(-taken, kind="stable")[:size])

    def _maximise(self, sums: NDArray[Any], old: _GaussianPool) -> _GaussianPool:
        """Run the M step, smoothing the variances towards the pooled one."""
        counts, (first, second) = sums[:, -1:], np.split(sums[:, :-1], 2, axis=1)
        means = (first + 1e-3 * old.means) / (counts + 1e-3)
        scatter, prior = np.maximum(second - counts * means**2, 0), self._step.variance_frames
        variances = (scatter + prior * self._variance) / (counts + prior)
        return _GaussianPool(means.astype(np.float32), variances.astype(np.float32))


def _accumulate(expanded: Matrix, coefficients: Matrix, weights: NDArray[Any]) -> Matrix:
    """Run the E step: return each Gaussian's sum of expanded frames, weighted by posterior."""
    densities = coefficients.T @ expanded.T + np.log(weights, dtype=np.float32)[:, None]
    shares = np.exp(np.maximum(densities - densities.max(axis=0), -_SCORE_RANGE / 2))
    return np.asarray((shares / shares.sum(axis=0)) @ expanded)


def _weights(sums: Matrix) -> Matrix:
    counts = sums[:, -1] + np.float32(0.5)
    floored = np.maximum(counts, np.float32(1e-3) * counts.mean())
    return np.asarray(floored / floored.sum())
