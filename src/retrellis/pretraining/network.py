"""Training the base model's network on the frames of all the corpora together.

Each pdf's weights are a function of its phone's articulatory features, plus a small part of its
own, so a rare phone learns from those like it. A frame competes mostly among the phones of its own
language, with their priors added, so that the logits are likelihood ratios for any inventory.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from retrellis.arrays import Doubles, Integers, Matrix
from retrellis.models.base_network import STRIDE, BaseNetwork
from retrellis.models.device import choose_device
from retrellis.models.protocol import NO_TARGET, Runtime, log_priors_from_counts
from retrellis.phonetics.alphabets import read_ipa
from retrellis.phonetics.distance import features
from retrellis.pretraining.examples import STATES_PER_PHONE
from retrellis.pretraining.labels import SILENCE
from retrellis.pretraining.recipe import NetworkRecipe

_OFFSETS = np.arange(-4, 5)  # the frames that the first layer splices
_CHUNK_STEPS = 40  # that have a target, in each example
_FOREIGN_SHARE = 0.02  # of a language's prior, for the phones of all the others
_BALANCE = 0.6  # a corpus is drawn in proportion to its frames to this power
_PAUSE_WEIGHT = 0.4  # of a frame in a pause, of which there are many
_WARM_UP = 0.03  # of the updates


class _SharedOutputs(nn.Module):
    """Gives the last layer's weights, with the biases as a further column."""

    def __init__(self, phones: Sequence[str], width: int) -> None:
        super().__init__()
        self.features = nn.Buffer(torch.tensor(np.stack(list(map(_describe, phones)))).float())
        self.shared = nn.Parameter(torch.zeros(self.features.shape[2], width + 1))
        self.by_state = nn.Parameter(torch.zeros(STATES_PER_PHONE, *self.shared.shape))
        self.by_pdf = nn.Parameter(0.01 * torch.randn(len(phones), STATES_PER_PHONE, width + 1))

    def forward(self) -> Tensor:
        weights = torch.einsum("psf,sfw->psw", self.features, self.shared + self.by_state)
        return (weights + self.by_pdf).flatten(0, 1)


