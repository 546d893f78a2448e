"""The settings of a schedule entry, for each model type.

They are plain dataclasses, so that models need no pydantic. The config validates them from their
fields' metadata, and takes its defaults from here.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from retrellis.inference.chunks import ChunkOptions

_Value = TypeVar("_Value")
Sharing = Literal["untied", "phone", "pool"]

# A feed-forward model gives the same scores for any chunks; these waste little on context.
_LONG_CHUNKS = ChunkOptions(frames_per_chunk=200, minibatch_size=32)
_LSTM_CHUNKS = ChunkOptions(30, extra_left_context=10, extra_right_context=10, minibatch_size=64)


def setting(default: _Value, description: str, **bounds: Any) -> _Value:
    """Declare a dataclass field with a description and pydantic's bounds."""
    return field(default=default, metadata={"description": description, **bounds})


def like(owner: type, name: str, default: _Value) -> _Value:
    """Declare a setting inherited from `owner` again, with another default."""
    return setting(default, **owner.__dataclass_fields__[name].metadata)  # type: ignore[attr-defined]


@dataclass(frozen=True, kw_only=True)
class Step:
    """The settings that every schedule entry has."""

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    model: str
    iterations: int = setting(
        2, "How many times this entry trains a model and realigns the corpus with it.", ge=1, le=200
    )
    weight: float = setting(
        0.15,
        "The acoustic scale, by which the model's log likelihoods are multiplied.",
        gt=0,
        le=10,
    )
    refinement: float = setting(
        1.0,
        "How strongly the duration prior, spectral changes and phonetic landmarks move boundaries "
        "after the search; 0 turns this off.",
        ge=0,
        le=1,
    )
    max_frames: int = setting(
        1_000_000,
        "The most frames that an iteration trains on; a larger corpus is sampled at random.",
        ge=1000,
    )
    chunking: ChunkOptions = setting(
        _LONG_CHUNKS,
        "How utterances are cut into chunks and batched for scoring, with Kaldi's options.",
    )
    min_change: float | None = setting(
        None,
        "This entry stops early once an iteration changes the phone of a smaller share of the "
        "frames than this. By default it is 0.001, and 0.008 after the third iteration.",
        ge=0,
        le=1,
    )
    base_min_change: float | None = setting(
        None,
        "This replaces `min_change` if the run started from the base model, and this entry has no "
        "`corrections` to learn from.",
        ge=0,
        le=1,
    )
    tied_states: int | None = setting(
        None,
        "Grow a triphone tree with up to this many tied states (pdfs); 0 returns to monophones.",
        ge=0,
        le=20_000,
    )
    leaf_frames: int = setting(
        100, "Each tied state of the triphone tree needs at least this many frames.", ge=1
    )
    word_position: bool = setting(
        False, "Let the triphone tree also ask whether a phone begins or ends its word."
    )
    mida_np: int | None = setting(
        None,
        "From this entry on, project features to this many dimensions with LDA+MLLT, in place of "
        "the top-level `mida_np`.",
        ge=0,
        le=500,
    )
    speaker_transform: bool | None = setting(
        None, "From this entry on, adapt the features to each speaker with fMLLR."
    )
    probabilities: bool | None = setting(
        None, "From this entry on, re-estimate pronunciation and silence probabilities."
    )
    encoder_weight: float = setting(
        0.25, "The acoustic scale of the scores from an `encoder`, if there is one.", gt=0, le=10
    )
    encoder_hidden: int = setting(
        0,
        "The hidden units of a network that scores the output of an `encoder`. With 0, Gaussians "
        "do, which align better; a network recognises better.",
        ge=0,
        le=8192,
    )

    def change_threshold(self, minor: int) -> float:
        """Return the share of frame labels that must have changed for iteration `minor` to run."""
        if self.min_change is not None:
            return self.min_change
        return 0.001 if minor <= 3 else 0.008  # late iterations mostly learn the labels' mistakes

    def members(self) -> list["Step"]:
        """List the models that one iteration trains; their scaled scores are added."""
        return [replace(self, iterations=1)]


@dataclass(frozen=True, kw_only=True)
class GaussianStep(Step):
    """Train one Gaussian for each pdf, with a shared variance."""

    model: Literal["gaussian"] = "gaussian"


@dataclass(frozen=True, kw_only=True)
class BaseNetworkStep(Step):
    """Score with the base model's network. No schedule names it: it comes with the first model."""

    model: Literal["base"] = "base"
    iterations: int = like(Step, "iterations", 1)
    weight: float = like(Step, "weight", 0.25)


@dataclass(frozen=True, kw_only=True)
class GmmStep(Step):
    """Train a diagonal GMM for each pdf."""

    model: Literal["gmm"] = "gmm"
    weight: float = like(Step, "weight", 0.1)
    gaussians: int = setting(
        1000,
        "The GMMs have this many Gaussians in all, if there are enough frames.",
        ge=1,
        le=200_000,
    )
    ggi: Sharing | None = setting(
        None, "How pdfs share Gaussians in this entry, in place of the top-level `ggi`."
    )
    pool_size: int = setting(
        32,
        "With `ggi: pool`, each pdf mixes this many Gaussians from the shared pool.",
        ge=1,
        le=1000,
    )
    variance_frames: float = setting(
        20.0,
        "Each variance is smoothed towards the pooled variance, with the weight of this many "
        "frames.",
        gt=0,
    )


