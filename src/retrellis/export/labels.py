"""Writing a dataset's frame labels, and the features that they fit."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from retrellis.align.results import Results
from retrellis.arrays import Matrix
from retrellis.corrections.constraints import Corrections
from retrellis.dataset.dataset import SKIPPED_BLOCK, Dataset
from retrellis.export.names import FEATURES, labels_name
from retrellis.formats.batch import LabelBatch, Runs
from retrellis.formats.icsi.ilab import IlabWriter
from retrellis.formats.icsi.pfile import PfileWriter
from retrellis.formats.label_folders import utterance_path
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.labels import FORMATS, LabelledUtterance, Trait
from retrellis.formats.spraak.segmentation import format_seg
from retrellis.formats.symbols import SymbolTable
from retrellis.hmm.state_alignment import BlockAlignments
from retrellis.interop.spraak import segmentation_rows
from retrellis.ownership import Publisher
from retrellis.spool import Spool


def frame_labels(dataset: Dataset, alignments: BlockAlignments) -> Iterable[LabelledUtterance]:
    """Give each utterance's phones as runs of frames, in the corpus's order.

    An archive's utterance that was left out gets its given labels, or else silence.
    """
    clock, silence = dataset.config.clock, dataset.config.silence or 0

    def by_block() -> Iterator[tuple[int, LabelledUtterance]]:
        for cut, alignment in dataset.aligned(alignments):
            runs = Runs(alignment.phones, alignment.frame_counts(clock))
            yield cut.position, LabelledUtterance(cut.id, runs)
        given = dataset.labels[SKIPPED_BLOCK] if dataset.labels else {}
        for id, position, num_frames, _ in dataset.info.skipped:
            runs = Runs(np.array([silence]), np.array([num_frames]))
            if id in given:
                runs = Runs(given[id].phones, given[id].frame_counts(clock))
            yield position, LabelledUtterance(id, runs)

    return Spool(by_block(), dataset.scratch).values()


def write_ilab(
    stream: BinaryIO, dataset: Dataset, alignments: BlockAlignments, corrections: Corrections
) -> None:
    num_symbols = len(dataset.config.phoneset) + len(corrections.new_phones)
    with IlabWriter(stream, num_symbols - 1) as writer:
        for utterance in frame_labels(dataset, alignments):
            writer.write(utterance.runs)


def publish_labels(publisher: Publisher, results: Results, format: str, sample_rate: int) -> None:
    """Write the final labels in a further format, in one file or in one for each utterance."""
    dataset, config, name = results.dataset, results.dataset.config, labels_name(format)
    if format == "seg":  # it has the states, not only the phones
        numbered = (
            (cut.position, (cut.id, segmentation_rows(alignment, results.symbols, config)))
            for cut, alignment in dataset.aligned(results.labelling.alignments)
        )
        shift = float(config.clock.frames_to_seconds(1))
        parts = format_seg(Spool(numbered, dataset.scratch).values(), shift)
        with publisher.open(name) as stream:
            stream.writelines(part.encode() for part in parts)
        return
    entry = FORMATS[format]
    assert entry.write is not None
    settings = LabelSettings(SymbolTable(results.symbols), config.clock, sample_rate=sample_rate)
    labels = frame_labels(dataset, results.labelling.alignments)
    batches = (LabelBatch.from_runs([one.runs], [str(one.id)]) for one in labels)
    if Trait.ONE_PER_FILE not in entry.traits:
        with publisher.open(name) as stream:
            entry.write(stream, batches, settings)
        return
    for batch in batches:
        path = utterance_path(Path(name), batch.name(0, 0), entry.suffixes[0])
        with publisher.open(path.as_posix(), or_beside=False) as stream:
            entry.write(stream, [batch], settings)


def publish_features(publisher: Publisher, dataset: Dataset) -> None:
    """Write one pfile of features before CMVN, which the frame labels fit."""
    frontend, width = dataset.config.frontend, len(dataset.config.projection)
    assert frontend is not None

    def by_block() -> Iterator[tuple[int, Matrix]]:
        for block in dataset.blocks:
            cuts = dataset.cuts(block)
            matrices = dataset.features.read(block, [cut.row for cut in cuts])
            yield from zip(
                (cut.position for cut in cuts), map(frontend.view, matrices), strict=True
            )

    with publisher.open(FEATURES) as stream, PfileWriter(stream, width) as writer:
        for features in Spool(by_block(), dataset.scratch).values():
            writer.write(features)
