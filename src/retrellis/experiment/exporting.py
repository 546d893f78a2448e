"""The results folder: the last model and labels, and the tables."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from retrellis.alignment.tiers import make_tiers
from retrellis.experiment.dataset import Dataset
from retrellis.experiment.job import Job
from retrellis.experiment.lineage import SUMMARY_VERSION, read_summary
from retrellis.experiment.merging import aligned_items, copy_file
from retrellis.experiment.naming import ALIGNMENTS, LABELS, MODEL, START, SUMMARY
from retrellis.experiment.result_names import PHONESET, REJECTED, SET_FILES, TABLE, UTTERANCES
from retrellis.experiment.spool import Spool
from retrellis.files import digest_file, replacing, write_json, write_text
from retrellis.formats.phoneset import write_phoneset
from retrellis.formats.table import as_text, write_table

_COLUMNS = ("utterance", "speaker", "tier", "start", "end", "label", "confidence")
_ROWS_AT_ONCE = 100_000


def export(job: Job) -> None:
    layout, dataset = job.layout, Dataset(job.plan)
    overview, results, iterations = dataset.overview, layout.results, job.config.minor_iterations()
    for name in (MODEL, LABELS):
        copy_file(layout.file(job.config.last_iteration(), name), results / name)
    write_phoneset(results / PHONESET, dataset.spec.phoneset)
    write_table(results / REJECTED, ("id", "reason"), overview.rejected)
    _write_utterances(results / UTTERANCES, dataset)
    _write_alignments(job, dataset, layout.file(job.config.last_iteration(), ALIGNMENTS))

    start, *summaries = (read_summary(layout.file(one, SUMMARY)) for one in (START, *iterations))
    hidden = ("version", "files", "lineage")
    summary = {
        "version": SUMMARY_VERSION,
        "inputs": overview.num_inputs,
        "aligned": overview.num_inputs - len(overview.rejected),
        "rejected": len(overview.rejected),
        "frame_shift": float(dataset.spec.clock.frames_to_seconds(1)),
        "unknown_words": overview.unknown_words,
        "start": {key: value for key, value in start.items() if key not in hidden},
        "iterations": [{k: v for k, v in one.items() if k not in hidden} for one in summaries],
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


def _write_alignments(job: Job, dataset: Dataset, alignments: Path) -> None:
    aligned = ((item.position, (item, one)) for item, one in aligned_items(dataset, alignments))

    def rows() -> Iterator[tuple[object, ...]]:
        for item, alignment in Spool(aligned, job.layout.work).values():
            tiers = make_tiers(alignment, item.words or [], dataset.spec, item.duration)
            names = as_text(item.id), as_text(item.speaker)
            for tier, segments in (("words", tiers.words), ("phones", tiers.phones)):
                for start, end, label, confidence in segments:
                    yield *names, tier, start, end, as_text(label), confidence

    waiting = rows()
    with replacing(job.layout.results / TABLE) as stream:
        while (part := list(islice(waiting, _ROWS_AT_ONCE))) or not stream.tell():
            table = pd.DataFrame(part, columns=_COLUMNS)
            table = table.round({"start": 7, "end": 7, "confidence": 3})
            table.to_csv(stream, sep="\t", index=False, header=not stream.tell())
