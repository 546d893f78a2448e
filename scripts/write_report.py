"""Write report.html, and with a reference, the table of each iteration's boundary errors."""

from retrellis.align.labelling import Labelling, load_alignments, read_summary
from retrellis.align.results import Results
from retrellis.corrections.constraints import Corrections
from retrellis.report.doubts import EarlierDoubts
from retrellis.report.survey import Survey
from retrellis.training.settings import START_ITERATION
from retrellis.workflow.job import Job, run_job
from retrellis.workflow.reporting import publish_report
from retrellis.workflow.storage import FINDING_LIST


def main(job: Job) -> None:
    config, dataset, iterations = job.config, job.dataset(), {}
    order = [START_ITERATION, *config.minor_iterations()]
    files = zip(order, job.input.all("alignments"), job.input.all("summaries"), strict=True)
    for iteration, alignments, summary in files:
        labelling = Labelling(load_alignments(alignments), read_summary(summary))
        corrections = job.corrections() if config.is_corrected(iteration) else Corrections()
        iterations[str(iteration)] = Results(dataset, labelling, corrections)
    uncorrected = [results for results in iterations.values() if not results.corrections.count]
    last = iterations[str(config.last_iteration)]
    publish_report(
        job,
        iterations,
        Survey.from_bytes(job.input["survey"].read_bytes()),
        EarlierDoubts(last, uncorrected[-1] if uncorrected else None),
        FINDING_LIST.validate_json(job.input["findings"].read_bytes()),
        job.input["summary"],
        job.input["exports"],
    )


if __name__ == "__main__":
    run_job(main)
