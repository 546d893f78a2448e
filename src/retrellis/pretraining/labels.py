"""Labelling one corpus in IPA, by an ordinary run of embedded training."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from retrellis.align.graph_compiler import GraphCompiler
from retrellis.api.training import train_and_align
from retrellis.base_model.readings import read_phones
from retrellis.corpus.utterance import AudioSpan
from retrellis.formats.block_archive import BlockArchive, write_block_archive
from retrellis.hmm.state_alignment import StateAlignment, pack_alignments, unpack_alignments
from retrellis.settings import validate
from retrellis.training.process_rates import ProcessCounts
from retrellis.training.settings import TrainingSettings

SILENCE = "sil"
_LEAST_SUPPORT = 0.4  # of an utterance whose labels are worth learning
_SPANS = TypeAdapter(dict[str, AudioSpan])


class LabelledCorpus(NamedTuple):
    phones: list[str]  # in IPA; a phone that cannot be read, such as garbage, is empty
    alignments: dict[str, StateAlignment]  # by id; a phone that is not trusted has no confidence
    audio: dict[str, AudioSpan]  # by id
    chances: Counter[str]  # of each process of connected speech
    taken: Counter[str]

    def save(self, path: Path) -> None:
        with write_block_archive(path) as archive:
            archive.header["phones"] = self.phones
            archive.header["processes"] = [self.chances, self.taken]
            archive.write("alignments", pack_alignments(self.alignments))
            archive.write("audio", _SPANS.dump_json(self.audio))

    @classmethod
    def load(cls, path: Path) -> "LabelledCorpus":
        archive = BlockArchive(path)
        alignments = unpack_alignments(archive.read("alignments"))
        audio = _SPANS.validate_json(archive.read("audio"))
        chances, taken = map(Counter[str], archive.header["processes"])
        return cls(archive.header["phones"], alignments, audio, chances, taken)


def label_corpus(settings: Mapping[str, Any], threads: int) -> LabelledCorpus:
    """Train with these settings, and keep the utterances whose text the sound supports well."""
    checked = validate(TrainingSettings, {"max_rejected": 1, "held_out": 0, **settings})
    _, results = train_and_align(None, checked, threads)
    dataset, labelling, config = results.dataset, results.labelling, results.dataset.config
    phones = [""] * len(config.phoneset)
    for phone, reading in read_phones(config, dataset.lexicon, checked.base_phones).items():
        if reading.sounds:
            phones[phone] = "".join(reading.sounds[0])
    phones[config.silence or 0] = SILENCE
    sources = {one.id: one.source for block in dataset.utterances.values() for one in block}
    assert dataset.lexicon is not None
    counts = ProcessCounts(GraphCompiler(config, dataset.lexicon))
    labelled = LabelledCorpus(phones, {}, {}, counts.chances, counts.taken)
    for cut, alignment in dataset.aligned(labelling.alignments):
        source, supports = sources[cut.id], alignment.support[np.isfinite(alignment.support)]
        if isinstance(source, AudioSpan) and len(supports) and supports.min() >= _LEAST_SUPPORT:
            is_trusted = labelling.thresholds(cut).trusted_phones(alignment, config)
            labelled.alignments[cut.id] = replace(alignment, confidence=is_trusted.astype("f"))
            labelled.audio[cut.id] = source
            counts.add(alignment, cut.words or [])
    return labelled
