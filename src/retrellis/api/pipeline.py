"""Preparing and aligning a whole corpus in this process. A large one spills to temporary files."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from retrellis import progress
from retrellis.acoustic_model.config import ModelConfig
from retrellis.acoustic_model.model import AcousticModel, AdaptedModel
from retrellis.align.dataset_aligner import DatasetAligner
from retrellis.align.labelling import Labelling, judge_alignments
from retrellis.align.results import Results
from retrellis.corpus.corpus import Corpus, feature_archive, read_corpus
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.settings import CorpusSettings
from retrellis.corrections.constraints import Corrections
from retrellis.corrections.read import read_corrections
from retrellis.dataset.dataset import Dataset, Selection
from retrellis.dataset.features import (
    ArchiveFeatures,
    FeatureSource,
    FeatureStore,
    MemoryFeatures,
)
from retrellis.dataset.index import (
    CorpusIndex,
    choose_encoder,
    choose_frontend,
    digest_inputs,
    index_for_training,
    wants_audio,
)
from retrellis.dataset.settings import DataSettings
from retrellis.errors import RetrellisError, as_user_error
from retrellis.export.summary import iteration_summary
from retrellis.files import legacy_encoding
from retrellis.findings import CheckError, count_errors
from retrellis.formats.block_archive import LazyBlocks
from retrellis.hmm.state_alignment import (
    BlockAlignments,
    StateAlignment,
    pack_alignments,
    unpack_alignments,
)
from retrellis.process import available_cores, one_thread_each
from retrellis.settings import Stage
from retrellis.spool import Spool
from retrellis.training.settings import START_ITERATION
from retrellis.training.start import check_start, first_model
from retrellis.validate.corpus import check_corpus
from retrellis.validate.dataset import build_dataset, refuse_errors
from retrellis.validate.labels import LabelIndex, convert_labels, fit_labels

_SECONDS_IN_MEMORY = 2 * 3600  # of speech, whose features take half a gigabyte


class PreparedCorpus(NamedTuple):
    dataset: Dataset
    corrections: Corrections


def index_inputs(
    corpus: Corpus | None, settings: DataSettings, saved: ModelConfig | None
) -> CorpusIndex:
    """Divide a corpus into blocks. Without one, that of the settings is read."""
    cache, audio = FileCache(None), wants_audio(settings, saved)
    if corpus is None or corpus.archive != feature_archive(settings, wants_audio=audio):
        # A Kaldi directory may have both audio and features, and the model decides between them.
        read = read_corpus(settings, cache, wants_audio=audio, with_text=settings.aligns_words)
        ids = {utterance.id for utterance in corpus or read}
        corpus = replace(read, utterances=[one for one in read if one.id in ids])
    elif not settings.aligns_words:
        corpus = replace(corpus, utterances=[replace(one, text=None, turns=()) for one in corpus])
    frontend, clock = choose_frontend(settings, corpus.archive, saved)
    digests = digest_inputs(settings, Stage.DATA, cache)
    encoder = choose_encoder(settings, saved, cache)
    return index_for_training(corpus, settings, frontend, clock, digests, encoder)


def prepare(
    index: CorpusIndex,
    settings: DataSettings,
    saved: AcousticModel | None,
    threads: int,
    *,
    scratch: Path | None = None,
    features: FeatureSource | None = None,
) -> PreparedCorpus:
    """Check a corpus, and compute its features unless they are given. Raises CheckError."""
    config, label_index, converted = saved.config if saved else None, None, None
    if settings.labels is not None:
        label_index = LabelIndex()
        converted = Spool(enumerate(convert_labels(settings, index, config, label_index)), scratch)
    checked = check_corpus(index, settings, saved, label_index)
    if index.archive is None:  # or the features would be computed in vain
        refuse_errors(checked, checked.findings, index, settings)
    with progress.stage(progress.FEATURES, sum(index.seconds.values())):
        features = features or _compute_features(index, settings, threads, scratch)
        dataset = build_dataset(checked, index, features, settings, config, threads)
    dataset = replace(dataset, scratch=scratch)
    if label_index is not None and converted is not None:
        labels = keep_alignments(
            fit_labels(dataset, label_index, converted.values()).items(), scratch
        )
        dataset = replace(dataset, labels=labels, labels_weight=settings.labels_weight)
    if saved is None:
        findings = [*dataset.info.findings, *check_start(dataset, settings)]
        if count_errors(findings):
            raise CheckError(findings)
        dataset = replace(dataset, info=dataset.info.model_copy(update={"findings": findings}))
    digest = digest_inputs(settings, Stage.CORRECTIONS, FileCache(None)).get("corrections")
    return PreparedCorpus(dataset, read_corrections(dataset, settings, digest))


def _compute_features(
    index: CorpusIndex, settings: DataSettings, threads: int, scratch: Path | None
) -> FeatureSource:
    if index.frontend is None:
        assert index.archive is not None
        return ArchiveFeatures(index.archive, index.blocks, settings.allow_commands)
    extractor = index.extractor(settings.device)
    if sum(index.seconds.values()) <= _SECONDS_IN_MEMORY:
        return MemoryFeatures(extractor, index.blocks)
    store = FeatureStore(Path(tempfile.mkdtemp(prefix=".retrellis-", dir=scratch)))
    weakref.finalize(store, shutil.rmtree, store.folder, ignore_errors=True)
    store.fill(extractor, index.blocks, threads)
    return store


def keep_alignments(
    blocks: Iterable[tuple[str, Mapping[str, StateAlignment]]], scratch: Path | None
) -> BlockAlignments:
    packed = Spool(((name, pack_alignments(block)) for name, block in blocks), scratch)
    return LazyBlocks(list(packed), lambda name: unpack_alignments(packed[name]))


def align_dataset(
    adapted: AdaptedModel,
    dataset: Dataset,
    corrections: Corrections,
    threads: int,
    *,
    previous: BlockAlignments | None = None,
    selection: Selection | None = None,
    done: BlockAlignments | None = None,
) -> Labelling:
    """Align as `align_blocks` does, and judge the outcome. The summary has only the figures."""
    aligner, stats = DatasetAligner(adapted, dataset, corrections), []

    def blocks() -> Iterator[tuple[str, Mapping[str, StateAlignment]]]:
        for block in aligner.align_blocks(
            list(dataset.blocks), previous, threads, selection=selection, done=done
        ):
            stats.append(block.stats)
            yield block.name, block.alignments

    with progress.stage(progress.ALIGNING, sum(cut.duration for _, cut in dataset)):
        alignments = keep_alignments(blocks(), dataset.scratch)
    figures = judge_alignments(dataset, alignments, stats, adapted.model)
    return Labelling(alignments, figures)


def align_untrained(
    prepared: PreparedCorpus, settings: DataSettings, saved: AcousticModel | None, threads: int
) -> Results:
    """Align with a saved model, or without one, with the base model."""
    dataset, corrections = prepared
    with progress.stage("Preparing the model"):
        adapted = first_model(dataset, settings, saved, threads)
    labelling = align_dataset(adapted, dataset, corrections, threads)
    figures = {"model": adapted.model.origin, **labelling.summary}
    summary = iteration_summary(str(START_ITERATION), figures, adapted.model.lineage, {})
    return Results(dataset, Labelling(labelling.alignments, summary), corrections)


def corpus_and_settings(
    corpus: Corpus | str | PathLike[str], settings: Mapping[str, Any]
) -> tuple[Corpus | None, dict[str, Any]]:
    """Join the settings that a corpus was read with to a call's own. A path is not read yet."""
    if not isinstance(corpus, Corpus):
        return None, {"corpus": os.fspath(corpus), **settings}
    if misplaced := sorted(settings.keys() & set(CorpusSettings.keys(counts_by="listing"))):
        raise RetrellisError(f"{misplaced[0]} says how to read a corpus; give it to Corpus.read")
    return corpus, corpus.settings.model_dump(exclude_unset=True) | dict(settings)


@contextmanager
def library_call(settings: CorpusSettings) -> Iterator[None]:
    """Inside the block, give the numbers and the errors that a command would."""
    with as_user_error(), legacy_encoding(settings.encoding), one_thread_each():
        yield


def count_threads(threads: int | None) -> int:
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise RetrellisError(f"threads is {threads!r}; it must be a number from 1, or None for all")
    return threads or available_cores()
