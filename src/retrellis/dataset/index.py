"""A corpus divided into blocks, with the digests of all that decides its dataset."""

import glob
from collections.abc import Mapping
from dataclasses import asdict, astuple, replace
from operator import attrgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, SkipValidation, ValidationError

from retrellis.acoustic_model.config import ModelConfig
from retrellis.corpus.blocks import blocks_by_hash, blocks_in_order
from retrellis.corpus.corpus import Corpus
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.id_tables import is_file
from retrellis.corpus.utterance import AudioSpan, Utterance, praat_clocks
from retrellis.dataset.features import (
    ENCODED_BLOCK,
    FEATURES_VERSION,
    BlockUtterances,
    FeatureExtractor,
)
from retrellis.dataset.settings import DEFAULT_FRAME_SHIFT, DataSettings
from retrellis.dataset.unusable import find_unusable, listed_sets, reject_unusable
from retrellis.encoder.chunks import ENCODING_VERSION
from retrellis.encoder.encoding import Encoder
from retrellis.encoder.source import (
    NEEDS_RECORDINGS,
    TRAINED_WITHOUT,
    EncoderSource,
    find_encoder,
    relocate_encoder,
)
from retrellis.errors import FormatError, RetrellisError
from retrellis.features.frontend import FrontEnd
from retrellis.file_names import relative_name
from retrellis.files import digest_value, read_text
from retrellis.findings import Finding
from retrellis.formats.icsi.ranges import Range
from retrellis.formats.kaldi.scp import read_scp
from retrellis.formats.label_folders import files_below, suffix_of
from retrellis.formats.praat_time import ClockFinder, clock_finder
from retrellis.settings import Settings, Stage
from retrellis.timebase import Clock


class CorpusIndex(BaseModel):
    clock: Clock
    frontend: FrontEnd | None  # None if the features are ready-made
    archive: Path | None  # which then holds them
    encoder: EncoderSource | None = None
    has_ids: bool
    findings: list[Finding]
    seconds: dict[str, float]  # by block; a block's name is a digest of what decides its features
    digests: dict[str, str]  # of each input's content
    unusable: list[str] = []  # the ids that must leave no trace in a model
    blocks: SkipValidation[BlockUtterances] = Field(default={}, exclude=True)

    def utterances(self) -> list[Utterance]:
        """List all the utterances, in the order of the results."""
        listed = (utterance for block in self.blocks.values() for utterance in block)
        return sorted(listed, key=attrgetter("position"))

    def extractor(
        self, device: str, samples: NDArray[np.float32] | None = None
    ) -> FeatureExtractor:
        """Make what computes the blocks' features. An encoder runs on `device`."""
        assert self.frontend is not None
        encoder = Encoder(self.encoder, device) if self.encoder else None
        return FeatureExtractor(self.frontend, samples, encoder)

    def num_samples(self, utterance: Utterance) -> int:
        if isinstance(utterance.source, AudioSpan):
            return utterance.source.num_samples(self.clock.sample_rate)
        return utterance.source.num_frames * self.clock.shift


def wants_audio(settings: DataSettings, saved: ModelConfig | None) -> bool:
    """Tell whether to prefer a corpus's recordings to ready-made features that it also has."""
    if saved:
        return saved.frontend is not None
    return "preproc" in settings.model_fields_set or settings.encoder is not None


def choose_frontend(
    settings: DataSettings, archive: Path | None, saved: ModelConfig | None
) -> tuple[FrontEnd | None, Clock]:
    """Choose the front end, if there is one, and the rate of the frames."""
    if saved is not None:
        return saved.frontend, saved.clock
    if archive is None:
        if settings.frame_shift is not None:
            raise RetrellisError("frame_shift is for ready-made features; set it inside preproc")
        return settings.preproc, settings.preproc.clock
    noted = archive.with_name("frame_shift")  # as Kaldi's scripts leave it in a data directory
    if settings.frame_shift is None and archive.name == "feats.scp" and noted.is_file():
        try:
            settings = DataSettings.model_validate({"frame_shift": read_text(noted).strip()})
        except ValidationError:
            raise FormatError(noted, None, "it must hold the seconds between frames") from None
    return None, Clock.from_shift(settings.frame_shift or DEFAULT_FRAME_SHIFT)


def choose_encoder(
    settings: DataSettings, saved: ModelConfig | None, cache: FileCache
) -> EncoderSource | None:
    """Choose the encoder: a saved model's own, wherever it lies, or else that of the run."""
    if saved is not None and saved.encoder is not None:
        if settings.encoder_layer not in (None, saved.encoder.layer):
            raise RetrellisError("encoder_layer: the saved model decides this; leave it out")
        return relocate_encoder(saved.encoder, settings.encoder, cache.digest)
    if settings.encoder is None:
        return None
    if not settings.trains:
        raise RetrellisError(TRAINED_WITHOUT)
    return find_encoder(settings.encoder, settings.encoder_layer, cache.digest)


