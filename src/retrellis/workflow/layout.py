"""Where every file of an experiment lies, and SPRAAK's templates for its iterations' names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from retrellis.dataset.features import FeatureStore
from retrellis.export.names import ALIGNMENTS, CONFIG, ITERATION_FILES, LABELS, REPORT, SUMMARY
from retrellis.training.settings import START_ITERATION, Iteration
from retrellis.workflow.iteration_store import IterationStore

FEATURES_FOLDER = "features"  # below basedir, and shared by its experiments
WORK_FOLDER = "work"
_TEMPLATE_FIELD = re.compile(r"\{(exp|name|ITER|iter)\}")
_MAX_NAME_BYTES = 200

if TYPE_CHECKING:
    from retrellis.workflow.config import Config


class Layout:
    def __init__(self, config: "Config") -> None:
        self._config = config
        self.results = config.basedir / config.exp
        self.log = config.basedir / fill_template(config.log, config.exp, START_ITERATION, "")
        self.store = FeatureStore(config.basedir / FEATURES_FOLDER)
        self.iteration_store = IterationStore(config.basedir / WORK_FOLDER / ".iterations")
        self.retired_digests = config.basedir / WORK_FOLDER / ".retired"
        self.work = work = config.basedir / WORK_FOLDER / config.exp
        self.local_scratch = config.basedir / config.ldir if config.ldir else work
        self.shared_scratch = config.basedir / (config.sdir or WORK_FOLDER) / config.exp
        self.progress = config.metadir / config.exp if config.metadir else work
        self.logs = self.progress / "logs"
        self.benchmarks = self.progress / "benchmarks"
        self.failures = self.progress / "failures"

        self.lock = work / "lock"
        self.file_cache = work / "files.json"
        self.idle_record = work / "idle.txt"  # the state of all files when a run last finished
        self.stamps = work / "stamps"
        self.plan = work / "plan.json"
        self.listing = work / "listing.zip"
        self.finished = work / "finished"  # the plan and the listing of the last whole run
        self.library = work / "library"  # this package, for jobs in a conda environment
        self.feature_marks = work / "features"  # each says that a job has filled in the store
        self.used_blocks = work / "blocks.txt"
        self.used_iterations = work / "iterations.txt"
        self.taken_marks = work / "taken"  # each says that an iteration came from the store

        self.converted_labels = work / "given_labels.ilab"
        self.label_index = work / "given_labels.json"
        self.checked_corpus = work / "checked_corpus.zip"
        self.dataset = work / "dataset.zip"
        self.check_report = work / "check.txt"
        self.findings = work / "findings.json"
        self.given_labels = work / "given_alignments.zip"
        self.corrections = work / "corrections.zip"

        self.wholes = (
            work / "whole"
        )  # the labels of the whole corpus, where iterations have a share

        self.kept_labels = work / "kept" / LABELS
        self.kept_fmllr = work / "kept" / "fmllr.safetensors"
        self.kept_alignments = work / "kept" / ALIGNMENTS

        self.block_texts = work / "texts"
        self.survey = work / "survey.json"  # of the utterances, for the report
        self.pictures = work / "pictures.zip"  # those of the last report
        self.results_begun = work / "results_begun"
        self.receipts = work / "receipts"
        # Snakemake deletes a rule's outputs, so the results folder gets copies of these three.
        self.summary = work / SUMMARY
        self.report = work / REPORT
        self.stored_config = work / CONFIG
        self.received_units = self.results / ".received"  # digests of what ph_cd has received

    def receipt(self, writer: str) -> Path:
        """Name the list of the files that a rule published, which is the rule's output."""
        return self.receipts / f"{writer.partition('/')[2]}.json"

    def file(self, iteration: Iteration, name: str) -> Path:
        config = self._config
        template = config.mname if iteration.minor is None else config.miname
        if template is None or iteration == START_ITERATION:
            return self.work / f"m{iteration}" / name
        return config.basedir / fill_template(template, config.exp, iteration, name)

    def files(self, iteration: Iteration) -> dict[str, Path]:
        return {name: self.file(iteration, name) for name in ITERATION_FILES}

    def iteration_files(self) -> list[Path]:
        """List the files of every minor and major iteration."""
        iterations = self._config.minor_iterations() + self._config.major_iterations()
        return [path for iteration in iterations for path in self.files(iteration).values()]

    def looks_like_iteration_file(self, path: Path) -> bool:
        """Tell whether a path is that of an iteration's file, but perhaps for its numbers."""

        def without_numbers(path: Path) -> str:
            return re.sub(r"\d+", "0", str(path.absolute()))

        examples = [*self.files(Iteration(1)).values(), *self.files(Iteration(1, 1)).values()]
        return without_numbers(path) in map(without_numbers, examples)

    def fmllr(self, iteration: Iteration) -> Path:
        return self.work / "fmllr" / f"m{iteration}.safetensors"

    def recognition(self, major: int | str) -> Path:
        return self.work / "recognition" / f"m{major}.json"

    def shard(self, iteration: Iteration, shard: int | str, count: int) -> Path:
        """Name a shard's file. It has the count, since an interrupted run may have had another."""
        return self.shared_scratch / "shards" / f"m{iteration}_{shard}of{count}.zip"

    def whole(self, iteration: Iteration) -> Path:
        """Name the folder for the labels that an iteration's model gives the whole corpus."""
        return self.wholes / f"m{iteration}"

    def rest_shard(self, iteration: Iteration, shard: int | str, count: int) -> Path:
        return self.shared_scratch / "shards" / f"rest_m{iteration}_{shard}of{count}.zip"

    def formatted(self, shard: int | str, count: int) -> Path:
        return self.shared_scratch / "shards" / f"formatted_{shard}of{count}.json"

    def set_dataset(self, name: str) -> Path:
        return self.work / "sets" / f"{name}.zip"

    def set_fmllr(self, name: str) -> Path:
        return self.work / "sets" / f"{name}.fmllr"

    def score_shard(self, name: str, shard: int | str, count: int | str, suffix: str) -> Path:
        return self.shared_scratch / "scores" / name / f"{shard}of{count}{suffix}"


