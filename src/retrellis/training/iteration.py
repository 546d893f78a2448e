"""Training one iteration's model on the labels of the iteration before."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from retrellis.acoustic_model.duration_model import DurationModel
from retrellis.acoustic_model.model import BASE_MODEL, AcousticModel, AdaptedModel, Lineage
from retrellis.acoustic_model.pdf_map import PdfMap
from retrellis.acoustic_model.witness import TrainingRecord, Witness, WitnessExample, first_fold
from retrellis.align.dataset_aligner import DatasetAligner
from retrellis.align.forced_aligner import force_align
from retrellis.align.graph_compiler import GraphCompiler
from retrellis.align.health import AMPLE_SECONDS
from retrellis.align.labelling import Labelling
from retrellis.corpus.blocks import id_hash
from retrellis.corrections.constraints import Corrections
from retrellis.dataset.dataset import Dataset, Role
from retrellis.encoder.scorer import EncoderScorer, encoder_step
from retrellis.encoder.training import train_encoder_scorer
from retrellis.errors import RetrellisError
from retrellis.features.transform import is_same_space
from retrellis.files import digest_value
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.lexicon.pron_probs import PronunciationProbs
from retrellis.models.config import BaseNetworkStep, GaussianStep, NetworkStep, Step
from retrellis.models.protocol import NO_TARGET, Example, Runtime, Scorer, TrainingSet
from retrellis.models.registry import MODEL_TYPES
from retrellis.parallel import ordered_map
from retrellis.training.boundary_model import train_boundary_model
from retrellis.training.examples import FeatureSpace, TrainingData
from retrellis.training.process_rates import ProcessCounts, estimate_rates
from retrellis.training.pron_probs import PronunciationCounts
from retrellis.training.settings import START_ITERATION, Iteration, TrainingSettings
from retrellis.training.transforms import delta_transform, train_lda_mllt, train_sat
from retrellis.training.tree import train_tree

# The base model's network goes on scoring beside the trained scorers. With so many seconds of
# training speech, its weight has halved, and theirs have risen to half of what the schedule says.
_BASE_HALF_SECONDS = 1800
_TRAINED_HALF_SECONDS = 30
_SCANT_SECONDS = 60  # with less, they have heard few phones, and weigh less still
_MOST_BASE_SECONDS = 1800  # with more, it gives the first labels alone, to save time
_FEWEST_ENCODER_SECONDS = 120  # with less, the scorer of an encoder weighs less


def given_labels_lineage(dataset: Dataset) -> Lineage:
    return [dataset.info.lineage_step, {"step": "given labels"}]


def settled_summary(previous: Mapping[str, Any], iteration: Iteration) -> dict[str, Any]:
    """Make the summary of an iteration that only repeats the one before."""
    return {**previous, "iteration": str(iteration), "labels_changed": 0.0}


def train_iteration(
    dataset: Dataset,
    labels: Labelling,
    iteration: Iteration,
    settings: TrainingSettings,
    *,
    previous: AdaptedModel | None,
    first: AcousticModel | None = None,
    corrections: Corrections,
    questions: Sequence[Collection[str]] | None = None,
    threads: int = 1,
) -> AdaptedModel:
    """Estimate the transforms, the tree and the scorers that the schedule's entry asks for.

    `previous` is the model that made the labels, and None if the user gave them. `first` is the
    run's first model, which is adapted unless it is a flat start.
    `corrections` are those that hold in this iteration.
    """
    step, before = settings.entry(iteration.major), settings.previous(iteration)
    gather = partial(
        TrainingData,
        dataset,
        labels,
        corrections,
        max_frames=step.max_frames,
        seed=int(id_hash(str(iteration), str(settings.seed)) * 2**32),
    )
    data = gather(train_on_doubtful=settings.train_on_doubtful)
    if (
        first
        and first.is_foreign
        and not any(one.is_trusted.any() for one in data.all_labels(data.chosen))
    ):
        data = gather(train_on_doubtful=True)  # so that the run ends with its health and the cause
    runtime = Runtime(settings.device, settings.precision, threads)
    last = previous.model if previous else None
    saved = first if first and first.is_foreign else None
    space = FeatureSpace(dataset.units or dataset.config.monophone_tree())
    if previous is not None and (before != START_ITERATION or settings.model):
        space = FeatureSpace(previous.model.tree, previous.model.transform, previous.fmllr)

    corrections_are_new = not settings.is_corrected(before)
    if data.corrected and corrections_are_new:
        aligning = last or _fit_scorers(data, space, GaussianStep().members(), runtime)
        _realign_corrected(data, AdaptedModel(aligning, space.fmllr), threads)

    space = _update_space(data, space, iteration, settings, questions, threads)
    members = [settings.with_sharing(member) for member in step.members()]
    start = last if before != START_ITERATION else None
    model = _fit_scorers(data, space, members, runtime, start, saved)
    model = _with_base_network(model, saved, dataset.training_seconds())
    if dataset.config.encoder is not None:
        scorer = _fit_encoder_scorer(data, model, step, saved, runtime)
        model = replace(model, encoder_scorer=scorer)
    model = replace(model, pron_probs=_fit_pron_probs(data, step, last, saved))
    if dataset.labels is None or not dataset.labels_weight:  # given labels are a prior themselves
        model = replace(model, duration_model=_fit_durations(data, saved))
    boundary_model = train_boundary_model(
        data,
        AdaptedModel(model, space.fmllr),
        last.boundary_model if last else None,
        are_new=corrections_are_new,
    )

    record = {
        "step": f"iteration {iteration} ({step.model})",
        "trained_on": labels.lineage[-1]["labels"],
        "settings": digest_value([asdict(members[0]), settings.seed]),
        "computed_with": model.scorers[0].computed_with,
    }
    if corrections.digest is not None:
        record["corrections"] = corrections.digest
    model = replace(
        _with_witness(model, data, labels, saved),
        boundary_model=boundary_model or (saved.boundary_model if saved else None),
        lineage=[*labels.lineage, record],
    )
    return AdaptedModel(model, space.fmllr)


def _realign_corrected(data: TrainingData, adapted: AdaptedModel, threads: int) -> None:
    """Replace the labels that were made before the corrections entered."""
    aligner = DatasetAligner(adapted, data.dataset, data.corrections)

    def realign(block: str) -> dict[str, StateAlignment]:
        cuts = data.dataset.cuts(block, data.corrected[block])
        results = force_align(adapted.model, aligner.requests(block, cuts))
        return {cut.id: result.alignment for cut, result in zip(cuts, results, strict=True)}

    for alignments in ordered_map(realign, data.corrected, threads):
        data.realigned |= alignments


def _update_space(
    data: TrainingData,
    space: FeatureSpace,
    iteration: Iteration,
    settings: TrainingSettings,
    questions: Sequence[Collection[str]] | None,
    threads: int,
) -> FeatureSpace:
    """Estimate LDA+MLLT, fMLLR and the tree, as the schedule's entry asks. The rest stays."""
    step, config, options = settings.entry(iteration.major), data.dataset.config, settings.mida_opt
    is_first, old = iteration.minor == 1, space.transform
    had_fmllr = old is not None and old.fmllr_target is not None
    uses_fmllr = had_fmllr if step.speaker_transform is None else step.speaker_transform
    had_lda = old is not None and old.is_lda
    dimensions = step.mida_np
    if dimensions is None and iteration.major == 1:
        dimensions = settings.mida_np
    lda_is_fixed = had_fmllr or settings.model or isinstance(step, NetworkStep)
    if dimensions is None and old is not None and had_lda and not lda_is_fixed:
        dimensions = old.dimensions  # it is estimated again, for the latest tree

    is_outdated = dimensions == 0 if had_lda else uses_fmllr != had_fmllr
    if is_first and dimensions:
        space = FeatureSpace(space.tree, train_lda_mllt(data, space.tree, dimensions, options))
    elif is_first and is_outdated:
        space = FeatureSpace(space.tree, delta_transform(config) if uses_fmllr else None)
    if space.transform and not uses_fmllr:
        space = FeatureSpace(space.tree, replace(space.transform, fmllr_target=None))
    if uses_fmllr and not space.fmllr:
        space = train_sat(data, space, options, threads)
    if is_first and step.tied_states:
        space = replace(space, tree=train_tree(data, space, step, questions, threads))
    elif is_first and step.tied_states == 0:
        space = replace(space, tree=config.monophone_tree())
    return train_sat(data, space, options, threads) if uses_fmllr else space


