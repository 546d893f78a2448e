"""Format one shard's TextGrids and table rows, and survey it for the report."""

from dataclasses import replace

from retrellis.align.results import Results
from retrellis.files import digest_file, write_json
from retrellis.formats.block_archive import LazyBlocks
from retrellis.report.doubts import EarlierDoubts
from retrellis.workflow.block_texts import format_blocks
from retrellis.workflow.job import Job, run_job
from retrellis.workflow.snapshot import digest_utterances


def main(job: Job) -> None:
    whole = job.dataset()
    dataset = replace(whole, blocks=LazyBlocks(job.blocks_of(whole), whole.blocks.__getitem__))
    results, uncorrected = Results(dataset, job.labelling(), job.corrections()), None
    if job.input.get("uncorrected_alignments"):
        uncorrected = Results(dataset, job.labelling("uncorrected_"))
    entries = digest_utterances(dataset, results.corrections)
    keys = format_blocks(
        job.plan,
        results,
        EarlierDoubts(results, uncorrected),
        entries=entries,
        alignments=job.input["alignments"],
        model_digest=digest_file(job.input["model"]),
    )
    write_json(job.output["formatted"], {"keys": keys, "entries": entries})


if __name__ == "__main__":
    run_job(main)
