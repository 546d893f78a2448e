"""Training an iteration's model on the labels of the one before."""

from dataclasses import asdict
from functools import partial

import numpy as np

from retrellis.alignment.aligner import Aligner, Member
from retrellis.alignment.model_file import load, save_aligner
from retrellis.alignment.record import unpack_alignments
from retrellis.corpus.blocks import id_hash
from retrellis.errors import RetrellisError
from retrellis.experiment.dataset import Dataset, Item, Role
from retrellis.experiment.job import Job
from retrellis.experiment.lineage import read_summary
from retrellis.experiment.naming import ALIGNMENTS, LABELS, MODEL, START, SUMMARY
from retrellis.files import digest_value
from retrellis.formats.bundle import Bundle
from retrellis.models.protocol import NO_TARGET, Example, Runtime, TrainingSet
from retrellis.models.table import MODEL_TYPES


def train(job: Job) -> None:
    config, layout, iteration = job.config, job.layout, job.iteration
    dataset, step, before = (
        Dataset(job.plan),
        config.step(iteration.major),
        job.plan.previous(iteration),
    )
    seed = int(id_hash(str(iteration), str(config.seed)) * 2**32)
    data = _training_set(dataset, Bundle(layout.file(before, ALIGNMENTS)), step.max_frames, seed)
    earlier = {}
    if before != START:
        model = load(layout.file(before, MODEL), device=config.device, precision=config.precision)
        earlier = {member.step.model: member.scorer for member in model.members}

    runtime = Runtime(config.device, config.precision, job.threads)
    members = [
        Member(one, MODEL_TYPES[one.model].load().fit(one, data, earlier.get(one.model), runtime))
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
    aligner = Aligner(dataset.spec, dataset.lexicon, members, data.class_frames, lineage)
    save_aligner(aligner, layout.file(iteration, MODEL))


def _training_set(dataset: Dataset, labels: Bundle, max_frames: int, seed: int) -> TrainingSet:
    """A random choice of about `max_frames`, from every speaker in proportion."""
    spec, classes = dataset.spec, dataset.spec.target_classes()
    ranked = sorted(
        (id_hash(item.id, str(seed)), item.id, block, spec.clock.num_frames(item.num_samples))
        for block in dataset.blocks
        for item in dataset.items(block)
        if item.role is Role.TRAIN
    )
    chosen: dict[str, set[str]] = {}
    total = 0
    for _, id, block, frames in ranked:
        if total < max_frames:
            chosen.setdefault(block, set()).add(id)
            total += frames

    def targets(block: str) -> list[tuple[Item, np.ndarray]]:
        alignments = unpack_alignments(labels.read(block))
        items = (item for item in dataset.items(block) if item.id in chosen[block])
        return [(item, alignments[item.id].frame_classes(classes, spec.clock)) for item in items]

    def examples(block: str) -> list[Example]:
        items, wanted = zip(*targets(block), strict=True)
        return list(map(Example, dataset.inputs(block, items), wanted))

    blocks = [block for block in dataset.blocks if block in chosen]
    class_frames = np.zeros(spec.num_classes, np.int64)
    for block in blocks:
        for _, wanted in targets(block):
            class_frames += np.bincount(wanted[wanted != NO_TARGET], minlength=spec.num_classes)
    if not class_frames.any():
        raise RetrellisError("there is nothing to train on: every frame is labelled as garbage")
    readers = [partial(examples, block) for block in blocks]
    return TrainingSet(readers, class_frames, spec.projection, seed)
