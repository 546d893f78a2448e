"""The utterances that passed the checks, with all that training needs to know of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import safetensors.numpy
from pydantic import BaseModel

from retrellis.alignment.spec import Spec
from retrellis.corpus.blocks import id_hash
from retrellis.corpus.findings import Finding
from retrellis.corpus.ivectors import IvectorTable
from retrellis.corpus.lexicon import Lexicon
from retrellis.corpus.utterance import Place
from retrellis.experiment.planning.plan import FINDINGS, Plan
from retrellis.experiment.preparing.side_inputs import open_ivectors
from retrellis.experiment.preparing.store import read_features
from retrellis.features.normalise import Moments
from retrellis.formats.bundle import Bundle, write_bundle
from retrellis.hmm.tying import Tying
from retrellis.inference.batcher import Input, Ivectors


class Role(StrEnum):
    TRAIN = "train"
    HELD_OUT = "held out"  # aligned and measured
    TEST = "test"  # aligned and recognised
    OTHER = "other"  # only aligned


@dataclass(frozen=True)
class Item:
    id: str
    position: int  # among the utterances of the results
    row: int  # see `read_features`
    speaker: str
    num_samples: int
    duration: float  # seconds, before resampling
    role: Role = Role.OTHER
    words: list[str] | None = None  # None if the given labels' phones are realigned
    labels: int | None = None  # its place among the given labels
    said: list[str] | None = None  # a test utterance's words, even if they cannot be aligned
    place: Place | None = None
    lane: str = ""  # what the names of its tiers begin with, such as "Ana - "
    overlaps: tuple[tuple[float, float], ...] = ()  # seconds in which somebody else speaks too


class BlockItems(BaseModel):
    items: list[Item]
    speakers: dict[str, Moments]  # of these items, over the whole corpus


class Skipped(BaseModel):
    """An utterance of the user's archive that is not aligned, but keeps its place in the labels."""

    id: str
    position: int
    num_frames: int
    labels: int | None


class Overview(BaseModel):
    spec: Spec
    num_inputs: int
    rejected: list[tuple[str, str]]  # the id or path, and the reason
    num_excused: int = 0  # of those; the test set's do not count towards max_rejected
    skipped: list[Skipped] = []
    unknown_words: dict[str, int] = {}  # how often each occurs


class Dataset:
    def __init__(self, plan: Plan, path: Path | None = None) -> None:
        self.plan = plan
        self._bundle = Bundle(path or plan.layout.dataset)
        self.overview = Overview.model_validate(self._bundle.header["overview"])
        self.spec = self.overview.spec
        self.blocks = [block.name for block in plan.blocks]

    @cached_property
    def lexicon(self) -> Lexicon | None:
        data = self._bundle.read("lexicon")
        return Lexicon.from_bytes(data) if data else None

    @cached_property
    def tying(self) -> Tying:
        """That of the first iteration."""
        data = self._bundle.read("tying")
        return Tying(**safetensors.numpy.load(data)) if data else self.spec.plain_tying()

    @cached_property
    def findings(self) -> list[Finding]:
        return FINDINGS.validate_json(self._bundle.read("findings"))

    def items(self, block: str) -> list[Item]:
        return self._block(block).items

    def inputs(self, block: str, items: Sequence[Item]) -> Iterator[Input]:
        """What a model takes for each item, normalised."""
        speakers = self._block(block).speakers
        period = self.plan.source.inputs.online_ivector_period
        matrices = read_features(self.plan, block, [item.row for item in items])
        table = self._ivectors if self.spec.ivector_moments else None
        rows = table.rows([(item.id, item.speaker) for item in items]) if table else iter(())
        for item, features in zip(items, matrices, strict=True):
            own = next(rows, None)
            ivectors = None if own is None else Ivectors(own, period)
            moments = speakers[item.speaker] if item.speaker else None
            yield self.spec.input(features, moments, ivectors)

    def sample(
        self, role: Role, salt: str, most: float, size: Callable[[Item], float], last: float = 1e9
    ) -> dict[str, set[str]]:
        """By block, the ids of a random choice of items whose sizes add up to about `most`.

        Each speaker has an equal share, as far as their speech goes. Items that last over `last`
        seconds are taken only if the others do not suffice.
        """
        shuffled = sorted(
            (id_hash(item.id, salt), size(item), block, item.id, item.speaker, item.duration > last)
            for block in self.blocks
            for item in self.items(block)
            if item.role is role
        )
        ranked, taken = [], defaultdict[str, float](float)
        for order, own, block, id, speaker, is_long in shuffled:
            ranked.append((is_long, taken[speaker], order, own, block, id))
            taken[speaker] += own
        chosen: dict[str, set[str]] = {}
        for *_, own, block, id in sorted(ranked):
            if most > 0:
                chosen.setdefault(block, set()).add(id)
                most -= own
        return {block: chosen[block] for block in self.blocks if block in chosen}

    @cached_property
    def _ivectors(self) -> IvectorTable | None:
        return open_ivectors(self.plan.source.inputs, self.plan.config.allow_commands)

    def _block(self, block: str) -> BlockItems:
        return BlockItems.model_validate_json(self._bundle.read(block))


def write_dataset(
    path: Path,
    plan: Plan,
    overview: Overview,
    lexicon: Lexicon | None,
    blocks: Iterable[BlockItems],
    tying: Tying | None = None,
    findings: Sequence[Finding] = (),
) -> None:
    with write_bundle(path) as bundle:
        bundle.header["overview"] = overview.model_dump(mode="json")
        bundle.write("lexicon", b"" if lexicon is None else lexicon.to_bytes())
        bundle.write("tying", b"" if tying is None else safetensors.numpy.save(tying.arrays()))
        bundle.write("findings", FINDINGS.dump_json(list(findings)))
        for block, content in zip(plan.blocks, blocks, strict=True):
            bundle.write(block.name, content.model_dump_json().encode())
