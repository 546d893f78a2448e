"""The scores of a long utterance, which its searches and its verdict each read again."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path

from retrellis.acoustic_model.model import AcousticModel
from retrellis.arrays import Matrix
from retrellis.inference.batcher import ModelInput
from retrellis.spool import Spool

_MAX_KEPT_BYTES = 2**30  # well over an hour, with the base model


class LongScores:
    """Keeps the first frames' scores in a temporary file, and computes the rest for each pass."""

    def __init__(
        self, model: AcousticModel, input: ModelInput, threads: int, folder: Path | None = None
    ) -> None:
        self._model, self._input, self._threads = model, input, threads
        self._bounds = [0]  # kept piece n has the frames from bounds[n] up to bounds[n + 1]
        self._kept = Spool(enumerate(self._first_pieces()), folder)

    def _first_pieces(self) -> Iterator[Matrix]:
        size, frames = 0, range(len(self._input.features))
        for piece in self._model.stream_scores(self._input, self._threads, frames):
            size += piece.nbytes
            if size > _MAX_KEPT_BYTES:
                return
            self._bounds.append(self._bounds[-1] + len(piece))
            yield piece

    def __call__(self, frames: range) -> Iterator[Matrix]:
        """Stream the scores of these frames."""
        bounds = self._bounds
        stop = min(bisect_left(bounds, frames.stop), len(self._kept))
        for number in range(bisect_right(bounds, frames.start) - 1, stop):
            first = bounds[number]
            yield self._kept[number][max(frames.start - first, 0) : frames.stop - first]
        if rest := range(max(frames.start, bounds[-1]), frames.stop):
            yield from self._model.stream_scores(self._input, self._threads, rest)
