"""`retrellis align`: a saved model's TextGrids and tables for a corpus, in the user's folder."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from retrellis.acoustic_model.config import ModelConfig
from retrellis.acoustic_model.model import AcousticModel
from retrellis.acoustic_model.model_file import load_model
from retrellis.align.labelling import Labelling
from retrellis.align.results import Results
from retrellis.api.pipeline import PreparedCorpus, align_untrained, index_inputs, prepare
from retrellis.corpus.audio import is_recording
from retrellis.corpus.corpus import read_corpus
from retrellis.corpus.file_cache import FileCache
from retrellis.corrections.constraints import Corrections
from retrellis.dataset.index import CorpusIndex, wants_audio
from retrellis.dataset.input_files import files_of_inputs, files_of_utterances
from retrellis.errors import RetrellisError, explain
from retrellis.export.adoption import adopt_results
from retrellis.export.labels import publish_labels
from retrellis.export.names import (
    CONFIG,
    FAILED,
    FINDINGS,
    LABELS,
    REJECTED,
    REPORT,
    SENTENCES,
    SUMMARY,
    TABLE,
    VERDICTS,
    Writer,
    is_per_recording,
)
from retrellis.export.publish import check_exports, export_names, name_oov_list, publish_alignments
from retrellis.export.read_tables import clips_folder
from retrellis.export.settings import ExportSettings
from retrellis.export.summary import mark_stopped, publish_summary, run_summary
from retrellis.export.tables import (
    format_utterance,
    publish_findings,
    publish_rejected,
    publish_tables,
)
from retrellis.file_names import refuse_shared_files
from retrellis.files import legacy_encoding
from retrellis.findings import CheckError, Finding, rejections
from retrellis.models.protocol import Runtime
from retrellis.ownership import (
    InputFiles,
    Obstacle,
    Publisher,
    Receipt,
    obstacles_to_results,
    refuse_obstacles,
)
from retrellis.progress import stage
from retrellis.report.doubts import EarlierDoubts
from retrellis.settings import validate
from retrellis.workflow.cluster_settings import ClusterSettings
from retrellis.workflow.config import Config

_CONFIG_HEADING = "# What `retrellis align` was given. Without `model`, it used base.\n"
# By the reason why `align` has no use for them.
_UNUSED_SETTINGS = {
    "it trains nothing; `retrellis run` adapts a `model`": (
        "schedule", "start", "seed", "train_list", "held_out", "train_on_doubtful",
        "corrections_from", "mida_np", "mida_opt", "ggi", "questions", "ph_cd", "ph_arcd",
    ),
    "it recognises nothing; `retrellis run` does": ("test_list", "recognition", "language_model"),
    "it writes no frame scores; `retrellis infer` does": ("infer",),
    "it scores nothing; `retrellis score` compares with a reference": ("reference", "phone_map"),
    "all that it writes goes to OUT": ("basedir", "exp", "log", "mname", "miname", "provenance"),
    "it aligns all that it can, and fails if over a tenth is left out": ("max_rejected",),
    "it runs in one process on this host": tuple(ClusterSettings.model_fields),
}  # fmt: skip


def align_to_folder(
    given: Mapping[str, Any], out: Path, threads: int
) -> tuple[dict[str, Any], Receipt]:
    """Put TextGrids and tables below `out`, in place of what an earlier `align` put there.

    Returns the summary, and what became of the files.
    """
    _refuse_unused(given)
    settings = validate(ExportSettings, {**given, "max_rejected": 1})
    with legacy_encoding(settings.encoding):
        saved = None  # for the base model
        if settings.model is not None:
            saved = load_model(settings.model, Runtime(settings.device, settings.precision))
        with stage("Reading the corpus"):
            index = _index(settings, saved.config if saved else None, out)
        check_exports(settings, index.archive)
        inputs = InputFiles(files_of_inputs(settings, [index]))
        adopt_results(out)
        _guard(index, settings, out, inputs)
        out.mkdir(parents=True, exist_ok=True)
        if (out / SUMMARY).exists() or (out / TABLE).exists():
            _mark(out, inputs, None)  # now, since a process that is killed cannot
        try:
            with stage("Checking the inputs"):
                prepared = prepare(index, settings, saved, threads, scratch=out)
            results = align_untrained(prepared, settings, saved, threads)
            with (
                stage("Writing the results"),
                Publisher(out, Writer.ALIGN, inputs, removes_rest=True) as publisher,
            ):
                counts = publish_alignments(publisher, results, settings)
                if "ilab" in settings.export_labels:
                    publish_labels(publisher, results, "ilab", settings.labels_sample_rate)
                findings = [*results.dataset.info.findings, *results.corrections.findings]
                uncorrected = _without_corrections(results, settings, saved, threads)
                earlier = EarlierDoubts(results, uncorrected)
                rows = map(format_utterance, map(earlier.restore, results))
                counts = publish_tables(publisher, results, findings, rows) | counts
                is_one_recording = settings.corpus is not None and is_recording(settings.corpus)
                if is_one_recording and (others := _spare_others(publisher, results)):
                    counts |= {"earlier_recordings": others}
                summary = run_summary(results, [results.labelling.summary], counts, recognition=[])
                publish_summary(publisher, summary)
                publisher.write_text(CONFIG, _format_config(settings))
                if not is_one_recording:
                    _publish_report(
                        publisher, results, earlier, summary, findings, index, settings, threads
                    )
        except (RetrellisError, OSError) as cause:
            _mark(out, inputs, cause)
            marked = f"The files in {out} are marked as failed; see {FAILED}."
            raise RetrellisError(f"{explain(cause)}\n{marked}") from None
    return summary, publisher.receipt


def _spare_others(publisher: Publisher, results: Results) -> int:
    """Keep the files of other recordings, so that files can be aligned one by one. Count them."""
    ours = {aligned.recording for aligned in results}

    def is_of_another(name: str) -> bool:
        is_its_own = name.endswith((".TextGrid", ".eaf", ".srt", ".vtt")) or is_per_recording(name)
        return is_its_own and Path(name).stem not in ours

    return sum(name.endswith(".TextGrid") for name in publisher.spare(is_of_another))


def _index(settings: ExportSettings, saved: ModelConfig | None, out: Path) -> CorpusIndex:
    """Index the corpus. OUT may lie inside it, and the clips of an earlier `align` are no input."""
    corpus = read_corpus(
        settings,
        FileCache(None),
        wants_audio=wants_audio(settings, saved),
        with_text=settings.aligns_words,
        passing=clips_folder(out),
    )
    return index_inputs(corpus, settings, saved)


def _format_config(settings: ExportSettings) -> str:
    """Store the settings that were given, by which `show` and `review` find the inputs again."""
    given = settings.model_dump(mode="json", exclude_unset=True, exclude={"max_rejected"})
    given |= {key: str(path.absolute()) for key, path in settings if isinstance(path, Path)}
    return _CONFIG_HEADING + yaml.safe_dump(given, allow_unicode=True)


def _without_corrections(
    results: Results, settings: ExportSettings, saved: AcousticModel | None, threads: int
) -> Results | None:
    """Align again what whole files have pinned, to find the doubts that they did not touch."""
    if not (pinned := results.corrections.wholly_pinned()):
        return None
    dataset = results.dataset
    blocks = {
        name: dataset.blocks[name].model_copy(update={"cuts": dataset.cuts(name, ids)})
        for name, ids in pinned.items()
    }
    prepared = PreparedCorpus(replace(dataset, blocks=blocks), Corrections())
    alignments = align_untrained(prepared, settings, saved, threads).labelling.alignments
    return Results(dataset, Labelling(alignments, results.labelling.summary))


def _publish_report(
    publisher: Publisher,
    results: Results,
    earlier: EarlierDoubts,
    summary: Mapping[str, Any],
    findings: Sequence[Finding],
    index: CorpusIndex,
    settings: ExportSettings,
    threads: int,
) -> None:
    # These are imported late, since one recording gets no report, and should not wait for them.
    from retrellis.report.build import build_report
    from retrellis.report.illustrate import illustrate
    from retrellis.report.page import format_report
    from retrellis.report.survey import Survey

    report = build_report(
        publisher.folder.resolve().name,
        results,
        summary,
        findings,
        None,
        survey=Survey.of_results(results, earlier),
        earlier=earlier,
        oov_list=name_oov_list(publisher),
        paths=[publisher.folder, *(path for _, path in settings.input_files())],
        illustrate=partial(
            illustrate, archive=index.archive, allow_commands=settings.allow_commands
        ),
        threads=threads,
        textgrids="",
    )
    publisher.write_text(REPORT, format_report(report))


def _refuse_unused(keys: Iterable[str]) -> None:
    reasons = {key: why for why, unused in _UNUSED_SETTINGS.items() for key in unused}
    aliases, lines = Config.aliases(), []
    for name in (key.replace("-", "_") for key in keys):
        if reason := reasons.get(aliases.get(name, name)):
            lines.append(f"align has no use for the setting {name}: {reason}")
    if lines:
        raise RetrellisError("\n".join(lines))


def _guard(index: CorpusIndex, settings: ExportSettings, out: Path, inputs: InputFiles) -> None:
    """Refuse to start if a table is not ours, or if a TextGrid would take an input's place."""
    needed = [TABLE, VERDICTS, SENTENCES, REJECTED, FINDINGS, SUMMARY, *export_names(settings)]
    if "ilab" in settings.export_labels:
        needed.append(LABELS)
    obstacles = obstacles_to_results(out, needed, Writer.ALIGN, inputs)
    utterances, grids = index.utterances(), []
    for utterance in utterances:
        place = utterance.place
        grids.append(f"{place.recording if place else utterance.id}.TextGrid")
        if place and place.transcript and place.transcript.lower().endswith(".eaf"):
            grids.append(f"{place.recording}.eaf")
    refuse_shared_files(out, grids)
    corpus = InputFiles(filter(None, [settings.corpus]))
    foreign = obstacles_to_results(out, grids, Writer.ALIGN, inputs)
    obstacles |= {path: obstacle for path, obstacle in foreign.items() if path in corpus}
    transcripts = InputFiles(files_of_utterances(utterances))
    obstacles |= {out / name: Obstacle.INPUT for name in grids if out / name in transcripts}
    refuse_obstacles(obstacles, "Nothing was aligned. Name another folder as OUT.")


def _mark(out: Path, inputs: InputFiles, cause: Exception | None) -> None:
    with Publisher(out, Writer.ALIGN, inputs) as publisher:
        if isinstance(cause, CheckError):
            publish_findings(publisher, cause.findings)
            publish_rejected(publisher, rejections(cause.findings))
        else:
            publisher.withdraw(FINDINGS)
            publisher.withdraw(REJECTED)
        publisher.withdraw(REPORT)
        mark_stopped(publisher, cause and explain(cause))