def _fit_scorers(
    data: TrainingData,
    space: FeatureSpace,
    steps: Sequence[Step],
    runtime: Runtime,
    last: AcousticModel | None = None,
    saved: AcousticModel | None = None,
) -> AcousticModel:
    """Train each scorer from the `last` of its type, or else from that in the `saved` model."""

    def usable_scorers(model: AcousticModel | None) -> dict[str, Scorer]:
        if (
            model
            and model.tree.equals(space.tree)
            and is_same_space(model.transform, space.transform)
        ):
            return {
                step.model: scorer for step, scorer in zip(model.steps, model.scorers, strict=True)
            }
        return {}

    adapted = usable_scorers(saved)
    examples = replace(_training_set(data, space), adapted=list(adapted.values()))
    starts = adapted | usable_scorers(last)
    scorers = [
        MODEL_TYPES[step.model].load().fit(step, examples, starts.get(step.model), runtime)
        for step in steps
    ]
    pdf_counts = examples.pdf_counts
    if saved and adapted:  # what the saved model knew still counts as trained
        pdf_counts = pdf_counts + (saved.pdf_counts > 0)
    config, lexicon = data.dataset.config, data.dataset.lexicon
    return AcousticModel(
        config, lexicon, steps, scorers, pdf_counts, [], space.tree, space.transform
    )


