"""Frame scores for a decoder: a model's posteriors, by state or summed to phones."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from retrellis.alignment.transform import ADAPTATION_SECONDS
from retrellis.formats.scores import SCORE_FORMATS, Scored
from retrellis.inference.batcher import Batch, Input, Matrix, stream_outputs
from retrellis.inference.packing import stream_packed
from retrellis.inference.planner import ChunkOptions
from retrellis.models.protocol import Precision

if TYPE_CHECKING:
    from retrellis.alignment.aligner import Aligner

    ScoreFormatName = str
else:
    ScoreFormatName = Literal[tuple(SCORE_FORMATS)]

_PACKED_CHUNK = 800  # frames
_AS_TRAINED = "Kaldi's option. By default, what suits the model."


class ScoreOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: ScoreFormatName = Field(default="ark", description="ark, ark-text, pfile, lna8 or npz.")
    scores: Literal["log-posteriors", "posteriors", "scaled-likelihoods"] = Field(
        default="log-posteriors",
        description="`posteriors` is `apply_exp`, as lna8 always is; the last is `use_priors`.",
    )
    level: Literal["states", "phones"] = Field(
        default="states", description="A column for each state, or their sum for each phone."
    )
    use_priors: bool = Field(default=False, description="First, subtract the log priors.")
    acoustic_scale: float = Field(default=1.0, gt=0, description="Second, multiply by this.")
    apply_exp: bool = Field(default=False, description="Last, exponentiate.")
    precision: Precision = Field(
        default="float32", description="bfloat16 is faster, but moves posteriors by about 1%."
    )
    frames_per_chunk: int | None = Field(default=None, ge=1, description=_AS_TRAINED)
    frame_subsampling_factor: int | None = Field(default=None, ge=1, description=_AS_TRAINED)
    extra_left_context: int | None = Field(default=None, ge=0, description=_AS_TRAINED)
    extra_right_context: int | None = Field(default=None, ge=0, description=_AS_TRAINED)
    extra_left_context_initial: int | None = Field(default=None, description=_AS_TRAINED)
    extra_right_context_final: int | None = Field(default=None, description=_AS_TRAINED)
    ensure_exact_final_context: bool | None = Field(default=None, description=_AS_TRAINED)
    minibatch_size: int | None = Field(default=None, ge=1, description=_AS_TRAINED)
    edge_minibatch_size: int | None = Field(default=None, ge=1, description=_AS_TRAINED)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.format == "lna8" and (self.divides or self.acoustic_scale != 1):
            raise ValueError("lna8 holds plain posteriors; choose another format for these scores")
        self.chunking(ChunkOptions())
        return self

    @property
    def divides(self) -> bool:
        return self.use_priors or self.scores == "scaled-likelihoods"

    @property
    def exponentiates(self) -> bool:
        return self.apply_exp or self.scores == "posteriors" or self.format == "lna8"

    def chunking(self, own: ChunkOptions) -> ChunkOptions:
        given = {name: getattr(self, name) for name in vars(own)}
        return replace(own, **{name: value for name, value in given.items() if value is not None})


class ScoreModel:
    """The aligner's main scorer alone, with the output that the options ask for."""

    def __init__(self, aligner: "Aligner", options: ScoreOptions) -> None:
        spec, self._options = aligner.spec, options
        self._scorer, chunking = aligner.members[0].scorer, aligner.chunking
        self._packs = self._scorer.is_feed_forward and not spec.ivector_width
        if self._packs:  # then nothing is wasted on longer chunks, and less on their context
            size = max(chunking.minibatch_size * chunking.frames_per_chunk // _PACKED_CHUNK, 1)
            chunking = replace(chunking, frames_per_chunk=_PACKED_CHUNK, minibatch_size=size)
        self.chunking = options.chunking(chunking)
        self._scoring_threads = aligner.scoring_threads
        self.context = self._scorer.context
        self._aligner, self._columns = aligner, _Columns(aligner, options.level)
        self._log_priors = self._columns.of(self._scorer.log_priors)
        self.priors: Matrix = np.exp(self._log_priors)
        self.columns = self._columns.names

    def score(self, batch: Batch) -> Matrix:
        scores = self._columns.of(self._scorer.log_posteriors(batch))
        if self._options.divides:
            scores -= self._log_priors
        if self._options.acoustic_scale != 1:
            scores *= np.float32(self._options.acoustic_scale)
        if self._options.exponentiates:
            np.exp(scores, out=scores)
        return scores

    def speaker_maps(self, inputs: Iterable[tuple[str, Input]]) -> dict[str, Matrix]:
        """If the model takes them: from each speaker's first frames and their likeliest classes.

        `inputs` are named by their speakers, and are not read if they are not needed.
        """
        maps, waiting = {}, defaultdict[str, list[Input]](list)
        most = int(self._aligner.spec.clock.seconds_to_frames(ADAPTATION_SECONDS))
        for speaker, input in inputs if self._aligner.takes_maps else ():
            if speaker and speaker not in maps:
                waiting[speaker].append(input.part(0, most))
                if sum(len(one.features) for one in waiting[speaker]) >= most:
                    maps[speaker] = self._estimate(waiting.pop(speaker))
        return maps | {speaker: self._estimate(own) for speaker, own in waiting.items()}

    def _estimate(self, inputs: list[Input]) -> Matrix:
        aligner, speaker = self._aligner, None
        assert aligner.transform is not None and aligner.transform.target is not None
        frames = np.concatenate([aligner.seen(one).features for one in inputs])
        for _ in range(2):
            scores = np.concatenate(
                list(aligner.frame_scores(aligner.seen(one, speaker) for one in inputs))
            )
            classes = (scores[:, :-2] / aligner.scale + self._scorer.log_priors).argmax(axis=1)
            speaker = aligner.transform.target.estimate(frames, classes)
        assert speaker is not None
        return speaker

    def stream(
        self, inputs: Iterable[tuple[str, str, Input]], maps: Mapping[str, Matrix], threads: int
    ) -> Iterator[Scored]:
        """Each input comes with its id and speaker; without a speaker, it is its own."""
        waiting = deque[tuple[str, int]]()

        def unnamed() -> Iterator[Input]:
            for id, speaker, input in inputs:
                waiting.append((id, self.chunking.num_output_frames(len(input.features))))
                own = maps if speaker else self.speaker_maps([(id, input)])
                yield self._aligner.seen(input, own.get(speaker or id))

        run = stream_packed if self._packs else stream_outputs
        stream = run(self, unnamed(), self.chunking, self._scoring_threads(threads))
        for _, pieces in groupby(stream, key=lambda piece: piece[0]):
            yield Scored(*waiting.popleft(), (rows for _, rows in pieces))


class _Columns:
    """The tied states, if there are trees. Otherwise each phone's states, or their sum.

    Phones that share a class have equal parts of it.
    """

    def __init__(self, aligner: "Aligner", level: str) -> None:
        phoneset, tying = aligner.spec.phoneset, aligner.tying
        phones, states, classes = tying.members
        if level == "states" and tying.has_context:
            phones, states, classes = (
                one[np.unique(classes, return_index=True)[1]] for one in tying.members
            )
        self._classes = None if np.array_equal(classes, np.arange(len(classes))) else classes
        self._log_shares = -np.log(np.bincount(classes)[classes], dtype=np.float32)
        self._starts, self.names = None, list(phoneset)
        if len(classes) > len(phoneset) and level == "phones":
            self._starts = np.searchsorted(phones, np.arange(len(phoneset)))
        elif len(classes) > len(phoneset) or tying.has_context:
            numbers = [f"#{number}" if tying.has_context else "" for number in classes]
            self.names = [
                f"{phoneset[p]}#{s}{n}" for p, s, n in zip(phones, states, numbers, strict=True)
            ]

    def of(self, logs: Matrix) -> Matrix:
        if self._classes is not None:
            logs = logs[..., self._classes] + self._log_shares
        if self._starts is None:
            return logs
        peaks = np.maximum.reduceat(logs, self._starts, axis=-1)
        spread = np.repeat(peaks, np.diff(self._starts, append=logs.shape[-1]), axis=-1)
        return np.asarray(
            peaks + np.log(np.add.reduceat(np.exp(logs - spread), self._starts, axis=-1))
        )
