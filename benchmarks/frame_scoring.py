"""The rate of frame scoring, from features to scores in host memory, beside a plain product.

Utterances go through the chunk planner and the batcher: as in `retrellis infer`, and in the
short chunks of alignment. Scoring counts 2 operations for each weight and frame. A star marks
the batch scale that the product uses. The plain product on a CPU has one core.
"""

import argparse
import time
from dataclasses import replace
from itertools import cycle, product, takewhile
from unittest.mock import patch

from retrellis import process

process.tune_process()

import numpy as np
from made_up import STEPS, WIDTH, product_rate, random_tdnn

from retrellis.inference.batcher import ModelInput, stream_outputs
from retrellis.inference.chunks import ChunkOptions
from retrellis.inference.packing import packed_options, stream_packed, unpacked_options
from retrellis.models.protocol import Precision, Runtime, Scorer


def frame_rate(
    model: Scorer,
    inputs: list[ModelInput],
    options: ChunkOptions,
    threads: int,
    as_infer: bool,
    seconds: float,
) -> float:
    """Feed the inputs round and round for some seconds, and return the frames a second."""
    start = time.perf_counter()
    fed = takewhile(lambda _: time.perf_counter() - start < seconds, cycle(inputs))
    if not as_infer:
        outputs = stream_outputs(model, fed, options, threads)
    elif model.scores_in_torch:
        outputs = stream_packed(model, fed, packed_options(options), threads)
    else:
        outputs = stream_outputs(model, fed, unpacked_options(options), threads)
    return sum(len(rows) for _, rows in outputs) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="beside the CPU")
    parser.add_argument("--seconds", type=float, default=0.1, help="of input, for each trial")
    given, random = parser.parse_args(), np.random.default_rng(0)
    lengths = random.integers(500, 1501, 100)
    inputs = [ModelInput(random.standard_normal((one, WIDTH), np.float32)) for one in lengths]
    # Each trial's factor on the minibatch size, and its threads.
    trials = {"cpu": [(1, 1), (1, process.available_cores())]}
    if given.device == "cuda":
        trials["cuda"] = list(product((2, 8, 32), (1, 2, 4)))
    precisions: list[Precision] = ["float32", "bfloat16"]
    for device, precision in product(trials, precisions):
        plain = product_rate(device, precision)
        print(f"{precision} on {device}: a plain product runs at {plain:.0f} GFLOP/s")
        for name, step in STEPS.items():
            network = random_tdnn(step).to_runtime(Runtime(device, precision))
            operations = 2 * sum(weights.numel() for weights in network.parameters())
            for scale, threads in trials[device]:
                size = scale * step.chunking.minibatch_size
                trial = network, inputs, replace(step.chunking, minibatch_size=size), threads
                for as_infer in (True, False):  # first batches choose kernels, and allocate
                    frame_rate(*trial, as_infer, given.seconds / 3)
                infer = frame_rate(*trial, True, given.seconds)
                align = frame_rate(*trial, False, given.seconds)
                mark = "*" if scale == network.batch_scale else " "
                print(
                    f"  {name:10} scale {scale:2}{mark} {threads:2} threads:"
                    f" infer {infer / 1e3:6.0f}k frames/s"
                    f" ({infer * operations / 1e9 / plain:4.0%}), align {align / 1e3:6.0f}k",
                    flush=True,
                )
            if device == "cuda":
                options = replace(step.chunking, minibatch_size=8 * step.chunking.minibatch_size)
                with patch.object(network, "array", lambda tensor: tensor.cpu().numpy()):
                    rate = frame_rate(network, inputs, options, 2, True, given.seconds)
                print(f"  {name:10} scale  8   2 threads, not pinned: {rate / 1e3:6.0f}k")


if __name__ == "__main__":
    main()