def _with_base_network(
    model: AcousticModel, saved: AcousticModel | None, seconds: float
) -> AcousticModel:
    """Keep the base model's network: as a witness, and so that a little speech does no damage."""
    if saved is None or saved.base_network is None:
        return model
    # A saved model's own speech counts too. The weight that it gave this network tells how much.
    [weight] = (step.weight for step in saved.steps if isinstance(step, BaseNetworkStep))
    seconds += _BASE_HALF_SECONDS * (BaseNetworkStep.weight / weight - 1)
    if seconds > _MOST_BASE_SECONDS or model.transform or not model.tree.equals(saved.tree):
        return model
    trust = seconds / (_TRAINED_HALF_SECONDS + seconds) * min(seconds / _SCANT_SECONDS, 1)
    steps = [replace(step, weight=trust * step.weight) for step in model.steps]
    share = _BASE_HALF_SECONDS / (_BASE_HALF_SECONDS + seconds)
    steps.append(BaseNetworkStep(weight=share * BaseNetworkStep.weight))
    return replace(model, steps=steps, scorers=[*model.scorers, saved.base_network])


def _fit_encoder_scorer(
    data: TrainingData,
    model: AcousticModel,
    step: Step,
    saved: AcousticModel | None,
    runtime: Runtime,
) -> EncoderScorer:
    """Train the scorer of the encoder's rows. A little speech does not replace a saved one."""
    seconds = data.dataset.training_seconds()
    is_scant = seconds < _FEWEST_ENCODER_SECONDS
    if is_scant and saved and saved.encoder_scorer and saved.tree.equals(model.tree):
        return saved.encoder_scorer
    wanted = encoder_step(step)
    wanted = replace(wanted, weight=wanted.weight * min(seconds / _FEWEST_ENCODER_SECONDS, 1))
    examples = _training_set(data, FeatureSpace(model.tree))
    return train_encoder_scorer(wanted, examples, model.pdf_map.silence_pdfs, runtime)


