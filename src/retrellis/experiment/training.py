"""Training an iteration's model on the labels of the one before."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.aligner import Aligner, Member
from retrellis.alignment.model_file import load, save_aligner
from retrellis.alignment.record import unpack_alignments
from retrellis.corpus.blocks import id_hash
from retrellis.errors import RetrellisError
from retrellis.experiment.dataset import Dataset, Item, Role
from retrellis.experiment.job import Job
from retrellis.experiment.lineage import read_summary
from retrellis.experiment.naming import ALIGNMENTS, LABELS, MODEL, START, SUMMARY, Iteration
from retrellis.files import digest_value
from retrellis.formats.bundle import Bundle
from retrellis.models.protocol import NO_TARGET, Example, Runtime, TrainingSet
from retrellis.models.table import MODEL_TYPES


def train(job: Job) -> None:
    config, layout, iteration = job.config, job.layout, job.iteration
    dataset, step = Dataset(job.plan), config.step(iteration.major)
    before, seed = (
        job.plan.previous(iteration),
        int(id_hash(str(iteration), str(config.seed)) * 2**32),
    )
    data = _training_set(dataset, Bundle(layout.file(before, ALIGNMENTS)), step.max_frames, seed)

    def model_of(made: Iteration) -> Aligner:
        return load(layout.file(made, MODEL), device=config.device, precision=config.precision)

    # A model type starts from its last weights, or else from those in the saved model.
    earlier = list(model_of(before).members) if before != START else []
    class_frames = data.class_frames
    if config.model is not None:
        saved = model_of(START)
        earlier, class_frames = [*saved.members, *earlier], class_frames + (saved.class_frames > 0)
        data = replace(data, adapted=[scorer for _, scorer in saved.members])
    starts = {own.model: scorer for own, scorer in earlier}
    runtime = Runtime(config.device, config.precision, job.threads)
    members = [
        Member(one, MODEL_TYPES[one.model].load().fit(one, data, starts.get(one.model), runtime))
        for one in step.members()
    ]
    summary = read_summary(layout.file(before, SUMMARY))
    record = {
        "step": f"iteration {iteration} ({step.model})",
        "trained_on": summary["files"][LABELS],
        "settings": digest_value([asdict(members[0].step), config.seed]),
        "computed_with": members[0].scorer.computed_with,
    }
    lineage = [*summary["lineage"], record]
    aligner = Aligner(dataset.spec, dataset.lexicon, members, class_frames, lineage)
    save_aligner(aligner, layout.file(iteration, MODEL))


def _training_set(dataset: Dataset, labels: Bundle, max_frames: int, seed: int) -> TrainingSet:
    """A random choice of about `max_frames`, from every speaker in proportion."""
    spec, classes = dataset.spec, dataset.spec.target_classes()

    def sample(role: Role, most: int) -> dict[str, set[str]]:
        return dataset.sample(
            role, str(seed), most, lambda one: spec.clock.num_frames(one.num_samples)
        )

    def targets(block: str, ids: set[str]) -> list[tuple[Item, NDArray[np.int64]]]:
        alignments = unpack_alignments(labels.read(block))
        items = (item for item in dataset.items(block) if item.id in ids)
        return [(item, alignments[item.id].frame_classes(classes, spec.clock)) for item in items]

    def examples(block: str, ids: set[str]) -> list[Example]:
        items, wanted = zip(*targets(block, ids), strict=True)
        return list(map(Example, dataset.inputs(block, items), wanted))

    chosen, class_frames = sample(Role.TRAIN, max_frames), np.zeros(spec.num_classes, np.int64)
    for block, ids in chosen.items():
        for _, wanted in targets(block, ids):
            class_frames += np.bincount(wanted[wanted != NO_TARGET], minlength=spec.num_classes)
    if not class_frames.any():
        raise RetrellisError("there is nothing to train on: every frame is labelled as garbage")
    return TrainingSet(
        blocks=[partial(examples, *one) for one in chosen.items()],
        class_frames=class_frames,
        projection=spec.projection,
        seed=seed,
        held_out=[
            partial(examples, *one) for one in sample(Role.HELD_OUT, max_frames // 10).items()
        ],
        ivector_width=spec.ivector_width,
    )
