"""Force-aligning one shard with an iteration's model."""

from collections.abc import Iterable

import numpy as np

from retrellis.alignment.aligner import Aligner
from retrellis.alignment.model_file import load
from retrellis.alignment.record import Alignment, pack_alignments, unpack_alignments
from retrellis.alignment.spec import Spec
from retrellis.alignment.task import Hint, Placed, Signal, Task
from retrellis.experiment.dataset import Dataset, Item, Role
from retrellis.experiment.job import Job
from retrellis.experiment.merging import Tally
from retrellis.experiment.naming import ALIGNMENTS, MODEL, START
from retrellis.experiment.store import read_detail
from retrellis.formats.bundle import Bundle, write_bundle
from retrellis.hmm.phone_graph import sequence_graph
from retrellis.parallel import ordered_map


def align_shard(job: Job) -> None:
    plan, layout, iteration = job.plan, job.layout, job.iteration
    shard, dataset = int(job.wildcards["shard"]), Dataset(plan)
    device, precision = job.config.device, job.config.precision
    aligner = load(layout.file(iteration, MODEL), device=device, precision=precision)
    earlier = (
        None if iteration == START else Bundle(layout.file(plan.previous(iteration), ALIGNMENTS))
    )
    given = Bundle(layout.given_alignments) if job.config.labels else None
    threads = aligner.scoring_threads(job.threads)
    blocks = [dataset.blocks[block] for block in plan.shards[shard]]

    def align(block: str) -> tuple[bytes, Tally]:
        old = unpack_alignments(earlier.read(block)) if earlier else {}
        items = dataset.items(block)
        labels = unpack_alignments(given.read(block)) if given else {}
        tasks = _tasks(aligner, dataset, block, items, labels)
        placed = aligner.relabel(tasks, threads=max(threads // len(blocks), 1))
        return _gather(items, placed, old, aligner.spec)

    with write_bundle(layout.shard(iteration, shard, len(plan.shards))) as bundle:
        bundle.header |= {"lineage": aligner.lineage, "tallies": {}}
        for block, (data, tally) in zip(blocks, ordered_map(align, blocks, threads), strict=True):
            bundle.write(block, data)
            bundle.header["tallies"][block] = tally.model_dump()


def _gather(
    items: list[Item], results: Iterable[Placed], old: dict[str, Alignment], spec: Spec
) -> tuple[bytes, Tally]:
    alignments, tally, clock = {}, Tally(), spec.clock
    for item, placed in zip(items, results, strict=True):
        alignments[item.id] = placed.alignment
        labels = placed.alignment.runs(clock).to_frames()
        tally.frames += len(labels)
        tally.score += placed.score
        if item.id in old:
            tally.compared_frames += len(labels)
            tally.changed_frames += int(np.sum(labels != old[item.id].runs(clock).to_frames()))
        if item.role is Role.HELD_OUT:
            is_known = labels != spec.garbage
            tally.held_out_frames += int(np.sum(is_known))
            tally.correct_frames += int(np.sum(is_known & (labels == placed.best_phones)))
        if placed.reach is not None:
            tally.bands[item.id] = placed.reach
    return pack_alignments(alignments), tally


def _tasks(
    aligner: Aligner, dataset: Dataset, block: str, items: list[Item], given: dict[str, Alignment]
) -> list[Task]:
    spec, inputs = aligner.spec, list(dataset.inputs(block, items))
    if spec.preproc is None or dataset.plan.archive is not None:
        signals = [Signal(input.features, spec.clock, is_log_energy=False) for input in inputs]
    else:
        details = read_detail(dataset.plan, block, [item.row for item in items])
        signals = [Signal(one, spec.preproc.detail_clock, is_log_energy=True) for one in details]
    graphs = [
        spec.graph(item.words, aligner.lexicon)
        if item.words is not None and aligner.lexicon is not None
        else sequence_graph(given[item.id].phones)
        for item in items
    ]
    weight = dataset.plan.config.labels_weight
    hints = [
        Hint(given[item.id].runs(spec.clock).to_frames(), weight) if item.id in given else None
        for item in items
    ]
    return list(map(Task, inputs, signals, graphs, (item.num_samples for item in items), hints))
