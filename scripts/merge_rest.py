"""Join the shards of the whole corpus, judge them, and write its labels and summary."""

from retrellis.acoustic_model.model_file import load_model
from retrellis.align.labelling import load_alignments, read_summary
from retrellis.training.share import with_share_figures
from retrellis.workflow.alignment_shards import join_shards
from retrellis.workflow.job import Job, run_job
from retrellis.workflow.stamps import whole_key


def main(job: Job) -> None:
    store, key = job.layout.iteration_store, whole_key(job.plan)
    if store.has(key):
        store.take(key, {name: job.output[name] for name in ("labels", "alignments", "summary")})
        job.report("Aligned the rest of the corpus (from an earlier run)")
        return
    dataset = job.dataset(with_lexicon=False)
    model = load_model(job.input["model"], None, with_lexicon=False)
    figures = join_shards(job, dataset, model)
    figures = with_share_figures(figures, read_summary(job.input["share_summary"]))
    job.save_labels(dataset, load_alignments(job.output["alignments"]), figures, model.lineage)
    job.store_iteration(key)
    job.report("Aligned the rest of the corpus, as the iterations took only its training share")


if __name__ == "__main__":
    run_job(main)
