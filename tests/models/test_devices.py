"""GPUs: real ones where there are any, and stand-ins for those that fail.

It needs only numpy and torch, so `pytest --noconftest` runs it on a bare node.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from toy_frames import EXACT, LSTM, STEPS, made_up, scores

from retrellis.errors import RetrellisError
from retrellis.inference.batcher import compute_outputs
from retrellis.inference.chunks import ChunkOptions
from retrellis.models import device
from retrellis.models.device import choose_device, exact_cudnn
from retrellis.models.protocol import Runtime
from retrellis.models.registry import MODEL_TYPES
from retrellis.process import SLOT

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
each_network = pytest.mark.parametrize("step", [*STEPS[1:], LSTM], ids=lambda step: step.model)
GPU = Runtime("cuda", "float32")


def fit(step, runtime):
    return MODEL_TYPES[step.model].load().fit(step, made_up()[1], None, runtime)


def flags():
    return torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(device, "_try_kernels", lambda gpu: None)
    monkeypatch.setattr(device, "_find_fault", device._find_fault.__wrapped__)


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: no kernel image is available for execution on the device",
        "The NVIDIA driver on your system is too old (found version 12020).",
    ],
)
def test_a_gpu_that_cannot_compute_is_passed_over_or_refused(two_gpus, monkeypatch, message):
    def fail(gpu):
        raise RuntimeError(f"{message}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    monkeypatch.setattr(device, "_try_kernels", fail)
    with pytest.warns(UserWarning, match="networks run on the CPU"):
        assert choose_device(Runtime("auto"))[0].type == "cpu"
    with pytest.raises(RetrellisError) as refusal:
        choose_device(Runtime("cuda"))
    assert str(refusal.value).endswith(message)


def test_slots_take_a_hosts_gpus_in_turn_unless_one_is_named(two_gpus, monkeypatch):
    for slot, index in enumerate([0, 1, 0]):
        monkeypatch.setenv(SLOT, str(slot))
        assert choose_device(Runtime("auto"))[0] == torch.device("cuda", index)
        assert choose_device(Runtime("cuda:1"))[0] == torch.device("cuda", 1)
    with pytest.raises(RetrellisError, match="finds 2 CUDA devices"):
        choose_device(Runtime("cuda:2"))


def test_cudnn_is_exact_until_its_last_user_leaves(two_gpus):
    before = flags()
    gpu, _ = choose_device(Runtime("cuda"))
    first, second = exact_cudnn(gpu), exact_cudnn(gpu)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)  # as threads overlap
        assert flags() == (False, True)
    assert flags() == before == (True, False)


@needs_gpu
@each_network
def test_a_gpu_trains_the_same_bits_twice_and_scores_as_the_cpu_does(step):
    model, (input, targets) = fit(step, GPU), made_up(1)[0][0]
    assert np.mean(scores(model, input).argmax(axis=1)[30:] == targets[30:]) > 0.85
    again = fit(step, Runtime("cuda", "float32", 3)).arrays()
    assert all(np.array_equal(again[name], array) for name, array in model.arrays().items())
    on_cpu = type(model).restore(step, model.arrays(), EXACT)
    np.testing.assert_allclose(scores(model, input), scores(on_cpu, input), rtol=1e-4, atol=1e-4)
    assert model.computed_with == f"torch.float32 on {torch.cuda.get_device_name()}"
    assert flags() == (True, False)


@needs_gpu
@each_network
def test_threads_change_no_score_on_a_gpu(step):
    model, inputs = fit(step, GPU), [example.input for example in made_up(1)[0]] * 100
    alone, shared = (list(compute_outputs(model, inputs, ChunkOptions(), n)) for n in (1, 4))
    assert all(map(np.array_equal, alone, shared))


@needs_gpu
@each_network
def test_a_gpu_learns_in_bfloat16_but_an_lstm_keeps_float32(step):
    model, (input, targets) = fit(step, Runtime("cuda", "bfloat16")), made_up(1)[0][0]
    assert np.mean(scores(model, input).argmax(axis=1)[30:] == targets[30:]) > 0.85
    assert model.dtype == (torch.float32 if step is LSTM else torch.bfloat16)


@needs_gpu
def test_auto_takes_a_real_gpu_and_a_hidden_one_is_refused():
    assert choose_device(Runtime("auto"))[0].type == "cuda"
    command = [sys.executable, "-m", "retrellis.cli.try_device", "cuda"]
    assert subprocess.run(command).returncode == 0
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    trial = subprocess.run(command, env=hidden, capture_output=True, text=True)
    assert trial.returncode == 1 and "finds 0 CUDA devices" in trial.stdout
