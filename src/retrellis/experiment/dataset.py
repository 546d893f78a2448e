"""The utterances that passed the checks, with all that training needs to know of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from pydantic import BaseModel

from retrellis.alignment.spec import Spec
from retrellis.corpus.lexicon import Lexicon
from retrellis.experiment.plan import Plan
from retrellis.experiment.store import read_features
from retrellis.features.normalise import Moments, Normaliser
from retrellis.formats.bundle import Bundle, write_bundle
from retrellis.inference.batcher import Input, Matrix


class Role(StrEnum):
    TRAIN = "train"
    HELD_OUT = "held out"  # aligned and measured
    TEST = "test"  # only aligned, as are the others
    OTHER = "other"


@dataclass(frozen=True)
class Item:
    id: str
    position: int  # among the utterances of the results
    row: int  # see `read_features`
    speaker: str
    role: Role
    num_samples: int
    duration: float  # seconds, before resampling
    words: list[str] | None  # None if the given labels' phones are realigned
    labels: int | None  # its place among the given labels


class BlockItems(BaseModel):
    items: list[Item]
    speakers: dict[str, Moments]  # of these items, over the whole corpus

    def normalised(
        self, plan: Plan, block: str, items: Sequence[Item], corpus: Moments
    ) -> Iterator[Matrix]:
        normalisers = {name: Normaliser(one, corpus) for name, one in self.speakers.items()}
        matrices = read_features(plan, block, [item.row for item in items])
        for item, features in zip(items, matrices, strict=True):
            yield normalisers[item.speaker](features)


class Skipped(BaseModel):
    """An utterance of the user's archive that is not aligned, but keeps its place in the labels."""

    id: str
    position: int
    num_frames: int
    labels: int | None


class Overview(BaseModel):
    spec: Spec
    num_inputs: int
    num_items: int
    training_frames: int
    rejected: list[tuple[str, str]]  # the id or path, and the reason
    skipped: list[Skipped]
    unknown_words: dict[str, int]  # how often each occurs


class Dataset:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._bundle = Bundle(plan.layout.dataset)
        self.overview = Overview.model_validate(self._bundle.header["overview"])
        self.spec = self.overview.spec
        self.blocks = [block.name for block in plan.blocks]

    @cached_property
    def lexicon(self) -> Lexicon | None:
        data = self._bundle.read("lexicon")
        return Lexicon.from_bytes(data) if data else None

    def items(self, block: str) -> list[Item]:
        return self._block(block).items

    def inputs(self, block: str, items: Sequence[Item]) -> Iterator[Input]:
        """Each item's features, normalised for its speaker."""
        return map(Input, self._block(block).normalised(self.plan, block, items, self.spec.moments))

    def _block(self, block: str) -> BlockItems:
        return BlockItems.model_validate_json(self._bundle.read(block))


def write_dataset(
    plan: Plan, overview: Overview, lexicon: Lexicon | None, blocks: Iterable[BlockItems]
) -> None:
    with write_bundle(plan.layout.dataset) as bundle:
        bundle.header["overview"] = overview.model_dump(mode="json")
        bundle.write("lexicon", b"" if lexicon is None else lexicon.to_bytes())
        for block, content in zip(plan.blocks, blocks, strict=True):
            bundle.write(block.name, content.model_dump_json().encode())
