"""Check the inputs, align what has changed with the kept model, and publish the results."""

from retrellis.api.kept_corpus import check_kept_corpus
from retrellis.errors import RetrellisError, counted
from retrellis.report.doubts import EarlierDoubts
from retrellis.workflow.block_texts import BlockTexts, format_blocks
from retrellis.workflow.exports import begin_results, publish_results
from retrellis.workflow.job import Job, run_job
from retrellis.workflow.kept_model import find_kept_model
from retrellis.workflow.realignment import KEPT_MODEL, Realignment
from retrellis.workflow.recognition import recognise
from retrellis.workflow.reporting import publish_report
from retrellis.workflow.snapshot import SnapshotContent
from retrellis.workflow.storage import save_dataset


def main(job: Job) -> None:
    kept, output = find_kept_model(job.config), job.output  # a saved plan outlasts its snapshot
    assert job.plan.kept is not None
    if kept is None or kept.digest != job.plan.kept.digest:
        raise RetrellisError(f"{job.input['model']} changed as this run began; run it again")
    begin_results(job)
    dataset, corrections, findings, _ = check_kept_corpus(job)
    realignment = Realignment(job, kept, dataset, corrections)
    save_dataset(realignment.dataset, output["dataset"])
    results = realignment.run()
    count = sum(map(len, realignment.changed.values()))
    job.report(
        f"Kept the model, and aligned {counted(count, 'utterance')} of {len(realignment.entries)}."
    )

    recognitions = [
        recognise(job, realignment.model, realignment.dataset, str(major))
        for major in job.config.recognised_majors()[-1:]
    ]
    figures = {key: value for key, value in kept.record.figures.items() if key != "lineage"}
    # The test set may have changed, and only the last model is kept.
    figures["recognition"] = [recognition["figures"] for recognition in recognitions]
    figures["kept_model"] = realignment.count_changes()
    standard = results.labelling.summary["standard"]
    news = {"key": None, "standard": standard, "settings": job.plan.fixed_settings}
    snapshot = SnapshotContent(
        kept.record.model_copy(update=news),
        realignment.entries,
        realignment.snapshot.trained,
        output["fmllr"],
        output["alignments"],
    )
    earlier = EarlierDoubts(results, realignment.without_corrections(results))
    keys = format_blocks(
        job.plan,
        results,
        earlier,
        entries=realignment.entries,
        alignments=output["alignments"],
        model_digest=kept.digest,
    )
    texts = BlockTexts(job.plan, results.dataset, keys)
    realignment.snapshot.close()  # it is about to be replaced
    publish_results(
        job,
        results,
        texts,
        labels=output["labels"],
        findings=findings,
        figures=figures,
        recognitions=recognitions,
        snapshot=snapshot,
    )
    iterations, survey = {KEPT_MODEL: results}, texts.survey()
    publish_report(job, iterations, survey, earlier, findings, output["summary"], output["exports"])


if __name__ == "__main__":
    run_job(main)
