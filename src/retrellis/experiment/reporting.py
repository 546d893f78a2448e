"""Gathering what report.html shows."""

from retrellis.experiment.job import Job
from retrellis.experiment.result_names import REPORT
from retrellis.files import write_text


def write_report(job: Job) -> None:
    write_text(job.layout.results / REPORT, "")
