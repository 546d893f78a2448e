"""The one trainer of all networks: AdamW on cross-entropy, over frames drawn at random."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim.adamw import adamw

from retrellis.models.protocol import NO_TARGET, Example, TrainingSet
from retrellis.models.steps import NetworkStep

if TYPE_CHECKING:
    from retrellis.models.network import Network

_FILL_FRAMES = 2_000_000  # shuffled together; a larger training set is read anew each epoch
_PIECE_FRAMES = 256  # a thread's share of a batch
_NOISE_ROWS = 4096  # noise is drawn once and reused, as drawing it costs more than a layer
_WARM_UP_UPDATES = 30


class _Fill:
    """Utterances end to end, each padded with copies of its first and last frames."""

    def __init__(self, examples: list[Example], network: "Network") -> None:
        inputs, outputs = network.training_inputs, network.training_outputs
        padding = max(-min(inputs), 0), max(*inputs, *outputs)
        features = [np.pad(one.input.features, (padding, (0, 0)), "edge") for one in examples]
        targets = [np.pad(one.targets, padding, constant_values=NO_TARGET) for one in examples]
        self.features = torch.from_numpy(np.concatenate(features)).to(network.device, network.dtype)
        self.targets = torch.from_numpy(np.concatenate(targets)).to(network.device)
        self.anchors = np.flatnonzero(np.concatenate(targets) != NO_TARGET)
        self._inputs = torch.tensor(inputs, device=network.device)
        self._outputs = torch.tensor(outputs, device=network.device)

    def samples(self, anchors: Tensor) -> tuple[Tensor, Tensor]:
        rows = (anchors[:, None] + self._inputs).flatten()
        frames = self.features.index_select(0, rows).view(len(anchors), len(self._inputs), -1)
        return frames, self.targets[anchors[:, None] + self._outputs]


class _AdamW:
    """PyTorch's own update. Its optimiser class would add a second of imports to every job."""

    def __init__(self, weights: list[Tensor]) -> None:
        self._weights = weights
        self._means, self._squares = ([torch.zeros_like(one) for one in weights] for _ in range(2))
        self._steps = [one.new_zeros(()) for one in weights]

    @torch.no_grad()
    def update(self, gradients: list[Tensor], rate: float) -> None:
        adamw(
            *(self._weights, gradients, self._means, self._squares, [], self._steps),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=0.01,
            eps=1e-8,
            maximize=False,
        )


def train_network(network: "Network", step: NetworkStep, data: TrainingSet, threads: int) -> None:
    """The learning rate rises quickly, then falls in a straight line to nothing."""
    random = np.random.default_rng(data.seed)
    wanted = step.epochs * int(data.class_frames.sum()) // step.batch_frames
    num_updates = min(max(wanted, step.min_updates), step.max_updates)
    per_sample = len(network.training_outputs)
    batch_size = max(step.batch_frames // per_sample, 1)
    piece_size = max(_PIECE_FRAMES // per_sample, 1) if network.device.type == "cpu" else batch_size
    shape = _NOISE_ROWS // per_sample + piece_size, len(network.training_inputs), data.width
    noise = torch.from_numpy(step.input_noise * random.standard_normal(shape, np.float32))
    noise = noise.to(network.device, network.dtype)
    weights: list[Tensor] = list(network.parameters())

    def gradients(fill: _Fill, anchors: Tensor, first_noise: int) -> tuple[Tensor, ...]:
        frames, targets = fill.samples(anchors)
        with network.precision():
            logits = network.forward_samples(frames.add_(noise[first_noise:][: len(frames)]))
        flat = logits.flatten(0, 1).float(), targets.flatten()
        loss = cross_entropy(*flat, ignore_index=NO_TARGET, reduction="sum") / step.batch_frames
        return torch.autograd.grad(loss, weights)

    optimiser = _AdamW(weights)
    batches = islice(_batches(network, data, batch_size, random), num_updates)
    with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
        for update, (fill, anchors) in enumerate(batches):
            pieces = [
                (fill, piece, int(random.integers(len(noise) - piece_size + 1)))
                for piece in anchors.split(piece_size)
            ]
            own = -(-len(pieces) // threads)
            others = [pool.submit(gradients, *piece) for piece in pieces[own:]]
            total, *rest = [gradients(*piece) for piece in pieces[:own]]
            for part in (*rest, *(other.result() for other in others)):
                torch._foreach_add_(total, part)
            share = min((update + 1) / _WARM_UP_UPDATES, 1 - update / num_updates)
            optimiser.update(list(total), step.learning_rate * share)


def _batches(
    network: "Network", data: TrainingSet, size: int, random: np.random.Generator
) -> Iterator[tuple[_Fill, Tensor]]:
    """Anchors for each batch, epoch after epoch."""
    fits = data.class_frames.sum() <= _FILL_FRAMES
    kept = list(_fills(network, data, random)) if fits else None
    for _ in count():
        for fill in kept or _fills(network, data, random):
            anchors = random.permutation(fill.anchors)
            anchors = anchors[: max(len(anchors) // len(network.training_outputs), 1)]
            for batch in torch.from_numpy(anchors).to(network.device).split(size):
                yield fill, batch


def _fills(network: "Network", data: TrainingSet, random: np.random.Generator) -> Iterator[_Fill]:
    examples: list[Example] = []
    for number, block in enumerate(random.permutation(len(data.blocks)), 1):
        examples += [one for one in data.blocks[block]() if np.any(one.targets != NO_TARGET)]
        is_full = sum(len(one.targets) for one in examples) >= _FILL_FRAMES
        if examples and (is_full or number == len(data.blocks)):
            yield _Fill(examples, network)
            examples = []
