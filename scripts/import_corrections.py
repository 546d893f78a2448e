"""Read the user's corrections, and check them against the dataset."""

from retrellis.corrections.read import read_corrections
from retrellis.errors import counted
from retrellis.findings import describe_findings
from retrellis.workflow.edited_inputs import retire_if_edited
from retrellis.workflow.job import Job, run_job
from retrellis.workflow.storage import save_corrections


def main(job: Job) -> None:
    dataset = job.dataset()
    with job.checking(dataset.info.findings):
        corrections = read_corrections(dataset, job.config, job.plan.digests["corrections"])
    retire_if_edited("corrections", job.plan.digests, job.config)
    save_corrections(corrections, job.output["corrections"])
    last_line = f"Read the corrections of {counted(corrections.count, 'utterance')}."
    job.report("\n".join([*describe_findings(corrections.findings), last_line]))


if __name__ == "__main__":
    run_job(main)
