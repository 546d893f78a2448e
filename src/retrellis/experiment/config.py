"""Every setting of an experiment, with its default."""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
)

from retrellis.experiment import naming
from retrellis.experiment.naming import ITERATION_FILES, Iteration
from retrellis.features.preproc import Preproc
from retrellis.formats.labels import INPUT_FORMATS, OUTPUT_FORMATS
from retrellis.models.steps import GaussianStep, Step, TdnnStep
from retrellis.models.table import MODEL_TYPES
from retrellis.timebase import SAMPLE_RATE

_DEFAULT_NAME = "{exp}_m{ITER}{iter}/{name}"
_FIELDS = ("exp", "ITER", "iter", "name")


def _path_text(value: object) -> object:
    if isinstance(value, str) and not value.strip():
        raise ValueError("it is empty; give a path")
    return str(value) if type(value) is int else value  # YAML reads a folder named 2024 so


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


UserPath = Annotated[Path, BeforeValidator(_path_text), AfterValidator(Path.expanduser)]

if TYPE_CHECKING:
    AnyStep = Step
    InputFormat = str
    OutputFormat = str
else:
    _STEPS = reduce(or_, (kind.step for kind in MODEL_TYPES.values()))
    AnyStep = Annotated[_STEPS, Field(discriminator="model")]
    InputFormat, OutputFormat = Literal[INPUT_FORMATS], Literal[OUTPUT_FORMATS]


def _setting(default: Any, description: str, *names: str, **bounds: Any) -> Any:
    """`names`, if given, are the setting's own and SPRAAK's for it."""
    aliases = AliasChoices(*names) if names else None
    return Field(default, description=description, validation_alias=aliases, **bounds)


