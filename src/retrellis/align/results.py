"""A dataset's final alignments as people see them: in seconds, with verdicts, and by recording."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from retrellis.align.alignment import (
    AlignedWord,
    Alignment,
    phone_intervals,
    word_intervals,
)
from retrellis.align.graph_compiler import GraphCompiler
from retrellis.align.labelling import Labelling
from retrellis.align.sentence_verdicts import judge_sentences, sentence_numbers
from retrellis.align.sentences import with_sentences
from retrellis.align.variations import add_variations
from retrellis.corpus.utterance import AudioSpan, Place, Utterance
from retrellis.corrections.constraints import Correction, Corrections, within
from retrellis.dataset.dataset import Cut, Dataset, Selection
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.lexicon.lexicon import GARBAGE, Lexicon
from retrellis.lexicon.text_normalisation import lookup_key, split_words
from retrellis.lexicon.variation import VariationFinder
from retrellis.spool import Spool

_DIGITS = 12  # of a time that was moved to its place in a recording, and back


class AlignedUtterance(NamedTuple):
    cut: Cut
    utterance: Utterance
    alignment: Alignment

    @property
    def recording(self) -> str:
        """The name of its TextGrid."""
        return self.cut.place.recording if self.cut.place else self.cut.id


@dataclass(frozen=True, eq=False)
class Results:
    dataset: Dataset
    labelling: Labelling
    corrections: Corrections = field(default_factory=Corrections)

    @property
    def symbols(self) -> list[str]:
        """The model's phones, followed by any that the corrections brought."""
        return [*self.dataset.config.phoneset, *self.corrections.new_phones]

    @cached_property
    def lexicon(self) -> Lexicon | None:
        """The dataset's lexicon, with any words that the corrections brought."""
        dataset = self.dataset
        if dataset.lexicon is None:
            return None
        words = {
            word
            for block in dataset.blocks
            for correction in self.corrections.of(block).values()
            for word in correction.words
        }
        return GraphCompiler(dataset.config, dataset.lexicon).with_g2p(words).lexicon

    def by_block(self, selection: Selection | None = None) -> Iterator[AlignedUtterance]:
        """Yield all the utterances, or the selected ones, in the order of the blocks."""
        dataset = self.dataset
        for block in dataset.blocks if selection is None else selection:
            alignments, corrections = self.labelling.alignments[block], self.corrections.of(block)
            utterances = {utterance.id: utterance for utterance in dataset.utterances[block]}
            for cut in dataset.cuts(block, None if selection is None else selection[block]):
                if states := alignments.get(cut.id):
                    text = utterances[cut.id].text or ""
                    alignment = self._convert(cut, text, states, corrections.get(cut.id))
                    source = utterances[cut.id].source
                    if isinstance(source, AudioSpan) and source.praat_clock:
                        alignment = replace(alignment, praat_clock=source.praat_clock)
                    yield AlignedUtterance(cut, utterances[cut.id], alignment)

    def of_block(self, block: str) -> Iterator[AlignedUtterance]:
        return self.by_block({block: {cut.id for cut in self.dataset.cuts(block)}})

    def __iter__(self) -> Iterator[AlignedUtterance]:
        """Yield the utterances in the corpus's order."""
        return iter(self._spool.values())

    def grouped(
        self, group: Callable[[AlignedUtterance], Any], order: Callable[[AlignedUtterance], Any]
    ) -> Iterator[list[AlignedUtterance]]:
        """Yield the utterances in sorted groups, each of which is sorted by `order`."""
        keys = sorted((group(one), order(one), one.cut.position) for one in self)
        for _, members in groupby(keys, itemgetter(0)):
            yield [self._spool[position] for _, _, position in members]

    @cached_property
    def _spool(self) -> Spool[AlignedUtterance]:
        return Spool(((one.cut.position, one) for one in self.by_block()), self.dataset.scratch)

    def _convert(
        self, cut: Cut, text: str, states: StateAlignment, correction: Correction | None
    ) -> Alignment:
        config, lexicon = self.dataset.config, self.dataset.lexicon
        spoken, symbols = correction.words if correction else cut.words or [], self._labels
        labels, oovs = [symbols[phone] for phone in states.phones.tolist()], []
        if lexicon is not None:
            oovs = [
                w for w in dict.fromkeys(spoken) if lookup_key(w) in self.dataset.info.oov_counts
            ]
        tiles = phone_intervals(states, labels, config, cut.duration)
        words = word_intervals(states, tiles, spoken)
        positions = [at for at, _, _ in states.word_spans()]
        if correction is not None:  # a given word keeps its label and times, whatever its phones'
            checked = {word for span in correction.checked for word in within(words, span)}
            given = [AlignedWord(*word, 1.0) for word in correction.given_words]
            placed = [pair for pair in zip(words, positions, strict=True) if pair[0] not in checked]
            placed += zip(given, correction.given_positions, strict=True)
            placed.sort()
            words = [word for word, _ in placed]
            positions = [at for _, at in placed]
        phones = list(compress(tiles, states.phones != config.silence))
        verdicts = judge_sentences(
            self.labelling.thresholds(cut),
            states,
            spoken,
            sentence_numbers(cut, correction),
            len(cut.sentences),
            config,
        )
        alignment = Alignment(
            words, phones, verdicts.utterance, oovs, 0.0, cut.duration, cut.duration
        )
        if cut.place:
            alignment = _place_in_recording(alignment, cut.place)
        is_untranscribed = np.isin(np.arange(len(tiles)), states.untranscribed)
        fillers = compress(alignment.phones, is_untranscribed[states.phones != config.silence])
        untranscribed = [(filler.start, filler.end) for filler in fillers]
        alignment = with_sentences(
            alignment, cut, text, correction, positions, verdicts.sentences, untranscribed
        )
        if lexicon is not None:
            texts: list[tuple[str, ...]] = [(word.label,) for word in words]
            if correction is not None:  # a person's label may have punctuation, or several words
                texts = [tuple(split_words(word.label, lexicon)) for word in words]
            pinned = set[int]()
            if states.is_corrected:
                pinned.update(np.flatnonzero(states.pinned[states.phones != config.silence]))
            add_variations(alignment, self._finder, texts, pinned)
        return alignment

    @cached_property
    def _finder(self) -> VariationFinder:
        dataset = self.dataset
        assert self.lexicon is not None
        return VariationFinder(self.lexicon, dataset.config.phoneset, dataset.info.variant_rules)

    @cached_property
    def _labels(self) -> list[str]:
        return [*self.symbols, GARBAGE]


def _place_in_recording(alignment: Alignment, place: Place) -> Alignment:
    def move(time: float) -> float:
        if time in (0, alignment.duration):
            return place.end if time else place.start
        return min(max(round(place.start + time, _DIGITS), 0), place.duration)

    words = [word._replace(start=move(word.start), end=move(word.end)) for word in alignment.words]
    phones = [one._replace(start=move(one.start), end=move(one.end)) for one in alignment.phones]
    verdict = alignment.verdict
    verdict = verdict._replace(start=move(verdict.start), end=move(verdict.end))
    return Alignment(words, phones, verdict, alignment.oovs, place.start, place.end, place.duration)
