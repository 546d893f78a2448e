"""Learning a person's conventions from the edges that they pinned."""

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.aligner import Aligner
from retrellis.alignment.conventions import Conventions, edges_of
from retrellis.alignment.record import Alignment
from retrellis.experiment.iterating.lessons import Lessons
from retrellis.experiment.iterating.tasks import Tasks
from retrellis.experiment.running.job import Job
from retrellis.inference.batcher import Matrix
from retrellis.models.edge_net import EdgeNet, Edges
from retrellis.parallel import ordered_map

_FEWEST_EDGES, _ENOUGH_EDGES = 100, 1000  # for the network, and for half of its training
_MOST_EDGES = 20_000  # of either kind


def pin_anew(job: Job, lessons: Lessons, aligner: Aligner, maps: dict[str, Matrix]) -> None:
    """The labels at hand were made before the corrections entered."""
    tasks, dataset = Tasks(lessons.dataset, aligner, maps), lessons.dataset

    def pin(block: str) -> dict[str, Alignment]:
        items = [item for item in dataset.items(block) if item.id in lessons.corrected[block]]
        placed = aligner.relabel(tasks.of(block, items, lessons.corrections.of(block)))
        return {item.id: one.alignment for item, one in zip(items, placed, strict=True)}

    for alignments in list(ordered_map(pin, lessons.corrected, job.threads)):
        lessons.replaced |= alignments


def learn_conventions(
    job: Job, lessons: Lessons, aligner: Aligner, maps: dict[str, Matrix], seed: int
) -> Conventions | None:
    """Align what the person pinned once more, with its edges left free, and compare."""
    tasks, bases, clock = (
        Tasks(lessons.dataset, aligner, maps),
        aligner.tying.bases,
        aligner.spec.clock,
    )
    phones, errors, given, own = (
        list[NDArray[np.int64]](),
        list[NDArray[np.float64]](),
        list[Edges](),
        list[Edges](),
    )
    for block in [
        *lessons.corrected,
        *(one for one in lessons.chosen if lessons.corrected and one not in lessons.corrected),
    ]:
        wanted = lessons.corrected.get(block, set()) if _count(given) < _MOST_EDGES else set()
        has_audio = lessons.dataset.plan.archive is None
        wanted = lessons.chosen[block] if has_audio and _count(own) < _MOST_EDGES else wanted
        if not wanted:
            continue
        taught, corrections = lessons.of(block, wanted), lessons.corrections.of(block)
        for (item, labels, _, trusted), task in zip(
            taught, tasks.of(block, [one.item for one in taught], corrections), strict=True
        ):
            assert task.signal is not None
            sides, is_pinned = (
                bases[np.minimum(labels.phones, len(bases) - 1)],
                np.zeros(len(labels.phones) - 1, bool),
            )
            pairs = np.column_stack([sides[:-1], sides[1:]])
            if len(labels.times):
                is_pinned = corrections[item.id].is_pinned(labels.times[1:-1])
                [placed] = aligner.relabel(
                    [task._replace(wanted=corrections[item.id].loosened(labels), may_fill=False)]
                )
                if len(placed.alignment.times) == len(labels.times):
                    phones.append(pairs[is_pinned])
                    errors.append((labels.times - placed.alignment.times)[1:-1][is_pinned])
            if task.signal.is_log_energy:
                is_trusted = np.take(
                    trusted, clock.samples_to_frames(labels.edges[1:-1]), mode="clip"
                )
                for kind, chosen in ((given, is_pinned), (own, is_trusted & ~is_pinned)):
                    kept = np.flatnonzero(chosen)[: max(_MOST_EDGES - _count(kind), 0)]
                    kind.append(edges_of(task.signal, labels.edges[1:-1][kept], pairs[kept]))
    if not sum(map(len, errors)):
        return None
    conventions = Conventions.fit(np.concatenate(phones), np.concatenate(errors))
    if _count(given) < _FEWEST_EDGES:
        return conventions
    others, preproc = Edges.joined(own), aligner.spec.preproc
    if preproc and not job.config.is_corrected(job.plan.previous(job.iteration)):
        # These edges were placed before the corrections, and would teach the old habits.
        moves = conventions.offsets_of(others.phones) / preproc.detail_clock.frames_to_seconds(1)
        others = others._replace(offsets=others.offsets + moves)
    share = 0.5 * min(_count(given) / _ENOUGH_EDGES, 1)
    return conventions._replace(
        net=EdgeNet.fit(Edges.joined(given), others, share, len(bases), seed)
    )


def _count(edges: list[Edges]) -> int:
    return sum(len(one.offsets) for one in edges)
