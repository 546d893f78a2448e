"""The plan of a run: its config, its corpus in blocks, and digests of all that it reads."""

import math
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import accumulate, chain, groupby
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, TypeAdapter

from retrellis.acoustic_model.model_file import read_model_config
from retrellis.corpus.blocks import make_shards
from retrellis.corpus.corpus import Corpus, read_corpus
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.settings import CorpusSettings
from retrellis.corpus.utterance import Utterance
from retrellis.dataset.index import (
    CorpusIndex,
    choose_encoder,
    choose_frontend,
    digest_inputs,
    index_corpus,
    index_for_training,
    wants_audio,
)
from retrellis.dataset.input_files import files_of_inputs, files_of_utterances
from retrellis.decode.settings import CORPUS_SET
from retrellis.export.publish import check_exports
from retrellis.files import digest_value, legacy_encoding, read_tokens, write_text
from retrellis.formats.block_archive import BlockArchive, write_block_archive
from retrellis.ownership import InputFiles
from retrellis.settings import Stage
from retrellis.training.share import share_frames
from retrellis.workflow.config import Config
from retrellis.workflow.edited_inputs import without_retired
from retrellis.workflow.kept_model import KeptModel, find_kept_model, fixed_settings
from retrellis.workflow.layout import Layout
from retrellis.workflow.sharding import choose_shards

# Raise a stage's number when a change to the code changes what it writes.
STAGE_VERSIONS = {"checks": 7, "training": 9, "export": 5, "infer": 2}
_GROUP_SECONDS = 2 * 3600  # of the features that one job computes
# A job formats half an hour of speech, until there are jobs enough for one machine's cores.
_FORMATTED_SECONDS = 1800
_MOST_LOCAL_SHARDS = 8
_MOST_FORMATTED_SECONDS = 10 * 3600
_UTTERANCES = TypeAdapter(list[Utterance])


