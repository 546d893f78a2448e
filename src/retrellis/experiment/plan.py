"""The plan of a run: its config, its blocks and shards, and digests of all that it reads."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from retrellis.corpus.blocks import blocks_by_hash, blocks_in_order, make_shards
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.findings import Finding, rejection
from retrellis.corpus.lists import is_file
from retrellis.corpus.utterance import MAX_HOURS, ArchiveEntry, AudioSpan, Listing, Utterance
from retrellis.experiment.config import Config
from retrellis.experiment.inventory import digest_input, feature_archive, list_corpus
from retrellis.experiment.layout import Layout
from retrellis.experiment.naming import START, Iteration
from retrellis.files import digest_value, write_text
from retrellis.formats.bundle import Bundle, write_bundle
from retrellis.formats.label_folders import suffix_of
from retrellis.formats.ranges import Range
from retrellis.timebase import Clock

# Raise a stage's number when a change to the code changes what it writes.
STAGE_VERSIONS = {"features": 1, "checks": 1, "training": 1, "export": 1}

_DEFAULT_FRAME_SHIFT = 0.01  # seconds, for ready-made features
_UTTERANCES = TypeAdapter(list[Utterance])
_FINDINGS = TypeAdapter(list[Finding])


class Block(BaseModel):
    name: str  # a digest of all that decides its features
    seconds: float


class Plan(BaseModel):
    config: Config
    archive: Path | None  # the user's features; None if they are computed from audio
    has_ids: bool
    blocks: list[Block]
    shards: list[list[int]]  # positions in `blocks`
    digests: dict[str, str]  # of each input, by content

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.config)

    @cached_property
    def clock(self) -> Clock:
        if self.archive is None:
            return self.config.preproc.clock
        return Clock.from_shift(self.config.frame_shift or _DEFAULT_FRAME_SHIFT)

    def num_samples(self, utterance: Utterance) -> int:
        if isinstance(utterance.source, AudioSpan):
            return utterance.source.num_samples(self.clock.sample_rate)
        return utterance.source.num_frames * self.clock.shift

    def seconds(self, utterance: Utterance) -> float:
        if isinstance(utterance.source, AudioSpan):
            return utterance.source.seconds
        return self.num_samples(utterance) / self.clock.sample_rate

    def previous(self, iteration: Iteration) -> Iteration:
        """The minor iteration whose labels this one trains on."""
        order = [START, *self.config.minor_iterations()]
        return order[order.index(iteration) - 1]

    @cached_property
    def _listing(self) -> Bundle:
        return Bundle(self.layout.listing)

    def utterances(self, block: str) -> list[Utterance]:
        return _UTTERANCES.validate_json(self._listing.read(block))

    def listing_findings(self) -> list[Finding]:
        return _FINDINGS.validate_json(self._listing.read("findings"))

    @classmethod
    def load(cls, path: Path) -> "Plan":
        return cls.model_validate_json(path.read_bytes())


@dataclass(frozen=True)
class Draft:
    """A plan that is not on disk yet. A dry run gets no further, and so disturbs nothing."""

    plan: Plan
    members: list[list[Utterance]]  # of each block
    findings: list[Finding]

    def save(self) -> None:
        with write_bundle(self.plan.layout.listing) as bundle:
            bundle.write("findings", _FINDINGS.dump_json(self.findings))
            for block, utterances in zip(self.plan.blocks, self.members, strict=True):
                bundle.write(block.name, _UTTERANCES.dump_json(utterances))
        write_text(self.plan.layout.plan, self.plan.model_dump_json(indent=1))


def draft_plan(config: Config) -> Draft:
    cache = FileCache(Layout(config).file_cache)
    listing = list_corpus(config, cache)
    digests = _digest_files(config, cache)
    cache.save()
    archive = feature_archive(config)
    plan = Plan(
        config=config, archive=archive, has_ids=listing.has_ids, blocks=[], shards=[], digests={}
    )
    utterances, seconds = listing.utterances, plan.seconds
    if archive is None:  # a recording past the limit is never decoded
        problem = f"hours, and the limit is {MAX_HOURS}; cut it into parts"
        for one in (one for one in utterances if seconds(one) > MAX_HOURS * 3600):
            listing.findings.append(
                rejection("length", one.id, f"it lasts {seconds(one) / 3600:.1f} {problem}")
            )
        utterances = [one for one in utterances if seconds(one) <= MAX_HOURS * 3600]
    divide = blocks_by_hash if archive is None else blocks_in_order
    members = divide(utterances, [seconds(one) for one in utterances])
    plan.blocks = [
        Block(name=_block_name(block, config, listing), seconds=sum(map(seconds, block)))
        for block in members
    ]
    plan.shards = make_shards([block.seconds for block in plan.blocks], config.shards)
    plan.digests = digests | {
        "features": listing.archive_digest or digest_value([one.name for one in plan.blocks]),
        "transcripts": digest_value([[one.id, one.speaker, one.text] for one in utterances]),
        "faults": digest_value(list(map(str, listing.findings))),
    }
    return Draft(plan, members, listing.findings)


def _block_name(utterances: list[Utterance], config: Config, listing: Listing) -> str:
    """From content alone: neither a path nor a transcript is part of it."""
    if isinstance(utterances[0].source, ArchiveEntry):
        return digest_value([listing.archive_digest, utterances[0].position, len(utterances)])
    spans = [
        [one.id, *asdict(replace(one.source, path="", command=None)).values()]
        for one in utterances
        if isinstance(one.source, AudioSpan)
    ]
    return digest_value([STAGE_VERSIONS["features"], config.preproc.model_dump(), spans])


def _digest_files(config: Config, cache: FileCache) -> dict[str, str]:
    digests = {}
    for key in ("lexicon", "labels", "phoneset"):
        if (path := getattr(config, key)) is not None:
            is_scp = key == "labels" and (config.labels_format or suffix_of(path)[1:]) == "scp"
            digests[key] = digest_input(path, cache, follow=is_scp)
    for key in ("train_list", "test_list"):
        if (value := getattr(config, key)) is not None:
            if is_file(value):
                digests[key] = digest_input(Path(value), cache)
            else:  # what an @file holds shows only in the parsed range
                digests[key] = digest_value(repr(Range(value)) if "@" in value else value)
    return digests
