"""Run the checks that need no features, and stop if computing those would be in vain."""

from retrellis.validate.corpus import check_corpus
from retrellis.validate.dataset import refuse_errors
from retrellis.validate.labels import LabelIndex
from retrellis.workflow.edited_inputs import retire_if_edited
from retrellis.workflow.job import Job, run_job
from retrellis.workflow.storage import save_checked_corpus


def main(job: Job) -> None:
    index, path = job.plan.corpus, job.input.get("label_index")
    labels = LabelIndex.model_validate_json(path.read_bytes()) if path else None
    checked = check_corpus(index, job.config, job.saved_model(), labels)
    retire_if_edited("extra_lexicon", index.digests, job.config)
    if index.archive is None:
        with job.checking():
            refuse_errors(checked, checked.findings, index, job.config)
    save_checked_corpus(checked, job.output["checked"])


if __name__ == "__main__":
    run_job(main)
