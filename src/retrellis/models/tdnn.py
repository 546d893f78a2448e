"""A time-delay network: each layer of rectified units sees a few frames of the one below."""

import torch
from torch import Tensor, nn

from retrellis.models.network import Network
from retrellis.models.steps import TdnnStep


class Tdnn(Network):
    def __init__(self, step: TdnnStep, width: int, num_classes: int) -> None:
        super().__init__(step, width, num_classes)
        self.offsets = step.offsets
        widths = [width] + [step.hidden] * (len(step.offsets) - 1)
        self.layers = nn.ModuleList(
            nn.Linear(len(offsets) * below, step.hidden)
            for offsets, below in zip(step.offsets, widths, strict=True)
        )
        self.output = nn.Linear(step.hidden, num_classes)

        # One output needs only a few frames of each layer. `_taps` says which of those each takes.
        needed, self._taps = [0], list[list[int]]()
        for offsets in reversed(step.offsets):
            taken = [frame + offset for frame in needed for offset in offsets]
            needed = sorted(set(taken))
            self._taps.insert(0, [needed.index(frame) for frame in taken])
        self.training_inputs = needed
        self.context = max(-needed[0], 0), max(needed[-1], 0)

    def forward(self, frames: Tensor, outputs: range) -> Tensor:
        first, last = outputs[0] + self.training_inputs[0], outputs[-1] + self.training_inputs[-1]
        hidden = frames[:, first : last + 1].to(self.dtype)
        for layer, offsets in zip(self.layers, self.offsets, strict=True):
            length = hidden.shape[1] - (offsets[-1] - offsets[0])
            shifted = [hidden.narrow(1, offset - offsets[0], length) for offset in offsets]
            hidden = layer(torch.cat(shifted, dim=2) if len(shifted) > 1 else hidden).relu_()
        logits: Tensor = self.output(hidden[:, :: outputs.step])
        return logits

    def forward_samples(self, frames: Tensor) -> Tensor:
        hidden = frames
        for layer, offsets, taps in zip(self.layers, self.offsets, self._taps, strict=True):
            if taps != list(range(hidden.shape[1])):
                hidden = hidden[:, taps]
            hidden = layer(hidden.reshape(len(hidden), -1, len(offsets) * hidden.shape[2])).relu()
        logits: Tensor = self.output(hidden)
        return logits
