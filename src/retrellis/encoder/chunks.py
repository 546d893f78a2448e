"""Encoding an utterance of any length, in chunks with context."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

ENCODER_SAMPLE_RATE = 16_000
ROW_SAMPLES = 320  # from one row of an encoder's output to the next, which is 20 ms
ENCODING_VERSION = 1  # raise it when a change to the code changes an encoder's rows

EncodedRows = NDArray[np.float16]  # (rows, width); row i is centred on sample i * ROW_SAMPLES
ChunkEncoder = Callable[[NDArray[np.float32]], EncodedRows]

_CHUNK_ROWS = 600  # at most, without context
_CONTEXT_ROWS = 75
# A chunk ends in at least so much silence, as Whisper's did in training, and its length is a
# multiple of this, since the kernels for each new length take time to prepare.
_PADDING_ROWS = 25
_LEAST_LEVEL = 1e-6


def encode_in_chunks(network: ChunkEncoder, samples: NDArray[np.float32]) -> EncodedRows:
    """Run a network on equal chunks of whole rows, and subtract the mean row.

    The level and the mean are the whole utterance's, so nothing jumps between the chunks.
    """
    num_rows = max(-(-len(samples) // ROW_SAMPLES), 1)
    offset, level = _measure_level(samples)
    bounds = np.linspace(0, num_rows, -(-num_rows // _CHUNK_ROWS) + 1).astype(int).tolist()
    rows = None
    for first, stop in pairwise(bounds):
        before, after = max(first - _CONTEXT_ROWS, 0), min(stop + _CONTEXT_ROWS, num_rows)
        heard = (samples[before * ROW_SAMPLES : after * ROW_SAMPLES] - offset) / level
        padded_rows = (-(-(after - before) // _PADDING_ROWS) + 1) * _PADDING_ROWS
        outputs = network(np.pad(heard, (0, padded_rows * ROW_SAMPLES - len(heard))))
        if rows is None:
            rows = np.empty((num_rows, outputs.shape[1]), np.float16)
        rows[first:stop] = outputs[first - before : stop - before]
    assert rows is not None
    rows -= rows.mean(axis=0, dtype=np.float32)
    return rows


def _measure_level(samples: NDArray[np.float32]) -> tuple[float, float]:
    """Return the samples' mean and standard deviation, without copying them."""
    count = max(len(samples), 1)
    mean = float(samples.sum(dtype=np.float64)) / count
    power = float(np.einsum("i,i", samples, samples, dtype=np.float64)) / count
    return mean, max(power - mean**2, _LEAST_LEVEL**2) ** 0.5
