"""Force-align with the last model what a shard has outside the training share."""

from retrellis.align.dataset_aligner import DatasetAligner
from retrellis.align.labelling import load_alignments
from retrellis.workflow.alignment_shards import write_shard
from retrellis.workflow.job import Job, run_job
from retrellis.workflow.stamps import whole_key


def main(job: Job) -> None:
    if job.layout.iteration_store.has(whole_key(job.plan)):
        write_shard(job, [])
        return
    dataset, share = job.dataset(), load_alignments(job.input["share_alignments"])
    aligner = DatasetAligner(job.adapted_model(), dataset, job.corrections())
    write_shard(job, aligner.align_blocks(job.blocks_of(dataset), {}, job.threads, done=share))


if __name__ == "__main__":
    run_job(main)
