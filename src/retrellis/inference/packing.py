"""Packing utterances end to end, which saves a feed-forward model's work on overlapping chunks.

Each utterance's last chunk would otherwise compute half of its frames twice, on average. Each
utterance is padded as its chunks would have been, so its outputs are the same.

That is for PyTorch. numpy takes any shape at full speed, and some of its BLAS kernels round a row
by its place in the product, so there each utterance is scored on its own.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from retrellis.arrays import Matrix
from retrellis.inference.batcher import FrameModel, ModelInput, stream_outputs
from retrellis.inference.chunks import ChunkOptions

_PACK_FRAMES = 2**16
_PACKED_CHUNK = 800  # frames
_WHOLE_CHUNK = 3200  # frames; few utterances are longer


def unpacked_options(options: ChunkOptions) -> ChunkOptions:
    """Make each utterance one chunk of its own length, unless it is long, and batch none."""
    return replace(
        options,
        frames_per_chunk=_WHOLE_CHUNK,
        ensure_exact_final_context=True,
        minibatch_size=1,
        edge_minibatch_size=1,
    )


def packed_options(options: ChunkOptions) -> ChunkOptions:
    """Lengthen the chunks: packing wastes nothing on long ones, and they need less context."""
    size = max(options.minibatch_size * options.frames_per_chunk // _PACKED_CHUNK, 1)
    return replace(options, frames_per_chunk=_PACKED_CHUNK, minibatch_size=size)


def stream_packed(
    model: FrameModel, inputs: Iterable[ModelInput], options: ChunkOptions, threads: int = 1
) -> Iterator[tuple[int, Matrix]]:
    """Yield what `stream_outputs` does, for a feed-forward model and inputs without i-vectors."""
    factor, (left, right) = options.frame_subsampling_factor, model.context
    lead = options.num_output_frames(left)
    spans = deque[tuple[int, int, int]]()  # each utterance's number and range of packed outputs

    def packs() -> Iterator[ModelInput]:
        parts, size, outputs = list[Matrix](), 0, 0
        for number, (features, *_) in enumerate(inputs):
            first = outputs + lead
            spans.append((number, first, first + options.num_output_frames(len(features))))
            padding = lead * factor, right + -(len(features) + right) % factor
            parts.append(np.pad(features, (padding, (0, 0)), "edge"))
            size, outputs = size + len(parts[-1]), outputs + len(parts[-1]) // factor
            if size >= _PACK_FRAMES:
                yield ModelInput(np.concatenate(parts))
                parts, size = [], 0
        if parts:
            yield ModelInput(np.concatenate(parts))

    start = 0
    for _, rows in stream_outputs(model, packs(), options, threads):
        while spans and spans[0][1] < start + len(rows):
            number, first, stop = spans[0]
            yield number, rows[max(first - start, 0) : stop - start]
            if stop > start + len(rows):
                break
            spans.popleft()
        start += len(rows)
