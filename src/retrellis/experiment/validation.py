"""Settings as the user gave them to a config, or to a list of all that is wrong with them."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from pydantic import AliasChoices, BaseModel, ValidationError
from pydantic_core import ErrorDetails

from retrellis.errors import RetrellisError
from retrellis.experiment import naming
from retrellis.experiment.config import Config
from retrellis.experiment.layout import FINAL_NAMES
from retrellis.formats.kaldi_data import is_data_dir
from retrellis.models.table import MODEL_TYPES

# SPRAAK's name for a setting, and ours
ALIASES = {
    str(field.validation_alias.choices[1]): key
    for key, field in Config.model_fields.items()
    if isinstance(field.validation_alias, AliasChoices)
}
_MAX_COLLISIONS = 3  # that are listed; one template's fault repeats in every iteration


def validate(settings: Mapping[str, Any]) -> Config:
    problems = []
    given = {ALIASES.get(key, key) for key, value in settings.items() if value is not None}
    try:
        config = Config.model_validate(settings)
    except ValidationError as cause:
        mistakes = _causes(cause.errors())
        problems = [_describe(mistake) for mistake in mistakes]
        # The settings that are right can still be checked against each other and the disk.
        wrong = {mistake["loc"][0] for mistake in mistakes}
        config = Config.model_validate({k: v for k, v in settings.items() if k not in wrong})
    problems += [*_check_sources(config, given), *_check_names(config)]
    if problems:
        count = f"{len(problems)} mistakes" if len(problems) > 1 else "a mistake"
        raise RetrellisError("\n  ".join([f"The settings have {count}:", *problems]))
    return config


def _causes(mistakes: Sequence[ErrorDetails]) -> list[ErrorDetails]:
    """Without the complaint that a list is too short, if that is because its entries are wrong."""
    inside = {mistake["loc"][:size] for mistake in mistakes for size in range(len(mistake["loc"]))}
    return [one for one in mistakes if one["type"] != "too_short" or one["loc"] not in inside]


def _describe(mistake: ErrorDetails) -> str:
    path, kind, value = mistake["loc"], mistake["type"], mistake["input"]
    parts = [
        f"entry {part + 1}" if isinstance(part, int) else part
        for before, part in zip(("", *path), path, strict=False)
        if not (isinstance(before, int) and part in MODEL_TYPES)
    ]
    place = ", ".join(parts)
    if kind in ("extra_forbidden", "unexpected_keyword_argument"):
        if len(path) == 1 and path[0] in ALIASES:
            return f"{place}: this is another name for {ALIASES[str(path[0])]}; give only one"
        return f"{place}: there is no such setting{_suggest(path[-1], _keys_beside(path))}"
    if kind == "union_tag_invalid":
        model, choices = value["model"], ", ".join(MODEL_TYPES)
        return f"{place}: the model {model!r} is none of {choices}{_suggest(model, [*MODEL_TYPES])}"
    if kind == "union_tag_not_found":
        return f"{place}: it needs `model`, which is one of {', '.join(MODEL_TYPES)}"
    problem = mistake["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    problem = problem.replace("Tuple", "it").replace("tuple", "list")
    return f"{place}: {problem}" + ("" if isinstance(value, dict) else f" (got {value!r:.80})")


def _keys_beside(path: tuple[int | str, ...]) -> list[str]:
    if len(path) == 1:
        return [*Config.model_fields, *ALIASES]
    if path[0] == "schedule":
        owner: Any = MODEL_TYPES[str(path[2])].step
        for key in path[3:-1]:
            owner = next(field.type for field in dataclasses.fields(owner) if field.name == key)
    else:
        owner = Config.model_fields[str(path[0])].annotation
        owner = next(iter(get_args(owner)), owner)
    if issubclass(owner, BaseModel):
        return list(owner.model_fields)
    return [field.name for field in dataclasses.fields(owner)]


def _suggest(word: object, choices: Sequence[str]) -> str:
    close = get_close_matches(str(word).lower(), choices, 1)
    return f"; did you mean {close[0]}?" if close else ""


def _check_sources(config: Config, given: set[str]) -> Iterator[str]:
    if not given & {"corpus", "features"}:
        yield "corpus: give a folder of recordings and transcripts, or give features"
    for key, path in config.input_files():
        if not path.exists():
            yield f"{key}: {path} does not exist"
        elif key == "corpus" and not path.is_dir():
            yield f"corpus: {path} is a file, but must be a folder"
        elif key not in ("corpus", "labels") and not path.is_file():
            yield f"{key}: {path} must be a file"
    if "features" in given:
        if not given & {"labels", "corpus", "transcripts"}:
            yield "features: there is nothing to align them with; give labels or transcripts"
        if {"corpus", "transcripts"} <= given:
            yield "transcripts: the corpus gives the transcripts; give only one of the two"
        if config.export_features:
            yield "export_features: this is for features that are computed; yours are never copied"
        if "preproc" in given:
            yield "preproc: it has no effect on ready-made features; frame_shift gives their rate"
        if "lexicon" in given and not given & {"corpus", "transcripts"}:
            yield "lexicon: there are no words to look up; give transcripts too"
        return
    for key in sorted(given & {"transcripts", "utterances"}):
        yield f"{key}: this is for ready-made features; a corpus has its own"
    has_feats = config.corpus and is_data_dir(config.corpus) and "preproc" not in given
    if "frame_shift" in given and not (
        has_feats and Path(config.corpus or "", "feats.scp").exists()
    ):
        yield "frame_shift: this is for ready-made features; for audio, set it inside preproc"


def _check_names(config: Config) -> Iterator[str]:
    claims = config.named_files()
    results = claims.pop("the results (exp)")
    claims |= {f"the results' {name}": results / name for name in FINAL_NAMES}
    shared = {
        f"the folder {n}": PurePosixPath(n) for n in (naming.FEATURES_FOLDER, naming.WORK_FOLDER)
    }
    yield from islice(naming.collisions(shared | claims), _MAX_COLLISIONS)

    basedir = config.basedir.resolve()
    if blocker := next((p for p in (basedir, *basedir.parents) if p.is_file()), None):
        yield f"basedir: {blocker} is a file, but must be a folder"
    written = {basedir / path for path in claims.values()} | {basedir / "work" / config.exp}
    for key, path in config.input_files():
        if written & {path.resolve(), *path.resolve().parents}:
            yield f"{key}: this run would overwrite {path}; give the run another exp or basedir"
