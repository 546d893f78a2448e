"""The rate of network training, beside that of a plain matrix product at the same precision.

Training counts 6 operations for each weight that a sample uses, and 4 in the first layer, whose
input needs no gradient. All else that training does is time that counts against it.
"""

import argparse
import time
from dataclasses import replace

from retrellis import process

process.tune_process()

import numpy as np
import torch
from made_up import NUM_PDFS, STEPS, WIDTH, product_rate

from retrellis.inference.batcher import ModelInput
from retrellis.models.config import TdnnStep
from retrellis.models.protocol import Example, Runtime, TrainingSet
from retrellis.models.tdnn import Tdnn

# Each trial's threads, frames in a minibatch, and updates for the default and five-layer networks.
TRIALS = {
    "cpu": [(1, 1024, (1000, 60)), (2, 1024, (1000, 60))],
    "cuda": [(1, 1024, (300, 150)), (1, 4096, (200, 100)), (1, 16384, (100, 40))],
}


def operations_per_sample(network: Tdnn) -> int:
    needed, total = {0}, 6 * network.output.weight.numel()
    for layer, offsets in zip(network.layers[::-1], network.offsets[::-1], strict=True):
        assert isinstance(layer, torch.nn.Linear)
        total += (4 if layer is network.layers[0] else 6) * len(needed) * layer.weight.numel()
        needed = {frame + offset for frame in needed for offset in offsets}
    return total


def train(step: TdnnStep, updates: int, data: TrainingSet, runtime: Runtime) -> tuple[Tdnn, float]:
    """Return the network and the seconds that it took."""
    start = time.perf_counter()
    network = Tdnn.fit(replace(step, min_updates=updates, max_updates=updates), data, None, runtime)
    return network, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=TRIALS, default="cpu")
    device = parser.parse_args().device
    random = np.random.default_rng(0)
    features = random.standard_normal((200, 1000, WIDTH), np.float32)
    targets = random.integers(NUM_PDFS, size=features.shape[:2])
    examples = [
        Example(ModelInput(one), wanted) for one, wanted in zip(features, targets, strict=True)
    ]
    counts, projection = np.bincount(targets.ravel()), np.eye(WIDTH, dtype=np.float32)
    data = TrainingSet([lambda: examples], counts, np.arange(NUM_PDFS), projection, seed=0)
    for precision in ("float32", "bfloat16"):
        plain = product_rate(device, precision)
        print(f"{precision} on {device}: a plain product runs at {plain:.0f} GFLOP/s")
        for number, (name, step) in enumerate(STEPS.items()):
            for threads, batch_frames, updates in TRIALS[device]:
                runtime = Runtime(device, precision, threads)
                sized = replace(step, batch_frames=batch_frames)
                # The second of two short runs has the kernels loaded, and shows the fixed cost.
                fixed = min(train(sized, 2, data, runtime)[1] for _ in range(2))
                network, seconds = train(sized, updates[number], data, runtime)
                frames = updates[number] * batch_frames / seconds
                rate = frames * operations_per_sample(network) / 1e9
                print(
                    f"  {name:10} {threads} threads, {batch_frames:5} frames a batch:"
                    f" {frames / 1e3:6.0f}k frames/s {rate:6.0f} GFLOP/s ({rate / plain:4.0%})"
                    f" {1e3 * seconds / updates[number]:6.2f} ms an update,"
                    f" with {fixed:.2f} s of set-up in all",
                    flush=True,
                )


if __name__ == "__main__":
    main()
