"""The TextGrids and optional exports. Snakemake deletes a rule's outputs, so these are not."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from retrellis.alignment.model_file import load_tying
from retrellis.corpus.lexicon_files import format_unknown_words
from retrellis.corpus.utterance import AudioSpan
from retrellis.experiment.finishing import grids
from retrellis.experiment.finishing.ledger import Publisher
from retrellis.experiment.finishing.outcome import by_recording
from retrellis.experiment.finishing.outputs import OUTPUTS
from retrellis.experiment.iterating.merging import aligned_items, frame_labels
from retrellis.experiment.iterating.spool import Spool
from retrellis.experiment.preparing.corrections import Corrections
from retrellis.experiment.preparing.dataset import Dataset
from retrellis.experiment.preparing.store import read_features
from retrellis.experiment.preparing.units import format_units
from retrellis.experiment.running.job import Job
from retrellis.experiment.settings.naming import ALIGNMENTS, MODEL
from retrellis.experiment.settings.result_names import (
    FEATURES,
    TEXTGRIDS,
    UNITS,
    UNKNOWN_WORDS,
    labels_name,
)
from retrellis.files import digest_bytes, write_json, write_text
from retrellis.formats.batch import LabelBatch
from retrellis.formats.eaf import add_tiers
from retrellis.formats.label_folders import utterance_path
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.labels import FORMATS, Trait
from retrellis.formats.pfile import PfileWriter
from retrellis.formats.spraak.segmentation import format_seg
from retrellis.formats.symbols import SymbolTable
from retrellis.formats.textgrid import format_textgrid


def publish(job: Job) -> None:
    with Publisher(job.layout.ledger) as publisher:
        _Publication(job, publisher).write()
    write_json(job.layout.published, {"written": list(publisher.written), "kept": publisher.kept})


class _Publication:
    def __init__(self, job: Job, publisher: Publisher) -> None:
        self._job, self._config, self._publisher = job, job.config, publisher
        self._dataset, self._results = Dataset(job.plan), job.layout.results
        self._last = job.config.last_iteration()
        self._symbols = Corrections(self._dataset, self._last).symbols

    def write(self) -> None:
        self._grids()
        self._unknown_words()
        self._units()
        for format in sorted(set(self._config.export_labels) - {"ilab"}):
            self._states() if format == "seg" else self._labels(format)
        for name, parts in (
            file
            for one in sorted(set(self._config.outputs))
            for file in OUTPUTS[one](self._dataset)
        ):
            self._text(self._results / name, parts)
        if self._config.export_features:
            self._features()

    def _text(self, path: Path, parts: Iterable[str]) -> None:
        with self._publisher.open(path) as stream:
            stream.writelines(part.encode() for part in parts)

    def _grids(self) -> None:
        for recording in by_recording(self._dataset, self._last):
            path = utterance_path(self._results / TEXTGRIDS, recording[0].recording, ".TextGrid")
            self._text(path, [format_textgrid(grids.textgrid(recording, self._config))])
            place, source = recording[0].item.place, recording[0].utterance.source
            if place and place.transcript and place.transcript.lower().endswith(".eaf"):
                assert isinstance(source, AudioSpan)
                url = os.path.relpath(
                    source.path,
                    (self._job.destination or self._results / TEXTGRIDS)
                    / Path(place.recording).parent,
                )
                tiers = list(grids.our_tiers(recording, self._config))
                with self._publisher.open(path.with_suffix(".eaf")) as stream:
                    stream.write(
                        add_tiers(Path(place.transcript).read_bytes(), tiers, audio_url=url)
                    )

    def _unknown_words(self) -> None:
        """Once the user gives this file back, it is theirs."""
        path, given, lexicon = (
            self._results / UNKNOWN_WORDS,
            self._config.extra_lexicon,
            self._dataset.lexicon,
        )
        if given is not None and given.resolve() == path.resolve():
            self._publisher.disown(UNKNOWN_WORDS)
            path = path.with_stem(f"more_{path.stem}")
        if lexicon is not None and (counts := self._dataset.overview.unknown_words):
            self._text(path, [format_unknown_words(counts, lexicon)])

    def _units(self) -> None:
        spec, wanted = self._dataset.spec, self._config.ph_cd
        tying = load_tying(self._job.layout.file(self._last, MODEL), spec)
        if tying.has_context or wanted:
            text = format_units(tying, spec.phoneset)
            self._text(self._results / UNITS, [text])
            if wanted is not None and "ph_cd" not in self._job.plan.source.digests:
                with self._job.layout.received_units.open(
                    "a"
                ) as record:  # first, in case of a crash
                    record.write(digest_bytes(text.encode()) + "\n")
                write_text(wanted, text)

    def _states(self) -> None:
        spec, size = self._dataset.spec, self._dataset.spec.states_per_phone

        def utterances() -> Iterator[tuple[int, tuple[str, list[tuple[str, int, int]]]]]:
            for item, one in aligned_items(
                self._dataset, self._job.layout.file(self._last, ALIGNMENTS)
            ):
                states = one.by_frame(
                    np.arange(len(one.phones) * size).reshape(-1, size), spec.clock
                )
                present, firsts, lengths = np.unique(states, return_index=True, return_counts=True)
                numbers = present - np.maximum.accumulate(
                    np.where(np.diff(present // size, prepend=-1), present, 0)
                )
                labels = (
                    f"{self._symbols[phone]}#{n}"
                    for phone, n in zip(one.phones[present // size], numbers, strict=True)
                )
                yield (
                    item.position,
                    (item.id, list(zip(labels, firsts.tolist(), lengths.tolist(), strict=True))),
                )

        ordered = Spool(utterances(), self._job.layout.local_scratch).values()
        self._text(
            self._results / labels_name("seg"),
            [format_seg(ordered, float(spec.clock.frames_to_seconds(1)))],
        )

    def _labels(self, format: str) -> None:
        entry, path = FORMATS[format], self._results / labels_name(format)
        assert entry.write is not None
        rate = self._config.labels_sample_rate
        settings = LabelSettings(
            SymbolTable(self._symbols), self._dataset.spec.clock, sample_rate=rate
        )
        labels = frame_labels(self._job, self._dataset, self._last).values()
        batches = (LabelBatch.from_runs([one.runs], [str(one.id)]) for one in labels)
        if Trait.ONE_PER_FILE not in entry.traits:
            with self._publisher.open(path) as stream:
                entry.write(stream, batches, settings)
            return
        for batch in batches:
            with self._publisher.open(
                utterance_path(path, batch.name(0, 0), entry.suffixes[0])
            ) as stream:
                entry.write(stream, [batch], settings)

    def _features(self) -> None:
        dataset, preproc = self._dataset, self._config.preproc
        by_block = (
            (item.position, preproc.view(features))
            for block in dataset.blocks
            for items in [dataset.items(block)]
            for item, features in zip(
                items, read_features(dataset.plan, block, [item.row for item in items]), strict=True
            )
        )
        with (
            self._publisher.open(self._results / FEATURES) as stream,
            PfileWriter(stream, len(dataset.spec.projection)) as writer,
        ):
            for features in Spool(by_block, self._job.layout.local_scratch).values():
                writer.write(features)
