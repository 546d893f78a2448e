"""Force-align one shard with an iteration's model: all of it, or its part of the training share."""

from retrellis.align.dataset_aligner import DatasetAligner
from retrellis.align.labelling import load_alignments
from retrellis.training.share import select_share
from retrellis.workflow.alignment_shards import write_shard
from retrellis.workflow.job import Job, run_job


def main(job: Job) -> None:
    if job.has_settled():
        write_shard(job, [])
        return
    dataset, corrections, frames = job.dataset(), job.corrections(), job.plan.share_frames
    aligner = DatasetAligner(job.adapted_model(), dataset, corrections)
    path = job.input.get("previous_alignments")
    previous = load_alignments(path) if path else None
    share = select_share(dataset, frames, corrections) if frames else None
    blocks = job.blocks_of(dataset)
    write_shard(job, aligner.align_blocks(blocks, previous, job.threads, selection=share))


if __name__ == "__main__":
    run_job(main)