@dataclass(frozen=True, kw_only=True)
class NetworkStep(Step):
    """The settings that every neural network has."""

    iterations: int = like(Step, "iterations", 3)
    weight: float = like(Step, "weight", 0.25)
    gaussian_weight: float = setting(
        0.08,
        "The acoustic scale of the Gaussians whose scores are added to the network's; 0 leaves "
        "them out.",
        ge=0,
        le=10,
    )
    gaussians: int | None = setting(
        None,
        "The number of Gaussians in all of this entry's GMMs, if there are enough frames. Beside "
        "a network, each pdf has one by default.",
        ge=1,
        le=200_000,
    )
    hidden: int = setting(128, "Each hidden layer has this many units.", ge=1, le=8192)
    learning_rate: float = setting(
        0.002, "The peak learning rate of the AdamW optimiser.", gt=0, le=1
    )
    learning_schedule: Literal["linear", "newbob", "list"] = setting(
        "linear",
        "How the learning rate changes: `linear` falls to 0, `newbob` halves it when held-out "
        "frame accuracy stalls, and `list` follows `learning_rates`.",
    )
    learning_rates: tuple[float, ...] = setting(
        (), "With `learning_schedule: list`, these are the learning rates, one for each epoch."
    )
    epochs: int = setting(
        4,
        "With `learning_schedule: linear`, training makes this many passes over the frames.",
        ge=1,
        le=1000,
    )
    min_updates: int = setting(
        150,
        "With `learning_schedule: linear`, a small corpus gets more epochs, to reach this many "
        "updates.",
        ge=1,
    )
    max_updates: int = setting(
        1000, "With `learning_schedule: linear`, training stops after this many updates.", ge=1
    )
    max_epochs: int = setting(
        30,
        "With `learning_schedule: newbob`, training stops after this many epochs.",
        ge=1,
        le=1000,
    )
    batch_frames: int = setting(
        1024, "Each training minibatch has this many frames.", ge=1, le=2**20
    )
    input_noise: float = setting(
        0.15, "The standard deviation of the noise that is added to the features in training.", ge=0
    )

    def __post_init__(self) -> None:
        if (self.learning_schedule == "list") != bool(self.learning_rates):
            raise ValueError("learning_rates and `learning_schedule: list` go together")
        if not all(0 < rate <= 1 for rate in self.learning_rates):
            raise ValueError("each of learning_rates must be above 0, and at most 1")

    def members(self) -> list[Step]:
        members, scale = super().members(), self.gaussian_weight
        if scale and self.gaussians:
            members.append(GmmStep(iterations=1, weight=scale, gaussians=self.gaussians))
        elif scale:
            members.append(GaussianStep(iterations=1, weight=scale))
        return members


@dataclass(frozen=True, kw_only=True)
class TdnnStep(NetworkStep):
    """Train a time-delay neural network."""

    model: Literal["tdnn"] = "tdnn"
    offsets: tuple[tuple[int, ...], ...] = setting(
        ((-24, -18, -13, -9, -6, -4, -2, -1, 0, 1, 2, 4, 6, 9, 13, 18, 24), (0,)),
        "For each hidden layer, the offsets of the frames that it splices from the layer below.",
        min_length=1,
        max_length=30,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for layer in self.offsets:
            if not layer or list(layer) != sorted(set(layer)) or max(map(abs, layer)) > 500:
                raise ValueError(f"offsets must rise, and lie within 500 frames: {list(layer)}")


@dataclass(frozen=True, kw_only=True)
class MlpStep(NetworkStep):
    """Train QuickNet's multilayer perceptron."""

    model: Literal["mlp"] = "mlp"
    hidden: int = like(NetworkStep, "hidden", 256)
    learning_rate: float = like(NetworkStep, "learning_rate", 0.006)
    window: int = setting(9, "The MLP's input window has this many frames.", ge=1, le=501)
    label_offset: int | None = setting(
        None,
        "Which frame of the input window the MLP labels, counted from 0. By default it is the "
        "middle one.",
        ge=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.label_offset or 0) >= self.window:
            raise ValueError(
                f"label_offset {self.label_offset} is outside a window of {self.window}"
            )

    @property
    def offsets(self) -> tuple[tuple[int, ...], ...]:
        before = self.window // 2 if self.label_offset is None else self.label_offset
        return (tuple(range(-before, self.window - before)),)


@dataclass(frozen=True, kw_only=True)
class LstmStep(NetworkStep):
    """Train a bidirectional LSTM."""

    model: Literal["lstm"] = "lstm"
    chunking: ChunkOptions = like(Step, "chunking", _LSTM_CHUNKS)
    hidden: int = like(NetworkStep, "hidden", 96)
    learning_rate: float = like(NetworkStep, "learning_rate", 0.008)
    batch_frames: int = like(NetworkStep, "batch_frames", 512)
    layers: int = setting(1, "The LSTM has this many bidirectional layers.", ge=1, le=8)
