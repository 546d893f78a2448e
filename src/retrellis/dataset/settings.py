"""The settings that turn a corpus into a dataset: its lexicon, phones, labels and features."""

import os
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, field_validator, model_validator

from retrellis.acoustic_model.base_file import SHIPPED_BASE_MODEL, find_model, is_base_model
from retrellis.characters import compose
from retrellis.corpus.id_tables import is_file
from retrellis.corpus.settings import CorpusSettings
from retrellis.errors import RetrellisError
from retrellis.features.frontend import FrontEnd
from retrellis.formats.labels import INPUT_FORMATS
from retrellis.formats.spraak.unwind import Unwind, parse_unwind
from retrellis.language.codes import normalise_language
from retrellis.lexicon.rule_notation import ARROW
from retrellis.models.protocol import DEVICES, Precision
from retrellis.phonetics.alphabets import read_ipa
from retrellis.settings import Stage, UserPath, path_text, setting
from retrellis.timebase import SAMPLE_RATE

DEFAULT_FRAME_SHIFT = 0.01  # seconds, for ready-made features
SET_BY_MODEL = {
    "preproc", "phoneset", "silence_phone", "states_per_phone", "pause_weight", "normalise",
    "frame_shift", "share_variants", "special_phones",
}  # fmt: skip

if TYPE_CHECKING:
    _LabelFormatName = str
else:
    _LabelFormatName = Literal[INPUT_FORMATS]


def _split_words(value: object) -> object:
    return value.split() if isinstance(value, str) else value


def _frontend_by_name(value: object) -> object:
    if isinstance(value, str) and value not in ("mfcc", "fbank"):
        choices = "it is mfcc, fbank or a mapping"
        raise ValueError(f"{choices}; SPRAAK's preprocessing files are not read")
    return {"kind": value} if isinstance(value, str) else value


def _folder_or_name(value: object) -> object:
    """Make a folder absolute, so that a stored config finds it from anywhere."""
    text = path_text(os.fspath(value) if isinstance(value, PathLike) else value)
    return os.path.abspath(text) if isinstance(text, str) and os.path.isdir(text) else text  # noqa: PTH100, PTH112


def _language_code(value: object) -> str:
    return normalise_language("no" if value is False else str(value))  # YAML reads `no` as false


def _rule_lines(value: object) -> object:
    """Tell rules from the name of their file. YAML reads a rule with a name as a mapping."""
    if isinstance(value, str) and ARROW.search(value):
        return tuple(value.splitlines())
    if isinstance(value, str | PathLike):
        return path_text(os.fspath(value))  # not a Path, which pydantic refuses when it reads JSON
    lines = []
    for entry in value if isinstance(value, list | tuple) else [value]:
        if isinstance(entry, dict) and all(isinstance(rule, str) for rule in entry.values()):
            lines += [f"{name}: {rule}" for name, rule in entry.items()]
        elif isinstance(entry, str):
            lines.append(entry)
        else:
            raise ValueError("it is a file, or a list of rules that are each in quotes")
    return tuple(lines)


_FileOrRules = Annotated[Path | tuple[str, ...], BeforeValidator(_rule_lines)]


def _data(default: Any, description: str, *names: str, **bounds: Any) -> Any:
    return setting(default, Stage.DATA, description, *names, **bounds)


def _file(description: str, *names: str) -> Any:
    return _data(None, description, *names, counts_by="content")


