"""Print docs/settings.md, the page of settings, from the config model."""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel

from retrellis.decode.settings import InferOptions, RecognitionOptions
from retrellis.export.settings import ClipOptions, DurationOptions
from retrellis.features.frontend import FrontEnd
from retrellis.inference.chunks import ChunkOptions
from retrellis.models.registry import MODEL_TYPES
from retrellis.pretraining.recipe import NetworkRecipe
from retrellis.training.settings import MidaOptions
from retrellis.workflow.cluster_settings import SlurmOptions
from retrellis.workflow.config import Config

COLUMNS = ["Setting", "Default", "Meaning"]
# Each topic runs from this setting, in the config's order, up to that of the next topic.
TOPICS = {
    "corpus": ("The corpus", "[Kinds of corpus](inputs.md) and [transcripts](transcripts.md)"),
    "features": ("Archives and tables of ids", "[Training from archives](archives.md)"),
    "lexicon": ("Words and pronunciations", "[Lexicons](lexicons.md) and [variants](variants.md)"),
    "phoneset": ("Phones and their HMMs", "[How it works](design.md#frame-scores)"),
    "preproc": (
        "Computing features",
        "[How it works](design.md#features) and [encoders](encoders.md)",
    ),
    "labels": ("Given labels", "[Training from archives](archives.md)"),
    "model": ("The first model", "[The base model](base_model.md)"),
    "seed": ("Training", "[Models](models.md) and [transforms](transforms.md)"),
    "language_model": ("Recognition and frame scores", "[Recognition](recognition.md)"),
    "outputs": ("Outputs", "[Results](results.md#further-outputs)"),
    "shards": ("Jobs and clusters", "[Clusters](clusters.md)"),
    "reference": ("Scoring", "[The `reference` setting](report.md#the-reference-setting)"),
    "keep_model": ("The experiment and its files", "[Running again](reruns.md)"),
}
# The settings whose value is a mapping of further settings.
GROUPS: dict[str, type[BaseModel]] = {
    "preproc": FrontEnd,
    "mida_opt": MidaOptions,
    "recognition": RecognitionOptions,
    "infer": InferOptions,
    "durations": DurationOptions,
    "clips": ClipOptions,
    "slurm": SlurmOptions,
}
INTRODUCTION = """\
# Settings

<!-- `make docs` writes this page from the settings' descriptions in the source. -->

This page lists every setting. Only `corpus`, or else `features`, is required. Put your settings in
a YAML file, or give them on the command line with `--set KEY=VALUE`, which overrides the file:

```yaml
# mine.yaml
corpus: my_corpus
language: en
outputs: [phones]
```

```sh
retrellis run mine.yaml --set exp=mine --set seed=1
```

A key with dots reaches inside a setting, as `preproc.window` and `schedule.2.epochs` do. A relative
path starts at the working directory. The names in brackets are [SPRAAK's](spraak.md), and work too.
An editor can check a config against `config/schema.json`.
"""
SCHEDULE = """\
## Entries of `schedule`

Each entry of [the schedule](models.md#the-schedule) names a `model`, and may have these settings:

```yaml
schedule:
  - {model: gaussian, iterations: 2}
  - {model: tdnn, iterations: 3, hidden: 256}
```

Each model type has a column of defaults. A dash means that the setting does not apply to that type.
"""
CHUNKING = """\
### `chunking`

These are [Kaldi's options](models.md#chunks), and may be written with hyphens or underscores. If
you give `chunking`, any option that you leave out has Kaldi's default, from the last column.
"""
RECIPE = """\
## The base model's recipe

These go under `network` in the config that [makes a base model](base_model.md#making-another).
"""


def show(value: object) -> str:
    if value is None or value == "":
        return ""
    if isinstance(value, ChunkOptions):
        return "[below](#chunking)"
    return f"`{value if isinstance(value, str | Path) else json.dumps(value)}`"


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, ["---"] * len(heading), *rows])


def model_rows(model: type[BaseModel]) -> Iterator[list[str]]:
    for key, field in model.model_fields.items():
        names = getattr(field.validation_alias, "choices", [])
        alias = "".join(f" (`{name}`)" for name in names[1:])
        if key == "schedule":
            default = "[below](#entries-of-schedule)"
        elif key in GROUPS:
            default = f"[below](#{key})"
        else:
            default = show(field.default)
        yield [f"`{key}`{alias}", default, field.description or ""]


def topic_sections() -> Iterator[str]:
    keys, rows = list(Config.model_fields), list(model_rows(Config))
    bounds = [*map(keys.index, TOPICS), len(keys)]
    for (title, pages), (first, stop) in zip(TOPICS.values(), pairwise(bounds), strict=True):
        yield f"## {title}\n\nSee also: {pages}.\n"
        yield table(COLUMNS, rows[first:stop])


def group_sections() -> Iterator[str]:
    for key, model in GROUPS.items():
        yield f"## `{key}`\n"
        yield table(COLUMNS, model_rows(model))


def step_rows() -> Iterator[list[str]]:
    kinds = [{f.name: f for f in dataclasses.fields(kind.step)} for kind in MODEL_TYPES.values()]
    for name, field in {name: f for kind in kinds for name, f in kind.items()}.items():
        if name != "model":
            defaults = [show(kind[name].default) if name in kind else "-" for kind in kinds]
            yield [f"`{name}`", *defaults, field.metadata["description"]]


def chunk_rows() -> Iterator[list[str]]:
    choices = [*(kind.step().chunking for kind in MODEL_TYPES.values()), ChunkOptions()]  # type: ignore[call-arg]
    for name in vars(ChunkOptions()):
        yield [f"`{name}`", *(show(getattr(one, name)) for one in choices)]


if __name__ == "__main__":
    model_columns = [f"`{name}`" for name in MODEL_TYPES]
    sections = [
        INTRODUCTION,
        *topic_sections(),
        SCHEDULE,
        table(["Setting", *model_columns, "Meaning"], step_rows()),
        CHUNKING,
        table(["Option", *model_columns, "Kaldi"], chunk_rows()),
        *group_sections(),
        RECIPE,
        table(COLUMNS, model_rows(NetworkRecipe)),
    ]
    print("\n".join(sections), end="")
