"""The utterances that passed the checks, with all that training and aligning need of them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel

from retrellis.acoustic_model.config import ModelConfig
from retrellis.arrays import Integers, Matrix
from retrellis.corpus.blocks import id_hash
from retrellis.corpus.sentences import Sentence
from retrellis.corpus.utterance import Place
from retrellis.dataset.features import BlockUtterances, FeatureSource
from retrellis.dataset.ivectors import IvectorTable
from retrellis.features.cmvn import CmvnStats
from retrellis.features.transform import ADAPTATION_SECONDS
from retrellis.findings import Finding
from retrellis.hmm.context_dependency import ContextDependency
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.hmm.state_alignment import BlockAlignments, StateAlignment
from retrellis.inference.batcher import Ivectors, ModelInput
from retrellis.lexicon.lexicon import Lexicon
from retrellis.lexicon.variant_rules import VariantRules
from retrellis.parallel import ordered_map

Selection = Mapping[str, set[str]]  # ids, by block
SKIPPED_BLOCK = "skipped"  # among the given labels, it has those of the skipped utterances
_Part = TypeVar("_Part")
_GROUP_SECONDS = 3600  # of the speakers that are adapted to at one time


class Role(StrEnum):
    TRAIN = "train"
    HELD_OUT = "held out"  # aligned and measured
    TEST = "test"  # aligned and recognised
    OTHER = "other"  # only aligned


@dataclass(frozen=True)
class Cut:
    """An utterance with its words, and the place of its features, much as in Lhotse."""

    id: str
    position: int  # among the utterances of the results
    row: int  # in its block of the `FeatureSource`
    speaker: str
    num_samples: int
    duration: float  # seconds, before resampling
    role: Role = Role.OTHER
    words: list[str] | None = None  # None if the phones of the given labels are realigned
    sentences: tuple[Sentence, ...] = ()  # they tile the words
    label_index: int | None = None  # its place among the given labels
    reference: list[str] | None = None  # a test utterance's words, even if they cannot be aligned
    place: Place | None = None
    tier_prefix: str = ""  # such as "Ana - "
    overlaps: tuple[tuple[float, float], ...] = ()  # seconds in which somebody else speaks too


class CutBlock(BaseModel):
    cuts: list[Cut]
    cmvn: dict[str, CmvnStats]  # of these cuts' speakers, over the whole corpus


class SkippedUtterance(NamedTuple):
    """An utterance of the user's archive that is not aligned, but keeps its place in the labels."""

    id: str
    position: int
    num_frames: int
    label_index: int | None


class DatasetInfo(BaseModel):
    """What is known of a dataset as a whole."""

    config: ModelConfig
    num_inputs: int
    rejected: dict[str, str]  # the reason, by id or path
    num_excused: int = 0  # of the rejected; those in the test set do not count for max_rejected
    skipped: list[SkippedUtterance] = []
    oov_counts: dict[str, int] = {}
    findings: list[Finding] = []
    lineage_step: dict[str, str] = {}  # the digests of its inputs and settings
    varies: bool = False  # whether the aligner may drop, swap or add a phone
    variant_rules: VariantRules = VariantRules()