def _describe(phone: str) -> Doubles:
    """Give each state the features of the segment that it lies in, and a constant."""
    if phone == SILENCE:
        return np.zeros((STATES_PER_PHONE, len(features("a")) + 1))
    segments, states = read_ipa(phone), range(STATES_PER_PHONE)
    rows = [features(segments[state * len(segments) // len(states)]) for state in states]
    return np.asarray(0.3 * np.pad(np.sign(rows), ((0, 0), (0, 1)), constant_values=1))


class _Trunk(nn.Module):
    """The layers of `BaseNetwork` below its last, as PyTorch trains them."""

    def __init__(self, width: int, options: NetworkRecipe) -> None:
        super().__init__()
        hidden, self.dilations = options.hidden, (0, *options.dilations, 0)
        self.layers = nn.ModuleList([nn.Linear(len(_OFFSETS) * width, hidden)])
        self.layers += [nn.Linear(3 * hidden, hidden) for _ in options.dilations]
        self.layers += [nn.Linear(hidden, options.bottleneck)]
        self._dropout = options.dropout

    def forward(self, hidden: Tensor) -> Tensor:
        for layer, gap in zip(self.layers, self.dilations, strict=True):
            if gap:
                taps = [hidden[:, : -2 * gap], hidden[:, gap:-gap], hidden[:, 2 * gap :]]
                change = layer(torch.cat(taps, dim=2)).relu()
                hidden = taps[1] + nn.functional.dropout(change, self._dropout)
            else:
                hidden = layer(hidden).relu()
        return hidden


def train_base_network(
    frames: NDArray[np.float16],
    targets: Sequence[NDArray[np.int16]],
    phones: Sequence[str],
    options: NetworkRecipe,
    threads: int,
) -> BaseNetwork:
    """Train on frames that lie end to end. `targets` has each corpus's pdfs, in the same order."""
    torch.manual_seed(options.seed)
    torch.set_num_threads(threads)
    device, is_fast = choose_device(Runtime(options.device))
    pdf_weights = np.where(np.array(phones) == SILENCE, _PAUSE_WEIGHT, 1).repeat(STATES_PER_PHONE)
    plan = _plan_batches(targets, pdf_weights, options)
    trunk = _Trunk(frames.shape[1], options).to(device)
    outputs = _SharedOutputs(phones, options.bottleneck).to(device)
    parameters = [*trunk.parameters(), *outputs.parameters()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=options.weight_decay, fused=True)

    def tensor(array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(device)

    inputs, pdfs = tensor(frames), tensor(np.concatenate(targets))
    starts, corpora, log_priors = tensor(plan.starts), tensor(plan.corpora), tensor(plan.log_priors)
    loss_weights, reach = tensor(pdf_weights.astype(np.float32)), sum(options.dilations)
    steps = STRIDE * np.arange(-reach, _CHUNK_STEPS + reach)
    spliced, wanted = tensor(steps[:, None] + _OFFSETS), tensor(STRIDE * np.arange(_CHUNK_STEPS))
    for update in range(options.updates):
        done = (update + 1) / options.updates
        optimiser.param_groups[0]["lr"] = options.learning_rate * min(done / _WARM_UP, 1 - done)
        rows = (starts[update, :, None, None] + spliced).clamp_(0, len(inputs) - 1)
        chunks = inputs[rows].flatten(2).to(torch.bfloat16 if is_fast else torch.float32)
        weights = outputs()
        with torch.autocast(device.type, torch.bfloat16, is_fast):
            logits = nn.functional.linear(trunk(chunks), weights[:, :-1], weights[:, -1])
        logits = logits.float() + log_priors[corpora[update], None]
        labels = pdfs[(starts[update, :, None] + wanted).clamp_(max=len(pdfs) - 1)].long()
        loss = nn.functional.cross_entropy(
            logits.flatten(0, 1),
            labels.flatten(),
            loss_weights,
            ignore_index=NO_TARGET,
            reduction="sum",
        )
        optimiser.zero_grad()
        (loss / labels.numel()).backward()
        optimiser.step()

    def array(values: Tensor) -> Matrix:
        return values.detach().float().cpu().contiguous().numpy()

    layers = list(trunk.layers)
    return BaseNetwork(
        _OFFSETS,
        np.array([*trunk.dilations, 0]),
        [
            *(array(layer.get_parameter("weight").T.half()) for layer in layers),
            array(outputs()[:, :-1].T),
        ],
        [*(array(layer.get_parameter("bias")) for layer in layers), array(outputs()[:, -1])],
        log_priors_from_counts(np.exp(plan.log_priors).sum(axis=0) * 1e6),
    )


class _BatchPlan(NamedTuple):
    starts: Integers  # (updates, chunks) the first frame with a target
    corpora: Integers  # (updates, chunks)
    log_priors: Matrix  # (corpora, pdfs)


def _plan_batches(
    targets: Sequence[NDArray[np.int16]], pdf_weights: Doubles, options: NetworkRecipe
) -> _BatchPlan:
    random = np.random.default_rng(options.seed)
    counts = pdf_weights * [
        np.bincount(pdfs[pdfs != NO_TARGET], minlength=len(pdf_weights)) for pdfs in targets
    ]
    sizes = counts.sum(axis=1)
    shares = sizes**_BALANCE / np.sum(sizes**_BALANCE)
    shape = options.updates, max(options.batch_frames // _CHUNK_STEPS, 1)
    corpora = random.choice(len(shares), shape, p=shares)
    ends = np.cumsum([0, *map(len, targets)])
    starts = random.integers(ends[corpora], ends[corpora + 1])
    priors = counts / np.maximum(sizes, 1)[:, None]
    priors += _FOREIGN_SHARE * (shares @ priors) + 1e-9
    return _BatchPlan(starts, corpora, np.log(priors).astype(np.float32))
