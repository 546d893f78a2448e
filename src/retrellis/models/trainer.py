"""The trainer of all networks: AdamW on cross-entropy, under one of three rate schedules."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from itertools import chain, count, repeat
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from retrellis.inference.batcher import compute_outputs
from retrellis.models.config import NetworkStep
from retrellis.models.newbob import Newbob
from retrellis.models.protocol import NO_TARGET, TrainingSet
from retrellis.models.sampling import Sampler, ShuffleBuffer

if TYPE_CHECKING:
    from retrellis.models.network import Network

_PIECE_FRAMES = 512  # the fewest frames that are worth a thread
_MAX_PIECES = 8  # of a batch
_NOISE_ROWS = 4096  # noise is drawn once and reused, as drawing it costs more than a layer
_WARM_UP_UPDATES = 30


def train_network(network: "Network", step: NetworkStep, data: TrainingSet, threads: int) -> None:
    with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
        trainer = _NetworkTrainer(network, step, data, pool, threads)
        if step.learning_schedule == "linear":
            wanted = step.epochs * int(data.pdf_counts.sum()) // step.batch_frames
            total = min(max(wanted, step.min_updates), step.max_updates)
            shares = (min((n + 1) / _WARM_UP_UPDATES, 1 - n / total) for n in range(total))
            batches = chain.from_iterable(trainer.epoch() for _ in count())
            trainer.run((step.learning_rate * share for share in shares), batches)
        elif step.learning_schedule == "list":
            for rate in step.learning_rates:
                trainer.run(repeat(rate), trainer.epoch())
        else:
            newbob, best = Newbob(step.learning_rate), deepcopy(network.state_dict())
            for _ in range(step.max_epochs):
                if newbob.rate is None:
                    break
                trainer.run(repeat(newbob.rate), trainer.epoch())
                if newbob.judge(held_out_error(network, step, data, threads)):
                    best = deepcopy(network.state_dict())
                network.load_state_dict(best)


def held_out_error(network: "Network", step: NetworkStep, data: TrainingSet, threads: int) -> float:
    """Return the percentage of held-out frames whose likeliest pdf is not their target."""
    wrong = total = 0
    for examples in (block() for block in data.held_out):
        outputs = compute_outputs(network, (one.input for one in examples), step.chunking, threads)
        for example, scores in zip(examples, outputs, strict=True):
            targets = example.targets[:: step.chunking.frame_subsampling_factor]
            hypotheses = (scores + network.log_priors).argmax(axis=1)
            wrong += int(np.sum((hypotheses != targets) & (targets != NO_TARGET)))
            total += int(np.sum(targets != NO_TARGET))
    return 100 * wrong / max(total, 1)


class _NetworkTrainer:
    """Cuts a minibatch into pieces and adds their gradients in order, so threads change no bit."""

    def __init__(
        self,
        network: "Network",
        step: NetworkStep,
        data: TrainingSet,
        pool: ThreadPoolExecutor,
        threads: int,
    ) -> None:
        self._network, self._pool, self._threads = network, pool, threads
        self._random = np.random.default_rng(data.seed)
        self._sampler = Sampler(network, data, self._random)
        self._batch_frames, per_sample = step.batch_frames, len(network.training_outputs)
        self._batch_size = max(step.batch_frames // per_sample, 1)
        pieces = min(max(step.batch_frames // _PIECE_FRAMES, 1), _MAX_PIECES)
        self._piece_size = -(-self._batch_size // (pieces if network.device.type == "cpu" else 1))
        shape = (
            _NOISE_ROWS // per_sample + self._piece_size,
            len(network.training_inputs),
            data.width,
        )
        noise = np.float32(step.input_noise) * self._random.standard_normal(shape, np.float32)
        self._noise = network.tensor(noise).to(network.dtype)
        self._weights: list[Tensor] = list(network.parameters())
        self._means = [torch.zeros_like(weights) for weights in self._weights]
        self._squares = [torch.zeros_like(weights) for weights in self._weights]
        self._steps = [weights.new_zeros(()) for weights in self._weights]

    def epoch(self) -> Iterator[tuple[ShuffleBuffer, Tensor]]:
        return self._sampler.epoch(self._batch_size)

    def run(self, rates: Iterable[float], batches: Iterable[tuple[ShuffleBuffer, Tensor]]) -> None:
        """Make one update for each pair of a learning rate and a minibatch."""
        for rate, (buffer, anchors) in zip(rates, batches, strict=False):
            pieces = [
                (buffer, piece, int(self._random.integers(len(self._noise) - self._piece_size + 1)))
                for piece in anchors.split(self._piece_size)
            ]
            num_local = -(-len(pieces) // self._threads)
            others = [self._pool.submit(self._gradients, *piece) for piece in pieces[num_local:]]
            total, *rest = [self._gradients(*piece) for piece in pieces[:num_local]]
            for part in (*rest, *(other.result() for other in others)):
                torch._foreach_add_(total, part)
            self._update(list(total), rate)

    def _gradients(
        self, buffer: ShuffleBuffer, anchors: Tensor, first_noise: int
    ) -> tuple[Tensor, ...]:
        network, (frames, ivectors, targets) = self._network, buffer.samples(anchors)
        frames += self._noise[first_noise : first_noise + len(frames)]
        with network.precision():
            logits = network.forward_samples(frames, network.bias(ivectors))
        # The gradient of cross-entropy, written out, takes a third of autograd's time.
        errors = logits.detach().softmax(dim=2, dtype=torch.float32)
        places = targets.clamp(min=0)[..., None]
        errors.scatter_(2, places, errors.gather(2, places) - 1)
        errors *= (targets != NO_TARGET)[..., None] / self._batch_frames
        # Autograd's own thread for a GPU would start with cuBLAS, and warn that it has no context.
        with torch.autograd.set_multithreading_enabled(False):
            return torch.autograd.grad(logits, self._weights, errors.to(logits.dtype))

    @torch.no_grad()
    def _update(self, gradients: list[Tensor], rate: float) -> None:
        """Call PyTorch's functional AdamW, as its optimiser class takes a second to import."""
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
