"""Training the base model's network on the frames of all the corpora together.

Each pdf's weights are a function of its phone's articulatory features, plus a small part of its
own, so a rare phone learns from those like it. A frame competes mostly among the phones of its own
language, with their priors added, so that the logits are likelihood ratios for any inventory.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from retrellis.arrays import Doubles, Matrix
from retrellis.models.base_network import BaseNetwork
from retrellis.models.device import choose_device
from retrellis.models.protocol import NO_TARGET, Runtime, log_priors_from_counts
from retrellis.phonetics.alphabets import read_ipa
from retrellis.phonetics.distance import features
from retrellis.pretraining.examples import STATES_PER_PHONE
from retrellis.pretraining.labels import SILENCE
from retrellis.pretraining.recipe import NetworkRecipe

_OFFSETS = (-30, -22, -16, -12, -9, -6, -4, -2, -1, 0, 1, 2, 4, 6, 9, 12, 16, 22, 30)
_FOREIGN_SHARE = 0.02  # of a language's prior, for the phones of all the others
_BALANCE = 0.6  # a corpus is drawn in proportion to its frames to this power
_PAUSE_SHARE = 0.4  # of the frames in pauses, of which there are many, that are learnt from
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
    random = np.random.default_rng(options.seed)
    device, is_fast = choose_device(Runtime(options.device))
    anchors, corpora, log_priors = _choose_frames(targets, phones, options, random)
    widths = [len(_OFFSETS) * frames.shape[1], *options.layers]
    layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(widths)).to(device)
    outputs = _SharedOutputs(phones, widths[-1]).to(device)
    optimiser = torch.optim.AdamW(
        [*layers.parameters(), *outputs.parameters()], weight_decay=0.05, fused=True
    )
    dtype = torch.bfloat16 if is_fast else torch.float32
    inputs, priors = torch.from_numpy(frames).to(device), torch.from_numpy(log_priors).to(device)
    pdfs, offsets = torch.from_numpy(np.concatenate(targets)).to(device), torch.tensor(_OFFSETS)
    for update, (batch, sources) in enumerate(zip(anchors, corpora, strict=True)):
        done = (update + 1) / options.updates
        optimiser.param_groups[0]["lr"] = options.learning_rate * min(done / _WARM_UP, 1 - done)
        rows = torch.from_numpy(batch).long()
        hidden = inputs.index_select(0, (rows[:, None] + offsets).flatten().to(device))
        hidden = hidden.view(len(rows), -1).to(dtype)
        weights = outputs()
        with torch.autocast(device.type, torch.bfloat16, is_fast):
            for layer in layers:
                hidden = layer(hidden).relu_()
            logits = nn.functional.linear(hidden, weights[:, :-1], weights[:, -1])
        logits = logits.float() + priors[torch.from_numpy(sources).long()]
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, pdfs[rows].long()).backward()
        optimiser.step()

    def array(tensor: Tensor) -> Matrix:
        return tensor.detach().float().cpu().contiguous().numpy()

    return BaseNetwork(
        np.array(_OFFSETS),
        [
            *(array(layer.get_parameter("weight").T.half()) for layer in layers),
            array(outputs()[:, :-1].T),
        ],
        [*(array(layer.get_parameter("bias")) for layer in layers), array(outputs()[:, -1])],
        log_priors_from_counts(np.exp(log_priors).sum(axis=0) * 1e6),
    )


def _choose_frames(
    targets: Sequence[NDArray[np.int16]],
    phones: Sequence[str],
    options: NetworkRecipe,
    random: np.random.Generator,
) -> tuple[NDArray[np.int32], NDArray[np.int16], Matrix]:
    """Draw every batch's frames. Returns them, their corpora, and each corpus's log priors."""
    usable, counts, start = [], [], 0
    for pdfs in targets:
        is_pause = pdfs // STATES_PER_PHONE == phones.index(SILENCE)
        is_used = (pdfs != NO_TARGET) & (~is_pause | (random.random(len(pdfs)) < _PAUSE_SHARE))
        usable.append((start + np.flatnonzero(is_used)).astype(np.int32))
        counts.append(np.bincount(pdfs[is_used], minlength=len(phones) * STATES_PER_PHONE))
        start += len(pdfs)
    sizes = np.sum(counts, axis=1)
    shares = sizes**_BALANCE / np.sum(sizes**_BALANCE)
    shape = options.updates, options.batch_frames
    corpora = random.choice(len(shares), shape, p=shares).astype(np.int16)
    anchors = np.empty(shape, np.int32)
    for corpus, frames in enumerate(usable):
        is_drawn = corpora == corpus
        anchors[is_drawn] = np.resize(random.permutation(frames), is_drawn.sum())
    priors = np.array(counts) / np.maximum(sizes, 1)[:, None]
    priors += _FOREIGN_SHARE * (shares @ priors) + 1e-9
    return anchors, corpora, np.log(priors).astype(np.float32)