def _training_set(data: TrainingData, space: FeatureSpace) -> TrainingSet:
    config, transform = data.dataset.config, space.transform
    pdf_map = PdfMap(config, space.tree)

    def read_examples(block: str, ids: set[str]) -> list[Example]:
        examples = []
        for labelled, input in data.read(block, ids, space):
            examples += [Example(input, labelled.targets(pdf_map))] * data.repeats(labelled)
        return examples

    pdf_counts = np.zeros(space.tree.num_pdfs, np.int64)
    for labelled in data.all_labels(data.chosen):
        targets = labelled.targets(pdf_map)
        counts = np.bincount(targets[targets != NO_TARGET], minlength=len(pdf_counts))
        pdf_counts += data.repeats(labelled) * counts
    if not pdf_counts.any():
        raise RetrellisError("there is nothing to train on: every frame is garbage, or in doubt")
    return TrainingSet(
        blocks=[partial(read_examples, *part) for part in data.chosen.items()],
        held_out=[partial(read_examples, *part) for part in data.held_out.items()],
        pdf_counts=pdf_counts,
        pdf_phones=space.tree.owners,
        projection=np.eye(transform.dimensions, dtype="f") if transform else config.projection,
        differences=transform is None and config.adds_deltas,
        seed=data.seed,
        ivector_width=config.ivector_width,
    )


def _fit_durations(data: TrainingData, saved: AcousticModel | None) -> DurationModel | None:
    config = data.dataset.config
    examples = (
        (alignment, is_trusted[config.clock.samples_to_frames(alignment.boundaries[:-1])])
        for _, alignment, _, is_trusted in data.all_labels(data.chosen)
    )
    return DurationModel.fit(examples, config, saved.duration_model if saved else None)


def _fit_pron_probs(
    data: TrainingData, step: Step, last: AcousticModel | None, saved: AcousticModel | None
) -> PronunciationProbs:
    if data.dataset.lexicon is None:
        return PronunciationProbs()
    probabilities = step.probabilities
    if probabilities is None:
        probabilities = last is not None and last.pron_probs.pause is not None
    info = data.dataset.info
    counts = PronunciationCounts(
        info.config, data.dataset.lexicon, info.variant_rules, varies=info.varies
    )
    for labelled in data.all_labels(data.chosen if probabilities else data.corrected):
        if labelled.is_trusted.any():
            counts.add(labelled.alignment, labelled.words)
    learnt = counts.estimate(probabilities=probabilities)
    learnt.variation = _fit_process_rates(data, saved)
    return learnt.over(saved.pron_probs) if saved and step.probabilities is not False else learnt


def _fit_process_rates(data: TrainingData, saved: AcousticModel | None) -> dict[str, float]:
    earlier = saved.pron_probs.variation if saved else {}
    dataset = data.dataset
    if not dataset.info.varies or dataset.lexicon is None:
        return earlier
    rules = dataset.info.variant_rules
    counts = ProcessCounts(GraphCompiler(dataset.config, dataset.lexicon, variant_rules=rules))
    for labelled in data.all_labels(data.chosen):
        if labelled.is_trusted.any():
            counts.add(labelled.alignment, labelled.words)
    return estimate_rates(counts.chances, counts.taken, earlier)


def _with_witness(
    model: AcousticModel, data: TrainingData, labels: Labelling, saved: AcousticModel | None
) -> AcousticModel:
    """Add to a model what its verdicts need."""
    dataset, seconds = data.dataset, data.dataset.training_seconds()
    if saved and saved.origin == BASE_MODEL and model.base_network is None:
        saved = None  # it has left nothing that could testify
    support = labels.summary.get("health_evidence", {}).get("support")
    cuts = (cut for block in data.chosen for cut in dataset.cuts(block) if cut.role is Role.TRAIN)
    words = {word for cut in cuts for word in cut.words or ()}
    had_labels = dataset.labels is not None
    record = TrainingRecord(
        seconds=None if saved else seconds,
        support=TrainingRecord().support if support is None else support,
        had_labels=had_labels,
        vocabulary=None if saved or had_labels else len(words),
    )
    if saved and saved.witness is None and seconds < AMPLE_SECONDS:  # too little for a new one
        return replace(model, training=record)
    examples = (
        WitnessExample(input.features, alignment, is_trusted, first_fold(cut.id))
        for block, ids in data.chosen.items()
        for (cut, alignment, _, is_trusted), input in data.read(
            block, ids, FeatureSpace(model.tree)
        )
    )
    witness = Witness.fit(examples, dataset.config, saved.witness if saved else None)
    return replace(model, witness=witness, training=record)
