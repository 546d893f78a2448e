from dataclasses import replace

import numpy as np
import pytest
import torch
from toy_frames import EXACT, STEPS, made_up, scores

from retrellis.inference.batcher import Batch
from retrellis.models import registry
from retrellis.models.config import MlpStep, TdnnStep
from retrellis.models.network import Network, Sizes
from retrellis.models.numpy_tdnn import NumpyTdnn
from retrellis.models.protocol import Runtime
from retrellis.models.registry import MODEL_TYPES, restore_scorer
from retrellis.models.tdnn import Tdnn

LAYOUTS = [
    TdnnStep(hidden=8, offsets=((0,),)),
    TdnnStep(hidden=8, offsets=((-2, 0, 1), (-3, 0, 3), (0,))),
    TdnnStep(hidden=8, offsets=((1, 2), (3,), (-1, 4))),
    MlpStep(hidden=8, window=4),
]


def random_batch(num_chunks, outputs, ivector_width=0):
    random = np.random.default_rng(0)
    ivectors = random.standard_normal((num_chunks, ivector_width), np.float32)
    features = random.standard_normal((num_chunks, 40, 4), np.float32)
    return Batch(features, outputs, ivectors if ivector_width else None)


@pytest.mark.parametrize("step", LAYOUTS)
@pytest.mark.parametrize("outputs", [range(10, 25), range(10, 25, 3)])
@pytest.mark.parametrize("ivector_width", [0, 2])
def test_numpy_scores_as_pytorch_does(step, outputs, ivector_width):
    torch.manual_seed(0)
    network = MODEL_TYPES[step.model].load()(step, Sizes(4, ivector_width, 3))
    batch = random_batch(30, outputs, ivector_width)
    found = NumpyTdnn(step, network.arrays()).log_posteriors(batch)
    np.testing.assert_allclose(found, Network.log_posteriors(network, batch), atol=1e-5)


def test_the_size_of_a_batch_changes_no_bit():
    step = TdnnStep(hidden=128, offsets=((-1, 0, 1), (-1, 0, 1)))
    network, batch = Tdnn(step, Sizes(4, 0, 50)), random_batch(60, range(2, 38))
    alone = network.score(batch._replace(features=batch.features[31:32]))
    assert np.array_equal(network.score(batch)[31:32], alone)


@pytest.mark.parametrize("step", STEPS[1:], ids=lambda step: step.model)
def test_a_stored_network_scores_the_same_bits_in_numpy_and_trains_on(step):
    (examples, data), kind = made_up(), MODEL_TYPES[step.model].load()
    trained = kind.fit(step, data, None, EXACT)
    restored = restore_scorer(step, trained.arrays(), EXACT)
    assert isinstance(restored, NumpyTdnn)
    assert np.array_equal(scores(restored, examples[0].input), scores(trained, examples[0].input))
    brief = replace(step, max_updates=2)
    first, second = (kind.fit(brief, data, start, EXACT).arrays() for start in (trained, restored))
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_weights_that_do_not_fit_are_refused():
    arrays = Tdnn(LAYOUTS[0], Sizes(4, 0, 3)).arrays()
    with pytest.raises(ValueError, match="do not fit"):
        restore_scorer(LAYOUTS[1], arrays, EXACT)


def test_pytorch_is_asked_for_bfloat16_and_where_a_gpu_has_a_driver(monkeypatch):
    step, arrays = LAYOUTS[0], Tdnn(LAYOUTS[0], Sizes(4, 0, 3)).arrays()
    assert isinstance(restore_scorer(step, arrays, Runtime("cpu", "bfloat16")), Tdnn)
    monkeypatch.setattr(registry.ctypes, "CDLL", lambda name: None)
    assert isinstance(restore_scorer(step, arrays, Runtime("auto", "float32")), Tdnn)
