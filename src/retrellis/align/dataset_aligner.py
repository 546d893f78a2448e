"""Force-aligning a dataset, block by block. Commands, rules and the API all align through this."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from retrellis import progress
from retrellis.acoustic_model.model import SAVED_MODEL, AcousticModel, AdaptedModel
from retrellis.acoustic_model.witness import first_fold
from retrellis.align.forced_aligner import force_align
from retrellis.align.graph_compiler import GraphCompiler
from retrellis.align.labelling import BlockStats
from retrellis.align.loose_text import LooseText
from retrellis.align.request import AlignRequest, AlignResult, LabelPrior, PinnedSpan
from retrellis.align.sentence_verdicts import sentence_numbers
from retrellis.align.speaker_adaptation import aligned_pdfs, estimate_fmllr
from retrellis.arrays import Integers, Matrix
from retrellis.corrections.constraints import Correction, Corrections
from retrellis.dataset.dataset import Cut, Dataset, Role, Selection
from retrellis.features.frontend import DetailFeatures
from retrellis.hmm.phone_graph import PhoneGraph, sequence_graph
from retrellis.hmm.state_alignment import BlockAlignments, StateAlignment
from retrellis.parallel import ordered_map


class AlignedBlock(NamedTuple):
    name: str
    alignments: dict[str, StateAlignment]
    stats: BlockStats


def adapt_to_dataset(saved: AcousticModel, dataset: Dataset, threads: int = 1) -> AdaptedModel:
    """Give a saved model the dataset's lexicon, and estimate its speakers' fMLLR if it uses any."""
    lexicon, pron_probs = dataset.lexicon or saved.lexicon, saved.pron_probs
    if lexicon and saved.lexicon and lexicon.entries is not saved.lexicon.entries:
        pron_probs = pron_probs.after_change(saved.lexicon.entries, lexicon.entries)
    lineage = [*saved.lineage, dataset.info.lineage_step, {"step": SAVED_MODEL}]
    model = replace(
        saved, config=dataset.config, lexicon=lexicon, pron_probs=pron_probs, lineage=lineage
    )
    if not model.uses_fmllr:
        return AdaptedModel(model, {})
    aligner = DatasetAligner(AdaptedModel(model, {}), dataset, Corrections())

    def read(block: str, cuts: list[Cut]) -> Iterable[tuple[Cut, AlignRequest]]:
        return zip(cuts, aligner.requests(block, cuts), strict=True)

    def estimate(requests: list[AlignRequest]) -> Matrix | None:
        inputs = [request.input for request in requests]
        return estimate_fmllr(model, inputs, partial(aligned_pdfs, model, requests))

    return AdaptedModel(model, dataset.map_speakers(read, estimate, threads))


class DatasetAligner:
    def __init__(self, adapted: AdaptedModel, dataset: Dataset, corrections: Corrections) -> None:
        self._model, self._fmllr = adapted
        self._dataset, self._corrections, self._config = dataset, corrections, adapted.model.config
        self._compiler = None
        if dataset.lexicon is not None:
            self._compiler = GraphCompiler(
                self._config,
                dataset.lexicon,
                self._model.pron_probs,
                varies=dataset.info.varies,
                variant_rules=dataset.info.variant_rules,
                untrained=np.flatnonzero(~self._model.pdf_map.is_trained).tolist(),
            )

    def align_blocks(
        self,
        blocks: Sequence[str],
        previous: BlockAlignments | None = None,
        threads: int = 1,
        *,
        selection: Selection | None = None,
        done: BlockAlignments | None = None,
    ) -> Iterator[AlignedBlock]:
        """Align these blocks in order, or only the `selection` in them.

        `previous` are the labels that the model was trained on. What this model has aligned
        already, `done`, is passed on as it is, and does not count in the statistics.
        """
        threads = self._model.scoring_threads(threads)

        def align_block(block: str) -> AlignedBlock:
            kept = done[block] if done else {}
            wanted = self._dataset.cuts(block, None if selection is None else selection[block])
            cuts = [cut for cut in wanted if cut.id not in kept]
            if not cuts:
                return AlignedBlock(block, dict(kept), BlockStats())
            old = previous[block] if previous else {}
            block_threads = max(threads // len(blocks), 1)
            requests = self.requests(
                block, cuts, self._locate_turns(block, cuts, old, block_threads)
            )
            if previous is not None:  # then the model's witness may have learnt from these cuts
                folds = map(first_fold, (cut.id for cut in cuts))
                requests = [r._replace(first_fold=f) for r, f in zip(requests, folds, strict=True)]
            results = force_align(self._model, requests, block_threads, tested=True)
            alignments, stats = dict(kept), BlockStats()
            for cut, result in zip(cuts, results, strict=True):
                alignments[cut.id] = result.alignment
                self._count(stats, cut, result, old.get(cut.id))
                progress.advance(progress.ALIGNING, cut.duration)
            return AlignedBlock(block, {cut.id: alignments[cut.id] for cut in wanted}, stats)

        return ordered_map(align_block, blocks, threads)

    def _locate_turns(
        self, block: str, cuts: Sequence[Cut], old: Mapping[str, StateAlignment], threads: int
    ) -> dict[str, StateAlignment]:
        """Find who speaks when in cuts with several speakers, by old labels or a first pass."""
        shared = [cut for cut in cuts if self._dataset.is_normalised_by_turn(cut)]
        located = {cut.id: old[cut.id] for cut in shared if cut.id in old}
        if new := [cut for cut in shared if cut.id not in old]:
            requests = [request._replace(detail=None) for request in self.requests(block, new)]
            for cut, result in zip(new, force_align(self._model, requests, threads), strict=True):
                located[cut.id] = result.alignment
        return located

    def _count(
        self, stats: BlockStats, cut: Cut, result: AlignResult, old: StateAlignment | None
    ) -> None:
        if result.reach is not None:
            stats.bands[cut.id] = result.reach
        if cut.role is Role.TEST:  # the figures steer training
            return
        labels = result.alignment.frame_phones(self._config.clock)
        stats.frames += len(labels)
        stats.score += result.score
        if old is not None:
            stats.compared_frames += len(labels)
            stats.changed_frames += int(np.sum(labels != old.frame_phones(self._config.clock)))
        if cut.role is Role.HELD_OUT and not result.alignment.is_corrected:
            is_known = labels != self._config.garbage
            is_correct = self._model.tree.bases[labels] == result.best_phones
            stats.held_out_frames += int(np.sum(is_known))
            stats.correct_frames += int(np.sum(is_known & is_correct))

    def requests(
        self, block: str, cuts: Sequence[Cut], located: Mapping[str, StateAlignment] | None = None
    ) -> list[AlignRequest]:
        """Read these cuts' features, as `Dataset.inputs` does, and compile their graphs."""
        config, dataset, weight = self._config, self._dataset, self._dataset.labels_weight
        inputs = list(dataset.inputs(block, cuts, located))
        spectra = dataset.features.read_detail(block, [cut.row for cut in cuts])
        if spectra is None or config.frontend is None:
            details = [DetailFeatures(input.features, config.clock, False) for input in inputs]
        else:
            details = [DetailFeatures(one, config.frontend.detail_clock, True) for one in spectra]
        labels, corrections = (
            dataset.labels[block] if dataset.labels else {},
            self._corrections.of(block),
        )
        allows_filler = self._compiler is not None and config.garbage < len(config.phoneset)
        requests = []
        for cut, input, detail in zip(cuts, inputs, details, strict=True):
            given, correction = labels.get(cut.id), corrections.get(cut.id)
            text = None
            graph: PhoneGraph | list[PinnedSpan]
            if correction:
                graph = self._pinned_spans(cut, correction, given)
            elif self._compiler is not None:
                words = cut.words or []
                text = LooseText(
                    self._compiler, words, range(len(words)), sentence_numbers(cut), cut.sentences
                )
                graph = text.graph()
            else:
                graph = sequence_graph(given.phones if given else np.array([config.silence or 0]))
            prior = (
                LabelPrior(given.frame_phones(config.clock), weight) if given and weight else None
            )
            fmllr = self._fmllr.get(cut.speaker)
            requests.append(
                AlignRequest(
                    input,
                    graph,
                    cut.num_samples,
                    detail,
                    prior,
                    fmllr,
                    allows_filler,
                    text=text,
                    scratch=dataset.scratch,
                )
            )
        return requests

    def _pinned_spans(
        self, cut: Cut, correction: Correction, given: StateAlignment | None
    ) -> list[PinnedSpan]:
        words, numbers, spans = correction.words, sentence_numbers(cut, correction), []
        compiler = self._compiler and self._compiler.with_g2p(words)  # a person may type new words
        for constraint in correction.constraints:
            times, text = None, None
            if constraint.kind == "phones":
                graph = sequence_graph(np.array(constraint.phones), np.array(constraint.words))
                times = np.array(constraint.times)
            elif compiler is None:
                assert given is not None
                graph = sequence_graph(self._given_phones(given, constraint.times))
            elif constraint.kind == "words":
                graph = compiler.compile_without_pauses(words, constraint.words)
            else:
                text = LooseText(
                    compiler, words, constraint.words, numbers, cut.sentences, correction.retyped
                )
                graph = text.graph()
            spans.append(PinnedSpan(constraint.times[0], constraint.times[-1], graph, times, text))
        return spans

    def _given_phones(self, given: StateAlignment, span: Sequence[float]) -> Integers:
        """Select the given phones whose middles lie in the span, and at least one."""
        times = self._config.clock.samples_to_seconds(given.boundaries)
        first, stop = np.searchsorted((times[:-1] + times[1:]) / 2, span)
        first = min(first, len(given.phones) - 1)
        return given.phones[first : max(stop, first + 1)]
