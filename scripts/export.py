"""Publish the last model and labels, the TextGrids, the tables and the summary."""

import json

from retrellis.align.labelling import read_summary
from retrellis.align.results import Results
from retrellis.export.summary import run_summary
from retrellis.files import digest_file, replacing
from retrellis.workflow.block_texts import BlockTexts
from retrellis.workflow.exports import publish_results
from retrellis.workflow.job import Job, run_job
from retrellis.workflow.kept_model import TRAINING_FIGURES, ModelRecord
from retrellis.workflow.snapshot import Entry, SnapshotContent, as_entries
from retrellis.workflow.stamps import iteration_keys
from retrellis.workflow.storage import FINDING_LIST


def main(job: Job) -> None:
    results = Results(job.dataset(), job.labelling(), job.corrections())
    recognitions = [json.loads(path.read_bytes()) for path in job.input.all("recognitions")]
    summaries = list(map(read_summary, job.input.all("summaries")))
    summary = run_summary(
        results, summaries, {}, recognition=[one["figures"] for one in recognitions]
    )
    record = ModelRecord(
        digest=digest_file(job.input["model"]),
        settings=job.plan.fixed_settings,
        figures={key: summary[key] for key in TRAINING_FIGURES},
        key=iteration_keys(job.plan)[job.config.last_iteration],
        standard=summaries[-1]["standard"],
    )
    keys, entries = dict[str, str](), dict[str, Entry]()
    for path in job.input.all("formatted"):
        shard = json.loads(path.read_bytes())
        keys |= shard["keys"]
        entries |= as_entries(shard["entries"])
    texts = BlockTexts(job.plan, results.dataset, keys)
    with replacing(job.output["survey"]) as stream:
        stream.write(texts.survey().to_bytes())
    publish_results(
        job,
        results,
        texts,
        labels=job.input["labels"],
        findings=FINDING_LIST.validate_json(job.input["findings"].read_bytes()),
        figures={key: value for key, value in record.figures.items() if key != "lineage"},
        recognitions=recognitions,
        snapshot=SnapshotContent(
            record, entries, entries, job.input["fmllr"], job.input["alignments"]
        ),
    )


if __name__ == "__main__":
    run_job(main)
