"""Publishing a run's report.html."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from retrellis.align.labelling import read_summary
from retrellis.align.results import Results
from retrellis.corrections.read import label_settings
from retrellis.eval.reference import Reference
from retrellis.export.names import AGREEMENT, REPORT, Writer
from retrellis.export.receipts import oov_list_name, read_receipts
from retrellis.files import write_text
from retrellis.findings import Finding
from retrellis.report.build import build_report
from retrellis.report.doubts import EarlierDoubts
from retrellis.report.illustrate import illustrate
from retrellis.report.page import format_report
from retrellis.report.survey import Survey
from retrellis.workflow.job import Job
from retrellis.workflow.picture_cache import PictureCache


def publish_report(
    job: Job,
    iterations: Mapping[str, Results],
    survey: Survey,
    earlier: EarlierDoubts,
    findings: Sequence[Finding],
    summary: Path,
    exports: Path,
) -> None:
    """Report on the last of the `iterations`, and score them all if there is a reference.

    `exports` is the receipt of the TextGrids and the other exports.
    """
    config, results = job.config, list(iterations.values())[-1]
    dataset = results.dataset
    scores = None
    if config.reference:
        labels = label_settings(dataset, config)
        scores = Reference(dataset, config.reference, config.phone_map, labels).score(iterations)
    draw = partial(
        illustrate, archive=job.plan.corpus.archive, allow_commands=config.allow_commands
    )
    pictures = PictureCache(job.layout.pictures, draw)
    report = build_report(
        config.exp,
        results,
        read_summary(summary),
        findings,
        scores,
        survey=survey,
        earlier=earlier,
        oov_list=oov_list_name(read_receipts([exports])),
        paths=[config.basedir, *(path for _, path in config.input_files())],
        illustrate=pictures.illustrate,
        threads=job.threads,
    )
    pictures.save()
    write_text(job.output["page"], format_report(report))
    with job.publishing(Writer.REPORT, job.output["receipt"]) as publisher:
        publisher.copy(job.output["page"], REPORT)
        if scores:
            publisher.write_text(AGREEMENT, scores.format_table())
