"""What every script does around its own few lines: open its rule's files, and report its fate."""

import json
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from retrellis.acoustic_model.model import AcousticModel, AdaptedModel, Lineage
from retrellis.acoustic_model.model_file import load_model
from retrellis.align.labelling import Labelling, load_alignments, read_summary
from retrellis.corrections.constraints import Corrections
from retrellis.dataset.dataset import Dataset
from retrellis.dataset.features import ArchiveFeatures, FeatureSource
from retrellis.dataset.ivectors import IvectorTable
from retrellis.decode.settings import CORPUS_SET
from retrellis.errors import RetrellisError, counted, explain
from retrellis.export.adoption import adopt_results
from retrellis.export.labels import write_ilab
from retrellis.export.names import ALIGNMENTS, FINDINGS, LABELS, MODEL, Writer
from retrellis.export.receipts import describe_removed, write_receipt
from retrellis.export.summary import has_finished, iteration_summary
from retrellis.export.tables import publish_findings, publish_rejected
from retrellis.files import (
    digest_file,
    legacy_encoding,
    lock_until_closed,
    refresh_folder,
    replacing,
    write_json,
    write_text,
)
from retrellis.findings import CheckError, Finding, count_errors, rejections
from retrellis.hmm.state_alignment import BlockAlignments
from retrellis.models.protocol import Runtime
from retrellis.ownership import Publisher, current_path, recording
from retrellis.process import exit_quickly, tune_process
from retrellis.settings import parse
from retrellis.training.settings import START_ITERATION, Iteration
from retrellis.workflow.config import Config
from retrellis.workflow.layout import Layout
from retrellis.workflow.lock import follow_run
from retrellis.workflow.plan import Plan
from retrellis.workflow.stamps import iteration_keys, make_stamps
from retrellis.workflow.storage import load_corrections, load_dataset

HEALTH_NOTE = "health.log"  # among the failures: the run has finished, but its health has failed


class RuleFiles:
    """A rule's inputs or outputs, by the names that the rule gives them."""

    def __init__(self, paths: Mapping[str, list[str]]) -> None:
        self._paths = paths

    def all(self, name: str) -> list[Path]:
        return [Path(path) for path in self._paths.get(name, ())]

    def get(self, name: str) -> Path | None:
        return next(iter(self.all(name)), None)

    def __getitem__(self, name: str) -> Path:
        [path] = self.all(name)
        return path


