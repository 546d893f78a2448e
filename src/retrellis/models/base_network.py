"""The base model's network. It is never trained further, and runs in numpy, without PyTorch."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from retrellis.arrays import Integers, Matrix
from retrellis.inference.batcher import Batch
from retrellis.models.config import Step
from retrellis.models.protocol import (
    Arrays,
    Runtime,
    TrainingSet,
    interpolate_rows,
    log_posteriors_from_ratios,
)

STRIDE = 3  # frames to a step; the network scores steps, and the frames between are interpolated


@dataclass(frozen=True, eq=False)
class BaseNetwork:
    """A residual TDNN of rectified units. Its last layer gives log likelihood ratios."""

    offsets: Integers  # the frames that the first layer splices, in rising order
    # For each layer, how many steps it looks to each side. A layer that does so is residual.
    dilations: Integers
    weights: Sequence[Matrix]  # for each layer, (inputs, outputs); a residual one splices 3 steps
    biases: Sequence[Matrix]
    log_priors: Matrix  # (pdfs,)

    computed_with = f"float32 on {platform.machine()}"
    is_feed_forward = False  # its steps count from the start of a chunk
    scores_in_torch = False
    batch_scale = 1

    @property
    def context(self) -> tuple[int, int]:
        reach = STRIDE * int(self.dilations.sum())
        return reach - int(self.offsets[0]), reach + int(self.offsets[-1]) + STRIDE - 1

    def with_pdfs(self, mixing: Matrix, log_priors: Matrix) -> Self:
        """Return the network with new pdfs; each column of `mixing` weights the old ones."""
        weights = [*self.weights[:-1], self.weights[-1] @ mixing]
        biases = [*self.biases[:-1], self.biases[-1] @ mixing]
        return replace(self, weights=weights, biases=biases, log_priors=log_priors)

    def logits(self, features: Matrix, first: int, count: int) -> Matrix:
        """Score `count` steps of (chunks, frames, width), but for a constant in each step."""
        reach = int(self.dilations.sum())
        frames = first + STRIDE * np.arange(-reach, count + reach)
        hidden = np.take(features, frames[:, None] + self.offsets, axis=1, mode="clip")
        hidden = hidden.reshape(len(features), len(frames), -1)
        for weights, bias, gap in zip(self.weights, self.biases, self.dilations, strict=True):
            inputs = hidden
            if gap:
                taps = [hidden[:, : -2 * gap], hidden[:, gap:-gap], hidden[:, 2 * gap :]]
                inputs = np.concatenate(taps, axis=2)
            sums = (inputs.reshape(-1, len(weights)) @ weights).reshape(*inputs.shape[:2], -1)
            sums += bias
            if weights is not self.weights[-1]:
                np.maximum(sums, 0, out=sums)
            if gap:
                sums += hidden[:, gap:-gap]
            hidden = sums
        return hidden

    def log_posteriors(self, batch: Batch) -> Matrix:
        return log_posteriors_from_ratios(self.score(batch), self.log_priors)

    def score(self, batch: Batch) -> Matrix:
        places = (np.array(batch.outputs) - batch.outputs.start) / STRIDE
        logits = self.logits(batch.features, batch.outputs.start, int(np.ceil(places[-1])) + 1)
        steps = log_posteriors_from_ratios(logits, self.log_priors) - self.log_priors
        steps[..., ~self.weights[-1].any(axis=0)] = 0  # it has no view of a phone without a sound
        return interpolate_rows(steps, places)

    @classmethod
    def fit(cls, step: Step, data: TrainingSet, start: Self | None, runtime: Runtime) -> Self:
        assert start is not None, "only the base model's recipe makes this network"
        return start

    @classmethod
    def restore(cls, step: Step, arrays: Arrays, runtime: Runtime) -> Self:
        layers = range(sum(name.startswith("weights") for name in arrays))
        weights = [arrays[f"weights{layer}"].astype(np.float32) for layer in layers]
        biases = [arrays[f"biases{layer}"] for layer in layers]
        return cls(
            arrays["offsets"],
            arrays.get("dilations", np.zeros(len(layers), int)),
            weights,
            biases,
            arrays["log_priors"],
        )

    def arrays(self) -> Arrays:
        """Return the arrays to store, with the hidden weights in float16."""
        weights: list[Any] = [layer.astype(np.float16) for layer in self.weights[:-1]]
        weights.append(self.weights[-1])
        return {
            "offsets": self.offsets,
            "dilations": self.dilations,
            "log_priors": self.log_priors,
            **{f"weights{layer}": array for layer, array in enumerate(weights)},
            **{f"biases{layer}": array for layer, array in enumerate(self.biases)},
        }