@dataclass(frozen=True, eq=False)
class Dataset:
    info: DatasetInfo
    blocks: Mapping[str, CutBlock]
    utterances: BlockUtterances  # as they were listed, with their text and their audio
    features: FeatureSource
    ivectors: IvectorTable | None = None
    lexicon: Lexicon | None = None  # with the G2P pronunciations of this corpus's OOVs
    units: ContextDependency | None = None  # the tree that the user gave, if any
    labels: BlockAlignments | None = None  # those that the user gave, if any
    labels_weight: float = 0.0
    scratch: Path | None = None  # the folder for large temporary files

    @property
    def config(self) -> ModelConfig:
        return self.info.config

    def cuts(self, block: str, ids: Collection[str] | None = None) -> list[Cut]:
        return [cut for cut in self.blocks[block].cuts if ids is None or cut.id in ids]

    def __iter__(self) -> Iterator[tuple[str, Cut]]:
        """Yield every cut with the name of its block."""
        return ((block, cut) for block in self.blocks for cut in self.cuts(block))

    def training_seconds(self) -> float:
        return round(sum(cut.duration for _, cut in self if cut.role is Role.TRAIN), 1)

    def num_frames(self, cut: Cut) -> int:
        return self.config.clock.num_frames(cut.num_samples)

    def is_normalised_by_turn(self, cut: Cut) -> bool:
        """Tell whether a cut has several speakers, each of whom gets their own CMVN."""
        speakers = {sentence.speaker or cut.speaker for sentence in cut.sentences}
        return self.config.cmvn_per_speaker and len(speakers) > 1

    def inputs(
        self, block: str, cuts: Sequence[Cut], located: Mapping[str, StateAlignment] | None = None
    ) -> Iterator[ModelInput]:
        """Read each cut's features, i-vectors and encoder's rows, and apply CMVN.

        `located` has alignments by id, which tell who speaks when in a cut with several speakers.
        """
        cmvn, table = self.blocks[block].cmvn, self.ivectors
        matrices = self.features.read(block, [cut.row for cut in cuts])
        rows = table.rows([(cut.id, cut.speaker) for cut in cuts]) if table else iter(())
        encoded = self.features.read_encoded(block, [cut.row for cut in cuts])
        for cut, features in zip(cuts, matrices, strict=True):
            found = next(rows, None)
            ivectors = None if table is None or found is None else Ivectors(found, table.period)
            speaker = cmvn[cut.speaker] if cut.speaker else None
            turns = None
            if located and cut.id in located and self.is_normalised_by_turn(cut):
                turns = self._frame_speakers(cut, located[cut.id])
            yield self.config.make_input(features, speaker, ivectors, turns, next(encoded, None))

    def _frame_speakers(self, cut: Cut, alignment: StateAlignment) -> Integers | None:
        """Number each frame's speaker. Pauses are split, and untranscribed speech stands apart."""
        names = [sentence.speaker or cut.speaker for sentence in cut.sentences]
        firsts = [sentence.first_word for sentence in cut.sentences]
        numbers = np.unique(names, return_inverse=True)[1]
        speakers = numbers[np.searchsorted(firsts, alignment.words, side="right") - 1]
        speakers[alignment.untranscribed] = len(names)
        spoken = np.union1d(np.flatnonzero(alignment.words != NO_WORD), alignment.untranscribed)
        if not len(spoken):
            return None
        bounds = self.config.clock.samples_to_frames(alignment.boundaries)
        changes = (bounds[spoken[:-1] + 1] + bounds[spoken[1:]]) // 2
        return np.repeat(speakers[spoken], np.diff([0, *changes, self.num_frames(cut)]))

    def aligned(self, alignments: BlockAlignments) -> Iterator[tuple[Cut, StateAlignment]]:
        """Pair the cuts with their alignments, block by block."""
        for block in self.blocks:
            found = alignments[block]
            yield from ((cut, found[cut.id]) for cut in self.cuts(block, found))

    def sample(
        self, role: Role, salt: str, most: float, size: Callable[[Cut], float], long: float = np.inf
    ) -> dict[str, set[str]]:
        """Choose cuts at random until their sizes add up to about `most`.

        Each speaker has an equal share, as far as their speech goes. Cuts of over `long` seconds
        are taken only if the others do not suffice.
        """
        shuffled = sorted(
            (id_hash(cut.id, salt), size(cut), block, cut.id, cut.speaker, cut.duration > long)
            for block, cut in self
            if cut.role is role
        )
        ranked, speaker_totals = [], defaultdict[str, float](float)
        for order, amount, block, id, speaker, is_long in shuffled:
            ranked.append((is_long, speaker_totals[speaker], order, amount, block, id))
            speaker_totals[speaker] += amount
        chosen = defaultdict[str, set[str]](set)
        for *_, amount, block, id in sorted(ranked):
            if most <= 0:
                break
            chosen[block].add(id)
            most -= amount
        return {block: chosen[block] for block in self.blocks if block in chosen}

    def speaker_groups(
        self, wanted: Callable[[Cut], bool], seconds: float = ADAPTATION_SECONDS
    ) -> Iterator[dict[str, list[Cut]]]:
        """Yield cuts by block: about `seconds` of each of as many speakers as fit in memory."""
        speakers = defaultdict(list)
        for block, cut in self:
            if wanted(cut):
                speakers[cut.speaker].append((block, cut))
        group, total = defaultdict[str, list[Cut]](list), 0.0
        for _, spoken in sorted(speakers.items()):
            taken = 0.0
            for block, cut in sorted(spoken, key=lambda pair: id_hash(pair[1].id, "speaker")):
                if taken < seconds:
                    group[block].append(cut)
                    taken += cut.duration
            total += taken
            if total >= _GROUP_SECONDS:
                yield dict(sorted(group.items()))
                group, total = defaultdict(list), 0.0
        if group:
            yield dict(sorted(group.items()))

    def map_speakers(
        self,
        read: Callable[[str, list[Cut]], Iterable[tuple[Cut, _Part]]],
        estimate: Callable[[list[_Part]], Matrix | None],
        threads: int,
    ) -> dict[str, Matrix]:
        """Estimate a matrix for each speaker, from what `read` makes of a sample of their cuts.

        The test set counts only for speakers who have nothing else, so training owes it nothing.
        """
        in_training = {cut.speaker for _, cut in self if cut.role is not Role.TEST}
        matrices = {}
        for group in self.speaker_groups(
            lambda cut: cut.role is not Role.TEST or cut.speaker not in in_training
        ):
            parts = defaultdict(list)
            for block, cuts in group.items():
                for cut, part in read(block, cuts):
                    parts[cut.speaker].append(part)
            estimates = ordered_map(estimate, parts.values(), threads)
            for speaker, matrix in zip(parts, estimates, strict=True):
                if matrix is not None:
                    matrices[speaker] = matrix
        return matrices