class Job:
    """One run of a rule, as `Experiment.describe_job` describes it."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.config = parse(Config, description["settings"])
        self.layout = Layout(self.config)
        self.input = RuleFiles(description["input"])
        self.output = RuleFiles(description["output"])
        self.wildcards: dict[str, str] = description["wildcards"]
        self.blocks: list[str] = description["blocks"]  # of a shard, or of a group of features
        self.threads: int = description["threads"]
        self.runtime = Runtime(self.config.device, self.config.precision)
        self.iteration = START_ITERATION
        if major := self.wildcards.get("major"):
            minor = self.wildcards.get("minor")
            self.iteration = Iteration(int(major), int(minor) if minor else None)

    @cached_property
    def plan(self) -> Plan:
        return Plan.load(self.input["plan"], self.input["listing"], self.config)

    def features(self, name: str = CORPUS_SET) -> FeatureSource:
        index = self.plan.indexes[name]
        if index.archive is None:
            refresh_folder(self.layout.store.folder)  # Snakemake has waited only for their marks
            return self.layout.store
        return ArchiveFeatures(index.archive, index.blocks, self.config.allow_commands)

    def dataset(self, name: str = CORPUS_SET, *, with_lexicon: bool = True) -> Dataset:
        """Open the input `dataset`, with the input `given_labels` if the rule has it."""
        index, labels = self.plan.indexes[name], self.input.get("given_labels")
        dataset = load_dataset(
            self.input["dataset"], index, self.features(name), with_lexicon=with_lexicon
        )
        self.layout.local_scratch.mkdir(parents=True, exist_ok=True)
        return replace(
            dataset,
            ivectors=IvectorTable.open(self.plan.set_settings(name)),
            labels=load_alignments(labels) if labels else None,
            labels_weight=self.config.labels_weight,
            scratch=self.layout.local_scratch,
        )

    def blocks_of(self, dataset: Dataset) -> list[str]:
        """Name those of the job's blocks in which the checks have left any utterance."""
        names = set(dataset.blocks)
        return [block for block in self.blocks if block in names]

    def corrections(self) -> Corrections:
        path = self.input.get("corrections")
        return load_corrections(path) if path else Corrections()

    def labelling(self, prefix: str = "") -> Labelling:
        """Open the inputs `alignments` and `summary`, whose names may have a prefix."""
        alignments, summary = self.input[f"{prefix}alignments"], self.input[f"{prefix}summary"]
        return Labelling(load_alignments(alignments), read_summary(summary))

    def adapted_model(self, prefix: str = "") -> AdaptedModel:
        """Load the inputs `model` and `fmllr`. The dataset has the lexicon."""
        from retrellis.align.speaker_adaptation import load_fmllr  # late: it imports numba

        model = load_model(self.input[f"{prefix}model"], self.runtime, with_lexicon=False)
        return AdaptedModel(model, load_fmllr(self.input[f"{prefix}fmllr"]))

    def saved_model(self) -> AcousticModel | None:
        """Load the model that the user gave, if any, without its scorers."""
        return load_model(self.config.model, None) if self.config.model else None

    def has_settled(self) -> bool:
        """Tell whether this iteration only repeats the one before."""
        path = self.input.get("previous_summary")
        return path is not None and self.config.has_settled(self.iteration, read_summary(path))

    def save_labels(
        self,
        dataset: Dataset,
        alignments: BlockAlignments,
        figures: Mapping[str, Any],
        lineage: Lineage,
    ) -> dict[str, Any]:
        """Write the outputs `labels` and `summary` that go with the output `alignments`."""
        with replacing(self.output["labels"]) as stream:
            write_ilab(stream, dataset, alignments, self.corrections())
        files = {LABELS: self.output["labels"], ALIGNMENTS: self.output["alignments"]}
        if model := self.input.get("model"):
            files[MODEL] = model
        digests = {name: digest_file(path) for name, path in files.items()}
        figures = {"model": self.config.model_name(self.iteration, lineage), **figures}
        summary = iteration_summary(str(self.iteration), figures, lineage, digests)
        write_json(self.output["summary"], summary)
        return summary

    def store_iteration(self, key: str | None = None) -> None:
        """Put the labels that this job has made in the store, by default as its iteration's."""
        files = {name: self.input[name] for name in ("model", "fmllr")}
        files |= {name: self.output[name] for name in ("labels", "alignments", "summary")}
        self.layout.iteration_store.put(key or iteration_keys(self.plan)[self.iteration], files)

    @contextmanager
    def publishing(self, writer: str, receipt: Path | None) -> Iterator[Publisher]:
        """Write in the results folder. With a `receipt`, the writer's other files are removed."""
        results, inputs = self.layout.results, self.plan.input_files()
        with Publisher(results, writer, inputs, removes_rest=receipt is not None) as publisher:
            yield publisher
        if receipt is not None:
            write_receipt(receipt, publisher.receipt)
            if removed := describe_removed(publisher.receipt, results):
                self.report(removed)

    def publish_findings(self, findings: Sequence[Finding]) -> Path:
        """Write the checks' tables, and return the path of that of the findings.

        A mere check leaves alone the list of rejected inputs that belongs to finished results.
        """
        adopt_results(self.layout.results)
        is_whole_run = make_stamps(self.plan)["config"].exists()
        with self.publishing(Writer.TABLES, None) as publisher:
            publish_findings(publisher, findings)
            if is_whole_run or not has_finished(self.layout.results):
                publish_rejected(publisher, rejections(findings))
        return current_path(self.layout.results, FINDINGS)

    @contextmanager
    def checking(self, earlier: Sequence[Finding] = ()) -> Iterator[None]:
        """If the block finds errors, publish them after the `earlier` findings, and say where."""
        try:
            yield
        except CheckError as cause:
            table = self.publish_findings([*earlier, *cause.findings])
            errors = counted(count_errors(cause.findings), "error")
            verdict = f"The checks found {errors}, so nothing was trained. All findings: {table}"
            raise RetrellisError(f"{cause}\n{verdict}") from None

    def report(self, text: str) -> None:
        """Tell the user, on the terminal and in the experiment's log. Only local rules do so."""
        report(self.layout, text)


class HealthError(RetrellisError):
    """A run has finished, but its results are not to be believed. The message is its last lines."""


def report(layout: Layout, text: str) -> None:
    print(text, flush=True)
    append_to_log(layout, text)


def append_to_log(layout: Layout, text: str) -> None:
    layout.log.parent.mkdir(parents=True, exist_ok=True)
    with layout.log.open("ab") as log:
        lock_until_closed(log)  # on NFS, appending alone can lose another host's lines
        log.write(f"{text}\n".encode())


def execute(script: Callable[[Job], None], job: Job) -> None:
    """Run a script's function, and enter the iteration's files that it writes in their ledger."""
    files = []
    if job.iteration.major:
        for name in ("model", "labels", "alignments", "summary"):
            files += job.output.all(name)
    with legacy_encoding(job.config.encoding), recording(files, Writer.ITERATIONS):
        script(job)


def run_job(script: Callable[[Job], None]) -> NoReturn:
    """Run a script as a job. Its one argument is its log, and standard input describes the job."""
    log, job = Path(sys.argv[1]), Job(json.load(sys.stdin))
    note = job.layout.failures / log.name
    tune_process()
    follow_run(job.layout.lock, note)
    try:
        killed = "was killed, perhaps for lack of memory or time"
        write_text(note, f"{log.stem} {killed}\nIts log is {log}")  # now, as it cannot say so then
        execute(script, job)
    except KeyboardInterrupt:
        note.unlink(missing_ok=True)
        sys.exit(130)
    except Exception as cause:
        message = explain(cause)
        if not isinstance(cause, RetrellisError):
            message = f"{log.stem} failed: {message}"
        if isinstance(cause, HealthError):
            note.unlink()
            note = note.with_name(HEALTH_NOTE)
        else:
            message += f"\nIts log is {log}"
        try:
            write_text(note, message)
        except OSError:  # the disk may be full
            note.unlink(missing_ok=True)
            print(message, flush=True)
        traceback.print_exc()  # to the job's log
        sys.exit(1)
    note.unlink(missing_ok=True)
    exit_quickly()


def describe_failures(layout: Layout) -> str:
    """Say why the last run's jobs failed. It is empty if none could say."""
    messages = (path.read_text(encoding="utf-8") for path in sorted(layout.failures.glob("*.log")))
    return "\n".join({message.partition("\n")[0]: message for message in messages}.values())
