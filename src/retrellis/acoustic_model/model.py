"""A trained model, and the scores that it gives to each frame for the search."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat, tee
from typing import Any, NamedTuple

import numpy as np

from retrellis.acoustic_model.boundary_model import BoundaryModel
from retrellis.acoustic_model.config import ModelConfig
from retrellis.acoustic_model.duration_model import DurationModel
from retrellis.acoustic_model.pdf_map import PDF_COLUMNS, PdfMap
from retrellis.acoustic_model.witness import TrainingRecord, Witness
from retrellis.arrays import Integers, Matrix
from retrellis.encoder.scorer import EncoderScorer
from retrellis.encoder.source import TRAINED_WITHOUT, relocate_encoder
from retrellis.errors import RetrellisError
from retrellis.features.transform import FeatureTransform
from retrellis.hmm.context_dependency import ContextDependency
from retrellis.hmm.garbage import garbage_scores
from retrellis.inference.batcher import Batch, ModelInput, compute_outputs, stream_outputs
from retrellis.inference.chunks import ChunkOptions
from retrellis.lexicon.lexicon import Lexicon
from retrellis.lexicon.pron_probs import PronunciationProbs
from retrellis.models.base_network import BaseNetwork
from retrellis.models.config import Step
from retrellis.models.protocol import Scorer

Lineage = list[dict[str, Any]]  # the steps that led to a model or to labels, with digests
Fmllr = Mapping[str, Matrix]  # each speaker's matrix

# The last step in the lineage of a run's first model.
FLAT_START, SAVED_MODEL, BASE_MODEL = "flat start", "saved model", "base model"

_MARGIN_FRAMES = 100  # of context, beside a part of a long utterance
_FILLER_COST = 0.5  # nats a frame, so that the filler takes nothing that the words can explain


@dataclass(frozen=True, eq=False)
class AcousticModel:
    config: ModelConfig
    lexicon: Lexicon | None  # None for a model that has seen labels but no words
    steps: Sequence[Step]  # each scorer's type, weight and training; the first is the main one
    scorers: Sequence[Scorer]  # their weighted scores are added
    pdf_counts: Integers  # (pdfs,) frames in training
    lineage: Lineage
    tree: ContextDependency
    transform: FeatureTransform | None = None
    pron_probs: PronunciationProbs = field(default_factory=PronunciationProbs)
    boundary_model: BoundaryModel | None = None
    duration_model: DurationModel | None = None
    witness: Witness | None = None  # without one, the model's own scores test the transcripts
    training: TrainingRecord = field(default_factory=TrainingRecord)
    # If this is the base model, given a corpus's phones: how it takes each of them.
    base_phones: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    encoder_scorer: EncoderScorer | None = None  # its scores are added to those of `scorers`

    @property
    def origin(self) -> str:
        """The last step of its lineage, such as `flat start` or `base model`."""
        return str(self.lineage[-1]["step"])

    @property
    def is_foreign(self) -> bool:
        """Whether this is a saved or base model that has not been trained on this corpus."""
        return self.origin in (SAVED_MODEL, BASE_MODEL)

    @property
    def base_network(self) -> BaseNetwork | None:
        return next((one for one in self.scorers if isinstance(one, BaseNetwork)), None)

    @cached_property
    def pdf_map(self) -> PdfMap:
        return PdfMap(self.config, self.tree, self.pdf_counts)

    @property
    def uses_fmllr(self) -> bool:
        return self.transform is not None and self.transform.fmllr_target is not None

    @property
    def acoustic_scale(self) -> float:
        return sum(step.weight for step in self.steps)

    @property
    def total_scale(self) -> float:
        """The acoustic scale of scores to which those of the encoder have been added."""
        return self.acoustic_scale + (self.encoder_scorer.step.weight if self.encoder_scorer else 0)

    @property
    def context(self) -> tuple[int, int]:
        lefts, rights = zip(*(scorer.context for scorer in self.scorers), strict=True)
        return max(lefts), max(rights)

    @cached_property
    def chunking(self) -> ChunkOptions:
        step, scorer = self.steps[0], self.scorers[0]
        return replace(
            step.chunking,
            minibatch_size=scorer.batch_scale * step.chunking.minibatch_size,
            edge_minibatch_size=scorer.batch_scale * step.chunking.edge_minibatch_size,
        )

    def with_encoder_at(self, name: str | None) -> "AcousticModel":
        """Take the model's encoder from another folder or name, if one is given."""
        if name is None:
            return self
        if self.config.encoder is None:
            raise RetrellisError(TRAINED_WITHOUT)
        encoder = relocate_encoder(self.config.encoder, name)
        return replace(self, config=self.config.model_copy(update={"encoder": encoder}))

    def scoring_threads(self, threads: int) -> int:
        """Limit the threads for a GPU, whose batches are so large that two keep it busy."""
        return threads if self.scorers[0].batch_scale == 1 else min(threads, 2)

    def score(self, batch: Batch) -> Matrix:
        """Add up the scorers' weighted log likelihood ratios for a batch of chunks."""
        total = self.scorers[0].score(batch)
        total *= np.float32(self.steps[0].weight)
        for step, scorer in zip(self.steps[1:], self.scorers[1:], strict=True):
            scores = scorer.score(batch)
            scores *= np.float32(step.weight)
            total += scores
        return total

    def frame_scores(self, inputs: Iterable[tuple[ModelInput, Matrix | None]]) -> Iterator[Matrix]:
        """Score each input, given with its fMLLR matrix, as (frames, columns of `PdfMap`)."""
        scored, measured = tee(transform_input(self.transform, *pair) for pair in inputs)
        outputs = compute_outputs(self, scored, self.chunking)
        for rows, input in zip(outputs, measured, strict=True):
            scores = self._search_scores([rows], len(input.features))
            yield from self.add_encoder_scores(scores, input, 0)

    def scores_with_base(
        self, inputs: Iterable[tuple[ModelInput, Matrix | None]]
    ) -> Iterator[tuple[Matrix, Matrix | None]]:
        """Give `frame_scores`, each with the base network's own if that scores beside others.

        Verdicts need those too, and computing them again would take a quarter of the time.
        """
        *others, last = self.scorers
        if (
            not others
            or last is not self.base_network
            or self.chunking.frame_subsampling_factor > 1
        ):
            yield from zip(self.frame_scores(inputs), repeat(None))
            return
        trained = replace(self, steps=self.steps[:-1], scorers=others)
        first, second, third = tee((input for input, _ in inputs), 3)  # it allows no transform
        outputs = compute_outputs(trained, first, self.chunking)
        base_outputs = compute_outputs(last, second, self.steps[-1].chunking)
        for rows, base_rows, input in zip(outputs, base_outputs, third, strict=True):
            rows += np.float32(self.steps[-1].weight) * base_rows
            [scores] = self.add_encoder_scores(self._search_scores([rows], len(rows)), input, 0)
            yield scores, base_rows

    def stream_scores(self, input: ModelInput, threads: int, frames: range) -> Iterator[Matrix]:
        """Score some frames of a long, transformed input piece by piece, without its encoder."""
        period = (input.ivectors and input.ivectors.period) or 1
        unit = self.chunking.frame_subsampling_factor * period
        first = max(frames.start - _MARGIN_FRAMES, 0) // unit * unit
        part = input.part(first, frames.stop + _MARGIN_FRAMES)
        outputs = (rows for _, rows in stream_outputs(self, [part], self.chunking, threads))
        for rows in self._search_scores(outputs, len(part.features)):
            wanted = rows[max(frames.start - first, 0) : max(frames.stop - first, 0)]
            first += len(rows)
            if len(wanted):
                yield wanted

    def add_encoder_scores(
        self, scores: Iterable[Matrix], input: ModelInput, first: int
    ) -> Iterator[Matrix]:
        """Add the encoder's scores, if there are any, to a stream that begins at frame `first`."""
        if self.encoder_scorer is None or input.encoded is None:
            yield from scores
            return
        for piece in scores:
            rows = self.encoder_scorer.ratios(input.encoded, first + np.arange(len(piece)))
            rows *= np.float32(self.encoder_scorer.step.weight)
            rows += piece[:, PDF_COLUMNS]
            first += len(piece)
            yield self._with_garbage(rows, self.total_scale)

    @cached_property
    def _speech_priors(self) -> Matrix:
        counts = self.pdf_counts + 1e-6
        counts[self.pdf_map.silence_pdfs] = 1e-6
        return np.asarray(counts / counts.sum(), np.float32)

    def _with_garbage(self, rows: Matrix, scale: float) -> Matrix:
        """Append the columns of garbage and the filler to those of the pdfs."""
        garbage = garbage_scores(rows, self._speech_priors, scale)
        silence = rows[:, self.pdf_map.silence_pdfs].max(axis=1, initial=-np.inf)
        filler = np.maximum(garbage, silence) - np.float32(_FILLER_COST * scale)
        return np.column_stack([rows, garbage, filler])

    def _search_scores(self, outputs: Iterable[Matrix], num_frames: int) -> Iterator[Matrix]:
        """Append the columns of garbage and the filler, and undo any frame subsampling."""
        factor = self.chunking.frame_subsampling_factor
        num_outputs = done = 0
        for rows in outputs:
            rows = self._with_garbage(rows, self.acoustic_scale)
            if factor > 1:  # each frame takes the nearest output
                first, num_outputs = num_outputs, num_outputs + len(rows)
                is_last = num_outputs == self.chunking.num_output_frames(num_frames)
                stop = num_frames if is_last else num_outputs * factor - factor // 2
                nearest = (np.arange(done, stop) + factor // 2) // factor - first
                rows, done = np.take(rows, nearest, axis=0, mode="clip"), stop
            yield rows


class AdaptedModel(NamedTuple):
    """A model with the fMLLR matrices of one corpus's speakers, if it uses any."""

    model: AcousticModel
    fmllr: Fmllr


def transform_input(
    transform: FeatureTransform | None, input: ModelInput, fmllr: Matrix | None = None
) -> ModelInput:
    """Turn normalised features into those that the scorers take."""
    if transform is None:
        return input
    return input._replace(features=transform.apply(input.features, fmllr))
