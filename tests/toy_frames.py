"""Small models and made-up frames for them. It needs only numpy."""

import numpy as np

from retrellis.inference.batcher import ModelInput, compute_outputs
from retrellis.inference.chunks import ChunkOptions
from retrellis.models.config import GaussianStep, LstmStep, MlpStep, TdnnStep
from retrellis.models.protocol import NO_TARGET, Example, Runtime, TrainingSet

EXACT = Runtime("cpu", "float32")
SMALL = {
    "hidden": 16,
    "min_updates": 60,
    "max_updates": 60,
    "learning_rate": 0.02,
    "batch_frames": 1024,
}
STEPS = [
    GaussianStep(),
    TdnnStep(**SMALL, offsets=((-2, 0, 1), (-3, 0, 3))),
    MlpStep(**SMALL, window=3),
]
LSTM = LstmStep(**SMALL)


def made_up(seed=0):
    """Runs of three pdfs, one of them common, each raising its own column."""
    random, examples = np.random.default_rng(seed), []
    for _ in range(12):
        targets = np.repeat(random.choice(3, 20, p=[0.7, 0.2, 0.1]), 15)
        features = 3 * np.eye(4)[targets] + random.standard_normal((len(targets), 4))
        targets[:15], features[:15] = NO_TARGET, 50
        examples.append(Example(ModelInput(features.astype(np.float32)), targets))
    frames = np.bincount(np.concatenate([one.targets[15:] for one in examples]))
    blocks = [lambda part=examples[at::3]: part for at in range(3)]
    return examples, TrainingSet(
        blocks, frames, np.arange(len(frames)), np.eye(4, dtype=np.float32), seed
    )


def scores(model, input, **options):
    return next(compute_outputs(model, [input], ChunkOptions(**options)))
