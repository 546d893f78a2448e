"""What all networks share: posteriors over priors as scores, a device, and their storage."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from retrellis.errors import RetrellisError
from retrellis.inference.batcher import Batch, Matrix
from retrellis.models.protocol import Arrays, Runtime, TrainingSet
from retrellis.models.steps import NetworkStep
from retrellis.models.trainer import train_network


def choose_device(runtime: Runtime) -> tuple[torch.device, torch.dtype]:
    """`auto` is CUDA if there is one, and bfloat16 on a processor with instructions for it."""
    name = runtime.device
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    elif name != "cpu" and not torch.cuda.is_available():
        raise RetrellisError(f"device is {name}, but PyTorch finds no CUDA device; set it to auto")
    has_instructions = name == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    reduced = runtime.precision == "bfloat16" or (runtime.precision == "auto" and has_instructions)
    return torch.device(name), torch.bfloat16 if reduced else torch.float32


class Network(torch.nn.Module):
    """A subclass adds its layers in `__init__`, and gives `context` and the two ways to run."""

    context: tuple[int, int]
    training_inputs: Sequence[int]  # the frames of one training sample, relative to its anchor
    training_outputs: Sequence[int] = (0,)  # and those whose classes it predicts
    log_priors: Tensor  # (classes,)
    input_width: Tensor

    def __init__(self, step: Any, width: int, num_classes: int) -> None:
        super().__init__()
        self.device, self.dtype = torch.device("cpu"), torch.float32
        self.register_buffer("log_priors", torch.zeros(num_classes))
        self.register_buffer("input_width", torch.tensor([float(width)]))

    def forward(self, frames: Tensor, outputs: range) -> Tensor:
        """Logits (chunks, outputs, classes) from (chunks, input frames, width)."""
        raise NotImplementedError

    def forward_samples(self, frames: Tensor) -> Tensor:
        """Logits (samples, training_outputs, classes) from (samples, training_inputs, width)."""
        raise NotImplementedError

    @classmethod
    def fit(
        cls, step: NetworkStep, data: TrainingSet, start: Self | None, runtime: Runtime
    ) -> Self:
        torch.manual_seed(data.seed)
        network = cls(step, data.width, data.num_classes)
        if start is not None and start.layout() == network.layout():
            network.load_state_dict(start.state_dict())
        frames = data.class_frames + 1.0
        network.log_priors.copy_(torch.from_numpy(np.log(frames / frames.sum())))
        train_network(network.placed(runtime), step, data, runtime.threads)
        if not all(weights.isfinite().all() for weights in network.parameters()):
            raise RetrellisError(f"training diverged; set learning_rate below {step.learning_rate}")
        return network

    @classmethod
    def restore(cls, step: NetworkStep, arrays: Arrays, runtime: Runtime) -> Self:
        network = cls(step, int(arrays["input_width"][0]), len(arrays["log_priors"]))
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return network.placed(runtime)

    def layout(self) -> object:
        """Equal for networks whose weights mean the same."""
        shapes = {name: tensor.shape for name, tensor in self.state_dict().items()}
        return list(self.training_inputs), shapes

    def placed(self, runtime: Runtime) -> Self:
        self.device, self.dtype = choose_device(runtime)
        return self.to(self.device)

    def arrays(self) -> Arrays:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    @property
    def computed_with(self) -> str:
        processor = torch.backends.cpu.get_cpu_capability()
        return f"{self.dtype} on {processor if self.device.type == 'cpu' else self.device.type}"

    def precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def score(self, batch: Batch) -> Matrix:
        with torch.no_grad(), self.precision():
            logits = self(torch.from_numpy(batch.features).to(self.device), batch.outputs)
            scores: Tensor = logits.log_softmax(dim=2, dtype=torch.float32)
            return scores.sub_(self.log_priors).cpu().numpy()
