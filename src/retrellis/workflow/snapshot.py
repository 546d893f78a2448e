"""The results' snapshot: each utterance's alignment, with a digest of all that decided it.

It lies among the results, since `keep_model` must do without `work/`.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from retrellis.corpus.utterance import AudioSpan, Utterance
from retrellis.corrections.constraints import Corrections
from retrellis.dataset.dataset import Dataset
from retrellis.files import digest_bytes, digest_value
from retrellis.formats.block_archive import BlockArchive, write_block_archive
from retrellis.hmm.state_alignment import StateAlignment, pack_alignments, unpack_alignments
from retrellis.workflow.kept_model import ModelRecord

_OPEN_BLOCKS = 4
# Where a sentence lies among the characters does not move its boundaries.
_SENTENCE_FIELDS = attrgetter("first_word", "stop_word", "turn", "speaker", "start", "end")


class Entry(NamedTuple):
    block: str
    role: str  # a `Role`
    digest: str


Entries = Mapping[str, Entry]  # by id


def digest_utterances(dataset: Dataset, corrections: Corrections) -> dict[str, Entry]:
    """Digest each utterance's sound, speaker, words, turns, pronunciations and correction."""
    inputs, lexicon = dataset.info.lineage_step, dataset.lexicon
    files = (inputs.get(key) for key in ("ivectors", "online_ivectors", "variant_rules"))
    shared = [*files, dataset.info.varies]

    @cache
    def pronounce(word: str) -> str:
        if lexicon is None:
            return word
        return json.dumps([word, lexicon.pronounce(word), lexicon.pronounce(word, any_case=True)])

    def sound(utterance: Utterance) -> object:
        if isinstance(span := utterance.source, AudioSpan):
            return [span.digest, span.start, span.stop, span.channel]
        return [inputs["features"], utterance.position]

    entries = {}
    for block in dataset.blocks:
        utterances = {utterance.id: utterance for utterance in dataset.utterances[block]}
        labels, corrected = dataset.labels[block] if dataset.labels else {}, corrections.of(block)
        for cut in dataset.cuts(block):
            correction, given = corrected.get(cut.id), labels.get(cut.id)
            words = [*(cut.words or ()), *(correction.words if correction else ())]
            parts = [
                shared,
                sound(utterances[cut.id]),
                cut.speaker,
                list(map(pronounce, words)),
                list(map(_SENTENCE_FIELDS, cut.sentences)),
                correction and [correction.model_dump_json(), list(corrections.new_phones)],
                given and [digest_bytes(pack_alignments({"": given})), dataset.labels_weight],
            ]
            entries[cut.id] = Entry(block, cut.role, digest_value(parts))
    return entries


class SnapshotContent(NamedTuple):
    record: ModelRecord
    entries: Entries
    trained: Entries | None  # the utterances at the time of training, if that is known
    fmllr: Path
    alignments: Path


def write_snapshot(path: Path, content: SnapshotContent) -> None:
    alignments = BlockArchive(content.alignments)
    with write_block_archive(path) as archive:
        archive.write("record", content.record.model_dump_json().encode())
        utterances = json.dumps([content.entries, content.trained], sort_keys=True)
        archive.write("utterances", utterances.encode())
        archive.write("fmllr", content.fmllr.read_bytes())
        for block in alignments.names():
            archive.write(block, alignments.read(block))


class Snapshot:
    """A snapshot that is open for reading. Without a file, it has no utterances."""

    def __init__(self, path: Path | None) -> None:
        self.entries: Entries = {}
        self.trained: Entries | None = None
        self.fmllr: bytes | None = None  # as in a file of fMLLR matrices
        self._read_block = lru_cache(_OPEN_BLOCKS)(self._unpack)
        self.archive = None if path is None else BlockArchive(path)
        if self.archive is not None:
            entries, trained = json.loads(self.archive.read("utterances"))
            self.entries = as_entries(entries)
            self.trained = None if trained is None else as_entries(trained)
            self.fmllr = self.archive.read("fmllr")

    def alignment(self, id: str) -> StateAlignment:
        return self._read_block(self.entries[id].block)[id]

    def close(self) -> None:
        if self.archive is not None:
            self.archive.close()

    def _unpack(self, block: str) -> dict[str, StateAlignment]:
        assert self.archive is not None
        return unpack_alignments(self.archive.read(block))


def as_entries(stored: Mapping[str, Iterable[str]]) -> Entries:
    return {id: Entry(*fields) for id, fields in stored.items()}
