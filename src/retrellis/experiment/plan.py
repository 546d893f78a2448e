"""The plan of a run: its config, its blocks and shards, and digests of all that it reads."""

from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from retrellis.alignment.spec import Spec
from retrellis.corpus.findings import Finding
from retrellis.corpus.utterance import AudioSpan, Utterance
from retrellis.experiment.config import Config
from retrellis.experiment.inputs import Inputs
from retrellis.experiment.layout import Layout
from retrellis.experiment.naming import START, Iteration
from retrellis.formats.bundle import Bundle
from retrellis.timebase import Clock

# Raise a stage's number when a change to the code changes what it writes.
STAGE_VERSIONS = {"features": 1, "checks": 1, "training": 1, "export": 1, "infer": 1}

UTTERANCES = TypeAdapter(list[Utterance])
FINDINGS = TypeAdapter(list[Finding])


class Block(BaseModel):
    name: str  # a digest of all that decides its features
    seconds: float


class Source(BaseModel):
    """The corpus, or a further set to score."""

    name: str
    inputs: Inputs
    archive: Path | None  # the user's features; None if they are computed from audio
    has_ids: bool
    blocks: list[Block]
    shards: list[list[int]]  # positions in `blocks`
    digests: dict[str, str]  # of each input, by content


class Plan(BaseModel):
    config: Config
    clock: Clock
    saved: Spec | None  # of the model to start from
    source: Source
    sets: dict[str, Source]  # those that `infer` scores

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.config)

    @property
    def archive(self) -> Path | None:
        return self.source.archive

    @property
    def blocks(self) -> list[Block]:
        return self.source.blocks

    @property
    def shards(self) -> list[list[int]]:
        return self.source.shards

    def for_set(self, name: str) -> "Plan":
        return self.model_copy(update={"source": self.sets[name]})

    def num_samples(self, utterance: Utterance) -> int:
        if isinstance(utterance.source, AudioSpan):
            return utterance.source.num_samples(self.clock.sample_rate)
        return utterance.source.num_frames * self.clock.shift

    def previous(self, iteration: Iteration) -> Iteration:
        """The minor iteration whose labels this one trains on."""
        order = [START, *self.config.minor_iterations()]
        return order[order.index(iteration) - 1]

    @cached_property
    def _listing(self) -> Bundle:
        return Bundle(self.layout.listing)

    def utterances(self, block: str) -> list[Utterance]:
        return UTTERANCES.validate_json(self._listing.read(f"{self.source.name}/{block}"))

    def listing_findings(self) -> list[Finding]:
        return FINDINGS.validate_json(self._listing.read(f"{self.source.name}/findings"))

    @classmethod
    def load(cls, path: Path) -> "Plan":
        return cls.model_validate_json(path.read_bytes())