def fill_template(template: str, exp: str, iteration: Iteration, name: str) -> PurePosixPath:
    minor = "" if iteration.minor is None else f".{iteration.minor}"
    values = {"exp": exp, "name": name, "ITER": str(iteration.major), "iter": minor}
    # For a major iteration, "{ITER}/{iter}/{name}" has an empty part, which the path drops.
    return PurePosixPath(_TEMPLATE_FIELD.sub(lambda found: values[found[1]], template).lstrip("/"))


def check_name(name: str) -> None:
    """Raise ValueError for a name that Snakemake or a file system could not take."""
    if re.search("[{}]", name):
        raise ValueError("it cannot hold braces, which Snakemake reads as wildcards")
    if re.search(r"[\x00-\x1f]", name):
        raise ValueError("it cannot hold line breaks or other control characters")
    if any(len(part.encode(errors="replace")) > _MAX_NAME_BYTES for part in name.split("/")):
        raise ValueError(f"a part of it is longer than {_MAX_NAME_BYTES} bytes")


def check_template(template: str, required: Sequence[str], allowed: Sequence[str]) -> None:
    """Raise ValueError unless the template names a file below basedir, with the right fields."""
    problems = []
    if template.startswith("/"):
        problems.append("it must be relative, not absolute; basedir says where results go")
    if ".." in fill_template(template, "exp", Iteration(1), "name").parts:
        problems.append("it must stay inside basedir, so it cannot hold '..'")
    if unknown := [f for f in re.findall(r"\{[^{}]*\}", template) if f[1:-1] not in allowed]:
        choices = ", ".join(f"{{{name}}}" for name in allowed)
        problems.append(f"{', '.join(unknown)} is not among its fields, which are {choices}")
    if missing := [f"{{{name}}}" for name in required if f"{{{name}}}" not in template]:
        problems.append(f"without {' and '.join(missing)}, different files would collide")
    if problems:
        raise ValueError("; ".join(problems))
    check_name(re.sub(r"\{[^{}]*\}", "x", template))


def collisions(claims: Mapping[str, PurePosixPath]) -> Iterator[str]:
    """Given each owner's path, describe the pairs that are the same or lie inside one another."""
    owners: dict[PurePosixPath, str] = {}
    for owner, path in claims.items():
        if owners.setdefault(path, owner) != owner:
            yield f"{owners[path]} and {owner} would collide: both are {path}"
    for owner, path in claims.items():
        for parent in path.parents:
            if parent in owners:
                yield f"{owner} ({path}) would collide with {owners[parent]} ({parent})"
