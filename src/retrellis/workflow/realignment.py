"""Aligning with a kept model the utterances that have changed, and keeping all the others."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from retrellis.acoustic_model.model import AcousticModel, AdaptedModel
from retrellis.acoustic_model.model_file import load_model
from retrellis.align.dataset_aligner import AlignedBlock, DatasetAligner, adapt_to_dataset
from retrellis.align.labelling import Labelling, judge_alignments, load_alignments
from retrellis.align.results import Results
from retrellis.align.speaker_adaptation import load_fmllr, save_fmllr
from retrellis.corrections.constraints import Corrections
from retrellis.dataset.dataset import CutBlock, Dataset, Role, Selection
from retrellis.errors import RetrellisError, name_some
from retrellis.export.labels import write_ilab
from retrellis.export.names import LABELS, MODEL
from retrellis.export.summary import iteration_summary
from retrellis.files import digest_file, replacing
from retrellis.formats.block_archive import LazyBlocks, write_block_archive
from retrellis.hmm.state_alignment import StateAlignment, pack_alignments
from retrellis.workflow.job import Job
from retrellis.workflow.kept_model import KeptModel
from retrellis.workflow.snapshot import Snapshot, digest_utterances

KEPT_MODEL = "kept model"  # the last step in the lineage of such results


class Realignment:
    """Brings a snapshot's alignments up to date with a dataset."""

    def __init__(
        self, job: Job, kept: KeptModel, dataset: Dataset, corrections: Corrections
    ) -> None:
        self._job, self._kept, self._corrections = job, kept, corrections
        self.snapshot = Snapshot(kept.snapshot)
        self.dataset = _with_trained_roles(dataset, self.snapshot)
        self.entries = digest_utterances(self.dataset, corrections)
        self.changed = defaultdict[str, set[str]](set)  # ids, by block
        for id, entry in self.entries.items():
            old = self.snapshot.entries.get(id)
            if old is None or old.digest != entry.digest:
                self.changed[entry.block].add(id)

    def run(self) -> Results:
        """Write the job's outputs `alignments`, `labels` and `fmllr`."""
        output, dataset = self._job.output, self.dataset
        if self.snapshot.fmllr is None:
            save_fmllr({}, output["fmllr"])
        else:
            with replacing(output["fmllr"]) as stream:
                stream.write(self.snapshot.fmllr)
        aligned, stats = self._align(self.changed, self._corrections), []
        with write_block_archive(output["alignments"]) as archive:
            for block in dataset.blocks:
                new: dict[str, StateAlignment] = {}
                if block in self.changed:
                    _, new, block_stats = next(aligned)
                    stats.append(block_stats)
                ids = (cut.id for cut in dataset.cuts(block))
                joined = {id: new.get(id) or self.snapshot.alignment(id) for id in ids}
                archive.write(block, pack_alignments(joined))
        alignments = load_alignments(output["alignments"])
        with replacing(output["labels"]) as stream:
            write_ilab(stream, dataset, alignments, self._corrections)

        model, record = load_model(self._kept.path, None, with_lexicon=False), self._kept.record
        figures = judge_alignments(dataset, alignments, stats, model)
        if record.standard:  # or one utterance would move the verdicts of the others
            figures["standard"] = record.standard | {"is_failed": figures["health"] == "failed"}
        step = {"step": KEPT_MODEL, "trained_on": "earlier inputs"}
        lineage = [*record.figures["lineage"], dataset.info.lineage_step, step]
        if self._corrections.digest:
            step["corrections"] = self._corrections.digest
        files = {MODEL: record.digest, LABELS: digest_file(output["labels"])}
        summary = iteration_summary(KEPT_MODEL, figures, lineage, files)
        return Results(dataset, Labelling(alignments, summary), self._corrections)

    def without_corrections(self, results: Results) -> Results:
        """Align freely what whole files pin, to show the doubts that they may not have touched."""
        pinned = self._corrections.wholly_pinned()
        alignments = {one.name: one.alignments for one in self._align(pinned, Corrections())}
        return Results(self.dataset, replace(results.labelling, alignments=alignments))

    def count_changes(self) -> dict[str, Any]:
        """Count the utterances that differ from those at the time of training."""
        now, trained = self.entries, self.snapshot.trained
        if trained is None:
            return dict.fromkeys(("changed", "added", "removed"))
        both = now.keys() & trained.keys()
        return {
            "changed": sum(now[id].digest != trained[id].digest for id in both),
            "added": len(now) - len(both),
            "removed": len(trained) - len(both),
        }

    @cached_property
    def model(self) -> AcousticModel:
        """The model with its scorers, which may cost the import of PyTorch."""
        return load_model(self._kept.path, self._job.runtime)

    def _align(self, selection: Selection, corrections: Corrections) -> Iterator[AlignedBlock]:
        if not selection:
            return
        job = self._job
        aligner = DatasetAligner(self._adapt(selection), self.dataset, corrections)
        # With previous labels, though none, each cut is judged by a witness without its own fold.
        yield from aligner.align_blocks(
            list(selection), {} if job.config.trains else None, job.threads, selection=selection
        )

    def _adapt(self, selection: Selection) -> AdaptedModel:
        """Give the model today's lexicon, and fMLLR matrices for speakers who lack one."""
        dataset, path = self.dataset, self._job.output["fmllr"]
        fmllr, unadapted = load_fmllr(path), defaultdict[str, set[str]](set)
        if self.model.uses_fmllr:
            cuts = (cut for block, ids in selection.items() for cut in dataset.cuts(block, ids))
            speakers = {cut.speaker for cut in cuts} - fmllr.keys()
            for block, cut in dataset:
                if cut.speaker in speakers:
                    unadapted[block].add(cut.id)
        model, added = adapt_to_dataset(self.model, _select(dataset, unadapted), self._job.threads)
        fmllr = {**fmllr, **added}
        save_fmllr(fmllr, path)
        return AdaptedModel(replace(model, lineage=self.model.lineage), fmllr)


def _select(dataset: Dataset, selection: Selection) -> Dataset:
    def read(block: str) -> CutBlock:
        return CutBlock(cuts=dataset.cuts(block, selection[block]), cmvn=dataset.blocks[block].cmvn)

    return replace(dataset, blocks=LazyBlocks(selection, read))


def _with_trained_roles(dataset: Dataset, snapshot: Snapshot) -> Dataset:
    """Give each cut the role that it had in training. One that came later has had none."""
    if (trained := snapshot.trained) is None:
        return dataset
    roles = {id: Role(entry.role) for id, entry in trained.items() if entry.role != Role.TEST}
    blocks, heard = {}, []
    for name, block in dataset.blocks.items():
        cuts = []
        for cut in block.cuts:
            role = roles.get(cut.id, Role.OTHER)
            if cut.role is Role.TEST and role is not Role.OTHER:
                heard.append(cut.id)
            cuts.append(cut if cut.role in (role, Role.TEST) else replace(cut, role=role))
        blocks[name] = CutBlock(cuts=cuts, cmvn=block.cmvn)
    if heard:
        problem = f"test_list has utterances that training used: {name_some(sorted(heard))}"
        raise RetrellisError(f"keep_model: {problem}; take them out, or train without keep_model")
    return replace(dataset, blocks=blocks)
