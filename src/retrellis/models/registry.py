"""The table of model types. A new type needs a module, a `Step` subclass and a line here."""

import ctypes
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from retrellis.models.config import (
    BaseNetworkStep,
    GaussianStep,
    GmmStep,
    LstmStep,
    MlpStep,
    Step,
    TdnnStep,
)
from retrellis.models.numpy_tdnn import NumpyTdnn
from retrellis.models.protocol import Arrays, Runtime, Scorer, Trainable


class ModelType(NamedTuple):
    step: type[Step]
    scorer: str  # module.Class below retrellis.models; imported late, since torch is slow to load

    @property
    def module(self) -> str:
        return f"retrellis.models.{self.scorer.partition('.')[0]}"

    def load(self) -> type[Trainable]:
        scorer: type[Trainable] = getattr(import_module(self.module), self.scorer.partition(".")[2])
        return scorer


MODEL_TYPES = {
    "gaussian": ModelType(GaussianStep, "gaussian.Gaussians"),
    "gmm": ModelType(GmmStep, "gmm.Gmm"),
    "tdnn": ModelType(TdnnStep, "tdnn.Tdnn"),
    "mlp": ModelType(MlpStep, "mlp.Mlp"),
    "lstm": ModelType(LstmStep, "lstm.Lstm"),
}
# What a stored model may hold beside those that a schedule trains.
SCORER_TYPES = MODEL_TYPES | {"base": ModelType(BaseNetworkStep, "base_network.BaseNetwork")}


def restore_scorer(step: Step, arrays: Arrays, runtime: Runtime) -> Scorer:
    """Rebuild a stored model, without importing PyTorch if it would score in numpy anyway."""
    is_float32 = runtime.precision == "float32"
    if isinstance(step, TdnnStep | MlpStep) and is_float32 and not _may_use_gpu(runtime):
        return NumpyTdnn(step, arrays)
    return SCORER_TYPES[step.model].load().restore(step, arrays, runtime)


def _may_use_gpu(runtime: Runtime) -> bool:
    """Tell whether a GPU was named, or `auto` may find one, since a driver is installed."""
    if runtime.device != "auto":
        return runtime.device != "cpu"
    for driver in ("libcuda.so.1", "nvcuda.dll"):
        with suppress(OSError):
            ctypes.CDLL(driver)
            return True
    return Path("/dev/kfd").exists()  # that of AMD's GPUs, which PyTorch also calls cuda
