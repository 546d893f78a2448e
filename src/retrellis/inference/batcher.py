"""Running any model over utterances, in minibatches of chunks that have one shape."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from retrellis.arrays import Matrix
from retrellis.errors import RetrellisError
from retrellis.inference.chunks import Chunk, ChunkOptions
from retrellis.parallel import ordered_map

IVECTOR_MARGIN = 20  # frames by which online i-vectors may end before their utterance
_MAX_BATCH_FRAMES = 2**17  # very long chunks go fewer at a time
_MAX_WAITING_BATCHES = 4  # a rare shape is run part-full once this many have overtaken it


class Ivectors(NamedTuple):
    """An utterance's i-vector, or its online i-vectors."""

    rows: Matrix  # (rows, width)
    period: int | None = None  # frames to a row; None if one row serves the whole utterance

    def row_at(self, frames: NDArray[np.int64] | int) -> NDArray[np.int64]:
        rows = np.asarray(frames) // (self.period or 1)
        return np.asarray(np.minimum(rows, len(self.rows) - 1), np.int64)

    def check_covers(self, num_frames: int) -> None:
        covered = len(self.rows) * (self.period or num_frames)
        if not len(self.rows) or covered < num_frames - IVECTOR_MARGIN:
            raise RetrellisError(
                f"its i-vectors cover {covered} frames, but it has {num_frames}; "
                "is online_ivector_period right?"
            )


class EncodedInput(NamedTuple):
    """A pretrained encoder's rows for an utterance, which come at a rate of their own."""

    rows: NDArray[np.float16]  # (rows, width); the first is centred on the utterance's start
    rows_per_frame: float
    first_frame: int = 0  # of the utterance, if the input is a part of it

    def places(self, frames: NDArray[np.int64]) -> NDArray[np.float64]:
        """Locate the middles of these frames among the rows."""
        middles = (self.first_frame + frames + 0.5) * self.rows_per_frame
        return np.minimum(middles, len(self.rows) - 1)

    def nearest_rows(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.rint(self.places(frames)).astype(np.int64)


class ModelInput(NamedTuple):
    """The features, i-vectors and encoder's rows of one utterance."""

    features: Matrix  # (frames, width), at least one frame
    ivectors: Ivectors | None = None
    encoded: EncodedInput | None = None

    def part(self, first: int, stop: int) -> "ModelInput":
        """Cut out these frames. `first` must be a multiple of the i-vectors' period."""
        ivectors = self.ivectors
        if ivectors is not None:
            ivectors = ivectors._replace(rows=ivectors.rows[int(ivectors.row_at(first)) :])
        encoded = self.encoded
        if encoded is not None:
            encoded = encoded._replace(first_frame=encoded.first_frame + first)
        return ModelInput(self.features[first:stop], ivectors, encoded)


class Batch(NamedTuple):
    features: Matrix  # (chunks, input frames, width)
    outputs: range  # the input frames at which outputs are wanted
    ivectors: Matrix | None = None  # (chunks, width)


class FrameModel(Protocol):
    @property
    def context(self) -> tuple[int, int]:
        """The frames that an output needs to its left, and to its right."""

    def score(self, batch: Batch) -> Matrix:
        """Return (chunks, len(batch.outputs), output width). This must be thread-safe."""


class _ChunkTask(NamedTuple):
    number: int  # among all chunks, in the input's order
    utterance: int
    input: ModelInput
    chunk: Chunk


def stream_outputs(
    model: FrameModel, inputs: Iterable[ModelInput], options: ChunkOptions, threads: int = 1
) -> Iterator[tuple[int, Matrix]]:
    """Yield each chunk's utterance number and used outputs, in order and in bounded memory."""

    def run(tasks: list[_ChunkTask]) -> tuple[list[_ChunkTask], Matrix]:
        return tasks, model.score(_assemble(tasks, options.frame_subsampling_factor))

    finished: dict[int, tuple[int, Matrix]] = {}
    due = 0
    for tasks, outputs in ordered_map(run, _minibatches(model, inputs, options), threads):
        for task, rows in zip(tasks, outputs, strict=True):
            first = task.chunk.num_initial_unused_output_frames
            used = rows[first : first + task.chunk.num_used_output_frames]
            finished[task.number] = task.utterance, used
        while due in finished:
            yield finished.pop(due)
            due += 1


def compute_outputs(
    model: FrameModel, inputs: Iterable[ModelInput], options: ChunkOptions, threads: int = 1
) -> Iterator[Matrix]:
    """Yield each utterance's outputs in order, as (output frames, width)."""
    stream = stream_outputs(model, inputs, options, threads)
    for _, pieces in groupby(stream, key=lambda piece: piece[0]):
        yield np.concatenate([rows for _, rows in pieces])


def _minibatches(
    model: FrameModel, inputs: Iterable[ModelInput], options: ChunkOptions
) -> Iterator[list[_ChunkTask]]:
    """Group chunks by shape. The groups depend on the inputs alone, so threads change nothing."""
    waiting: dict[tuple[int, ...], list[_ChunkTask]] = {}  # by shape, the oldest first
    number = 0
    for utterance, input in enumerate(inputs):
        if not len(input.features):
            raise ValueError(f"utterance {utterance} has no frames")
        if input.ivectors is not None:
            input.ivectors.check_covers(len(input.features))
        for chunk in options.plan(len(input.features), *model.context):
            shape = chunk.first_input_t, chunk.num_input_frames, chunk.num_output_frames
            waiting.setdefault(shape, []).append(_ChunkTask(number, utterance, input, chunk))
            number += 1
            size = options.edge_minibatch_size if chunk.is_edge else options.minibatch_size
            size = min(size, _MAX_BATCH_FRAMES // chunk.num_input_frames)
            if chunk.is_irregular or len(waiting[shape]) >= size:
                yield waiting.pop(shape)
            if waiting:
                oldest, tasks = next(iter(waiting.items()))
                if number - tasks[0].number > _MAX_WAITING_BATCHES * options.minibatch_size:
                    yield waiting.pop(oldest)
    yield from waiting.values()


def _assemble(tasks: list[_ChunkTask], factor: int) -> Batch:
    shape = tasks[0].chunk
    width = tasks[0].input.features.shape[1]
    features = np.empty((len(tasks), shape.num_input_frames, width), np.float32)
    offsets = np.arange(shape.num_input_frames) + shape.first_input_t
    ivectors = []
    for row, (_, _, input, chunk) in zip(features, tasks, strict=True):
        np.take(input.features, chunk.first_output_frame * factor + offsets, 0, row, "clip")
        if input.ivectors is not None:
            middle = (chunk.first_output_frame + chunk.num_output_frames // 2) * factor
            ivectors.append(input.ivectors.rows[input.ivectors.row_at(middle)])
    first = -shape.first_input_t
    outputs = range(first, first + shape.num_output_frames * factor, factor)
    return Batch(features, outputs, np.stack(ivectors) if ivectors else None)
