"""Recognising speech with an aligner's models, and counting the errors."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from rapidfuzz.distance import Levenshtein

from retrellis.alignment.aligner import Aligner
from retrellis.alignment.task import Task
from retrellis.alignment.wording import Wording
from retrellis.corpus.text import lookup_key
from retrellis.formats.arpa import SENTENCE_MARKS, Arpa
from retrellis.hmm.decoder import Search, decode
from retrellis.hmm.ngram import Automaton, make_automaton, word_loop
from retrellis.hmm.phone_graph import NO_WORD, Variant, transcript_graph
from retrellis.hmm.word_network import Edges, WordNetwork, word_network
from retrellis.inference.batcher import Input, Matrix

_TIE_BREAK = 1e-4  # nats


class Weights(NamedTuple):
    language_model: float  # against acoustic scores of scale 1
    insertion_penalty: float  # nats of the language model, for each word


class Errors(NamedTuple):
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    reference: int = 0  # the words that were said

    @classmethod
    def between(cls, said: Sequence[Sequence[str]], found: Sequence[Sequence[str]]) -> Self:
        edits = [
            op.tag for pair in zip(said, found, strict=True) for op in Levenshtein.editops(*pair)
        ]
        return cls(
            edits.count("replace"),
            edits.count("delete"),
            edits.count("insert"),
            sum(map(len, said)),
        )

    @property
    def rate(self) -> float:
        return (self.substitutions + self.deletions + self.insertions) / max(self.reference, 1)


@dataclass(frozen=True)
class Recogniser:
    aligner: Aligner
    words: Sequence[str]
    variants: Sequence[Sequence[Variant]]  # of each word; one without any is never recognised
    network: WordNetwork
    model: Automaton

    @classmethod
    def of_words(
        cls,
        aligner: Aligner,
        wording: Wording,
        words: Sequence[str],
        arpa: Arpa | None,
        counts: Mapping[str, int],
    ) -> Self:
        """`words` are those of `arpa`, or else those to loop over. Of words that sound alike and
        are as likely, the one with the higher count in training wins.
        """
        spec, joining = aligner.spec, wording.joining

        def variants_of(word: str) -> Iterator[Variant]:
            bonus = _TIE_BREAK * math.log1p(counts.get(lookup_key(word), 0))
            for phones, weight in (
                () if word in (*SENTENCE_MARKS, joining.sil_word) else wording.variants(word)
            ):
                if spec.garbage not in phones and set(phones) != {spec.silence}:
                    yield Variant(phones, weight + bonus)

        variants = [list(variants_of(word)) for word in words]
        model = word_loop(len(words))
        if arpa is not None:
            begin, end = (words.index(mark) if mark in words else None for mark in SENTENCE_MARKS)
            orders = [(one.ids, one.log_probs, one.backoffs) for one in arpa.orders]
            model = make_automaton(orders, begin, end)
        pauses = wording.variants(joining.sil_word) if joining.sil_word else None
        return cls._build(aligner, words, variants, model, pauses)

    @classmethod
    def of_phones(cls, aligner: Aligner) -> Self:
        spec, bases = aligner.spec, aligner.tying.bases
        phones = [
            n for n in np.unique(bases[:-1]).tolist() if n not in (spec.silence, spec.garbage)
        ]
        variants = [[Variant([phone])] for phone in phones]
        return cls._build(
            aligner, [spec.phoneset[n] for n in phones], variants, word_loop(len(phones)), None
        )

    @classmethod
    def _build(
        cls,
        aligner: Aligner,
        words: Sequence[str],
        variants: Sequence[Sequence[Variant]],
        model: Automaton,
        needed_pauses: Sequence[Variant] | None,
    ) -> Self:
        spec, states = aligner.spec, aligner.states
        is_optional = spec.joining is None or len(spec.joining.between) > 1
        pause = math.log((is_optional and aligner.habits.pause) or spec.pause_weight)
        pauses = needed_pauses or ([] if spec.silence is None else [Variant([spec.silence], pause)])
        entries = [(NO_WORD, one) for one in pauses]
        entries += [(word, one) for word, own in enumerate(variants) for one in own]
        hidden = None if aligner.tying.has_context and states.cross_word else aligner.tying.unknown
        edges = Edges(*states.outside, hidden, needs_pause=needed_pauses is not None)
        network = word_network(entries, model.log_probs, states.classes, edges)
        return cls(aligner, words, variants, network, model)

    def decode(self, scores: Matrix, weights: Weights, beam: float, max_active: int) -> list[int]:
        scale = 1 / (self.aligner.scale * weights.language_model)
        search = Search(scale, float(weights.insertion_penalty), float(beam), max_active)
        return decode(self.network, self.model, scores, search)

    def task(self, input: Input, found: Sequence[int], speaker: Matrix | None) -> Task:
        """To align what was recognised, for a speaker's map."""
        spec = self.aligner.spec
        silence = spec.garbage if spec.silence is None else spec.silence
        graph = transcript_graph(
            [self.variants[word] for word in found], silence, spec.pause_weight
        )
        return Task(
            input, graph, len(input.features) * spec.clock.shift, speaker=speaker, may_fill=False
        )
