"""Compute those of a group's blocks that no experiment has put in the store yet."""

from retrellis.formats.block_archive import LazyBlocks
from retrellis.workflow.job import Job, run_job


def main(job: Job) -> None:
    index = next(
        index for index in job.plan.indexes.values() if set(job.blocks) <= index.seconds.keys()
    )
    blocks = LazyBlocks(job.blocks, index.blocks.__getitem__)
    job.layout.store.fill(index.extractor(job.config.device), blocks, job.threads)


if __name__ == "__main__":
    run_job(main)
