"""How every `tdnn` and `mlp` scores frames in float32 on a CPU: in numpy, without PyTorch.

Importing PyTorch takes longer than scoring twenty minutes of speech.
"""

import platform
from collections.abc import Sequence

import numpy as np

from retrellis.arrays import Matrix
from retrellis.inference.batcher import Batch
from retrellis.models.config import MlpStep, TdnnStep
from retrellis.models.protocol import MISFIT_WEIGHTS, Arrays, array_shapes, log_softmax

_GROUP_FRAMES = 1024  # go through all the layers together, so that they stay in the cache


def tdnn_span(offsets: Sequence[Sequence[int]]) -> tuple[int, int]:
    """Give the first and the last input frame that the output at frame 0 depends on."""
    return sum(layer[0] for layer in offsets), sum(layer[-1] for layer in offsets)


def tdnn_context(offsets: Sequence[Sequence[int]]) -> tuple[int, int]:
    """Count the frames that an output needs to its left, and to its right."""
    first, last = tdnn_span(offsets)
    return max(-first, 0), max(last, 0)


class NumpyTdnn:
    """Scores with the arrays of a `Tdnn` or an `Mlp`, which it does not copy."""

    computed_with = f"float32 on {platform.machine()}"
    is_feed_forward = True
    scores_in_torch = False
    batch_scale = 1

    def __init__(self, step: TdnnStep | MlpStep, arrays: Arrays) -> None:
        if array_shapes(arrays) != _shapes(step, arrays["sizes"]):
            raise ValueError(MISFIT_WEIGHTS)
        self._arrays = arrays
        self._activate = _sigmoid if isinstance(step, MlpStep) else _relu
        self.offsets = step.offsets
        self.context = tdnn_context(step.offsets)
        self.log_priors: Matrix = arrays["priors"]

    def arrays(self) -> Arrays:
        return dict(self._arrays)

    def score(self, batch: Batch) -> Matrix:
        scores = self.log_posteriors(batch)
        scores -= self.log_priors
        return scores

    def log_posteriors(self, batch: Batch) -> Matrix:
        """Each chunk has products of its own, so the rest of its batch changes none of its bits."""
        num_chunks, num_frames, _ = batch.features.shape
        scores = np.empty((num_chunks, len(batch.outputs), len(self.log_priors)), np.float32)
        size = max(_GROUP_FRAMES // num_frames, 1)
        for first in range(0, num_chunks, size):
            group = slice(first, first + size)
            ivectors = None if batch.ivectors is None else batch.ivectors[group]
            hidden = self._hidden(Batch(batch.features[group], batch.outputs, ivectors))
            logits = np.matmul(hidden, self._arrays["output.weight"].T, out=scores[group])
            logits += self._arrays["output.bias"]
            log_softmax(logits)
        return scores

    def _hidden(self, batch: Batch) -> Matrix:
        """Compute the last hidden layer, as (chunks, outputs, units)."""
        before, after = tdnn_span(self.offsets)
        hidden = batch.features[:, batch.outputs[0] + before : batch.outputs[-1] + after + 1]
        for number, offsets in enumerate(self.offsets):
            stride = batch.outputs.step if number == len(self.offsets) - 1 else 1
            hidden = _splice(hidden, offsets, stride)
            hidden = hidden @ self._arrays[f"layers.{number}.weight"].T
            hidden += self._arrays[f"layers.{number}.bias"]
            if number == 0 and batch.ivectors is not None:
                hidden += batch.ivectors[:, None] @ self._arrays["ivector_layer.weight"].T
            self._activate(hidden)
        return hidden


def _splice(frames: Matrix, offsets: Sequence[int], stride: int) -> Matrix:
    """Set side by side the frames at `offsets` from each time in (chunks, frames, width)."""
    if len(offsets) == 1:
        return frames[:, ::stride]
    times = np.arange(-offsets[0], frames.shape[1] - offsets[-1], stride)
    taps = times[:, None] + np.array(offsets)
    spliced: Matrix = np.take(frames, taps, axis=1)
    return spliced.reshape(len(frames), len(times), -1)


def _relu(sums: Matrix) -> None:
    np.maximum(sums, np.zeros(sums.shape[-1], np.float32), out=sums)  # a scalar 0 is 4 times slower


def _sigmoid(sums: Matrix) -> None:
    """Apply the logistic function in place, through tanh, which cannot overflow."""
    sums *= 0.5
    np.tanh(sums, out=sums)
    sums *= 0.5
    sums += 0.5


def _shapes(step: TdnnStep | MlpStep, sizes: Matrix) -> dict[str, tuple[int, ...]]:
    """List the arrays that such a network has."""
    below, ivector_width, num_pdfs = map(int, sizes)
    shapes: dict[str, tuple[int, ...]] = {"sizes": (3,), "priors": (num_pdfs,)}
    for number, offsets in enumerate(step.offsets):
        shapes[f"layers.{number}.weight"] = step.hidden, len(offsets) * below
        shapes[f"layers.{number}.bias"] = (step.hidden,)
        below = step.hidden
    if ivector_width:
        shapes["ivector_layer.weight"] = step.hidden, ivector_width
    return shapes | {"output.weight": (num_pdfs, step.hidden), "output.bias": (num_pdfs,)}
