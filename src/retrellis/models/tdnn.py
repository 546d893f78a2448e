"""A TDNN: each layer of ReLUs splices a few frames of the layer below."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from retrellis.arrays import Matrix
from retrellis.inference.batcher import Batch
from retrellis.models.config import MlpStep, TdnnStep
from retrellis.models.network import Network, Sizes
from retrellis.models.numpy_tdnn import NumpyTdnn, tdnn_context
from retrellis.models.protocol import Scorer


class Tdnn(Network):
    def __init__(self, step: TdnnStep | MlpStep, sizes: Sizes) -> None:
        super().__init__(step, sizes)
        self._step = step
        self.offsets = step.offsets
        widths = [sizes.width] + [step.hidden] * (len(step.offsets) - 1)
        self.layers = nn.ModuleList(
            nn.Linear(len(offsets) * below, step.hidden)
            for offsets, below in zip(step.offsets, widths, strict=True)
        )
        self.output = nn.Linear(step.hidden, sizes.num_pdfs)

        # One output needs only a few frames of each layer; `_taps` lists those that it splices.
        needed, self._taps = [0], list[list[int]]()
        for offsets in reversed(step.offsets):
            taken = [frame + offset for frame in needed for offset in offsets]
            needed = sorted(set(taken))
            self._taps.insert(0, [needed.index(frame) for frame in taken])
        self.training_inputs = needed
        self.context = tdnn_context(step.offsets)

    def activate(self, sums: Tensor) -> Tensor:
        return sums.relu_()

    def can_start_from(self, other: Scorer) -> bool:
        assert isinstance(other, Tdnn | NumpyTdnn)
        return other.offsets == self.offsets and super().can_start_from(other)

    @property
    def scores_in_torch(self) -> bool:
        return self.device.type != "cpu" or self.dtype != torch.float32

    def log_posteriors(self, batch: Batch) -> Matrix:
        if self.scores_in_torch:
            return super().log_posteriors(batch)
        return NumpyTdnn(self._step, self.arrays()).log_posteriors(batch)

    def forward(self, frames: Tensor, outputs: range, bias: Tensor | None) -> Tensor:
        first, last = outputs[0] + self.training_inputs[0], outputs[-1] + self.training_inputs[-1]
        hidden = frames[:, first : last + 1].to(self.dtype)
        for number, (layer, offsets) in enumerate(zip(self.layers, self.offsets, strict=True), 1):
            hidden = _slide(
                layer, offsets, hidden, outputs.step if number == len(self.layers) else 1
            )
            hidden = self.activate(hidden + bias if number == 1 and bias is not None else hidden)
        return _slide(self.output, (0,), hidden, 1)

    def forward_samples(self, frames: Tensor, bias: Tensor | None) -> Tensor:
        hidden = frames
        for layer, offsets, taps in zip(self.layers, self.offsets, self._taps, strict=True):
            if taps != list(range(hidden.shape[1])):
                hidden = hidden[:, taps]
            sums = layer(hidden.reshape(-1, len(offsets) * hidden.shape[2]))
            if layer is self.layers[0] and bias is not None:
                sums = (sums.view(len(frames), -1, sums.shape[1]) + bias).flatten(0, 1)
            hidden = self.activate(sums).view(len(frames), -1, sums.shape[1])
        logits: Tensor = self.output(hidden)
        return logits


def _slide(layer: nn.Module, offsets: Sequence[int], frames: Tensor, stride: int) -> Tensor:
    """Apply a linear layer to the frames at `offsets` from each time in (chunks, frames, width).

    As a convolution it runs in oneDNN, which on some CPUs is twice as fast as a matrix product.
    PyTorch sends a kernel of one tap there only if it is dilated. Uneven offsets do not form a
    kernel, so their frames are spliced first.
    """
    assert isinstance(layer, nn.Linear)
    gaps = {later - earlier for earlier, later in pairwise(offsets)}
    if len(gaps) > 1:
        length = frames.shape[1] - (offsets[-1] - offsets[0])
        frames = torch.cat([frames.narrow(1, at - offsets[0], length) for at in offsets], dim=2)
    kernel = layer.weight.view(layer.out_features, 1, -1, frames.shape[2]).permute(0, 3, 1, 2)
    image = frames[:, None].permute(0, 3, 1, 2)  # both keep their channels last in memory
    dilation = gaps.pop() if len(gaps) == 1 else 2
    sums = nn.functional.conv2d(image, kernel, layer.bias, (1, stride), dilation=(1, dilation))
    return sums.permute(0, 2, 3, 1)[:, 0]
