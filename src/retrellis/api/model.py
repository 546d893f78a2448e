"""A trained model, as Python programs use it."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import islice
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retrellis.acoustic_model.base_file import PRETRAINING, find_model
from retrellis.acoustic_model.model import AcousticModel
from retrellis.acoustic_model.model_file import load_model, save_model
from retrellis.align.alignment import Alignment
from retrellis.api.pipeline import (
    align_untrained,
    corpus_and_settings,
    count_threads,
    index_inputs,
    library_call,
    prepare,
)
from retrellis.arrays import Matrix
from retrellis.corpus.audio import is_recording, resample
from retrellis.corpus.corpus import Corpus, read_corpus
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.settings import CorpusSettings
from retrellis.corpus.typed_turns import with_text
from retrellis.corpus.utterance import MAX_HOURS, AudioSpan, Utterance
from retrellis.dataset.features import FeatureSource, MemoryFeatures
from retrellis.dataset.index import CorpusIndex, choose_encoder, index_corpus
from retrellis.dataset.settings import DataSettings, describe_set_by_model
from retrellis.decode.posteriors import PosteriorComputer
from retrellis.decode.settings import ScoreOptions
from retrellis.errors import RetrellisError, as_user_error, counted
from retrellis.findings import CheckError, rejections
from retrellis.lexicon.pronouncing import describe_garbage
from retrellis.models.protocol import Precision, Runtime
from retrellis.settings import Stage, refuse_mistakes, setting, validate
from retrellis.validate.dataset import build_scoring_set
from retrellis.validate.lexicon import with_more_words

_Audio = str | PathLike[str] | ArrayLike
_HEARD = "recording"  # the id of samples that came without a file


class AlignSettings(DataSettings):
    """The settings that a saved model's alignment takes."""

    max_rejected: float = setting(1.0, Stage.CHECKS, "The greatest share that may be left out.")

    def mistakes(self, given: set[str]) -> Iterator[str]:
        yield from super().mistakes(given | {"corpus"})  # a call brings its own speech
        if "model" in given:
            yield "model: it is given to `retrellis.load`"
        for key in sorted(given & {"train_list", "test_list", "held_out"}):
            yield f"{key}: it is for training; `Corpus.filter` selects utterances"


def load(
    path: str | PathLike[str],
    *,
    lexicon: str | PathLike[str] | None = None,
    language: str | None = None,
    encoder: str | PathLike[str] | None = None,
    device: str = "auto",
    precision: Precision = "auto",
) -> "Model":
    """Load the base model, or a saved one.

    Args:
        path: `"base"`, or a `model.safetensors` from `retrellis run` or `Model.save`.
        lexicon: A file of words to add to the model's own, or to replace them.
        language: A BCP 47 code such as `"en"`, for pronouncing the words that no lexicon has.
        encoder: The folder of the model's pretrained encoder, if that has moved or is a copy.
        device: Where a network computes: `auto`, `cpu`, `cuda` or `cuda:N`.
        precision: `float32`, `bfloat16`, or `auto` for bfloat16 on a processor that is fast at it.

    Raises:
        RetrellisError: If a file cannot be read, or an option is wrong.

    Examples:
        >>> model = retrellis.load("base", language="en")
        >>> model = retrellis.load("results/exp/model.safetensors", lexicon="names.txt")
    """
    with as_user_error():
        file = find_model(path) if isinstance(path, str) else Path(path)
        model = load_model(file, Runtime(device, precision))
        model = model.with_encoder_at(os.fspath(encoder) if encoder else None)
        given: dict[str, Any] = {"language": language} if language else {}
        if model.config.encoder is not None:
            import_module("torch")  # now, so that a call can limit its threads
            given["device"] = device
        if model.origin == PRETRAINING:
            given |= {"base_model": file, "lexicon": lexicon}
        elif lexicon is not None:
            model = with_more_words(model, Path(lexicon))
        validate(AlignSettings, given)
        return Model(model, settings=given)