def index_corpus(
    corpus: Corpus,
    frontend: FrontEnd | None,
    clock: Clock,
    digests: Mapping[str, str],
    encoder: EncoderSource | None = None,
) -> CorpusIndex:
    """Divide a corpus into blocks. `digests` are those of the other files that go with it."""
    if corpus.archive is None and frontend is None:
        problem = "the model is for ready-made features, so it cannot take recordings"
        raise RetrellisError(f"{corpus.settings.corpus}: {problem}; give features like its own")
    if corpus.archive is not None and encoder is not None:
        raise RetrellisError(f"{corpus.archive}: {NEEDS_RECORDINGS}")

    def name_of(block: list[Utterance]) -> str:
        """Neither a path nor a transcript is part of a block's name."""
        if corpus.archive is not None or frontend is None:
            return digest_value([corpus.archive_digest, block[0].position, len(block)])
        spans = [
            [utterance.id, span.digest, span.sample_rate, span.start, span.stop, span.channel]
            for utterance in block
            if isinstance(span := utterance.source, AudioSpan)
        ]
        name = digest_value([FEATURES_VERSION, frontend.stored(), spans])
        if encoder is None:
            return name
        return digest_value([name, ENCODING_VERSION, encoder.identity]) + ENCODED_BLOCK

    def transcript_of(utterance: Utterance) -> list[object]:
        place = utterance.place
        where = place and [place.recording, place.tier, place.start, place.end]
        return [
            utterance.id,
            utterance.speaker,
            utterance.text,
            where,
            *map(astuple, utterance.turns),
        ]

    divide = blocks_by_hash if corpus.archive is None else blocks_in_order
    members = divide(corpus.utterances, [utterance.seconds(clock) for utterance in corpus])
    blocks = {name_of(block): block for block in members}
    return CorpusIndex(
        clock=clock,
        frontend=frontend if corpus.archive is None else None,
        archive=corpus.archive,
        encoder=encoder,
        has_ids=corpus.has_ids,
        findings=list(corpus.findings),
        seconds={name: sum(one.seconds(clock) for one in block) for name, block in blocks.items()},
        digests={
            **digests,
            "features": corpus.archive_digest or digest_value(list(blocks)),
            "transcripts": digest_value(list(map(transcript_of, corpus))),
            "faults": digest_value(list(map(str, corpus.findings))),
        },
        blocks=blocks,
    )


def index_for_training(
    corpus: Corpus,
    settings: DataSettings,
    frontend: FrontEnd | None,
    clock: Clock,
    digests: Mapping[str, str],
    encoder: EncoderSource | None = None,
) -> CorpusIndex:
    """Divide a corpus into blocks, and give the utterances that are unusable blocks of their own.

    The checks will leave them out, so they change only the digest of the faults.
    """
    sets = listed_sets(corpus, settings)
    unusable = find_unusable(corpus, settings, sets.get("test_list", set()))
    if len(unusable) == len(corpus.utterances):
        unusable = []
    aside = {utterance.id for utterance in unusable}
    usable = replace(corpus, utterances=[one for one in corpus if one.id not in aside])
    index = index_corpus(usable, frontend, clock, digests, encoder)
    if sets:  # a range goes by positions, which the unusable utterances shift
        ids = {utterance.id for utterance in usable}
        picked = {key: sorted(chosen & ids) for key, chosen in sets.items()}
        index.digests["transcripts"] = digest_value([index.digests["transcripts"], picked])
    if unusable:
        rest = index_corpus(replace(corpus, utterances=unusable), frontend, clock, {}, encoder)
        index.blocks = {**index.blocks, **rest.blocks}
        index.seconds |= rest.seconds
        index.digests["faults"] = digest_value(rest.digests)
        index.findings += reject_unusable(unusable)
        index.unusable = sorted(aside)
    return index


def digest_inputs(settings: Settings, stage: Stage, cache: FileCache) -> dict[str, str]:
    """Digest the content of each file or folder that a setting of this stage names."""
    digests = {}
    try:
        for key in settings.keys(stage, "content"):
            value = getattr(settings, key)
            if isinstance(value, tuple):  # a file's lines, given in its place
                digests[key] = digest_value(value)
            elif isinstance(value, str) and not is_file(value):  # a range may name files with @
                digests[key] = digest_value(repr(Range(value)) if "@" in value else value)
            elif value is not None and Path(value).exists():
                is_scp = key == "labels" and getattr(settings, "labels_format", "") == "scp"
                digests[key] = _digest_path(Path(value), cache, is_scp=is_scp)
                if key in ("corrections", "reference") and value.is_file():
                    # Its name may be an id, and a .phn file has its words beside it.
                    words = sorted(value.parent.glob(f"{glob.escape(value.stem)}.[wW][rR][dD]"))
                    digests[key] = digest_value(
                        [value.name, digests[key], *map(cache.digest, words)]
                    )
        if stage is Stage.DATA and isinstance(settings, DataSettings) and settings.rules_file:
            digests["assimilation"] = cache.digest(settings.rules_file)
    except OSError as cause:
        raise RetrellisError(f"cannot read {cause.filename}: {cause.strerror}") from None
    return digests


def _digest_path(path: Path, cache: FileCache, *, is_scp: bool) -> str:
    """Digest a file, a folder's names and files, or an scp with the archives that it names."""
    if path.is_dir():
        files = sorted(files_below(path))
        return digest_value([[relative_name(file, path), cache.digest(file)] for file in files])
    if not is_scp and suffix_of(path) != ".scp":
        return cache.digest(path)
    archives = sorted({Path(location.path) for _, location in read_scp(path)})
    return digest_value([cache.digest(file) for file in [path, *archives] if file.is_file()])


def data_settings(settings: DataSettings, index: CorpusIndex) -> dict[str, object]:
    """Give, as plain data without paths, the settings that decide a dataset."""
    values, unwind = settings.values(Stage.DATA) | asdict(index.clock), settings.unwind_options
    if index.frontend is not None:  # it may be a saved model's
        values["preproc"] = index.frontend.model_dump(mode="json")
    values["phones"] = "spoken" if settings.varies else "lexicon"
    return values | {"unwind": unwind and asdict(unwind) | {"assimilation": None}}


def corpus_clocks(blocks: BlockUtterances) -> ClockFinder:
    """Make the function that finds Praat's time for each of a corpus's MP3s."""
    return clock_finder(lambda: (pair for block in blocks.values() for pair in praat_clocks(block)))
