import numpy as np
import pytest
import torch

from retrellis.inference.batcher import Batch, Input, compute_outputs
from retrellis.inference.planner import ChunkOptions
from retrellis.models.gaussian import Gaussians, observations
from retrellis.models.protocol import NO_TARGET, Example, Runtime, TrainingSet
from retrellis.models.steps import GaussianStep, TdnnStep
from retrellis.models.table import MODEL_TYPES
from retrellis.models.tdnn import Tdnn

EXACT = Runtime("cpu", "float32")
SMALL = {"hidden": 16, "min_updates": 60, "max_updates": 60, "learning_rate": 0.02}
STEPS = [GaussianStep(), TdnnStep(**SMALL, offsets=((-2, 0, 1), (-3, 0, 3)))]


def made_up(seed=0):
    """Runs of three classes, one of them common, each raising its own column."""
    random, examples = np.random.default_rng(seed), []
    for _ in range(12):
        targets = np.repeat(random.choice(3, 20, p=[0.7, 0.2, 0.1]), 15)
        features = 3 * np.eye(4)[targets] + random.standard_normal((len(targets), 4))
        targets[:15], features[:15] = NO_TARGET, 50
        examples.append(Example(Input(features.astype(np.float32)), targets))
    frames = np.bincount(np.concatenate([one.targets[15:] for one in examples]))
    blocks = [lambda part=examples[at::3]: part for at in range(3)]
    return examples, TrainingSet(blocks, frames, np.eye(4, dtype=np.float32), seed)


def scores(model, input, **options):
    return next(compute_outputs(model, [input], ChunkOptions(**options)))


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.model)
def test_a_model_learns_is_stored_whole_and_ignores_threads(step):
    kind, data = MODEL_TYPES[step.model].load(), made_up()[1]
    model = kind.fit(step, data, None, EXACT)
    input, targets = made_up(1)[0][0]
    assert np.mean(scores(model, input).argmax(axis=1)[30:] == targets[30:]) > 0.85
    restored = kind.restore(
        step, kind.fit(step, data, None, Runtime("cpu", "float32", 3)).arrays(), EXACT
    )
    assert np.array_equal(scores(restored, input), scores(model, input))


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.model)
@pytest.mark.parametrize("factor", [1, 3])
def test_chunked_scores_equal_the_whole_utterances(step, factor):
    examples, data = made_up()
    model, input = MODEL_TYPES[step.model].load().fit(step, data, None, EXACT), examples[0].input
    whole = scores(model, input, frames_per_chunk=1000, ensure_exact_final_context=True)
    chunked = scores(
        model, input, frames_per_chunk=7, frame_subsampling_factor=factor, extra_left_context=2
    )
    np.testing.assert_allclose(chunked, whole[::factor], rtol=1e-4, atol=1e-4)


def test_gaussian_scores_are_log_likelihood_ratios():
    examples, data = made_up()
    model = Gaussians.fit(GaussianStep(), data, None, EXACT)
    seen = np.concatenate(
        [observations(one.input.features, data.projection)[15:] for one in examples]
    )
    targets = np.concatenate([one.targets[15:] for one in examples])
    means = np.stack([seen[targets == target].mean(axis=0) for target in range(3)])

    def log_density(x, mean, variance):
        return -0.5 * ((x - mean) ** 2 / variance + np.log(variance)).sum(axis=-1)

    within = log_density(seen[:, None], means, (seen - means[targets]).var(axis=0))
    expected = within - log_density(seen, seen.mean(axis=0), seen.var(axis=0))[:, None]
    np.testing.assert_allclose(model.score_observations(seen), expected, atol=0.15, rtol=0.02)


def test_network_scores_are_posteriors_over_the_stored_priors():
    examples, data = made_up()
    model = Tdnn.fit(STEPS[1], data, None, EXACT)
    priors = np.exp(model.arrays()["log_priors"])
    np.testing.assert_allclose(priors, data.class_frames / data.class_frames.sum(), atol=1e-3)
    np.testing.assert_allclose(np.exp(scores(model, examples[0].input)) @ priors, 1, atol=1e-4)


@pytest.mark.parametrize("offsets", [((0,),), ((-2, 0, 1), (-3, 0, 3), (0,)), ((1, 2), (-1, 4))])
def test_training_and_scoring_run_the_same_tdnn(offsets):
    model, frames = Tdnn(TdnnStep(hidden=8, offsets=offsets), 4, 3), torch.randn(2, 30, 4)
    sampled = model.forward_samples(frames[:, 12 + torch.tensor(model.training_inputs)])
    dense = model.score(Batch(frames.numpy(), range(10, 15)))
    np.testing.assert_allclose(sampled[:, 0].log_softmax(1).detach(), dense[:, 2], atol=1e-5)


def test_training_starts_from_the_last_weights_if_they_fit():
    data, idle = (
        made_up()[1],
        {"max_updates": 1, "learning_rate": 1e-9, "offsets": STEPS[1].offsets},
    )
    first = Tdnn.fit(STEPS[1], data, None, EXACT)
    second = Tdnn.fit(TdnnStep(hidden=16, **idle), data, first, EXACT)
    np.testing.assert_allclose(
        second.arrays()["output.weight"], first.arrays()["output.weight"], atol=1e-6
    )
    assert Tdnn.fit(TdnnStep(hidden=9, **idle), data, first, EXACT).output.in_features == 9
