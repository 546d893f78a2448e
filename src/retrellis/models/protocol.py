"""The interface of a model type, and the training data that it is given."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, Self, get_args, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from retrellis.arrays import Matrix
from retrellis.errors import RetrellisError
from retrellis.inference.batcher import Batch, FrameModel, ModelInput

NO_TARGET = -1
DEVICES = "auto|cpu|cuda(:[0-9]+)?"
MISFIT_WEIGHTS = "its weights do not fit its layers"

Precision = Literal["auto", "float32", "bfloat16"]
Arrays = dict[str, NDArray[Any]]


class Example(NamedTuple):
    """An utterance's features, with a target pdf for each frame."""

    input: ModelInput  # after CMVN
    targets: NDArray[np.int64]  # (frames,) pdfs, or NO_TARGET


@dataclass(frozen=True)
class Runtime:
    """The device, precision and threads for networks. Only `threads` never changes a result."""

    device: str = "auto"
    precision: Precision = "auto"
    threads: int = 1

    def __post_init__(self) -> None:
        if not re.fullmatch(DEVICES, self.device):
            raise RetrellisError(
                f"the device {self.device!r} is none of auto, cpu, cuda and cuda:N"
            )
        if self.precision not in (known := get_args(Precision)):
            raise RetrellisError(f"the precision {self.precision!r} is none of {', '.join(known)}")


@dataclass(frozen=True)
class TrainingSet:
    """The examples for one iteration of training, in blocks that are read on demand."""

    blocks: Sequence[Callable[[], list[Example]]]  # each is read when called, to bound memory
    pdf_counts: NDArray[np.int64]  # (pdfs,) how often each is a target in `blocks`
    pdf_phones: NDArray[np.int64]  # (pdfs,) the phone that each belongs to
    projection: Matrix  # (width, directions) from a frame to what Gaussians model: its cepstra
    seed: int
    held_out: Sequence[Callable[[], list[Example]]] = ()
    differences: bool = True  # whether Gaussians append deltas to the projected frames
    ivector_width: int = 0
    adapted: Sequence["Scorer"] = ()  # the members of a saved model that is being adapted

    @property
    def width(self) -> int:
        return len(self.projection)

    @property
    def num_pdfs(self) -> int:
        return len(self.pdf_counts)


def array_shapes(arrays: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in arrays.items()}


def log_priors_from_counts(frames: NDArray[np.int64] | NDArray[np.float64]) -> Matrix:
    """Compute log priors from frame counts, with add-one smoothing."""
    return np.asarray(np.log((frames + 1) / (frames + 1).sum()), np.float32)


def log_posteriors_from_ratios(ratios: Matrix, log_priors: Matrix) -> Matrix:
    """Apply Bayes' rule to log likelihood ratios, whose last axis is the pdfs."""
    return log_softmax(ratios + log_priors)


def interpolate_rows(scores: Matrix, places: NDArray[np.float64]) -> Matrix:
    """Read (..., rows, pdfs) scores at fractional row numbers, by linear interpolation."""
    lower = places.astype(np.int64)
    between = np.take(np.diff(scores, axis=-2, append=scores[..., -1:, :]), lower, axis=-2)
    between *= (places - lower).astype(np.float32)[:, None]
    between += np.take(scores, lower, axis=-2)
    return np.asarray(between)


def log_softmax(scores: Matrix) -> Matrix:
    """Turn logits into log probabilities along the last axis, in place."""
    scores -= scores.max(axis=-1, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=-1, keepdims=True))
    return scores


@runtime_checkable
class Generative(Protocol):
    """A model that frames can be sampled from."""

    def draw(self, count: int, random: np.random.Generator) -> Matrix:
        """Sample `count` frames from each pdf, as (pdfs, count, dimensions)."""


class Scorer(FrameModel, Protocol):
    """A trained model, whose scores are log p(frame | pdf) - log p(frame)."""

    @property
    def computed_with(self) -> str:
        """The precision and kind of processor, on which the last bits of a score depend."""

    @property
    def is_feed_forward(self) -> bool:
        """Whether a score depends on the frames in `context` alone."""

    @property
    def scores_in_torch(self) -> bool:
        """Whether PyTorch computes the scores, which it does best in batches of one shape."""

    @property
    def batch_scale(self) -> int:
        """The factor by which minibatches should be larger than on a CPU."""

    @property
    def log_priors(self) -> Matrix:
        """The log prior probability of each pdf."""

    def log_posteriors(self, batch: Batch) -> Matrix:
        """Return log p(pdf | frame), as (chunks, outputs, pdfs)."""

    def arrays(self) -> Arrays:
        """Return the arrays that a model file stores."""


class Trainable(Scorer, Protocol):
    """A model type, which trains and restores its models."""

    @classmethod
    def fit(cls, step: Any, data: TrainingSet, start: Any, runtime: Runtime) -> Self:
        """Train a model, from the weights of `start` if they fit. It has this type, or is None."""

    @classmethod
    def restore(cls, step: Any, arrays: Arrays, runtime: Runtime) -> Self:
        """Rebuild a model from its settings and its stored arrays."""
