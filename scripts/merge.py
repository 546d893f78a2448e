"""Join an iteration's shards, judge them, and write its labels and summary."""

from retrellis.acoustic_model.model_file import load_model
from retrellis.align.labelling import load_alignments, read_summary
from retrellis.export.summary import describe_iteration
from retrellis.files import copy_file, write_json
from retrellis.training.share import SHARE
from retrellis.workflow.alignment_shards import join_shards
from retrellis.workflow.job import Job, run_job


def main(job: Job) -> None:
    if job.has_settled():
        from retrellis.training.iteration import settled_summary  # late: it imports numba

        for name in ("alignments", "labels"):
            copy_file(job.input[f"previous_{name}"], job.output[name])
        summary = settled_summary(read_summary(job.input["previous_summary"]), job.iteration)
        write_json(job.output["summary"], summary)
        job.store_iteration()
        job.report(
            f"Iteration {job.iteration} ({summary['model']}): skipped, as the labels have settled"
        )
        return
    dataset = job.dataset(with_lexicon=False)
    model = load_model(job.input["model"], None, with_lexicon=False)
    figures = join_shards(job, dataset, model)
    if job.plan.share_frames:
        figures[SHARE] = True
    alignments = load_alignments(job.output["alignments"])
    summary = job.save_labels(dataset, alignments, figures, model.lineage)
    job.store_iteration()
    wanted, num_pdfs = model.steps[0].tied_states, model.tree.num_pdfs
    if job.iteration.minor == 1 and wanted and num_pdfs < wanted:
        reason = f"each needs leaf_frames ({model.steps[0].leaf_frames})"
        job.report(f"note: the trees have {num_pdfs} states, not {wanted}; {reason}")
    job.report(describe_iteration(summary))


if __name__ == "__main__":
    run_job(main)
