"""The settings that say where speech and its i-vectors lie, and those of the `infer` rule."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from retrellis.alignment.scoring import ScoreOptions

CORPUS_SET = "corpus"


def _path_text(value: object) -> object:
    if isinstance(value, str) and (not value.strip() or "\0" in value):
        raise ValueError("this is no path")
    # YAML reads a folder named 2024 as a number. Path.expanduser raises for an unknown user.
    return os.path.expanduser(str(value)) if type(value) in (int, str) else value  # noqa: PTH111


UserPath = Annotated[Path, BeforeValidator(_path_text)]


def setting(default: Any, description: str, *names: str, **bounds: Any) -> Any:
    """`names`, if given, are the setting's own and SPRAAK's for it."""
    aliases = AliasChoices(*names) if names else None
    return Field(default, description=description, validation_alias=aliases, **bounds)


class Inputs(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    corpus: UserPath | None = setting(
        None, "A folder of recordings and transcripts, or a Kaldi data directory.", "corpus", "cor"
    )
    features: UserPath | None = setting(
        None, "Ready-made features: a pfile, ark or scp. Otherwise `preproc` computes them."
    )
    utterances: UserPath | None = setting(
        None, "For `features`: an id and perhaps a speaker on each line, in a pfile's order."
    )
    ivectors: UserPath | None = setting(
        None, "For networks: an ark or scp with a vector for each utterance or speaker."
    )
    utt2spk: UserPath | None = setting(
        None, "An id and its speaker on each line, in place of the corpus's own."
    )
    online_ivectors: UserPath | None = setting(None, "Or a matrix for each utterance.")
    online_ivector_period: int | None = setting(None, "The frames to one of its rows.", ge=1)

    def input_files(self) -> Iterator[tuple[str, Path]]:
        """Each setting that names a file or folder to read, with its value."""
        for key, value in self:
            if isinstance(value, Path) and key != "basedir":
                yield key, value

    def ivector_mistakes(self) -> Iterator[str]:
        if self.ivectors and self.online_ivectors:
            yield "online_ivectors: give either these or ivectors"
        if bool(self.online_ivectors) != bool(self.online_ivector_period):
            yield "online_ivectors: these and online_ivector_period go together"


class InferSet(Inputs):
    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: object) -> object:
        if isinstance(value, str | Path):
            return {"corpus" if Path(str(_path_text(value))).is_dir() else "features": value}
        return value

    @model_validator(mode="after")
    def _has_speech(self) -> Self:
        if self.corpus is None and self.features is None:
            raise ValueError("a set needs corpus or features")
        return self


class Infer(ScoreOptions):
    corpus: bool = setting(True, "Score the experiment's own corpus, as the set `corpus`.")
    sets: dict[str, InferSet] = setting(
        {}, "Further sets by name: a path, or `corpus` or `features` and the settings beside them."
    )

    @field_validator("sets")
    @classmethod
    def _check_names(cls, sets: dict[str, InferSet]) -> dict[str, InferSet]:
        for name in sets:
            if name == CORPUS_SET or not re.fullmatch(r"\w[\w.-]{0,99}", name):
                raise ValueError(f"{name!r} cannot name a set; use letters, digits and _.-")
        return sets
