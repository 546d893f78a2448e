"""What the speed benchmarks share: two networks, and the plain product that they are held to."""

import time
from typing import Any

import torch

from retrellis.models.config import TdnnStep
from retrellis.models.network import Sizes
from retrellis.models.tdnn import Tdnn

WIDTH, NUM_PDFS = 40, 200
STEP = TdnnStep(
    hidden=256, offsets=((-2, -1, 0, 1, 2), (-1, 0, 1), (-1, 0, 1), (-3, 0, 3), (-3, 0, 3))
)
STEPS = {"default": TdnnStep(), "five-layer": STEP}


def random_tdnn(step: TdnnStep = STEP) -> Tdnn:
    return Tdnn(step, Sizes(WIDTH, 0, NUM_PDFS))


def product_rate(device: str, precision: str) -> float:
    """Time a product of square matrices on a GPU or one core, in GFLOP/s."""
    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device).to(getattr(torch, precision))
    # On some CPUs numpy's product is twice as fast as PyTorch's, so the faster counts.
    forms: list[Any] = [matrix]
    if device == "cpu" and precision == "float32":
        forms.append(matrix.numpy())
    seconds = []
    for form in forms * 3:
        start = time.perf_counter()
        (form @ form)[0, 0].item()  # reading a value waits for a GPU
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds) / 1e9
