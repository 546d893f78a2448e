"""The table of model types. A new type needs a module, a `Step` subclass and a line here."""

from importlib import import_module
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
from retrellis.models.protocol import Scorer


class ModelType(NamedTuple):
    step: type[Step]
    scorer: str  # module.Class below retrellis.models; imported late, since torch is slow to load

    @property
    def module(self) -> str:
        return f"retrellis.models.{self.scorer.partition('.')[0]}"

    def load(self) -> type[Scorer]:
        scorer: type[Scorer] = getattr(import_module(self.module), self.scorer.partition(".")[2])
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
