"""What an iteration learns from: a bounded share of the corpus, with its trusted labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.model import Fmllr, transform_input
from retrellis.acoustic_model.pdf_map import PdfMap
from retrellis.align.labelling import Labelling
from retrellis.arrays import Integers, Matrix
from retrellis.corrections.constraints import Corrections
from retrellis.dataset.dataset import Cut, Dataset, Role, Selection
from retrellis.features.transform import FeatureTransform
from retrellis.hmm.context_dependency import ContextDependency
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.inference.batcher import ModelInput
from retrellis.models.protocol import NO_TARGET
from retrellis.training.share import SHARE, sample_cuts

_CORRECTED_SHARE = 0.5  # corrected utterances are repeated until they are this much of the frames
_MOST_REPEATS = 4


class LabelledCut(NamedTuple):
    cut: Cut
    alignment: StateAlignment
    words: Sequence[str]
    is_trusted: NDArray[np.bool_]  # (frames,)

    def targets(self, pdf_map: PdfMap) -> Integers:
        return np.where(self.is_trusted, pdf_map.frame_pdfs(self.alignment), NO_TARGET)


@dataclass(frozen=True)
class FeatureSpace:
    """The tree, feature transform and fMLLR matrices that an iteration's scorers share."""

    tree: ContextDependency
    transform: FeatureTransform | None = None
    fmllr: Fmllr = field(default_factory=dict)


class TrainingData:
    def __init__(
        self,
        dataset: Dataset,
        labels: Labelling,
        corrections: Corrections,
        *,
        max_frames: int,
        seed: int,
        train_on_doubtful: bool,
    ) -> None:
        self.dataset, self.corrections, self.seed = dataset, corrections, seed
        self._labels, self._train_on_doubtful = labels, train_on_doubtful
        self.realigned: dict[str, StateAlignment] = {}  # by id, where the corrections are new
        self.corrected: dict[str, set[str]] = {}
        for block, corrected in corrections.blocks.items():
            cuts = dataset.cuts(block, corrected)
            if ids := {cut.id for cut in cuts if cut.role in (Role.TRAIN, Role.HELD_OUT)}:
                self.corrected[block] = ids
        salt = SHARE if SHARE in labels.summary else str(seed)  # the rest may have no labels
        sample, held_out = sample_cuts(dataset, max_frames, salt)
        self.chosen, self.held_out = dict[str, set[str]](), dict[str, set[str]]()
        for block in dataset.blocks:
            pinned = self.corrected.get(block, set())
            if ids := sample.get(block, set()) | pinned:
                self.chosen[block] = ids
            if ids := held_out.get(block, set()) - pinned:
                self.held_out[block] = ids
        self._repeats = self._count_repeats() if self.corrected else 1

    def _count_repeats(self) -> int:
        def frames(selection: Selection) -> int:
            cuts = (cut for part in selection.items() for cut in self.dataset.cuts(*part))
            return sum(map(self.dataset.num_frames, cuts))

        pinned = frames(self.corrected)
        wanted = _CORRECTED_SHARE / (1 - _CORRECTED_SHARE) * (frames(self.chosen) - pinned)
        return int(np.clip(round(wanted / max(pinned, 1)), 1, _MOST_REPEATS))

    def repeats(self, labelled: LabelledCut) -> int:
        return self._repeats if labelled.alignment.pinned.any() else 1

    def read_labels(self, block: str, ids: set[str]) -> list[LabelledCut]:
        alignments, config = self._labels.alignments[block], self.dataset.config
        corrections, found = self.corrections.of(block), []
        for cut in self.dataset.cuts(block, ids):
            alignment = self.realigned.get(cut.id) or alignments.get(cut.id)
            if alignment is None:
                continue
            is_trusted = self._labels.thresholds(cut).trusted_phones(alignment, config)
            is_trusted |= self._train_on_doubtful
            is_trusted = np.repeat(is_trusted, alignment.frame_counts(config.clock))
            for span in cut.overlaps:
                is_trusted[slice(*config.clock.seconds_to_frames(span))] = False
            words = corrections[cut.id].words if alignment.is_corrected else cut.words
            found.append(LabelledCut(cut, alignment, words or [], is_trusted))
        return found

    def all_labels(self, selection: Selection) -> Iterator[LabelledCut]:
        for block, ids in selection.items():
            yield from self.read_labels(block, ids)

    def read(
        self, block: str, ids: set[str], space: FeatureSpace
    ) -> Iterator[tuple[LabelledCut, ModelInput]]:
        """Read some cuts' labels, and their features as scorers in this space see them."""
        found = self.read_labels(block, ids)
        located = {labelled.cut.id: labelled.alignment for labelled in found}
        inputs = self.dataset.inputs(block, [labelled.cut for labelled in found], located)
        for labelled, input in zip(found, inputs, strict=True):
            fmllr = space.fmllr.get(labelled.cut.speaker)
            yield labelled, transform_input(space.transform, input, fmllr)

    def labelled_frames(self, space: FeatureSpace) -> Iterator[tuple[Matrix, Integers]]:
        """Yield, for each block, the chosen frames that have a pdf to learn, and those pdfs."""
        pdf_map = PdfMap(self.dataset.config, space.tree)
        for block, ids in self.chosen.items():
            pairs = self.read(block, ids, space)
            yield join_labelled([(input.features, one.targets(pdf_map)) for one, input in pairs])


def join_labelled(parts: Sequence[tuple[Matrix, Integers]]) -> tuple[Matrix, Integers]:
    """Join utterances' frames and targets, without the frames that have no target."""
    frames, targets = (np.concatenate(column) for column in zip(*parts, strict=True))
    return frames[targets != NO_TARGET], targets[targets != NO_TARGET]
