"""SPRAAK's templates for the names of an iteration's files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

MODEL = "model.safetensors"
LABELS = "labels.ilab"
ALIGNMENTS = "alignments.zip"
SUMMARY = "summary.json"
ITERATION_FILES = (MODEL, LABELS, ALIGNMENTS, SUMMARY)

FEATURES_FOLDER = "features"  # below basedir, shared by its experiments
WORK_FOLDER = "work"

_FIELD = re.compile(r"\{(exp|name|ITER|iter)\}")
_MAX_NAME_BYTES = 200


class Iteration(NamedTuple):
    """Both count from 1. As a wildcard pattern, they are Snakemake's `{major}` and `{minor}`."""

    major: int | str
    minor: int | str | None = None  # None for the outcome of the major iteration

    @classmethod
    def of(cls, wildcards: Mapping[str, str]) -> "Iteration":
        """The start, for a rule without these wildcards."""
        return cls(*(int(wildcards.get(name, 0)) for name in cls._fields))

    def __str__(self) -> str:
        return f"{self.major}" if self.minor is None else f"{self.major}.{self.minor}"


START = Iteration(0, 0)  # the flat start, or the labels that were given


def fill(template: str, exp: str, iteration: Iteration, name: str) -> PurePosixPath:
    minor = "" if iteration.minor is None else f".{iteration.minor}"
    values = {"exp": exp, "name": name, "ITER": str(iteration.major), "iter": minor}
    # For a major iteration, "{ITER}/{iter}/{name}" has an empty part, which the path drops.
    return PurePosixPath(_FIELD.sub(lambda field: values[field[1]], template).lstrip("/"))


def check_name(name: str) -> None:
    """Raises ValueError for what Snakemake or a file system could not take."""
    if re.search("[{}]", name):
        raise ValueError("it cannot hold braces, which Snakemake reads as wildcards")
    if re.search(r"[\x00-\x1f]", name):
        raise ValueError("it cannot hold line breaks or other control characters")
    if any(len(part.encode(errors="replace")) > _MAX_NAME_BYTES for part in name.split("/")):
        raise ValueError(f"a part of it is longer than {_MAX_NAME_BYTES} bytes")


def check_template(template: str, required: Sequence[str], allowed: Sequence[str]) -> None:
    """Raises ValueError unless the template names a file below basedir, with the right fields."""
    problems = []
    if template.startswith("/"):
        problems.append("it must be relative, not absolute; basedir says where results go")
    if ".." in fill(template, "exp", Iteration(1), "name").parts:
        problems.append("it must stay inside basedir, so it cannot hold '..'")
    if unknown := [f for f in re.findall(r"\{[^{}]*\}", template) if f[1:-1] not in allowed]:
        choices = ", ".join(f"{{{field}}}" for field in allowed)
        problems.append(f"{', '.join(unknown)} is not among its fields, which are {choices}")
    if missing := [f"{{{field}}}" for field in required if f"{{{field}}}" not in template]:
        problems.append(f"without {' and '.join(missing)}, different files would collide")
    if problems:
        raise ValueError("; ".join(problems))
    check_name(re.sub(r"\{[^{}]*\}", "x", template))


def collisions(claims: Mapping[str, PurePosixPath]) -> Iterator[str]:
    """Given each owner's path, the pairs that are the same or lie inside one another."""
    owners: dict[PurePosixPath, str] = {}
    for owner, path in claims.items():
        if owners.setdefault(path, owner) != owner:
            yield f"{owners[path]} and {owner} would collide: both are {path}"
    for owner, path in claims.items():
        for parent in path.parents:
            if parent in owners:
                yield f"{owner} ({path}) would collide with {owners[parent]} ({parent})"
