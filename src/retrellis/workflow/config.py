"""An experiment's whole config: every package's settings, and the names of its files."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import field_validator

from retrellis.decode.settings import DecodeSettings
from retrellis.export.names import FINAL_NAMES, ITERATION_FILES, MORE_UNKNOWN_WORDS, UNKNOWN_WORDS
from retrellis.export.settings import ExportSettings
from retrellis.settings import Stage, UserPath, setting
from retrellis.training.settings import START_ITERATION, TrainingSettings
from retrellis.workflow.cluster_settings import ClusterSettings
from retrellis.workflow.layout import (
    FEATURES_FOLDER,
    WORK_FOLDER,
    check_name,
    check_template,
    collisions,
    fill_template,
)

_DEFAULT_NAME = "{exp}_m{ITER}{iter}/{name}"
_FIELDS = ("exp", "ITER", "iter", "name")
_MAX_COLLISIONS = 3  # that are listed; one template's fault repeats in every iteration


class Config(ClusterSettings, ExportSettings, DecodeSettings, TrainingSettings):
    reference: UserPath | None = setting(
        None,
        Stage.REPORT,
        "Boundaries against which the report scores each iteration. Nothing learns from them.",
        counts_by="content",
    )
    phone_map: UserPath | None = setting(
        None,
        Stage.REPORT,
        "A file for scoring against `reference`, with a label and what it counts as on each line.",
        counts_by="content",
    )
    keep_model: bool = setting(
        False,
        Stage.NONE,
        "Whether a finished experiment keeps its model, and a run aligns only what has changed.",
    )
    basedir: UserPath = setting(
        Path("results"),
        Stage.NONE,
        "The folder for all results. Experiments in one such folder share their features.",
    )
    exp: str = setting(
        "exp",
        Stage.NONE,
        "The experiment's name, which is that of its results folder in `basedir`.",
    )
    log: str = setting("{exp}.log", Stage.NONE, "The experiment's log, relative to `basedir`.")
    mname: str = setting(
        _DEFAULT_NAME,
        Stage.NAMES,
        "The template for the names of a major iteration's files, relative to `basedir`.",
    )
    miname: str | None = setting(
        _DEFAULT_NAME,
        Stage.NAMES,
        "The template for the names of a minor iteration's files. With `null`, they stay in "
        "`work/`.",
    )
    provenance: dict[str, Any] | None = setting(
        None,
        Stage.NONE,
        "The versions and digests that a stored `config.yaml` was run with. A run writes this, "
        "and you never need to.",
    )

    @field_validator("provenance")
    @classmethod
    def _check_provenance(cls, record: dict[str, Any] | None) -> dict[str, Any] | None:
        for key, kind in (("format", int), ("versions", dict), ("inputs", dict)):
            if record and key in record and not isinstance(record[key], kind):
                raise ValueError(f"its `{key}` is not as retrellis wrote it; leave provenance out")
        return record

    @field_validator("basedir", "sdir", "metadir")
    @classmethod
    def _check_folder(cls, folder: Path | None) -> Path | None:
        check_name(str(folder))
        return folder

    @field_validator("exp")
    @classmethod
    def _check_exp(cls, exp: str) -> str:
        check_name(exp)
        if "/" in exp or not exp.strip(". "):
            raise ValueError("it must be a folder's name, not a path; basedir says where it goes")
        return exp

    @field_validator("log")
    @classmethod
    def _check_log(cls, template: str) -> str:
        check_template(template, (), ("exp",))
        return template

    @field_validator("mname")
    @classmethod
    def _check_mname(cls, template: str) -> str:
        check_template(template, ("ITER", "name"), _FIELDS)
        return template

    @field_validator("miname")
    @classmethod
    def _check_miname(cls, template: str | None) -> str | None:
        if template is not None:
            check_template(template, ("ITER", "iter", "name"), _FIELDS)
        return template

    def recognised_majors(self) -> list[int]:
        """List the major iterations that recognise. 0 is a saved model that is not trained."""
        majors = list(range(1, len(self.schedule) + 1)) or [0]
        return majors if self.recognises else []

    def named_files(self) -> dict[str, PurePosixPath]:
        """Give each path below basedir that is this experiment's, under a name for people."""
        claims = {f"the results' {name}": PurePosixPath(self.exp, name) for name in FINAL_NAMES}
        claims["the log"] = fill_template(self.log, self.exp, START_ITERATION, "")
        for iteration in self.major_iterations() + self.minor_iterations():
            key = "mname" if iteration.minor is None else "miname"
            if template := getattr(self, key):
                for name in ITERATION_FILES:
                    path = fill_template(template, self.exp, iteration, name)
                    claims[f"{name} of iteration {iteration} ({key})"] = path
        return claims

    def mistakes(self, given: set[str]) -> Iterator[str]:
        yield from super().mistakes(given)
        claims, basedir = self.named_files(), self.basedir.resolve()
        shared = {
            f"the folder {name}": PurePosixPath(name) for name in (FEATURES_FOLDER, WORK_FOLDER)
        }
        yield from islice(collisions(shared | claims), _MAX_COLLISIONS)
        if blocker := next((path for path in (basedir, *basedir.parents) if path.is_file()), None):
            yield f"basedir: {blocker} is a file, but must be a folder"
        written = {basedir / path for path in claims.values()} | {basedir / WORK_FOLDER / self.exp}
        files = dict(self.input_files()) | ({"ph_cd": self.ph_cd} if self.ph_cd else {})
        for key, path in files.items():
            if key == "extra_lexicon" and path.name in (UNKNOWN_WORDS, MORE_UNKNOWN_WORDS):
                continue  # the new list gets another name
            if written & {path.resolve(), *path.resolve().parents}:
                yield f"{key}: this run would overwrite {path}; give the run another exp or basedir"


PATH_SETTINGS = {
    key for key, info in Config.model_fields.items() if "Path" in str(info.annotation)
} - {"local_paths"}
