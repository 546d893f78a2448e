"""The settings that say where speech and its i-vectors lie, and those of the `infer` rule."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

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
from retrellis.corpus.sources import CorpusOptions, is_corpus
from retrellis.corpus.table_rows import COLUMNS

CORPUS_SET = "corpus"
if TYPE_CHECKING:
    ColumnName = str
else:
    ColumnName = Literal[tuple(COLUMNS)]


def _path_text(value: object) -> object:
    if isinstance(value, str) and (not value.strip() or "\0" in value):
        raise ValueError("this is no path")
    # YAML reads a folder named 2024 as a number. Path.expanduser raises for an unknown user.
    return os.path.expanduser(str(value)) if type(value) in (int, str) else value  # noqa: PTH111


UserPath = Annotated[Path, BeforeValidator(_path_text)]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


def _channel_number(value: object) -> object:
    return {"left": 1, "right": 2}.get(value.lower(), value) if isinstance(value, str) else value


Listed = BeforeValidator(_listed)
_Channel = Annotated[int, Field(ge=1), BeforeValidator(_channel_number)]
_WRITTEN = {"basedir", "ldir", "sdir", "metadir", "ph_cd", "ph_arcd"}  # or else not read


def setting(default: Any, description: str, *names: str, **bounds: Any) -> Any:
    """`names`, if given, are the setting's own and SPRAAK's for it."""
    aliases = AliasChoices(*names) if names else None
    return Field(default, description=description, validation_alias=aliases, **bounds)


class Inputs(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    corpus: UserPath | None = setting(
        None,
        "A folder, a table, Lhotse manifests, a Kaldi data directory or a `.cor` file.",
        "corpus",
        "cor",
    )
    tiers: Annotated[tuple[str, ...], Listed] = setting(
        (), "The tiers of a TextGrid or `.eaf` that are speakers; `*` matches any text."
    )
    channel: _Channel | dict[str, _Channel] | None = setting(
        None, "`left`, `right` or a number from 1; or one for each speaker. By default, their mean."
    )
    columns: dict[ColumnName, str] = setting(
        {}, "For a table: your header for `audio`, `text` and so on."
    )
    obsdir: UserPath | None = setting(
        None, "For a `.cor`: its recordings' folder; by default its own."
    )
    suffix: str = setting("wav", "For a `.cor`: its recordings' suffix.")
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
            if isinstance(value, Path) and key not in _WRITTEN:
                yield key, value

    def corpus_options(self, **others: Any) -> CorpusOptions:
        channel = self.channel
        if isinstance(channel, dict):  # the user counts from 1
            channel = {name: number - 1 for name, number in channel.items()}
        elif channel is not None:
            channel -= 1
        own = {key: getattr(self, key) for key in ("tiers", "columns", "obsdir", "suffix")}
        return CorpusOptions(channel=channel, **own, **others)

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
            return {"corpus" if is_corpus(Path(str(_path_text(value)))) else "features": value}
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
