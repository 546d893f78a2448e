"""Training a model in this process: the loop that the workflow's rules spread over jobs."""

import io
import warnings
from dataclasses import replace
from importlib import import_module
from os import PathLike
from typing import Any

from retrellis.acoustic_model.model import AcousticModel, AdaptedModel
from retrellis.acoustic_model.model_file import load_model, serialise_model
from retrellis.align.labelling import Labelling
from retrellis.align.results import Results
from retrellis.api.model import Model, warn_of_rejected
from retrellis.api.pipeline import (
    align_dataset,
    corpus_and_settings,
    count_threads,
    index_inputs,
    library_call,
    prepare,
)
from retrellis.corpus.corpus import Corpus
from retrellis.corrections.constraints import Corrections
from retrellis.dataset.dataset import Dataset
from retrellis.errors import RetrellisError
from retrellis.export.labels import write_ilab
from retrellis.export.names import LABELS, MODEL
from retrellis.export.summary import describe_health, has_failed, iteration_summary
from retrellis.files import digest_bytes
from retrellis.findings import CheckError, count_errors
from retrellis.formats.spraak.units import read_questions
from retrellis.models.protocol import Runtime
from retrellis.models.registry import MODEL_TYPES
from retrellis.settings import validate
from retrellis.training.iteration import given_labels_lineage, settled_summary, train_iteration
from retrellis.training.settings import START_ITERATION, Iteration, TrainingSettings
from retrellis.training.share import SHARE, select_share, share_frames, with_share_figures
from retrellis.training.start import first_model
from retrellis.validate.settings import check_training


def train(
    corpus: Corpus | str | PathLike[str],
    lexicon: str | PathLike[str] | None = None,
    *,
    threads: int | None = None,
    **settings: Any,
) -> Model:
    """Train a model by embedded training. It is the model that `retrellis run` would give.

    Args:
        corpus: A `Corpus`, or the path of one.
        lexicon: A pronunciation dictionary. Without one or a `language`, letters are the phones.
        threads: How many threads to use; by default, one for each core. The result is the same.
        **settings: Any of the workflow's settings for data and training, such as `schedule`,
            `seed`, `corrections`, `labels`, or `model` to adapt a saved one.

    Returns:
        The last iteration's model. Its `summary` has the run's health and figures.

    Raises:
        RetrellisError: If a setting is wrong, a check finds an error, or the run's health is
            `failed`. A `doubtful` health gives a warning.

    Examples:
        >>> schedule = [{"model": "gaussian"}, {"model": "tdnn", "iterations": 2}]
        >>> model = retrellis.train("my_corpus", lexicon="lexicon.txt", schedule=schedule)
        >>> model.save("model.safetensors")
    """
    listed, given = corpus_and_settings(corpus, settings)
    if lexicon is not None:
        given["lexicon"] = lexicon
    checked = validate(TrainingSettings, given)
    model, results = train_and_align(listed, checked, count_threads(threads))
    warn_of_rejected(results.dataset.info.rejected)
    summary = results.labelling.summary
    health = "\n".join(describe_health(summary))
    if has_failed(summary):
        raise RetrellisError(health)
    if summary["health"] != "ok":
        warnings.warn(health, stacklevel=2)
    lexicon_alone = model.lexicon and replace(model.lexicon, guessed={})  # as a file holds it
    return Model(replace(model, lexicon=lexicon_alone), summary)


def train_and_align(
    corpus: Corpus | None, settings: TrainingSettings, threads: int
) -> tuple[AcousticModel, Results]:
    """Check, train and align. Without a `corpus`, that of the settings is read."""
    for step in settings.schedule:  # so that PyTorch is loaded, if needed, before it is limited
        MODEL_TYPES[step.model].load()
    if settings.encoder:
        import_module("torch")
    saved = None
    if settings.model:
        saved = load_model(settings.model, Runtime(settings.device, settings.precision))
    with library_call(settings):
        index = index_inputs(corpus, settings, saved.config if saved else None)
        dataset, corrections = prepare(index, settings, saved, threads)
        if count_errors(findings := list(check_training(dataset, settings, saved))):
            raise CheckError(findings)
        frames = share_frames(settings, index)
        model, labelling = _iterate(dataset, corrections, settings, saved, frames, threads)
    return model, Results(dataset, labelling, corrections)


def _iterate(
    dataset: Dataset,
    corrections: Corrections,
    settings: TrainingSettings,
    saved: AcousticModel | None,
    frames_of_share: int | None,
    threads: int,
) -> tuple[AcousticModel, Labelling]:
    def corrections_in(iteration: Iteration) -> Corrections:
        return corrections if settings.is_corrected(iteration) else Corrections()

    def summarise(
        iteration: Iteration, labelling: Labelling, model: AcousticModel | None
    ) -> Labelling:
        """Give labels the summary that they have in the workflow. Given labels have no model."""
        write_ilab(ilab := io.BytesIO(), dataset, labelling.alignments, corrections_in(iteration))
        files = {LABELS: digest_bytes(ilab.getvalue())}
        if model:
            files[MODEL] = digest_bytes(serialise_model(model))
        lineage = model.lineage if model else given_labels_lineage(dataset)
        figures = {"model": settings.model_name(iteration, lineage), **labelling.summary}
        return replace(
            labelling, summary=iteration_summary(str(iteration), figures, lineage, files)
        )

    def relabel(iteration: Iteration, adapted: AdaptedModel, old: Labelling | None) -> Labelling:
        pinned, previous = corrections_in(iteration), old.alignments if old else None
        share = select_share(dataset, frames_of_share, pinned) if frames_of_share else None
        new = align_dataset(adapted, dataset, pinned, threads, previous=previous, selection=share)
        if share:
            new = replace(new, summary={**new.summary, SHARE: True})
        return summarise(iteration, new, adapted.model)

    if settings.starts_from_labels:
        assert dataset.labels is not None
        adapted = None
        labels = summarise(START_ITERATION, Labelling(dataset.labels, {}), None)
    else:
        adapted = first_model(dataset, settings, saved, threads)
        labels = relabel(START_ITERATION, adapted, None)
    first = adapted.model if adapted else None
    questions = None
    if settings.questions:
        questions = read_questions(settings.questions, dataset.config.phoneset)
    for iteration in settings.minor_iterations():
        if settings.has_settled(iteration, labels.summary):
            labels = replace(labels, summary=settled_summary(labels.summary, iteration))
            continue
        adapted = train_iteration(
            dataset,
            labels,
            iteration,
            settings,
            previous=adapted,
            first=first,
            corrections=corrections_in(iteration),
            questions=questions,
            threads=threads,
        )
        labels = relabel(iteration, adapted, labels)
    assert adapted is not None
    if frames_of_share:
        last = settings.last_iteration
        whole = align_dataset(
            adapted, dataset, corrections_in(last), threads, previous={}, done=labels.alignments
        )
        figures = with_share_figures(whole.summary, labels.summary)
        labels = summarise(last, replace(whole, summary=figures), adapted.model)
    return adapted.model, labels