class DataSettings(CorpusSettings):
    lexicon: UserPath | None = _file(
        "A pronunciation dictionary, with a word and its phones on each line. Without one or a "
        "`language`, letters are the phones.",
        "lexicon",
        "dic",
    )
    language: Annotated[str, BeforeValidator(_language_code)] | None = _data(
        None,
        "The language, as a BCP 47 code such as `de`. It pronounces the words that no lexicon has, "
        "and reads out numbers. A code such as `da-x-espeak` takes them from espeak-ng.",
    )
    extra_lexicon: UserPath | None = _file(
        "A second lexicon, such as a corrected `unknown_words.txt`. Its words are added to those "
        "of `lexicon`, or replace them."
    )
    spelling: UserPath | None = _file(
        "A table of spellings and their phones, which pronounces the words that no lexicon has."
    )
    guess_pronunciations: bool = _data(
        True,
        "Whether to guess the phones of words that the lexicon lacks, by G2P. Otherwise they are "
        "aligned as `spn`.",
    )
    phones: Literal["spoken", "lexicon"] | None = _data(
        None,
        "Which phones a word gets. With `spoken`, the aligner may drop, swap or add a phone, as "
        "connected speech does; with `lexicon`, it may not. The default is `spoken`, or `lexicon` "
        "if `outputs` has `durations` or `clips`.",
    )
    variant_rules: _FileOrRules | None = _file(
        "A file or a list of rules such as `t -> 0 / s _ #`. Wherever a rule applies, the sound "
        "decides between its variant and the lexicon's form."
    )
    share_variants: bool = _data(
        True,
        "Whether phones that differ only in stress or tone are trained as one. They keep their "
        "own labels either way.",
    )
    unwind: str | None = _data(
        None, "SPRAAK's string of options for silences, triphone context and assimilation rules."
    )
    phoneset: UserPath | None = _file(
        "A file that lists the phones, in the format of ICSI, Kaldi or SPRAAK. By default, the "
        "phones are those of the lexicon or the labels.",
        "phoneset",
        "ph_ci",
    )
    silence_phone: str | None = _data(
        None,
        "The phone for silence; by default, the first of `sil h# SIL pau sp #` in the phoneset.",
        pattern=r"^\S+$",
    )
    special_phones: Annotated[tuple[str, ...], BeforeValidator(_split_words)] = _data(
        (),
        "The phones that stand for noises and the like. They get no triphones, and weigh less in "
        "LDA, MLLT and fMLLR.",
        "special_phones",
        "ph_spec",
    )
    ph_cd: UserPath | None = _file(
        "SPRAAK's `.cd` file of context-dependent units. If it does not exist, the run writes it."
    )
    ph_arcd: UserPath | None = setting(
        None, Stage.NONE, "A file that SPRAAK no longer needs. The setting has no effect."
    )
    states_per_phone: int | None = _data(
        None,
        "The number of HMM states in a phone. By default, it is 4 for frames of 5 ms, 3 for 10 "
        "ms, and so on.",
        ge=1,
        le=10,
    )
    skip_states: bool | None = _data(
        None,
        "Whether a phone may skip HMM states. By default, it may if its states would otherwise "
        "last over 20 ms in all.",
    )
    pause_weight: float = _data(
        0.3,
        "The odds that there is a pause between two words. A higher value finds more pauses.",
        gt=0,
        le=1,
    )
    preproc: Annotated[FrontEnd, BeforeValidator(_frontend_by_name)] = _data(
        FrontEnd(), "The options of the front end, which computes features from audio."
    )
    encoder: Annotated[str, BeforeValidator(_folder_or_name)] | None = _data(
        None,
        "A pretrained speech encoder for hard speech, such as `openai/whisper-base`: a Hugging "
        "Face name, with `@revision` if you like, or a folder. It needs `retrellis[encoder]`.",
    )
    encoder_layer: int | None = _data(
        None, "The layer of `encoder` that is used; by default, two thirds of the way up.", ge=1
    )
    frame_shift: float | None = _data(
        None, "The seconds between frames of ready-made features; by default 0.01.", ge=1e-4, le=1
    )
    normalise: Literal["speaker", "corpus"] = _data(
        "speaker",
        "Whose mean and variance normalise the features (CMVN): each `speaker`'s, or the whole "
        "`corpus`'s.",
    )
    labels: UserPath | None = _file(
        "Your own phone labels, in any format. Training starts from them, in place of the base "
        "model's labels or a flat start.",
        "labels",
        "seg",
    )
    labels_format: _LabelFormatName | None = _data(
        None, "The format of `labels`; by default, what its suffix says."
    )
    labels_tier: str | None = _data(
        None, "The tier of TextGrids that gives `labels`; by default `phones`, or the only one."
    )
    labels_sample_rate: int = _data(
        SAMPLE_RATE, "The sample rate, in Hz, of the times in `.phn` files.", ge=1
    )
    labels_weight: float = _data(
        1.25,
        "How strongly `labels` hold a boundary that the sound leaves uncertain; 0 turns this off.",
        ge=0,
    )
    fit_labels: int = _data(
        0, "The most frames by which `labels` are trimmed or padded to fit the features.", ge=0
    )
    model: UserPath | None = _file(
        "A saved model to adapt, or `base`. With `schedule: []`, it only aligns and infers."
    )
    start: Literal["base", "flat"] = setting(
        "base",
        Stage.TRAINING,
        "Where training starts. With `base`, the base model gives the first labels wherever it "
        "can; with `flat`, training starts from no model.",
    )
    base_model: UserPath | None = setting(
        None,
        Stage.TRAINING,
        "A base model of your own, made by `config/base_model.smk`, to use in place of the one "
        "that is shipped.",
        counts_by="content",
    )
    base_phones: dict[str, str] = setting(
        {},
        Stage.TRAINING,
        "The sounds of any phones whose symbols the base model would misread, in IPA, as in `{j: "
        "dʒ}`.",
    )
    seed: int = setting(
        0, Stage.TRAINING, "The seed of everything that is random in training.", ge=0, lt=2**32
    )
    train_list: str | None = _file(
        "The utterances to train on, as a file of ids or an ICSI range; by default, all that are "
        "not in `test_list`."
    )
    test_list: str | None = _file(
        "The utterances to recognise and never train on, as a file of ids or an ICSI range."
    )
    held_out: float = _data(
        0.05,
        "The share of the training utterances that is held out, to measure the model on speech "
        "that it has not seen.",
        ge=0,
        le=0.5,
    )
    max_rejected: float = setting(
        0.1,
        Stage.CHECKS,
        "The greatest share of the inputs that may be left out. If more are, the run stops with "
        "an error.",
        ge=0,
        le=1,
    )
    corrections: UserPath | None = setting(
        None,
        Stage.CORRECTIONS,
        "TextGrids, or labels in any format, whose boundaries a person has corrected.",
        counts_by="content",
    )
    silence_label: str = setting(
        "", Stage.CORRECTIONS, "The label of silence in TextGrids, in corrections and in durations."
    )
    device: str = setting(
        "auto",
        Stage.TRAINING,
        "Where networks compute: `auto`, `cpu`, `cuda` or `cuda:N`.",
        pattern=f"^({DEVICES})$",
    )
    precision: Precision = setting(
        "auto",
        Stage.TRAINING,
        "The precision in which networks compute: `float32`, `bfloat16`, or `auto` for bfloat16 "
        "on a processor that is fast at it.",
    )

    @model_validator(mode="before")
    @classmethod
    def _take_base_model(cls, given: Any) -> Any:
        """Turn a `model` that names a base model into `base_model`."""
        name = given.get("model") if isinstance(given, dict) else None
        if isinstance(name, str | PathLike) and is_base_model(path := find_model(os.fspath(name))):
            given = {key: value for key, value in given.items() if key != "model"}
            return given if path == SHIPPED_BASE_MODEL else given | {"base_model": path}
        return given

    @field_validator("base_phones")
    @classmethod
    def _check_base_phones(cls, sounds: dict[str, str]) -> dict[str, str]:
        for phone, sound in sounds.items():
            if not read_ipa(sound):
                raise ValueError(f"{sound!r}, for the phone {phone!r}, is not IPA")
        return {compose(phone): sound for phone, sound in sounds.items()}

    @field_validator("unwind")
    @classmethod
    def _check_unwind(cls, text: str | None) -> str | None:
        parse_unwind(text or "")
        return text

    @field_validator("train_list", "test_list", mode="before")
    @classmethod
    def _refuse_numbers(cls, value: object) -> object:
        if isinstance(value, int | float):
            raise ValueError('put it in quotes, as "1:30": YAML reads 1:30 as the number 90')
        return os.fspath(value) if isinstance(value, PathLike) else value

    @property
    def trains(self) -> bool:
        """Whether a model is to be trained on the dataset."""
        return False

    @property
    def starts_from_labels(self) -> bool:
        return self.labels is not None and self.model is None and self.trains

    @property
    def wants_base_model(self) -> bool:
        return self.start == "base" and self.model is None and not self.starts_from_labels

    @property
    def base_model_file(self) -> Path:
        return self.base_model or SHIPPED_BASE_MODEL

    @property
    def recognises(self) -> bool:
        """Whether the test set is to be recognised."""
        return False

    @property
    def one_word_id_formats(self) -> list[str]:
        """The formats to be written in which an id cannot have a space."""
        return []

    @property
    def aligns_words(self) -> bool:
        """Whether words are aligned. Otherwise, the phones of the given labels are realigned."""
        return self.labels is None or any((self.lexicon, self.spelling, self.language))

    @property
    def varies(self) -> bool:
        """Whether the aligner may drop, swap or add a phone of its own accord."""
        return self.phones != "lexicon"

    @property
    def unwind_options(self) -> Unwind | None:
        return None if self.unwind is None else parse_unwind(self.unwind)

    @property
    def rules_file(self) -> Path | None:
        options = self.unwind_options
        return Path(options.assimilation) if options and options.assimilation else None

    def input_files(self) -> Iterator[tuple[str, Path]]:
        for key, path in super().input_files():
            if key != "ph_cd" or path.exists():
                yield key, path
        if self.rules_file:
            yield "unwind, assimilation", self.rules_file
        for key, selection in (("train_list", self.train_list), ("test_list", self.test_list)):
            if selection and is_file(selection):
                yield key, Path(selection)

    def mistakes(self, given: set[str]) -> Iterator[str]:
        yield from super().mistakes(given)
        if self.model is not None:
            yield from describe_set_by_model(given)
        if self.start == "flat" and "model" in given:
            yield "start: a flat start does not go with a model; leave one of them out"
        if self.base_model and self.base_model.exists() and not is_base_model(self.base_model):
            yield f"base_model: {self.base_model} is no base model; a run's model goes in `model`"
        if self.variant_rules and not self.aligns_words:
            yield "variant_rules: they vary words, but only the phones of `labels` are aligned"
        if "encoder_layer" in given and "encoder" not in given:
            yield "encoder_layer: it has no effect without an encoder"
        if "features" not in given:
            return
        if not given & {"labels", "corpus", "transcripts"}:
            yield "features: there is nothing to align them with; give labels or transcripts"
        if {"labels", "transcripts"} <= given and "lexicon" not in given:
            yield "transcripts: beside labels, they need a lexicon with the labels' phones"
        if "preproc" in given:
            yield "preproc: it has no effect on ready-made features; frame_shift gives their rate"
        if "lexicon" in given and not given & {"corpus", "transcripts"}:
            yield "lexicon: there are no words to look up; give transcripts too"


def describe_set_by_model(given: Iterable[str]) -> list[str]:
    keys = sorted(SET_BY_MODEL.intersection(given))
    return [f"{key}: the saved model decides this; leave it out" for key in keys]


def refuse_too_many(rejected: int, total: int) -> None:
    """Fail a command that has no config where a run with the default settings would fail."""
    if rejected > (share := DataSettings().max_rejected) * total:
        raise RetrellisError(f"More than {share:.0%} of the inputs were left out.")
