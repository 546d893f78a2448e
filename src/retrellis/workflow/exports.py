"""Publishing a run's results: its model, labels, TextGrids, tables and summary."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from retrellis.acoustic_model.model_file import load_model
from retrellis.align.labelling import read_summary
from retrellis.align.results import Results
from retrellis.errors import FormatError, RetrellisError
from retrellis.export.adoption import adopt_results
from retrellis.export.names import (
    CONFIG,
    LABELS,
    MODEL,
    PHONESET,
    POSTERIORS,
    RECOGNISED,
    REJECTED,
    REPORT,
    SUMMARY,
    TEXTGRIDS,
    UNITS,
    UTTERANCES,
    Writer,
    set_writer,
)
from retrellis.export.publish import final_units, publish_alignments
from retrellis.export.summary import (
    describe_recognition,
    mark_stopped,
    publish_summary,
    run_summary,
)
from retrellis.export.tables import format_utterances, publish_tables
from retrellis.files import digest_bytes, digest_file, read_tokens, write_json, write_text
from retrellis.findings import Finding
from retrellis.formats.icsi.phoneset import write_phoneset
from retrellis.ownership import Publisher, current_path
from retrellis.workflow.block_texts import BlockTexts
from retrellis.workflow.job import Job
from retrellis.workflow.kept_model import SNAPSHOT
from retrellis.workflow.provenance import read_stored_config
from retrellis.workflow.snapshot import SnapshotContent, write_snapshot


def begin_results(job: Job) -> None:
    """Take over a results folder of an earlier release, and mark earlier results as outdated."""
    results = job.layout.results
    if copies := adopt_results(results):
        job.report(f"note: copies of an earlier release's tables are in {copies}")
    with suppress(OSError, FormatError):
        last = read_stored_config(current_path(results, CONFIG))
        for key in ("corrections", "extra_lexicon"):
            if last.get(key) and getattr(job.config, key) is None:
                job.report(f"note: the last run had {key} ({last[key]}), and this one has none")
    if (results / SUMMARY).exists():
        with job.publishing(Writer.TABLES, None) as publisher:
            publisher.withdraw(REPORT)
            with suppress(FileNotFoundError):  # a failed check may have written this run's already
                if (results / REJECTED).stat().st_mtime < job.input["plan"].stat().st_mtime:
                    publisher.withdraw(REJECTED)
            mark_stopped(publisher, None)


def publish_results(
    job: Job,
    results: Results,
    texts: BlockTexts,
    *,
    labels: Path,
    findings: Sequence[Finding],
    figures: Mapping[str, Any],
    recognitions: Sequence[Mapping[str, Any]],
    snapshot: SnapshotContent,
) -> None:
    """Publish all but the report. The summary takes the `figures` of training as they are."""
    texts.remove_others()
    with job.publishing(Writer.EXPORTS, job.output["exports"]) as publisher:
        counts = publish_alignments(publisher, results, job.config, TEXTGRIDS, texts.files())
        _publish_units(publisher, job)

    files = {MODEL: job.input["model"], LABELS: labels}
    with job.publishing(Writer.TABLES, job.output["tables"]) as publisher:
        with publisher.staging(SNAPSHOT) as path:  # first, so that no model lacks its record
            write_snapshot(path, snapshot)
        for name, path in files.items():
            publisher.copy(path, name)
        with publisher.staging(PHONESET) as path:
            write_phoneset(path, results.symbols)
        publisher.write_text(UTTERANCES, format_utterances(results.dataset))
        if recognitions:
            publisher.write_text(
                RECOGNISED, "".join(f"{line}\n" for line in recognitions[-1]["lines"])
            )
        counts = publish_tables(publisher, results, findings, texts.rows()) | counts
        digests = {name: digest_file(path) for name, path in files.items()}
        summary = run_summary(
            results, [results.labelling.summary], counts, **figures, files=digests
        )
        publish_summary(publisher, summary)
    write_json(job.output["summary"], summary)
    for recognition in recognitions:
        job.report(describe_recognition(recognition["figures"], len(recognition["lines"])))
    _remove_stale_scores(job, summary["files"][MODEL])


def _publish_units(publisher: Publisher, job: Job) -> None:
    """Write the last model's tree as SPRAAK's units, and to `ph_cd` if that is to receive them."""
    model = load_model(job.input["model"], None, with_lexicon=False)
    path, record = job.config.ph_cd, job.layout.received_units
    if model.tree.asks_word_position and job.plan.receives_units:
        raise RetrellisError("ph_cd cannot receive units that depend on word_position")
    if (text := final_units(model, is_asked=path is not None)) is None:
        return
    publisher.write_text(UNITS, text)
    if path is None or not job.plan.receives_units:
        return
    # It may be the file of the experiment that this one repeats, or have been edited since.
    if not path.exists() or digest_file(path) in read_tokens(record):
        with record.open("a") as stream:  # first, in case of a crash
            stream.write(digest_bytes(text.encode()) + "\n")
        write_text(path, text)


def _remove_stale_scores(job: Job, model_digest: str) -> None:
    """Remove the scores of sets that this run does not score, if another model gave them."""
    for path in sorted(job.layout.results.glob(f"{POSTERIORS}/*/{SUMMARY}")):
        name = path.parent.name
        if name in job.plan.scored_sets:
            continue
        with suppress(FormatError):  # it is the user's
            if read_summary(path).get("model", model_digest) != model_digest:
                receipt = job.layout.receipt(set_writer(name))
                with job.publishing(set_writer(name), receipt):
                    pass  # whatever is not written again is removed
                receipt.unlink()
