import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import GOLDEN
from toy_frames import EXACT, LSTM, STEPS, made_up, scores

from retrellis.inference.batcher import Batch, Ivectors, ModelInput
from retrellis.models import trainer
from retrellis.models.config import GaussianStep, TdnnStep
from retrellis.models.gaussian import Gaussians, observations
from retrellis.models.network import Sizes
from retrellis.models.newbob import Newbob
from retrellis.models.protocol import Example, Runtime, TrainingSet
from retrellis.models.registry import MODEL_TYPES
from retrellis.models.tdnn import Tdnn
from retrellis.training.settings import Iteration, TrainingSettings


@pytest.mark.parametrize("step", [*STEPS, LSTM], ids=lambda step: step.model)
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
    priors = np.exp(model.arrays()["priors"])
    np.testing.assert_allclose(priors, data.pdf_counts / data.pdf_counts.sum(), atol=1e-3)
    np.testing.assert_allclose(np.exp(scores(model, examples[0].input)) @ priors, 1, atol=1e-4)


@pytest.mark.parametrize("offsets", [((0,),), ((-2, 0, 1), (-3, 0, 3), (0,)), ((1, 2), (-1, 4))])
def test_training_and_scoring_run_the_same_tdnn(offsets):
    model, frames = Tdnn(TdnnStep(hidden=8, offsets=offsets), Sizes(4, 0, 3)), torch.randn(2, 30, 4)
    sampled = model.forward_samples(frames[:, 12 + torch.tensor(model.training_inputs)], None)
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


def test_extra_context_brings_an_lstms_chunks_nearer_to_the_whole():
    examples, data = made_up()
    model, input = MODEL_TYPES["lstm"].load().fit(LSTM, data, None, EXACT), examples[0].input
    whole = scores(model, input, frames_per_chunk=1000, ensure_exact_final_context=True)
    ends = {"extra_left_context_initial": 0, "extra_right_context_final": 0, "frames_per_chunk": 10}
    errors = [
        np.abs(scores(model, input, extra_left_context=n, extra_right_context=n, **ends) - whole)[
            50:-50
        ].mean()
        for n in (0, 5, 30)
    ]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


@pytest.mark.parametrize("step", [*STEPS[1:], LSTM], ids=lambda step: step.model)
@pytest.mark.parametrize("period", [None, 150])
def test_a_network_learns_what_only_the_ivectors_tell(step, period):
    """Each half of an utterance has one pdf, or the whole of it has; the features are noise."""
    random, examples = np.random.default_rng(0), []
    for _ in range(20):
        pdfs = random.integers(3, size=2 if period else 1)
        ivectors = Ivectors(3 * np.eye(3, dtype=np.float32)[pdfs], period)
        features = random.standard_normal((300, 4), np.float32)
        examples.append(Example(ModelInput(features, ivectors), np.repeat(pdfs, 300 // len(pdfs))))
    frames = np.bincount(np.concatenate([one.targets for one in examples]))
    data = TrainingSet(
        [lambda: examples],
        frames,
        np.arange(len(frames)),
        np.eye(4, dtype=np.float32),
        0,
        ivector_width=3,
    )
    model = MODEL_TYPES[step.model].load().fit(step, data, None, EXACT)
    assert all(
        np.mean(scores(model, input).argmax(axis=1) == wanted) > 0.9 for input, wanted in examples
    )


def test_newbob_gives_quicknets_rates():
    newbob = Newbob(0.1)
    for epoch in json.loads((GOLDEN / "icsi/train/newbob.json").read_text()):
        assert newbob.rate == epoch["rate"]
        assert newbob.judge(100 - 100 * epoch["cv_right"] / epoch["cv_frames"]) != epoch["restored"]
    assert newbob.rate is None


def test_newbob_ends_with_the_weights_of_the_best_epoch(monkeypatch):
    errors, seen, measure = iter([30, 20, 25, 22]), [], trainer.held_out_error

    def scripted(network, *arguments):
        seen.append((network.arrays()["output.weight"].copy(), measure(network, *arguments)))
        return next(errors)

    monkeypatch.setattr(trainer, "held_out_error", scripted)
    data = replace(made_up()[1], held_out=made_up(1)[1].blocks)
    model = Tdnn.fit(replace(STEPS[1], learning_schedule="newbob"), data, None, EXACT)
    assert len(seen) == 4 and np.array_equal(model.arrays()["output.weight"], seen[1][0])
    assert 0 < seen[3][1] < seen[0][1] < 100


def test_a_list_of_rates_gives_an_epoch_to_each(monkeypatch):
    rates, data = [], made_up()[1]
    monkeypatch.setattr(trainer, "adamw", lambda *_, lr, **__: rates.append(lr))
    Tdnn.fit(
        replace(STEPS[1], learning_schedule="list", learning_rates=(0.1, 0.05)), data, None, EXACT
    )
    updates = -(-data.pdf_counts.sum() // STEPS[1].batch_frames)
    assert rates == [0.1] * updates + [0.05] * updates


def test_a_training_set_too_large_to_keep_is_read_again_each_epoch(monkeypatch):
    monkeypatch.setattr("retrellis.models.sampling._BUFFER_FRAMES", 1000)
    examples, data = made_up()
    model = Tdnn.fit(STEPS[1], data, None, EXACT)
    assert (
        np.mean(scores(model, examples[0].input).argmax(axis=1)[30:] == examples[0].targets[30:])
        > 0.85
    )


@pytest.mark.parametrize(
    ("min_change", "changed", "iterations_run"),
    [(None, 0.02, 6), (None, 0.005, 3), (None, 0.0005, 1), (0.05, 0.02, 1), (0, 0.0, 6)],
)
def test_an_entry_stops_once_fewer_labels_change_than_min_change(
    min_change, changed, iterations_run
):
    entry = {"model": "gaussian", "iterations": 6, "min_change": min_change}
    settings, summary = TrainingSettings(schedule=[entry]), {"labels_changed": changed}
    run = [minor for minor in range(1, 7) if not settings.has_settled(Iteration(1, minor), summary)]
    assert run == list(range(1, iterations_run + 1))


@pytest.mark.parametrize(
    ("start", "more", "has_settled"),
    [
        ("base model", {}, True),
        ("flat start", {}, False),
        ("base model", {"corrections": "."}, False),
    ],
)
def test_the_default_schedule_stops_soon_only_from_the_base_model(start, more, has_settled):
    summary = {"labels_changed": 0.02, "lineage": [{"step": "inputs"}, {"step": start}]}
    assert TrainingSettings(**more).has_settled(Iteration(2, 2), summary) == has_settled
