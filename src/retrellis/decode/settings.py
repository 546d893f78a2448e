"""The settings of recognition, and of the frame scores that are written for a decoder."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import field_validator, model_validator

from retrellis.corpus.readers import is_corpus
from retrellis.corpus.settings import CorpusSettings
from retrellis.dataset.settings import DataSettings
from retrellis.formats.scores import SCORE_FORMATS
from retrellis.inference.chunks import ChunkOptions
from retrellis.models.protocol import Precision
from retrellis.settings import Options, Stage, UserPath, option, path_text, setting

CORPUS_SET = "corpus"  # the name under which `infer` scores the experiment's own corpus

if TYPE_CHECKING:
    _ScoreFormatName = str
else:
    _ScoreFormatName = Literal[tuple(SCORE_FORMATS)]


def _chunk_option(meaning: str, **bounds: Any) -> Any:
    return option(None, f"{meaning}, as in Kaldi. The default suits the model.", **bounds)


class RecognitionOptions(Options):
    lm_weight: float | None = option(
        None, "The language model's weight; by default, tuned on held-out speakers.", gt=0, le=1000
    )
    insertion_penalty: float | None = option(
        None,
        "The cost of a word, in nats of the language model; by default, tuned like `lm_weight`.",
        ge=-100,
        le=100,
    )
    beam: float = option(
        13.0,
        "The decoder drops a path that falls this far behind the best, in nats of the language "
        "model.",
        gt=0,
    )
    max_active: int = option(
        3000, "The most paths that the decoder follows at a time.", ge=10, le=1_000_000
    )


class ScoreOptions(Options):
    format: _ScoreFormatName = option(
        "ark", "The format of the scores: ark, ark-text, pfile, lna8 or npz."
    )
    scores: Literal["log-posteriors", "posteriors", "scaled-likelihoods"] = option(
        "log-posteriors",
        "The kind of score: `log-posteriors`, `posteriors` (as with `apply_exp`, and always in "
        "lna8) or `scaled-likelihoods` (as with `use_priors`).",
    )
    level: Literal["states", "phones"] = option(
        "states",
        "With `states`, each HMM state has a column of scores; with `phones`, each phone's states "
        "are summed.",
    )
    use_priors: bool = option(False, "Whether to subtract the log priors, before any scaling.")
    acoustic_scale: float = option(1.0, "The factor by which log scores are multiplied.", gt=0)
    apply_exp: bool = option(False, "Whether to exponentiate the scores, after any scaling.")
    precision: Precision = option(
        "float32", "The network's precision. bfloat16 is faster, but moves posteriors by about 1%."
    )
    frames_per_chunk: int | None = _chunk_option("The input frames of a chunk", ge=1)
    frame_subsampling_factor: int | None = _chunk_option("The input frames for each output", ge=1)
    extra_left_context: int | None = _chunk_option("Further frames before a chunk", ge=0)
    extra_right_context: int | None = _chunk_option("Further frames after a chunk", ge=0)
    extra_left_context_initial: int | None = _chunk_option("Further frames before the first chunk")
    extra_right_context_final: int | None = _chunk_option("Further frames after the last chunk")
    ensure_exact_final_context: bool | None = _chunk_option(
        "Whether an utterance that is shorter than a chunk gets a chunk of its own size"
    )
    minibatch_size: int | None = _chunk_option("The chunks in a batch", ge=1)
    edge_minibatch_size: int | None = _chunk_option("The minibatch size for end chunks", ge=1)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.format == "lna8" and (self.divides_by_priors or self.acoustic_scale != 1):
            raise ValueError("lna8 holds plain posteriors; choose another format for these scores")
        self.chunking(ChunkOptions())
        return self

    @property
    def divides_by_priors(self) -> bool:
        return self.use_priors or self.scores == "scaled-likelihoods"

    @property
    def exponentiates(self) -> bool:
        return self.apply_exp or self.scores == "posteriors" or self.format == "lna8"

    def chunking(self, defaults: ChunkOptions) -> ChunkOptions:
        given = {name: getattr(self, name) for name in vars(defaults)}
        changes = {name: value for name, value in given.items() if value is not None}
        return replace(defaults, **changes)


class InferSet(CorpusSettings):
    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: object) -> object:
        if isinstance(value, str | Path):
            return {"corpus" if is_corpus(Path(str(path_text(value)))) else "features": value}
        return value

    @model_validator(mode="after")
    def _has_speech(self) -> Self:
        if self.corpus is None and self.features is None:
            raise ValueError("a set needs corpus or features")
        return self


class InferOptions(ScoreOptions):
    corpus: bool = option(
        True, "Whether to score the experiment's own corpus, as the set `corpus`."
    )
    sets: dict[str, InferSet] = option(
        {},
        "Further sets to score, by name. Each is a path, or has `corpus` or `features` and the "
        "settings that go with those.",
    )

    @field_validator("sets")
    @classmethod
    def _check_names(cls, sets: dict[str, InferSet]) -> dict[str, InferSet]:
        for name in sets:
            if name == CORPUS_SET or not re.fullmatch(r"\w[\w.-]{0,99}", name):
                raise ValueError(f"{name!r} cannot name a set; use letters, digits and _.-")
        return sets

    @property
    def set_names(self) -> list[str]:
        return [CORPUS_SET, *self.sets] if self.corpus else list(self.sets)


class DecodeSettings(DataSettings):
    language_model: UserPath | None = setting(
        None,
        Stage.RECOGNITION,
        "An ARPA language model for `test_list`. Without one, any word may follow any.",
        counts_by="content",
    )
    recognition: RecognitionOptions | None = setting(
        RecognitionOptions(),
        Stage.RECOGNITION,
        "The options for recognising the utterances of `test_list`. With `null`, they are only "
        "aligned.",
    )
    infer: InferOptions | None = setting(
        None,
        Stage.INFER,
        "The options for writing each frame's scores; `{}` takes the defaults. Without this "
        "setting, none are written.",
    )

    @property
    def recognises(self) -> bool:
        return self.test_list is not None and self.recognition is not None

    @property
    def further_sets(self) -> dict[str, InferSet]:
        """The sets of `infer`, which inherit the settings `encoding` and `allow_commands`."""
        shared = {"encoding": self.encoding, "allow_commands": self.allow_commands}
        sets = self.infer.sets if self.infer else {}
        inherited = {key: value for key, value in shared.items() if value}
        return {name: given.model_copy(update=inherited) for name, given in sets.items()}

    def input_files(self) -> Iterator[tuple[str, Path]]:
        yield from super().input_files()
        for name, given in self.further_sets.items():
            yield from ((f"infer, sets, {name}, {key}", path) for key, path in given.input_files())

    def mistakes(self, given: set[str]) -> Iterator[str]:
        yield from super().mistakes(given)
        for further in self.further_sets.values():
            yield from further.ivector_mistakes()
        if "language_model" in given and ("test_list" not in given or not self.aligns_words):
            advice = "give that, and transcripts"
            yield f"language_model: it is for recognising words in test_list; {advice}"
