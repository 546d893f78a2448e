"""The results folder: the last model and labels, and the tables."""

import json
from collections.abc import Iterator
from itertools import islice, starmap
from pathlib import Path

import pandas as pd

from retrellis.alignment.trust import Verdict
from retrellis.experiment.finishing.outcome import in_order
from retrellis.experiment.finishing.publishing import final_units
from retrellis.experiment.planning.lineage import SUMMARY_VERSION, read_summary
from retrellis.experiment.planning.plan import FINDINGS
from retrellis.experiment.planning.provenance import format_config
from retrellis.experiment.preparing.checks import write_findings
from retrellis.experiment.preparing.corrections import Corrections
from retrellis.experiment.preparing.dataset import Dataset
from retrellis.experiment.running.job import Job
from retrellis.experiment.settings.naming import LABELS, MODEL, START, SUMMARY
from retrellis.experiment.settings.result_names import (
    CONFIG,
    PHONESET,
    RECOGNISED,
    REJECTED,
    SET_FILES,
    TABLE,
    UTTERANCES,
    VERDICTS,
)
from retrellis.files import copy_file, digest_bytes, digest_file, replacing, write_json, write_text
from retrellis.formats.phoneset import write_phoneset
from retrellis.formats.table import as_text, write_table

_COLUMNS = ("utterance", "speaker", "tier", "start", "end", "label", "confidence", "recording")
_VERDICT_COLUMNS = (
    "utterance", "speaker", "verdict", "doubt", "reason", "start", "end", "recording",
)  # fmt: skip
_ROWS_AT_ONCE = 100_000


def export(job: Job) -> None:
    layout, dataset = job.layout, Dataset(job.plan)
    overview, results, iterations = dataset.overview, layout.results, job.config.minor_iterations()
    for name in (MODEL, LABELS):
        copy_file(layout.file(job.config.last_iteration(), name), results / name)
    corrections = Corrections(dataset, job.config.last_iteration())
    write_phoneset(results / PHONESET, corrections.symbols)
    noted = FINDINGS.validate_json(layout.settings_checked.read_bytes())
    write_findings(layout, [*dataset.findings, *noted, *corrections.findings])
    write_table(results / REJECTED, ("id", "reason"), overview.rejected)
    _write_utterances(results / UTTERANCES, dataset)
    num_doubtful = _write_alignments(job, dataset)
    recognition = _write_recognised(job)

    start, *summaries = (read_summary(layout.file(one, SUMMARY)) for one in (START, *iterations))
    hidden = ("version", "files", "lineage")
    summary = {
        "version": SUMMARY_VERSION,
        "inputs": overview.num_inputs,
        "aligned": overview.num_inputs - len(overview.rejected),
        "rejected": len(overview.rejected),
        "doubtful": num_doubtful,
        "corrected": corrections.count,
        "frame_shift": float(dataset.spec.clock.frames_to_seconds(1)),
        "unknown_words": overview.unknown_words,
        "start": {key: value for key, value in start.items() if key not in hidden},
        "iterations": [{k: v for k, v in one.items() if k not in hidden} for one in summaries],
        "recognition": recognition,
        "files": {name: digest_file(results / name) for name in (MODEL, LABELS)},
        "lineage": [start, *summaries][-1]["lineage"],
    }
    write_json(results / SUMMARY, summary)
    _remove_stale_scores(job, digest_file(results / MODEL))


def _remove_stale_scores(job: Job, model: str) -> None:
    """Those of a set that this run does not score must not outlive the model that gave them."""
    for path in sorted(job.layout.posteriors.glob(f"*/{SUMMARY}")):
        folder = path.parent
        if folder.name not in job.plan.sets and read_summary(path).get("model", model) != model:
            for file in (*job.layout.all_scores(folder.name), *(folder / n for n in SET_FILES)):
                file.unlink(missing_ok=True)
            job.report(f"Removed the scores in {folder}, which an earlier model gave.")


def _write_utterances(path: Path, dataset: Dataset) -> None:
    rows = [(one.position, one.id, one.speaker) for b in dataset.blocks for one in dataset.items(b)]
    rows += [(one.position, one.id, "") for one in dataset.overview.skipped]
    write_text(path, "".join(f"{id}\t{speaker}\n" for _, id, speaker in sorted(rows)))


def store_config(job: Job) -> None:
    units = final_units(Dataset(job.plan)) if job.plan.receives_units else None
    text = format_config(job.plan, units and digest_bytes(units.encode()))
    write_text(job.layout.results / CONFIG, text)


def _write_recognised(job: Job) -> list[object]:
    """Returns each major iteration's figures."""
    paths = map(job.layout.recognition, job.config.recognised_majors())
    outcomes = [json.loads(path.read_bytes()) for path in paths]
    (job.layout.results / RECOGNISED).unlink(missing_ok=True)
    if outcomes:
        text = "".join(f"{line}\n" for line in outcomes[-1]["lines"])
        write_text(job.layout.results / RECOGNISED, text)
    return [one["figures"] for one in outcomes]


def _write_alignments(job: Job, dataset: Dataset) -> int:
    """And the verdicts, the most doubtful first. Returns how many are doubtful."""
    verdicts = []

    def rows() -> Iterator[tuple[object, ...]]:
        for one in in_order(dataset, job.config.last_iteration()):
            verdicts.append((one.verdict, one.item.id, one.item.speaker, one.recording))
            id, speaker, recording = map(as_text, (one.item.id, one.item.speaker, one.recording))
            for tier, segments in (("words", one.tiers.words), ("phones", one.tiers.phones)):
                for start, end, label, confidence in segments:
                    yield id, speaker, tier, start, end, as_text(label), confidence, recording

    waiting = rows()
    with replacing(job.layout.results / TABLE) as stream:
        while (part := list(islice(waiting, _ROWS_AT_ONCE))) or not stream.tell():
            table = pd.DataFrame(part, columns=_COLUMNS)
            table = table.round({"start": 7, "end": 7, "confidence": 3})
            table.to_csv(stream, sep="\t", index=False, header=not stream.tell())
    verdicts.sort(key=lambda one: -one[0].doubt)
    write_table(job.layout.results / VERDICTS, _VERDICT_COLUMNS, starmap(_verdict_row, verdicts))
    return sum(verdict.is_doubtful for verdict, *_ in verdicts)


def _verdict_row(verdict: Verdict, id: str, speaker: str, recording: str) -> list[str]:
    doubt, start, end = (f"{one:.3f}" for one in (verdict.doubt, verdict.start, verdict.end))
    return [id, speaker, verdict.name, doubt, verdict.reason, start, end, recording]