class Model:
    """An acoustic model with its front end and lexicon. `load` and `train` make one.

    Attributes:
        summary: For a model that `train` has just made, the run's `health` and figures.
    """

    def __init__(
        self,
        model: AcousticModel,
        summary: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._model, self.summary, self._settings = model, summary, dict(settings or {})
        # A base model takes its phones from each call's words.
        self._saved = None if model.origin == PRETRAINING else model

    def __repr__(self) -> str:
        words = len(self._model.lexicon.vocabulary()) if self._model.lexicon else 0
        kind = self._model.steps[0].model
        return f"<retrellis.Model: {kind}, {len(self.phones)} phones, {words} words>"

    @property
    def phones(self) -> tuple[str, ...]:
        """The model's phones, in the order of the columns of `log_posteriors`."""
        return self._model.config.phoneset

    @property
    def frame_shift(self) -> float:
        """The seconds from one frame to the next."""
        return float(self._model.config.clock.frames_to_seconds(1))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one safetensors file, which `load` and the commands read.

        Args:
            path: The file to write.

        Examples:
            >>> model.save("model.safetensors")
        """
        with as_user_error():
            save_model(self._model, Path(path))

    def align(
        self,
        audio: _Audio,
        sample_rate: float | str | None = None,
        text: str | None = None,
        **settings: Any,
    ) -> Alignment:
        """Align one recording with its text, as `retrellis align` would align it alone.

        Args:
            audio: A file, or its samples as (samples,) or (samples, channels), at any scale.
            sample_rate: The samples' rate in Hz. After a file, the text takes this place.
            text: What is said. For a file, it is by default that of the transcript beside it.
            **settings: Any of the workflow's settings for words, such as `language` or `lexicon`.

        Raises:
            RetrellisError: If the recording cannot be aligned. The message says why.

        Examples:
            >>> alignment = model.align("hello.wav", "Hello, world.")
            >>> alignment = model.align(samples, 16000, "Hello, world.")
            >>> for start, end, label, confidence in alignment.words:
            ...     print(start, end, label)
        """
        model = self._model
        if self._saved and (model.config.frontend is None or model.lexicon is None):
            kind = "without words" if model.config.frontend else "on ready-made features"
            raise RetrellisError(f"this model cannot align speech: it was trained {kind}")
        if isinstance(sample_rate, str) and text is None:
            sample_rate, text = None, sample_rate
        is_file = isinstance(audio, str | PathLike)
        if not isinstance(text, str) and not (is_file and text is None):
            raise RetrellisError("the text must be one string")
        checked = self._check(self._settings | settings)
        with library_call(checked), _explaining_one_recording():
            index, features = self._index_recording(audio, sample_rate, text, checked)
            if len(index.utterances()) > 1:
                raise RetrellisError(f"{audio!s} has several utterances; use align_corpus")
            prepared = prepare(index, checked, self._saved, 1, features=features)
            [(cut, _, alignment)] = align_untrained(prepared, checked, self._saved, 1).by_block()
        lexicon, phones = prepared.dataset.lexicon, prepared.dataset.config.phoneset
        if lexicon and (garbage := describe_garbage(cut.words or [], lexicon, phones)):
            warnings.warn(f"aligned as spn: {'; '.join(garbage)}", stacklevel=2)
        return alignment

    def align_corpus(
        self, corpus: Corpus | str | PathLike[str], *, threads: int | None = None, **settings: Any
    ) -> Iterator[tuple[Utterance, Alignment]]:
        """Align a corpus as `retrellis align` does, with each speaker's CMVN and fMLLR.

        Memory does not grow with the corpus. A verdict compares an utterance with the others, so
        the first pair comes once all are aligned. Inputs that are left out give a warning.

        Args:
            corpus: A `Corpus`, or the path of one.
            threads: How many threads to use; by default, one a core. The result is the same.
            **settings: Any of the workflow's settings for words and labels, such as `lexicon`,
                `corrections` or `guess_pronunciations`.

        Yields:
            Each `Utterance` with its `Alignment`, in the corpus's order.

        Raises:
            RetrellisError: If a check finds an error, with all the findings.

        Examples:
            >>> for utterance, alignment in model.align_corpus(retrellis.Corpus.read("my_corpus")):
            ...     alignment.to_textgrid(f"out/{utterance.id}.TextGrid")
        """
        listed, given = corpus_and_settings(corpus, self._settings | settings)
        checked, threads = self._check(given), count_threads(threads)
        with library_call(checked):
            index = index_inputs(listed, checked, self._model.config)
            prepared = prepare(index, checked, self._saved, threads)
            results = align_untrained(prepared, checked, self._saved, threads)
        warn_of_rejected(prepared.dataset.info.rejected)
        return ((aligned.utterance, aligned.alignment) for aligned in results)

    def log_posteriors(
        self, audio: _Audio, sample_rate: float | None = None, *, level: str = "phones"
    ) -> Matrix:
        """Compute each frame's log posteriors, as `retrellis infer` does.

        Args:
            audio: A file, or its samples as (samples,) or (samples, channels).
            sample_rate: The samples' rate in Hz.
            level: `phones` for a column for each of `Model.phones`, or `states` for each pdf.

        Returns:
            An array of (frames, columns), with a frame every `frame_shift` seconds.

        Examples:
            >>> best = model.log_posteriors("hello.wav").argmax(axis=1)
            >>> phones = [model.phones[column] for column in best]
        """
        config, settings = (
            self._model.config,
            AlignSettings(device=self._settings.get("device", "auto")),
        )
        if level not in ("phones", "states"):
            raise RetrellisError(f"the level {level!r} is neither phones nor states")
        with library_call(settings), _explaining_one_recording():
            index, features = self._index_recording(audio, sample_rate, "", settings)
            dataset = build_scoring_set(
                _HEARD, index, features, settings, config, format="npz", max_rejected=0
            )
            [(block, cut)] = dataset
            [input] = dataset.inputs(block, [cut])
            computer = PosteriorComputer(self._model, ScoreOptions(level=level))  # type: ignore[arg-type]
            scored = computer.stream([(cut.id, "", input)], {}, 1)
            return np.concatenate([piece for utterance in scored for piece in utterance.pieces])

    def _check(self, settings: Mapping[str, Any]) -> AlignSettings:
        refuse_mistakes(describe_set_by_model(settings) if self._saved else [])
        return validate(AlignSettings, settings)

    def _index_recording(
        self, audio: _Audio, sample_rate: object, text: str | None, given: AlignSettings
    ) -> tuple[CorpusIndex, FeatureSource]:
        """Make a corpus of one recording, from a file or from samples."""
        config = self._model.config
        if config.frontend is None:
            raise RetrellisError("this model is for ready-made features, not recordings")
        if isinstance(audio, str | PathLike):
            if not Path(audio).exists():
                raise RetrellisError(f"{audio} does not exist")
            reading = given.model_dump(include=set(CorpusSettings.model_fields), exclude_unset=True)
            settings = validate(CorpusSettings, reading | {"corpus": os.fspath(audio)})
            if not is_recording(Path(audio)):
                raise RetrellisError(f"{audio} is not a recording; a corpus needs align_corpus")
            corpus = read_corpus(settings, FileCache(None), with_text=text is None)
            if text is not None:
                corpus = replace(corpus, utterances=[with_text(one, text) for one in corpus])
            resampled = None
        else:
            if given.channel is not None:
                raise RetrellisError("channel is for files; give the samples of that channel")
            samples, rate = _checked_samples(audio, sample_rate)
            span = AudioSpan("", None, "", rate, 0, len(samples))
            utterance = with_text(Utterance(_HEARD, 0, _HEARD, None, span), text or "")
            corpus = Corpus([utterance], [], CorpusSettings())
            resampled = resample(samples, rate, config.clock.sample_rate)
        encoder = choose_encoder(given, config, FileCache(None))
        index = index_corpus(corpus, config.frontend, config.clock, {}, encoder)
        return index, MemoryFeatures(index.extractor(given.device, resampled), index.blocks)


@contextmanager
def _explaining_one_recording() -> Iterator[None]:
    """Give the reason why the recording was left out, without the words about a corpus."""
    try:
        yield
    except CheckError as cause:
        raise RetrellisError("; ".join(rejections(cause.findings).values()) or str(cause)) from None


def warn_of_rejected(rejected: Mapping[str, str]) -> None:
    if rejected:
        reasons = "; ".join(f"{id}: {reason}" for id, reason in islice(rejected.items(), 5))
        warnings.warn(f"{counted(len(rejected), 'input')} left out: {reasons}", stacklevel=3)


def _checked_samples(samples: ArrayLike, sample_rate: Any) -> tuple[NDArray[np.float32], int]:
    """Mix a user's samples down to one channel."""
    if not isinstance(sample_rate, Real) or not 1000 <= float(sample_rate) <= 1e7:
        raise RetrellisError(f"the sample rate is {sample_rate}; it must be in Hz, as 16000 is")
    if np.asarray(samples).dtype.kind not in "iuf":
        raise RetrellisError("samples must be numbers, such as soundfile.read gives")
    sound, rate = np.asarray(samples, np.float32), round(float(sample_rate))
    if sound.ndim not in (1, 2) or not len(sound) or len(sound) < sound.size / len(sound):
        raise RetrellisError(f"samples must be (samples,) or (samples, channels): {sound.shape}")
    if len(sound) > MAX_HOURS * 3600 * rate:
        problem = f"{len(sound)} samples at {rate} Hz are over {MAX_HOURS} hours"
        raise RetrellisError(f"{problem}, which is the limit")
    return sound if sound.ndim == 1 else sound.mean(axis=1), rate
