"""Choosing where networks compute. A GPU is used only once it has really computed something."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from retrellis.errors import RetrellisError
from retrellis.models.protocol import Runtime
from retrellis.process import SLOT


def choose_device(runtime: Runtime) -> tuple[torch.device, bool]:
    """Return the device, and whether it is a CPU that is fast at bfloat16.

    `auto` takes a GPU that works, and otherwise the CPU. A GPU that was asked for must work.
    """
    if runtime.device != "cpu" and (runtime.device != "auto" or torch.cuda.is_available()):
        gpu = _gpu_of_slot() if runtime.device in ("auto", "cuda") else torch.device(runtime.device)
        fault = _find_fault(gpu)
        if fault is None:
            return gpu, False
        if runtime.device != "auto":
            raise RetrellisError(f"device is {runtime.device}, but {fault}")
        warnings.warn(f"networks run on the CPU, since {fault}", stacklevel=1)
    return torch.device("cpu"), bool(torch.cpu.get_capabilities().get("avx512_bf16", False))


def describe_device(device: torch.device) -> str:
    """Name the kind of processor, on which the last bits of a result depend."""
    if device.type == "cpu":
        return torch.backends.cpu.get_cpu_capability()
    return torch.cuda.get_device_name(device)


def _gpu_of_slot() -> torch.device:
    """Spread the slots of a host over its GPUs."""
    if SLOT not in os.environ:
        return torch.device("cuda")
    return torch.device("cuda", int(os.environ[SLOT]) % max(torch.cuda.device_count(), 1))


@cache
def _find_fault(gpu: torch.device) -> str | None:
    """Say why a GPU cannot be used. PyTorch also counts those that it has no kernels for."""
    if not torch.backends.cuda.is_built():
        return f"this PyTorch ({torch.__version__}) was built without CUDA"
    if (gpu.index or 0) >= (count := torch.cuda.device_count()):
        return f"PyTorch finds {count} CUDA devices"
    try:
        _try_kernels(gpu)
    except RuntimeError as cause:
        reason = str(cause).strip().partition("\n")[0]
        return f"PyTorch {torch.__version__} cannot compute on this GPU: {reason}"
    return None


def _try_kernels(gpu: torch.device) -> None:
    """Run one kernel each of PyTorch, cuBLAS and cuDNN, and wait for them."""
    image = torch.ones(1, 1, 2, 2, device=gpu)
    torch.nn.functional.conv2d(image @ image, image).cpu()


class _ExactCudnn:
    """Keeps cuDNN from rounding to 10 bits and differing from run to run, as it does by default.

    Its flags belong to the whole process, so the last thread to leave gives the caller's back.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._num_inside = 0
        self._callers_flags: dict[str, bool] = {}

    @contextmanager
    def __call__(self, device: torch.device) -> Iterator[None]:
        if device.type == "cpu":
            yield
            return
        with self._lock:
            if not self._num_inside:
                exact = {"allow_tf32": False, "deterministic": True, "benchmark": False}
                self._callers_flags = self._exchange(exact)
            self._num_inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._num_inside -= 1
                if not self._num_inside:
                    self._exchange(self._callers_flags)

    @staticmethod
    def _exchange(flags: dict[str, bool]) -> dict[str, bool]:
        earlier = {name: getattr(torch.backends.cudnn, name) for name in flags}
        for name, value in flags.items():
            setattr(torch.backends.cudnn, name, value)
        return earlier


exact_cudnn = _ExactCudnn()
