"""The settings of an entry of the schedule, for each model type.

They are plain dataclasses, so that models need no pydantic. The config model validates them from
their fields' metadata, and the defaults here are its defaults.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from retrellis.inference.planner import ChunkOptions

_Value = TypeVar("_Value")
_CHUNKING = ChunkOptions(frames_per_chunk=150, minibatch_size=16, edge_minibatch_size=16)


def setting(default: _Value, description: str, **bounds: Any) -> _Value:
    return field(default=default, metadata={"description": description, **bounds})


@dataclass(frozen=True, kw_only=True)
class Step:
    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    model: str
    iterations: int = setting(2, "Minor iterations: train, align, refine.", ge=1, le=200)
    weight: float = setting(0.15, "The scale of the model's log scores.", gt=0, le=10)
    refinement: float = setting(
        1.0, "How far boundaries move to where the signal changes; 0 is off.", ge=0, le=1
    )
    max_frames: int = setting(
        1_000_000, "An iteration trains on a random share of a larger corpus.", ge=1000
    )
    chunking: ChunkOptions = setting(
        _CHUNKING,
        "Kaldi's options for chunked inference.",
    )

    def members(self) -> list["Step"]:
        """What one minor iteration trains; their weighted scores are added."""
        return [replace(self, iterations=1)]


@dataclass(frozen=True, kw_only=True)
class GaussianStep(Step):
    model: Literal["gaussian"] = "gaussian"


@dataclass(frozen=True, kw_only=True)
class NetworkStep(Step):
    iterations: int = setting(3, "Minor iterations: train, align, refine.", ge=1, le=200)
    refinement: float = setting(
        0.8, "How far boundaries move to where the signal changes; 0 is off.", ge=0, le=1
    )
    gaussian_weight: float = setting(
        0.08, "The scale of the Gaussians that score beside the network; 0 is off.", ge=0, le=10
    )
    hidden: int = setting(192, "Units in a hidden layer.", ge=1, le=8192)
    epochs: int = setting(4, "Passes over the training frames.", ge=1, le=1000)
    min_updates: int = setting(200, "A small corpus gets more epochs, to make this many.", ge=1)
    max_updates: int = setting(2000, "Training stops after this many updates.", ge=1)
    batch_frames: int = setting(512, "Frames to an update.", ge=1, le=2**20)
    learning_rate: float = setting(0.004, "AdamW's, at its peak.", gt=0, le=1)
    input_noise: float = setting(0.3, "The deviation of the noise added in training.", ge=0)

    def members(self) -> list[Step]:
        beside = GaussianStep(iterations=1, weight=self.gaussian_weight)
        return super().members() + ([beside] if self.gaussian_weight else [])


@dataclass(frozen=True, kw_only=True)
class TdnnStep(NetworkStep):
    model: Literal["tdnn"] = "tdnn"
    offsets: tuple[tuple[int, ...], ...] = setting(
        ((-10, -7, -5, -3, -1, 0, 1, 3, 5, 7, 10), (0,)),
        "For each hidden layer, the frames that it takes from the layer below.",
        min_length=1,
        max_length=30,
    )

    def __post_init__(self) -> None:
        for layer in self.offsets:
            if not layer or list(layer) != sorted(set(layer)) or max(map(abs, layer)) > 500:
                raise ValueError(f"offsets must rise, and lie within 500 frames: {list(layer)}")
