"""The base of all neural networks: pseudo-likelihoods, i-vectors, devices and storage."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retrellis.arrays import Matrix
from retrellis.errors import RetrellisError
from retrellis.inference.batcher import Batch
from retrellis.models.config import NetworkStep
from retrellis.models.device import choose_device, describe_device, exact_cudnn
from retrellis.models.protocol import (
    MISFIT_WEIGHTS,
    Arrays,
    Runtime,
    Scorer,
    TrainingSet,
    array_shapes,
    log_priors_from_counts,
)
from retrellis.models.trainer import train_network

_GPU_BATCH_SCALE = 32


class Sizes(NamedTuple):
    width: int  # of a frame
    ivector_width: int  # 0 for none
    num_pdfs: int


class Network(torch.nn.Module):
    """A network whose scores are log posteriors minus log priors.

    A subclass adds its layers in `__init__`, sets `context` and `training_inputs`, and implements
    `forward` and `forward_samples`. Their `bias` is what the i-vectors add to the first layer, as
    (chunks, 1, hidden), or None.
    """

    suits_bfloat16: ClassVar[bool] = True  # whether bfloat16 was measured to cost no accuracy
    is_feed_forward = True
    context: tuple[int, int]
    training_inputs: Sequence[int]  # the frames of one training sample, relative to its anchor
    training_outputs: Sequence[int] = (0,)  # the frames whose pdfs a sample predicts
    priors: Tensor  # (pdfs,) log priors

    def __init__(self, step: Any, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.device = torch.device("cpu")
        self.dtype = torch.float32
        self.register_buffer("priors", torch.zeros(sizes.num_pdfs))
        if sizes.ivector_width:
            self.ivector_layer = torch.nn.Linear(sizes.ivector_width, step.hidden, bias=False)

    def forward(self, frames: Tensor, outputs: range, bias: Tensor | None) -> Tensor:
        """Compute logits (chunks, outputs, pdfs) from (chunks, input frames, width)."""
        raise NotImplementedError

    def forward_samples(self, frames: Tensor, bias: Tensor | None) -> Tensor:
        """Compute logits (samples, training_outputs, pdfs) from the frames at `training_inputs`."""
        raise NotImplementedError

    def bias(self, ivectors: Tensor | None) -> Tensor | None:
        return None if ivectors is None else self.ivector_layer(ivectors)[:, None]

    @classmethod
    def fit(
        cls, step: NetworkStep, data: TrainingSet, start: Scorer | None, runtime: Runtime
    ) -> Self:
        torch.manual_seed(data.seed)
        network = cls(step, Sizes(data.width, data.ivector_width, data.num_pdfs))
        if start is not None and network.can_start_from(start):
            network.load_arrays(start.arrays())
        network.priors.copy_(torch.from_numpy(log_priors_from_counts(data.pdf_counts)))
        network.to_runtime(runtime)
        with exact_cudnn(network.device):
            train_network(network, step, data, runtime.threads)
        if not all(weights.isfinite().all() for weights in network.parameters()):
            raise RetrellisError(f"training diverged; set learning_rate below {step.learning_rate}")
        return network

    @classmethod
    def restore(cls, step: NetworkStep, arrays: Arrays, runtime: Runtime) -> Self:
        network = cls(step, Sizes(*map(int, arrays["sizes"])))
        network.load_arrays(arrays)
        return network.to_runtime(runtime)

    def load_arrays(self, arrays: Arrays) -> None:
        weights = {name: torch.tensor(array) for name, array in arrays.items() if name != "sizes"}
        try:
            self.load_state_dict(weights)
        except RuntimeError as cause:
            raise ValueError(MISFIT_WEIGHTS) from cause

    def arrays(self) -> Arrays:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        return weights | {"sizes": np.array(self.sizes, np.float32)}

    def can_start_from(self, other: Scorer) -> bool:
        """Tell whether the weights of another model of this type fit this network."""
        return array_shapes(other.arrays()) == array_shapes(self.arrays())

    def to_runtime(self, runtime: Runtime) -> Self:
        """Move the network to the runtime's device, and choose its precision."""
        self.device, is_fast = choose_device(runtime)
        is_chosen = runtime.precision == "auto" and is_fast and self.suits_bfloat16
        reduced = is_chosen or runtime.precision == "bfloat16"
        if self.device.type == "cuda" and not self.is_feed_forward:
            reduced = False  # cuDNN would take float16 instead, in which small gradients vanish
        self.dtype = torch.bfloat16 if reduced else torch.float32
        return self.to(self.device)

    @property
    def computed_with(self) -> str:
        return f"{self.dtype} on {describe_device(self.device)}"

    @property
    def scores_in_torch(self) -> bool:
        return True

    @property
    def batch_scale(self) -> int:
        return 1 if self.device.type == "cpu" else _GPU_BATCH_SCALE

    @property
    def log_priors(self) -> Matrix:
        return self.priors.cpu().numpy()

    def precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        """Copy an array to the device, through a pinned buffer so as to overlap queued work."""
        tensor = torch.from_numpy(array)
        buffer = tensor if self.device.type == "cpu" else tensor.pin_memory()
        return buffer.to(self.device, non_blocking=True)

    def array(self, tensor: Tensor) -> Matrix:
        """Bring a result to the host, into a pinned buffer, which a GPU fills much faster."""
        if self.device.type == "cpu":
            return tensor.numpy()
        return torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor).numpy()

    def log_posteriors(self, batch: Batch) -> Matrix:
        with torch.no_grad(), self.precision(), exact_cudnn(self.device):
            bias = None if batch.ivectors is None else self.bias(self.tensor(batch.ivectors))
            logits: Tensor = self(self.tensor(batch.features), batch.outputs, bias)
            return self.array(logits.log_softmax(dim=2, dtype=torch.float32))

    def score(self, batch: Batch) -> Matrix:
        scores = self.log_posteriors(batch)
        scores -= self.log_priors
        return scores
