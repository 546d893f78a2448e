"""The shards in which jobs hand on their alignments, and joining them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from retrellis.acoustic_model.model import AcousticModel
from retrellis.align.labelling import BlockStats, judge_alignments, load_alignments
from retrellis.dataset.dataset import Dataset
from retrellis.formats.block_archive import BlockArchive, write_block_archive
from retrellis.hmm.state_alignment import pack_alignments
from retrellis.lexicon.lexicon import GARBAGE
from retrellis.workflow.job import Job

if TYPE_CHECKING:
    from retrellis.align.dataset_aligner import AlignedBlock


def write_shard(job: Job, blocks: Iterable["AlignedBlock"]) -> None:
    with write_block_archive(job.output["shard"]) as shard:
        for block in blocks:
            shard.write(block.name, pack_alignments(block.alignments))
            shard.header[block.name] = block.stats.model_dump()


def join_shards(job: Job, dataset: Dataset, model: AcousticModel) -> dict[str, Any]:
    """Write the output `alignments` from the input `shards`, and return their figures."""
    archives = map(BlockArchive, job.input.all("shards"))
    shards = {name: shard for shard in archives for name in shard.names()}
    with write_block_archive(job.output["alignments"]) as archive:
        symbols = [*dataset.config.phoneset, *job.corrections().new_phones, GARBAGE]
        archive.header["symbols"] = symbols
        for block in dataset.blocks:
            archive.write(block, shards[block].read(block))
    stats = [BlockStats.model_validate(shards[block].header[block]) for block in dataset.blocks]
    return judge_alignments(dataset, load_alignments(job.output["alignments"]), stats, model)
