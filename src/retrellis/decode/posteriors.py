"""Frame scores for a decoder: a model's posteriors, by pdf or summed to phones."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter

import numpy as np

from retrellis.acoustic_model.model import AcousticModel, Fmllr, transform_input
from retrellis.acoustic_model.pdf_map import PDF_COLUMNS
from retrellis.arrays import Integers, Matrix
from retrellis.decode.settings import ScoreOptions
from retrellis.features.transform import ADAPTATION_SECONDS
from retrellis.formats.icsi.quicknet import format_priors
from retrellis.formats.scores import ScoredUtterance
from retrellis.formats.table import format_rows
from retrellis.inference.batcher import Batch, ModelInput, stream_outputs
from retrellis.inference.packing import packed_options, stream_packed, unpacked_options
from retrellis.models.protocol import log_posteriors_from_ratios


class PosteriorComputer:
    """Runs a model's main scorer, with its encoder's if it has one, as the options ask."""

    def __init__(self, model: AcousticModel, options: ScoreOptions) -> None:
        self._model, self._options, self._scorer = model, options, model.scorers[0]
        chunking = model.chunking
        takes_any_chunks = self._scorer.is_feed_forward and not model.config.ivector_width
        self._packs = takes_any_chunks and self._scorer.scores_in_torch
        if takes_any_chunks:
            chunking = packed_options(chunking) if self._packs else unpacked_options(chunking)
        self.chunking = options.chunking(chunking)
        self.context = self._scorer.context
        self._columns = _Columns(model, options.level)
        self._log_priors = self._columns.select(self._scorer.log_priors)
        self.priors: Matrix = np.exp(self._log_priors)
        self.columns = self._columns.names

    def score(self, batch: Batch) -> Matrix:
        if self._model.encoder_scorer is not None:  # `_with_encoder` does the rest
            return self._scorer.score(batch)
        return self._as_asked(self._scorer.log_posteriors(batch))

    def _with_encoder(self, pieces: Iterable[Matrix], input: ModelInput) -> Iterator[Matrix]:
        """Take the weighted mean of the main scorer's log likelihood ratios and the encoder's."""
        scorer, first = self._model.encoder_scorer, 0
        assert scorer is not None and input.encoded is not None
        share = scorer.step.weight / (scorer.step.weight + self._model.steps[0].weight)
        for ratios in pieces:
            frames = (first + np.arange(len(ratios))) * self.chunking.frame_subsampling_factor
            first += len(ratios)
            mixed = (1 - share) * ratios + share * scorer.ratios(input.encoded, frames)
            yield self._as_asked(log_posteriors_from_ratios(mixed, self._scorer.log_priors))

    def _as_asked(self, log_posteriors: Matrix) -> Matrix:
        scores = self._columns.select(log_posteriors)
        if self._options.divides_by_priors:
            scores -= self._log_priors
        if self._options.acoustic_scale != 1:
            scores *= np.float32(self._options.acoustic_scale)
        if self._options.exponentiates:
            np.exp(scores, out=scores)
        return scores

    def adapt(self, inputs: Iterable[tuple[str, ModelInput]]) -> Fmllr:
        """Estimate each speaker's fMLLR from their first frames and the likeliest pdfs of those.

        Each input comes with its speaker. None is read if the model does not use fMLLR.
        """
        if not self._model.uses_fmllr:
            return {}
        fmllr, waiting = {}, defaultdict[str, list[ModelInput]](list)
        most = int(self._model.config.clock.seconds_to_frames(ADAPTATION_SECONDS))
        for speaker, input in inputs:
            if speaker and speaker not in fmllr:
                waiting[speaker].append(input.part(0, most))
                if sum(len(part.features) for part in waiting[speaker]) >= most:
                    fmllr[speaker] = self._estimate(waiting.pop(speaker))
        return fmllr | {speaker: self._estimate(parts) for speaker, parts in waiting.items()}

    def _estimate(self, inputs: list[ModelInput]) -> Matrix:
        from retrellis.align.speaker_adaptation import estimate_fmllr  # late: it loads numba

        model = self._model

        def likeliest_pdfs(fmllr: Matrix | None) -> Integers:
            scores = np.concatenate(list(model.frame_scores((input, fmllr) for input in inputs)))
            posteriors = scores[:, PDF_COLUMNS] / model.total_scale + self._scorer.log_priors
            return np.asarray(posteriors.argmax(axis=1))

        fmllr = estimate_fmllr(model, inputs, likeliest_pdfs)
        assert fmllr is not None
        return fmllr

    def stream(
        self, inputs: Iterable[tuple[str, str, ModelInput]], fmllr: Fmllr, threads: int
    ) -> Iterator[ScoredUtterance]:
        """Score inputs, each with its id and speaker. Without a speaker, fMLLR is by utterance."""
        waiting = deque[tuple[str, ModelInput]]()

        def transformed() -> Iterator[ModelInput]:
            for id, speaker, input in inputs:
                waiting.append((id, input))
                matrix = fmllr.get(speaker) if speaker else self.adapt([(id, input)]).get(id)
                yield transform_input(self._model.transform, input, matrix)

        run = stream_packed if self._packs else stream_outputs
        outputs = run(self, transformed(), self.chunking, self._model.scoring_threads(threads))
        for _, numbered in groupby(outputs, key=itemgetter(0)):
            id, input = waiting.popleft()
            pieces: Iterator[Matrix] = (rows for _, rows in numbered)
            if self._model.encoder_scorer is not None:
                pieces = self._with_encoder(pieces, input)
            yield ScoredUtterance(id, self.chunking.num_output_frames(len(input.features)), pieces)


def format_side_files(
    priors: Matrix, columns: Iterable[str], ids: Iterable[str], rejected: Mapping[str, str]
) -> tuple[str, str, str, str]:
    """Format the four files that go with scores: priors, columns, ids and the inputs left out."""
    return (
        format_priors(priors),
        "".join(f"{column}\n" for column in columns),
        "".join(f"{id}\n" for id in ids),
        format_rows([("id", "reason"), *rejected.items()]),
    )


class _Columns:
    """The columns are the tied states of a tree, or else each phone's states, or their sum.

    Phones that share a pdf have equal parts of it.
    """

    def __init__(self, model: AcousticModel, level: str) -> None:
        phoneset, tree = model.config.phoneset, model.tree
        phones, states, pdfs = tree.members
        if level == "states" and tree.has_context:
            firsts = np.unique(pdfs, return_index=True)[1]
            phones, states, pdfs = phones[firsts], states[firsts], pdfs[firsts]
        self._pdfs = None if np.array_equal(pdfs, np.arange(len(pdfs))) else pdfs
        self._log_shares = -np.log(np.bincount(pdfs)[pdfs], dtype=np.float32)
        self._phone_starts, self.names = None, list(phoneset)
        if len(pdfs) > len(phoneset) and level == "phones":
            self._phone_starts = np.searchsorted(phones, np.arange(len(phoneset)))
        elif len(pdfs) > len(phoneset) or tree.has_context:
            self.names = [
                f"{phoneset[phone]}#{state}" + (f"#{pdf}" if tree.has_context else "")
                for phone, state, pdf in zip(phones, states, pdfs, strict=True)
            ]

    def select(self, logs: Matrix) -> Matrix:
        """Turn log probabilities by pdf into those of the columns."""
        if self._pdfs is not None:
            logs = logs[..., self._pdfs] + self._log_shares
        if (starts := self._phone_starts) is None:
            return logs
        peaks = np.maximum.reduceat(logs, starts, axis=-1)
        spread = np.repeat(peaks, np.diff(starts, append=logs.shape[-1]), axis=-1)
        return np.asarray(peaks + np.log(np.add.reduceat(np.exp(logs - spread), starts, axis=-1)))
