"""What an iteration's scorers stand on: the transform, the speakers' maps and the tied states."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.states import States
from retrellis.alignment.transform import Transform
from retrellis.experiment.iterating.lessons import Lessons
from retrellis.experiment.iterating.speakers import mapping_groups
from retrellis.experiment.preparing.dataset import Item
from retrellis.experiment.running.job import Job
from retrellis.features.discriminant import decorrelation, linear_discriminants
from retrellis.features.fmllr import Target
from retrellis.features.taps import spliced, with_deltas
from retrellis.formats.spraak.questions import read_questions
from retrellis.hmm.tree import Contexts, cluster_questions, grow_trees
from retrellis.hmm.tying import PLACE, Tying
from retrellis.inference.batcher import Input, Matrix
from retrellis.models.gaussian import observations
from retrellis.models.protocol import NO_TARGET
from retrellis.models.steps import NetworkStep, Step
from retrellis.parallel import ordered_map

_SPLICE_REACH = 4  # frames each side for LDA, unless preproc splices
_SPLICE_STEP = 0.01  # seconds between them
_WIDEST_SPLICED = 64  # of wider features, only the directions that Gaussians see are spliced


@dataclass(frozen=True)
class Structure:
    tying: Tying
    transform: Transform | None = None
    maps: dict[str, Matrix] = field(default_factory=dict)  # by speaker

    def seen(self, input: Input, item: Item) -> Input:
        return self.transform.apply(input, self.maps.get(item.speaker)) if self.transform else input


class Builder:
    def __init__(self, job: Job, lessons: Lessons) -> None:
        self._config, self._threads, self._lessons = job.config, job.threads, lessons
        self._spec, self._iteration, self._report = lessons.dataset.spec, job.iteration, job.report

    def build(self, step: Step, old: Structure) -> Structure:
        """What the entry does not set stays as it was. Its first iteration makes what is new."""
        is_first, transform, new = self._iteration.minor == 1, old.transform, old
        had_maps = transform is not None and transform.target is not None
        has_maps = had_maps if step.speaker_transform is None else step.speaker_transform
        kept = transform.dimensions if transform and transform.is_discriminant else 0
        dimensions = (
            self._config.mida_np
            if step.mida_np is None and self._iteration.major == 1
            else step.mida_np
        )
        is_kept = had_maps or self._config.model or isinstance(step, NetworkStep)
        if dimensions is None and kept and not is_kept:
            dimensions = kept
        if is_first and dimensions:
            new = Structure(old.tying, self._discriminant(old.tying, dimensions))
        elif is_first and (not kept or dimensions == 0) and (kept or has_maps != had_maps):
            new = Structure(old.tying, self._as_gaussians_see() if has_maps else None)
        if new.transform and not has_maps:
            new = Structure(new.tying, replace(new.transform, target=None))
        if has_maps and not new.maps:
            new = self._with_maps(new)
        if is_first and step.tied_states is not None:
            new = replace(
                new, tying=self._trees(new, step) if step.tied_states else self._spec.plain_tying()
            )
        return self._with_maps(new) if has_maps else new

    def _weights(self, states: States) -> NDArray[np.float64]:
        weights = np.ones(states.tying.num_classes)
        weights[states.classes_of(self._unsplit())] = self._config.mida_opt.special_weight
        return weights

    def _unsplit(self) -> list[int]:
        spec = self._spec
        own = {*spec.special, spec.silence, spec.garbage}
        return [phone for phone in range(len(spec.phoneset)) if phone in own]

    def _as_gaussians_see(self) -> Transform:
        taps = self._spec.projection[None]
        return Transform(with_deltas(taps, 2 * self._spec.differences), is_discriminant=False)

    def _discriminant(self, tying: Tying, dimensions: int) -> Transform:
        spec, states = self._spec, States(self._spec, tying)
        taps, preproc = np.eye(len(spec.projection), dtype=np.float32)[None], spec.preproc
        if preproc is None or not preproc.splice:
            is_redundant = preproc.kind == "both" if preproc else taps.shape[1] > _WIDEST_SPLICED
            taps = spec.projection[None] if is_redundant else taps
            taps = spliced(
                taps, _SPLICE_REACH, max(int(spec.clock.seconds_to_frames(_SPLICE_STEP)), 1)
            )

        def labelled() -> Iterator[tuple[Matrix, NDArray[np.int64]]]:
            return self._lessons.labelled(states, Structure(tying, Transform(taps, True)).seen)

        weights, options = self._weights(states), self._config.mida_opt
        taps = taps @ linear_discriminants(labelled(), weights, taps.shape[2], dimensions).astype(
            np.float32
        )
        if options.decorrelation == "mllt":
            taps = taps @ decorrelation(
                labelled(), weights, taps.shape[2], options.iterations
            ).astype(np.float32)
        return Transform(taps, is_discriminant=True)

    def _with_maps(self, old: Structure) -> Structure:
        """A target from the frames as the present maps leave them, then new maps towards it."""
        assert old.transform is not None
        states, lessons, maps = States(self._spec, old.tying), self._lessons, dict[str, Matrix]()
        target = Target.fit(
            lessons.labelled(states, old.seen), self._weights(states), old.transform.dimensions
        )
        for group in mapping_groups(lessons.dataset):
            speakers = defaultdict(list)
            for block, items in group.items():
                for lesson, input in lessons.with_inputs(
                    block, {one.id for one in items}, replace(old, maps={}).seen
                ):
                    is_used = (targets := lesson.targets(states)) != NO_TARGET
                    speakers[lesson.item.speaker].append(
                        (input.features[is_used], targets[is_used])
                    )
            joined = (
                [np.concatenate(part) for part in zip(*own, strict=True)]
                for own in speakers.values()
            )
            estimates = ordered_map(lambda one: target.estimate(*one), joined, self._threads)
            maps |= zip(speakers, estimates, strict=True)
        return Structure(old.tying, replace(old.transform, target=target), maps)

    def _trees(self, old: Structure, step: Step) -> Tying:
        spec, lessons, plain = self._spec, self._lessons, self._spec.plain_tying()
        states = States(spec, plain)
        has_places = step.word_position and lessons.dataset.lexicon is not None

        def gather(block: str) -> Contexts:
            parts = []
            for lesson, input in lessons.with_inputs(block, lessons.chosen[block], old.seen):
                alignment, targets = lesson.alignment, lesson.targets(states)
                asked = states.contexts(alignment.phones, alignment.words)
                sides = np.stack(asked if has_places else asked[:PLACE], axis=1)
                keys = np.column_stack([targets, alignment.by_frame(sides[:, None], spec.clock)])
                frames = input.features
                if old.transform is None:
                    frames = observations(frames, spec.projection, spec.differences)
                parts.append(Contexts.of(keys[targets != NO_TARGET], frames[targets != NO_TARGET]))
            return Contexts.total(parts)

        contexts: Contexts | None = None
        for part in ordered_map(gather, lessons.chosen, self._threads):
            contexts = Contexts.total([part] if contexts is None else [contexts, part])
        assert contexts is not None and step.tied_states
        contexts = contexts.whitened()
        if self._config.questions is None:
            questions = cluster_questions(contexts, plain)
        else:
            sets = read_questions(self._config.questions, spec.phoneset)
            numbers = ([spec.phone_numbers[phone] for phone in own] for own in sets)
            questions = np.array([np.isin(plain.bases, plain.bases[own]) for own in numbers])
        tying = grow_trees(
            contexts,
            plain,
            questions,
            step.tied_states,
            least_frames=step.leaf_frames,
            unsplit=self._unsplit(),
        )
        if tying.num_classes < step.tied_states:
            counts = f"{tying.num_classes} states, not {step.tied_states}"
            self._report(
                f"note: the trees have {counts}; each needs leaf_frames ({step.leaf_frames})"
            )
        return tying
