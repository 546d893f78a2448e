"""A trained model with all that it needs to align speech."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retrellis.alignment.spec import Spec
from retrellis.alignment.task import Placed, Signal, Task
from retrellis.alignment.tiers import Tiers, make_tiers
from retrellis.corpus.audio import AudioError, resample
from retrellis.corpus.lexicon import Lexicon
from retrellis.corpus.text import split_words
from retrellis.corpus.utterance import MAX_HOURS
from retrellis.errors import RetrellisError
from retrellis.hmm.garbage import append_garbage
from retrellis.hmm.graph import NoPathError, Topology
from retrellis.inference.batcher import Batch, Matrix, compute_outputs, stream_outputs
from retrellis.inference.planner import ChunkOptions
from retrellis.models.protocol import Scorer
from retrellis.models.steps import Step

_MAX_KEPT_FRAMES = 2**16  # the scores of a longer utterance are computed again for each pass


class Member(NamedTuple):
    step: Step  # its type, its weight and how it was trained
    scorer: Scorer


@dataclass(frozen=True, eq=False)
class Aligner:
    spec: Spec
    lexicon: Lexicon | None  # None for a model that has seen labels but no words
    members: Sequence[Member]  # their weighted scores are added; the first is the main one
    class_frames: NDArray[np.int64]  # (classes,) in training
    lineage: list[dict[str, Any]]  # the steps that led to it

    def align(self, samples: ArrayLike, sample_rate: float, text: str) -> Tiers:
        """The words and phones of one recording: (samples,) or (samples, channels), any scale."""
        spec = self.spec
        if spec.preproc is None or self.lexicon is None:
            kind = "without words" if spec.preproc else "on ready-made features"
            raise RetrellisError(f"this model cannot align speech: it was trained {kind}")
        if spec.ivector_width:
            raise RetrellisError("this model needs i-vectors, which `retrellis align` takes")
        if not isinstance(sample_rate, Real) or not 1000 <= float(sample_rate) <= 1e7:
            raise RetrellisError(f"the sample rate is {sample_rate}; it must be in Hz, as 16000 is")
        if not isinstance(text, str):
            raise RetrellisError("the text must be one string")
        if np.asarray(samples).dtype.kind not in "iuf":
            raise RetrellisError("samples must be numbers, such as soundfile.read gives")
        sound = np.asarray(samples, np.float32)
        if sound.ndim not in (1, 2) or not len(sound) or len(sound) < sound.size / len(sound):
            raise RetrellisError(
                f"samples must be (samples,) or (samples, channels): {sound.shape}"
            )
        if not 0 < len(sound) <= MAX_HOURS * 3600 * sample_rate:
            problem = f"{len(sound)} samples at {sample_rate} Hz are over {MAX_HOURS} hours"
            raise RetrellisError(f"{problem}, which is the limit")
        mono = sound if sound.ndim == 1 else sound.mean(axis=1)
        mono = resample(mono, sample_rate, spec.clock.sample_rate)
        words = split_words(text, self.lexicon)
        if not words:
            raise RetrellisError("the text has no words")
        try:
            features, detail = spec.preproc.compute(mono)
            signal = Signal(detail, spec.preproc.detail_clock, is_log_energy=True)
            task = Task(spec.input(features), signal, spec.graph(words, self.lexicon), len(mono))
            [placed] = self.relabel([task])
        except AudioError as cause:
            raise RetrellisError(f"cannot align the recording: {cause}") from None
        except NoPathError as cause:
            raise RetrellisError(f"the text is too long for the recording: {cause}") from None
        return make_tiers(placed.alignment, words, spec, len(sound) / sample_rate)

    def relabel(self, tasks: Sequence[Task], threads: int = 1) -> Iterator[Placed]:
        """Force-align each task. Their chunks are scored together; `threads` serve long ones."""
        from retrellis.alignment.placing import place  # late: training and scoring need no numba

        short = (task.input for task in tasks if len(task.input.features) <= _MAX_KEPT_FRAMES)
        batched = compute_outputs(self, short, self.chunking)
        for task in tasks:
            kept = None
            if len(task.input.features) <= _MAX_KEPT_FRAMES:
                kept = list(self._for_search([next(batched)], task))

            def scores(task: Task = task, kept: list[Matrix] | None = kept) -> Iterable[Matrix]:
                pieces = stream_outputs(self, [task.input], self.chunking, threads)
                return kept or self._for_search((rows for _, rows in pieces), task)

            yield place(task, scores, self.spec, self.topology, self.members[0].step.refinement)

    def scoring_threads(self, threads: int) -> int:
        """A GPU's batches are large, and two threads keep it busy."""
        return threads if self.members[0].scorer.batch_scale == 1 else min(threads, 2)

    @cached_property
    def chunking(self) -> ChunkOptions:
        own, scale = self.members[0].step.chunking, self.members[0].scorer.batch_scale
        size, edge_size = scale * own.minibatch_size, scale * own.edge_minibatch_size
        return replace(own, minibatch_size=size, edge_minibatch_size=edge_size)

    @property
    def context(self) -> tuple[int, int]:
        lefts, rights = zip(*(member.scorer.context for member in self.members), strict=True)
        return max(lefts), max(rights)

    def score(self, batch: Batch) -> Matrix:
        total, *others = (scorer.score(batch) for _, scorer in self.members)
        total *= np.float32(self.members[0].step.weight)
        for (step, _), scores in zip(self.members[1:], others, strict=True):
            scores *= np.float32(step.weight)
            total += scores
        return total

    @cached_property
    def topology(self) -> Topology:
        return self.spec.topology(is_trained=self.class_frames > 0)

    @cached_property
    def _speech_shares(self) -> Matrix:
        frames = self.class_frames.reshape(-1, self.spec.states_per_phone) + 1e-6
        if self.spec.silence is not None:
            frames[self.spec.silence] = 1e-6
        return np.asarray(frames.ravel() / frames.sum(), np.float32)

    def _for_search(self, outputs: Iterable[Matrix], task: Task) -> Iterator[Matrix]:
        """A row for every input frame, with a column for garbage if it may be read."""
        scale = sum(step.weight for step, _ in self.members)
        num_frames, factor = len(task.input.features), self.chunking.frame_subsampling_factor
        has_garbage = self.topology.classes[task.graph.phones].max() == self.spec.num_classes
        num_outputs = done = 0
        for rows in outputs:
            if has_garbage:
                rows = append_garbage(rows, self._speech_shares, scale)
            if factor > 1:  # each frame takes the nearest output
                first, num_outputs = num_outputs, num_outputs + len(rows)
                is_last = num_outputs == self.chunking.num_output_frames(num_frames)
                stop = num_frames if is_last else num_outputs * factor - factor // 2
                nearest = (np.arange(done, stop) + factor // 2) // factor - first
                rows, done = np.take(rows, nearest, axis=0, mode="clip"), stop
            yield rows