class Config(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    corpus: UserPath | None = _setting(
        None, "A folder of recordings and transcripts, or a Kaldi data directory.", "corpus", "cor"
    )
    lexicon: UserPath | None = _setting(
        None, "A word and its phones on each line. Without one, letters are the phones.",
        "lexicon", "dic",
    )  # fmt: skip
    features: UserPath | None = _setting(
        None, "Ready-made features: a pfile, ark or scp. Otherwise `preproc` computes them."
    )
    labels: UserPath | None = _setting(
        None, "The first labels, in any format. Otherwise there is a flat start.", "labels", "seg"
    )
    phoneset: UserPath | None = _setting(
        None, "An ICSI phoneset. By default, the phones that are met.", "phoneset", "ph_ci"
    )
    transcripts: UserPath | None = _setting(
        None, "For `features`: an utterance's id and its words on each line, as in Kaldi's `text`."
    )
    utterances: UserPath | None = _setting(
        None, "For `features`: an id and perhaps a speaker on each line, in a pfile's order."
    )
    frame_shift: float | None = _setting(
        None, "For ready-made features: seconds between frames. 0.01 unless set.", ge=1e-4, le=1
    )
    silence_phone: str | None = _setting(
        None,
        "By default the first of `sil h# SIL pau sp #` that the phoneset has.",
        pattern=r"^\S+$",
    )
    labels_format: InputFormat | None = _setting(None, "By default, what the suffix says.")
    labels_tier: str | None = _setting(None, "For TextGrids: by default `phones`, or the only one.")
    labels_sample_rate: int = _setting(SAMPLE_RATE, "For `.phn` files, in Hz.", ge=1)
    labels_weight: float = _setting(
        1.25, "How hard `labels` pull where the sound leaves a boundary open; 0 is off.", ge=0
    )
    fit_labels: int = _setting(
        0, "Trim or pad labels by up to this many frames, half at each end, to fit.", ge=0
    )
    allow_commands: bool = _setting(False, "Run the shell commands in `.scp` files.")
    train_list: str | None = _setting(
        None, "A file of ids, or an ICSI range. By default, all that are not in `test_list`."
    )
    test_list: str | None = _setting(None, "As `train_list`. These are never trained on.")
    held_out: float = _setting(
        0.05, "The share of `train_list` kept out of training, to measure it.", ge=0, le=0.5
    )
    max_rejected: float = _setting(
        0.1, "The run fails if a greater share of the inputs is left out.", ge=0, le=1
    )

    preproc: Preproc = _setting(Preproc(), "How features are computed.")
    states_per_phone: int | None = _setting(
        None, "By default 4 for frames of 5 ms, 3 for 10 ms, and fewer for longer.", ge=1, le=10
    )
    pause_weight: float = _setting(0.3, "The weight of a silence between words.", gt=0, le=1)
    schedule: tuple[AnyStep, ...] = _setting(
        (GaussianStep(), TdnnStep()), "An entry is a major iteration.", min_length=1, max_length=99
    )
    seed: int = _setting(0, "Of everything random in training.", ge=0, lt=2**32)
    device: str = _setting(
        "auto", "`auto`, `cpu`, `cuda` or `cuda:N`.", pattern=r"^(auto|cpu|cuda(:[0-9]+)?)$"
    )
    precision: Literal["auto", "float32", "bfloat16"] = _setting(
        "auto", "Of networks. `auto` is bfloat16 on a processor that has instructions for it."
    )
    shards: int | None = _setting(
        None, "Alignment jobs in an iteration. By default one for five hours.",
        "shards", "pass_split_cnt", ge=1,
    )  # fmt: skip

    basedir: UserPath = _setting(Path("results"), "The folder for everything that is written.")
    exp: str = _setting("exp", "The experiment's name, and its results' folder in `basedir`.")
    log: str = _setting("{exp}.log", "The experiment's log, relative to `basedir`.")
    mname: str = _setting(_DEFAULT_NAME, "The files of a major iteration, relative to `basedir`.")
    miname: str | None = _setting(
        _DEFAULT_NAME, "The files of a minor iteration. With `null`, they stay in `work/`."
    )
    export_labels: Annotated[tuple[OutputFormat, ...], BeforeValidator(_listed)] = _setting(
        (), "Further formats for the final labels."
    )
    export_features: bool = _setting(False, "Write one `features.pfile` that the labels fit.")

    @field_validator("basedir")
    @classmethod
    def _check_basedir(cls, basedir: Path) -> Path:
        naming.check_name(str(basedir))
        return basedir

    @field_validator("exp")
    @classmethod
    def _check_exp(cls, exp: str) -> str:
        naming.check_name(exp)
        if "/" in exp or not exp.strip(". "):
            raise ValueError("it must be a folder's name, not a path; basedir says where it goes")
        return exp

    @field_validator("log")
    @classmethod
    def _check_log(cls, template: str) -> str:
        naming.check_template(template, (), ("exp",))
        return template

    @field_validator("mname")
    @classmethod
    def _check_mname(cls, template: str) -> str:
        naming.check_template(template, ("ITER", "name"), _FIELDS)
        return template

    @field_validator("miname")
    @classmethod
    def _check_miname(cls, template: str | None) -> str | None:
        if template is not None:
            naming.check_template(template, ("ITER", "iter", "name"), _FIELDS)
        return template

    @field_validator("train_list", "test_list", mode="before")
    @classmethod
    def _refuse_numbers(cls, value: object) -> object:
        if isinstance(value, int | float):
            raise ValueError('put it in quotes, as "1:30": YAML reads 1:30 as the number 90')
        return value

    def step(self, major: int | str) -> Step:
        return self.schedule[int(major) - 1]

    def minor_iterations(self) -> list[Iteration]:
        return [
            Iteration(major, minor + 1)
            for major, step in enumerate(self.schedule, 1)
            for minor in range(step.iterations)
        ]

    def major_iterations(self) -> list[Iteration]:
        return [Iteration(major + 1) for major in range(len(self.schedule))]

    def named_files(self) -> dict[str, PurePosixPath]:
        """Each path below basedir that is this experiment's alone, under a name for people."""
        claims = {
            "the results (exp)": PurePosixPath(self.exp),
            "the log": naming.fill(self.log, self.exp, naming.START, ""),
        }
        for iteration in self.major_iterations() + self.minor_iterations():
            key = "mname" if iteration.minor is None else "miname"
            for name in ITERATION_FILES if (template := getattr(self, key)) else ():
                path = naming.fill(template, self.exp, iteration, name)
                claims[f"{name} of iteration {iteration} ({key})"] = path
        return claims

    def input_files(self) -> Iterator[tuple[str, Path]]:
        """Each setting that names a file or folder to read, with its value."""
        for key, value in self:
            if isinstance(value, Path) and key != "basedir":
                yield key, value
