"""Learning a person's conventions from the edges that they pinned."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.aligner import Aligner
from retrellis.alignment.conventions import Conventions, edges_of
from retrellis.alignment.pins import Correction
from retrellis.alignment.record import Alignment
from retrellis.alignment.task import Task
from retrellis.experiment.iterating.lessons import Lesson, Lessons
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


@dataclass
class _Evidence:
    pairs: list[NDArray[np.int64]] = field(default_factory=list)  # of phones, at pinned edges
    errors: list[NDArray[np.float64]] = field(default_factory=list)  # theirs less ours, seconds
    given: list[Edges] = field(default_factory=list)  # the signal around pinned edges
    own: list[Edges] = field(default_factory=list)  # and around trusted ones of ours

    def add(
        self, lesson: Lesson, task: Task, correction: Correction | None, aligner: Aligner
    ) -> None:
        """What the person pinned is aligned once more, with its edges left free, and compared."""
        labels, clock = lesson.alignment, aligner.spec.clock
        sides = aligner.tying.base_of(labels.phones)
        pairs, edges = np.column_stack([sides[:-1], sides[1:]]), labels.edges[1:-1]
        is_pinned = np.zeros(len(pairs), bool)
        if correction is not None and len(labels.times):
            is_pinned = correction.is_pinned(labels.times[1:-1])
            loose = task._replace(wanted=correction.loosened(labels), may_fill=False)
            [placed] = aligner.relabel([loose])
            if len(placed.alignment.times) == len(labels.times):
                self.pairs.append(pairs[is_pinned])
                self.errors.append((labels.times - placed.alignment.times)[1:-1][is_pinned])
        if task.signal is not None and task.signal.is_log_energy:
            is_trusted = np.take(lesson.trusted, clock.samples_to_frames(edges), mode="clip")
            for kind, chosen in ((self.given, is_pinned), (self.own, is_trusted & ~is_pinned)):
                kept = np.flatnonzero(chosen)[: max(_MOST_EDGES - _count(kind), 0)]
                kind.append(edges_of(task.signal, edges[kept], pairs[kept]))


def _gather(lessons: Lessons, aligner: Aligner, maps: dict[str, Matrix]) -> _Evidence:
    tasks, found = Tasks(lessons.dataset, aligner, maps), _Evidence()
    for block in {**lessons.corrected, **lessons.chosen}:
        if lessons.dataset.plan.archive is None and _count(found.own) < _MOST_EDGES:
            wanted = lessons.chosen[block]
        elif block in lessons.corrected and _count(found.given) < _MOST_EDGES:
            wanted = lessons.corrected[block]
        else:
            continue
        taught, corrections = lessons.of(block, wanted), lessons.corrections.of(block)
        own = tasks.of(block, [one.item for one in taught], corrections)
        for lesson, task in zip(taught, own, strict=True):
            found.add(lesson, task, corrections.get(lesson.item.id), aligner)
    return found


def learn_conventions(
    job: Job,
    lessons: Lessons,
    aligner: Aligner,
    last: Aligner | None,
    maps: dict[str, Matrix],
    seed: int,
) -> Conventions | None:
    found = _gather(lessons, aligner, maps) if lessons.corrected else _Evidence()
    if not sum(map(len, found.errors)):
        return None
    conventions = Conventions.fit(np.concatenate(found.pairs), np.concatenate(found.errors))
    if _count(found.given) < _FEWEST_EDGES:
        return conventions
    others, preproc = Edges.joined(found.own), aligner.spec.preproc
    if preproc and not job.config.is_corrected(job.plan.previous(job.iteration)):
        # These edges were placed before the corrections, and would teach the old habits.
        seconds = conventions.offsets_of(others.phones)
        if last is not None and last.conventions is not None:
            seconds -= last.conventions.offsets_of(others.phones)
        moves = seconds / preproc.detail_clock.frames_to_seconds(1)
        others = others._replace(offsets=others.offsets + moves)
    share = 0.5 * min(_count(found.given) / _ENOUGH_EDGES, 1)
    return conventions._replace(
        net=EdgeNet.fit(Edges.joined(found.given), others, share, len(aligner.tying.bases), seed)
    )


def _count(edges: list[Edges]) -> int:
    return sum(len(one.offsets) for one in edges)
