"""The small model that scores an encoder's rows for each pdf."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from retrellis.arrays import Integers, Matrix
from retrellis.inference.batcher import Batch, EncodedInput
from retrellis.models.config import GaussianStep, Step, TdnnStep
from retrellis.models.protocol import Arrays, Runtime, Scorer, interpolate_rows
from retrellis.models.registry import MODEL_TYPES

_NETWORK_NOISE = 0.7  # against whitened rows; it keeps the network from learning its speakers


def encoder_step(entry: Step) -> Step:
    """Describe the model that a schedule's entry trains on the encoder's rows."""
    if not entry.encoder_hidden:
        return GaussianStep(weight=entry.encoder_weight)
    return TdnnStep(
        weight=entry.encoder_weight,
        offsets=((0,),),  # a row has heard its context already
        hidden=entry.encoder_hidden,
        epochs=8,
        max_updates=3000,
        batch_frames=512,
        learning_rate=0.003,
        input_noise=_NETWORK_NOISE,
    )


@dataclass(frozen=True, eq=False)
class EncoderScorer:
    """Gaussians or a network, on a projection of the rows."""

    step: Step
    projection: Matrix  # (encoder's width, dimensions)
    scorer: Scorer
    is_trained: Matrix  # (pdfs,) 1, or 0 for a pdf without frames, of which the rows say nothing

    def ratios(self, encoded: EncodedInput, frames: Integers) -> Matrix:
        """Give the log likelihood ratios (frames, pdfs) of rising frames, between their rows."""
        places = encoded.places(frames)
        first, stop = int(places[0]), int(np.ceil(places[-1])) + 1
        projected = encoded.rows[first:stop].astype(np.float32) @ self.projection
        [scores] = self.scorer.log_posteriors(Batch(projected[None], range(len(projected))))
        scores -= self.scorer.log_priors
        scores *= self.is_trained
        return interpolate_rows(scores, places - first)

    def arrays(self) -> Arrays:
        inner = {f"scorer/{name}": array for name, array in self.scorer.arrays().items()}
        return {"projection": self.projection, "is_trained": self.is_trained, **inner}

    @classmethod
    def restore(cls, step: Step, arrays: Arrays, runtime: Runtime) -> Self:
        inner = {
            name.removeprefix("scorer/"): array
            for name, array in arrays.items()
            if name.startswith("scorer/")
        }
        scorer = MODEL_TYPES[step.model].load().restore(step, inner, runtime)
        return cls(step, arrays["projection"], scorer, arrays["is_trained"])
