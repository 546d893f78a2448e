"""QuickNet's network: one layer of sigmoid units on a window of frames, the oldest first."""

from torch import Tensor

from retrellis.models.tdnn import Tdnn


class Mlp(Tdnn):
    def activate(self, sums: Tensor) -> Tensor:
        return sums.sigmoid_()
