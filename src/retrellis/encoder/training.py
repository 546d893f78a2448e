"""Training the scorer of an encoder's rows on the labels of the iteration before."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np

from retrellis.arrays import Doubles, Integers, Matrix
from retrellis.encoder.scorer import EncoderScorer
from retrellis.inference.batcher import ModelInput
from retrellis.models.config import NetworkStep, Step
from retrellis.models.gaussian import Gaussians
from retrellis.models.protocol import (
    NO_TARGET,
    Example,
    Runtime,
    Scorer,
    TrainingSet,
    log_priors_from_counts,
)
from retrellis.models.registry import MODEL_TYPES
from retrellis.parallel import ordered_map

_Block = Callable[[], list[Example]]

# The principal components that are kept. With more, Gaussians learn the labels' errors.
_GAUSSIAN_DIMENSIONS = 192
_NETWORK_DIMENSIONS = 256
_PIECE_FRAMES = 4096
_PRIOR_ROWS = 5  # smooth each pdf's mean towards the global one
_SHRINKAGE = 0.1  # of the mean variance, which is added to every direction


@dataclass
class _Statistics:
    """The sufficient statistics of Gaussians that share a full covariance."""

    counts: Doubles  # (pdfs,) rows, which frames with different pdfs share
    sums: Doubles  # (pdfs, width)
    products: Doubles  # (width, width)

    @classmethod
    def of(cls, block: _Block, num_pdfs: int) -> Self | None:
        total = None
        for input, targets in block():
            assert input.encoded is not None
            if total is None:
                width = input.encoded.rows.shape[1]
                total = cls(np.zeros(num_pdfs), np.zeros((num_pdfs, width)), np.zeros((width,) * 2))
            labelled = np.flatnonzero(targets != NO_TARGET)
            for start in range(0, len(labelled), _PIECE_FRAMES):
                frames = labelled[start : start + _PIECE_FRAMES]
                used, places = np.unique(input.encoded.nearest_rows(frames), return_inverse=True)
                pdfs, columns = np.unique(targets[frames], return_inverse=True)
                shares = np.zeros((len(used), len(pdfs)), np.float32)
                np.add.at(shares, (places, columns), 1)
                shares /= shares.sum(axis=1, keepdims=True)
                rows = input.encoded.rows[used].astype(np.float32)
                total.counts[pdfs] += shares.sum(axis=0)
                total.sums[pdfs] += shares.T @ rows
                total.products += rows.T @ rows
        return total

    def add(self, other: "_Statistics") -> Self:
        self.counts += other.counts
        self.sums += other.sums
        self.products += other.products
        return self

    def tie(self, pdfs: Integers) -> None:
        """Give these pdfs equal parts of their rows."""
        if len(pdfs):
            self.counts[pdfs] = self.counts[pdfs].mean()
            self.sums[pdfs] = self.sums[pdfs].mean(axis=0)

    def principal_components(self, count: int) -> tuple[Doubles, Doubles]:
        """Return the largest variances, and their directions as (width, count)."""
        variances, directions = np.linalg.eigh(self.products / self.counts.sum())
        return np.maximum(variances[-count:], 0), directions[:, -count:]


def train_encoder_scorer(
    step: Step, data: TrainingSet, silence_pdfs: Integers, runtime: Runtime
) -> EncoderScorer:
    """Train the model that `encoder_step` describes, on examples whose inputs are encoded."""
    gather = partial(_Statistics.of, num_pdfs=data.num_pdfs)
    parts = filter(None, ordered_map(gather, data.blocks, runtime.threads))
    statistics = reduce(_Statistics.add, parts)
    scorer: Scorer
    if isinstance(step, NetworkStep):
        projection = _whitening(statistics)
        examples = replace(
            data,
            blocks=[partial(_projected_examples, block, projection) for block in data.blocks],
            held_out=(),
            pdf_counts=np.ceil(statistics.counts).astype(np.int64),
            projection=np.eye(projection.shape[1], dtype=np.float32),
            ivector_width=0,
        )
        scorer = MODEL_TYPES[step.model].load().fit(step, examples, None, runtime)
    else:
        statistics.tie(silence_pdfs)  # or its first state would learn the ends of words
        projection, scorer = _fit_gaussians(statistics)
    is_trained = (statistics.counts > 0).astype(np.float32)
    return EncoderScorer(step, projection, scorer, is_trained)


def _fit_gaussians(statistics: _Statistics) -> tuple[Matrix, Gaussians]:
    """Find the projection in which the shared covariance is the identity, as LDA does."""
    variances, directions = statistics.principal_components(_GAUSSIAN_DIMENSIONS)
    counts = statistics.counts
    means = statistics.sums @ directions / (counts[:, None] + _PRIOR_ROWS)
    within = np.diag(variances) - (means.T * counts) @ means / counts.sum()
    within += np.eye(len(within)) * (_SHRINKAGE * within.diagonal().mean() + 1e-6)
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    ones = np.ones(len(within), np.float32)
    gaussians = Gaussians(
        means=(means @ whitening).astype(np.float32),
        variance=ones,
        overall=np.stack([0 * ones, ones]),
        log_priors=log_priors_from_counts(counts),
        projection=np.diag(ones),
    )
    return (directions @ whitening).astype(np.float32), gaussians


def _whitening(statistics: _Statistics) -> Matrix:
    variances, directions = statistics.principal_components(_NETWORK_DIMENSIONS)
    return np.asarray(directions / np.sqrt(variances + 1e-3 * variances.mean() + 1e-6), np.float32)


def _projected_examples(block: _Block, projection: Matrix) -> list[Example]:
    """Make an example of each utterance's rows, with the pdf of one of each row's frames."""
    examples = []
    for input, targets in block():
        assert input.encoded is not None
        rows, nearest = input.encoded.rows, input.encoded.nearest_rows(np.arange(len(targets)))
        firsts = np.searchsorted(nearest, np.arange(len(rows)))
        sizes = np.maximum(np.bincount(nearest, minlength=len(rows)), 1)
        frames = np.minimum(firsts + np.arange(len(rows)) % sizes, len(targets) - 1)  # by turns
        examples.append(Example(ModelInput(rows.astype(np.float32) @ projection), targets[frames]))
    return examples