class Plan(BaseModel):
    config: Config
    indexes: dict[str, CorpusIndex]  # the corpus, under CORPUS_SET, and the further sets to score
    digests: dict[str, str]  # of the files that only later stages read
    locations: str  # a digest of the paths in the listing, which may change while content does not
    local_sets: list[str] = []  # those with files below `local_paths`
    config_files: list[Path] = []  # those that the settings came from
    kept: KeptModel | None = None  # the model that aligns, in place of any training
    versions: dict[str, int] = STAGE_VERSIONS

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.config)

    @property
    def corpus(self) -> CorpusIndex:
        return self.indexes[CORPUS_SET]

    @property
    def scored_sets(self) -> list[str]:
        return self.config.infer.set_names if self.config.infer else []

    def set_settings(self, name: str) -> CorpusSettings:
        return self.config if name == CORPUS_SET else self.config.further_sets[name]

    @property
    def receives_units(self) -> bool:
        """Tell whether `ph_cd` is to be written, and not read."""
        return self.config.ph_cd is not None and "ph_cd" not in self.corpus.digests

    @cached_property
    def shards(self) -> dict[str, list[list[str]]]:
        """List the blocks of each job that aligns or scores, by set."""
        return {name: choose_shards(self.config, index) for name, index in self.indexes.items()}

    @cached_property
    def share_frames(self) -> int | None:
        """Give the size of the training share, if iterations align only that."""
        return share_frames(self.config, self.corpus)

    @property
    def iteration_part(self) -> float:
        """Estimate the part of the corpus that an iteration aligns."""
        if self.share_frames is None:
            return 1.0
        seconds = float(self.corpus.clock.frames_to_seconds(self.share_frames))
        return seconds / sum(self.corpus.seconds.values())

    @cached_property
    def iteration_shards(self) -> list[list[str]]:
        """List the blocks of each job that aligns in an iteration. A share needs fewer jobs."""
        shards = self.shards[CORPUS_SET]
        count = math.ceil(len(shards) * self.iteration_part)
        return [list(chain.from_iterable(shards[first::count])) for first in range(count)]

    @cached_property
    def format_shards(self) -> list[list[str]]:
        """List the blocks of each job that formats results. Such a job uses one core."""
        names, seconds = list(self.corpus.seconds), list(self.corpus.seconds.values())
        count = min(round(sum(seconds) / _FORMATTED_SECONDS), _MOST_LOCAL_SHARDS)
        shards = make_shards(seconds, max(count, round(sum(seconds) / _MOST_FORMATTED_SECONDS), 1))
        return [[names[number] for number in shard] for shard in shards]

    @cached_property
    def feature_groups(self) -> dict[str, dict[str, list[str]]]:
        """List the blocks of each job that computes features, by set and by their digest."""
        groups: dict[str, dict[str, list[str]]] = {name: {} for name in self.indexes}
        for name, index in self.indexes.items():
            if index.archive is None:
                ends = dict(zip(index.seconds, accumulate(index.seconds.values()), strict=True))
                for _, run in groupby(ends.items(), lambda block: block[1] // _GROUP_SECONDS):
                    blocks = [block for block, _ in run]
                    groups[name][digest_value(blocks)] = blocks
        return groups

    @property
    def computed_blocks(self) -> set[str]:
        """Name the blocks whose features come from audio."""
        indexes = (index for index in self.indexes.values() if index.archive is None)
        return {block for index in indexes for block in index.seconds}

    @property
    def fixed_settings(self) -> dict[str, Any]:
        """Give the settings that a kept model cannot follow."""
        return fixed_settings(self.config, self.corpus.digests | self.digests)

    def input_files(self) -> InputFiles:
        """Gather all that the experiment reads, and must therefore never replace."""
        return InputFiles(files_of_inputs(self.config, self.indexes.values(), self.config_files))

    def save(self, path: Path, listing: Path) -> None:
        with write_block_archive(listing) as archive:
            for name, index in self.indexes.items():
                for block, utterances in index.blocks.items():
                    archive.write(f"{name}/{block}", _UTTERANCES.dump_json(list(utterances)))
        write_text(path, self.model_dump_json(indent=1))

    @classmethod
    def load(cls, path: Path, listing: Path, config: Config | None = None) -> Self:
        """Read a saved plan. `config` replaces its own, which may say other hosts or shards."""
        plan, archive = cls.model_validate_json(path.read_bytes()), BlockArchive(listing)
        for name, index in plan.indexes.items():
            index.blocks = archive.blocks(index.seconds, _UTTERANCES.validate_json, f"{name}/")
        plan.config = config or plan.config
        return plan


def open_file_cache(layout: Layout) -> FileCache:
    """Open an experiment's cache, which borrows from those of the others in its basedir."""
    others = sorted(layout.work.parent.glob(f"*/{layout.file_cache.name}"))
    return FileCache(layout.file_cache, others)


def make_plan(config: Config, cache: FileCache, config_files: Iterable[str | Path] = ()) -> Plan:
    """List the corpora and digest the other inputs. This writes nothing."""
    kept = find_kept_model(config) if config.keep_model else None
    model = kept.path if kept else config.model
    saved = read_model_config(model) if model else None
    read = partial(read_corpus, cache=cache, passing=config.basedir)
    corpus = read(config, wants_audio=wants_audio(config, saved), with_text=config.aligns_words)
    check_exports(config, corpus.archive)
    frontend, clock = choose_frontend(config, corpus.archive, saved)
    encoder = choose_encoder(config, saved, cache)
    corpora = {CORPUS_SET: corpus}
    for name, settings in config.further_sets.items():
        corpora[name] = read(settings, wants_audio=frontend is not None, with_text=False)

    indexes, later = {}, dict[str, str]()
    with legacy_encoding(config.encoding):
        for name, listed in corpora.items():
            digests = without_retired(digest_inputs(listed.settings, Stage.DATA, cache), config)
            if digests.get("ph_cd") in _received_units(config):
                del digests["ph_cd"]
            if name == CORPUS_SET:
                indexes[name] = index_for_training(
                    listed, config, frontend, clock, digests, encoder
                )
            else:
                indexes[name] = index_corpus(listed, frontend, clock, digests, encoder)
        for stage in (
            Stage.TRAINING,
            Stage.SCHEDULE,
            Stage.CORRECTIONS,
            Stage.RECOGNITION,
            Stage.REPORT,
        ):
            later |= without_retired(digest_inputs(config, stage, cache), config)
    if config.wants_base_model:  # the shipped one may change with the release
        later["base_model"] = cache.digest(config.base_model_file)
    annotated = {one.place.transcript for one in corpus if one.place and one.place.transcript}
    later["annotations"] = digest_value([cache.digest(Path(path)) for path in sorted(annotated)])
    return Plan(
        config=config,
        indexes=indexes,
        digests=later,
        locations=digest_value(
            [getattr(one.source, "path", None) for listed in corpora.values() for one in listed]
        ),
        local_sets=[name for name, listed in corpora.items() if _is_local(listed, config)],
        config_files=[Path(file).absolute() for file in config_files],
        kept=kept,
    )


def _received_units(config: Config) -> set[str]:
    """Give the digests of what this experiment, or the one that it repeats, wrote to `ph_cd`."""
    stored = (config.provenance or {}).get("received_units", "")
    return {stored, *read_tokens(Layout(config).received_units)}


def _is_local(corpus: Corpus, config: Config) -> bool:
    return bool(config.local_paths) and any(map(config.is_local, set(files_of_utterances(corpus))))
