"""The TextGrids and optional exports. Snakemake deletes a rule's outputs, so these are not."""

from pathlib import Path

from retrellis.alignment.tiers import make_tiers
from retrellis.experiment.dataset import Dataset
from retrellis.experiment.job import Job
from retrellis.experiment.ledger import Publisher
from retrellis.experiment.merging import aligned_items, frame_labels
from retrellis.experiment.naming import ALIGNMENTS
from retrellis.experiment.result_names import FEATURES, TEXTGRIDS, labels_name
from retrellis.experiment.spool import Spool
from retrellis.experiment.store import read_features
from retrellis.files import write_json
from retrellis.formats.batch import LabelBatch
from retrellis.formats.label_folders import utterance_path
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.labels import FORMATS, Trait
from retrellis.formats.pfile import PfileWriter
from retrellis.formats.symbols import SymbolTable
from retrellis.formats.textgrid import format_textgrid


def publish(job: Job) -> None:
    dataset, results = Dataset(job.plan), job.layout.results
    last = job.config.last_iteration()
    with Publisher(job.layout.ledger) as publisher:
        for item, alignment in aligned_items(dataset, job.layout.file(last, ALIGNMENTS)):
            tiers = make_tiers(alignment, item.words or [], dataset.spec, item.duration)
            with publisher.open(
                utterance_path(results / TEXTGRIDS, item.id, ".TextGrid")
            ) as stream:
                stream.write(format_textgrid(tiers.textgrid()).encode())
        for format in sorted(set(job.config.export_labels) - {"ilab"}):
            _publish_labels(job, dataset, publisher, format)
        if job.config.export_features:
            _publish_features(job, dataset, publisher, results / FEATURES)
    write_json(job.layout.published, {"written": list(publisher.written), "kept": publisher.kept})


def _publish_labels(job: Job, dataset: Dataset, publisher: Publisher, format: str) -> None:
    entry, path = FORMATS[format], job.layout.results / labels_name(format)
    assert entry.write is not None
    symbols, rate = SymbolTable(dataset.spec.phoneset), job.config.labels_sample_rate
    settings = LabelSettings(symbols, dataset.spec.clock, sample_rate=rate)
    labels = frame_labels(job, dataset, job.config.last_iteration()).values()
    batches = (LabelBatch.from_runs([one.runs], [str(one.id)]) for one in labels)
    if Trait.ONE_PER_FILE not in entry.traits:
        with publisher.open(path) as stream:
            entry.write(stream, batches, settings)
        return
    for batch in batches:
        with publisher.open(utterance_path(path, batch.name(0, 0), entry.suffixes[0])) as stream:
            entry.write(stream, [batch], settings)


def _publish_features(job: Job, dataset: Dataset, publisher: Publisher, path: Path) -> None:
    by_block = (
        (item.position, features)
        for block in dataset.blocks
        for items in [dataset.items(block)]
        for item, features in zip(
            items, read_features(job.plan, block, [item.row for item in items]), strict=True
        )
    )
    with publisher.open(path) as stream, PfileWriter(stream, dataset.spec.width) as writer:
        for features in Spool(by_block, job.layout.work).values():
            writer.write(features)
