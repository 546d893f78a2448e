"""A recogniser of words or phones, built from an acoustic model and a language model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from retrellis.acoustic_model.model import AcousticModel
from retrellis.align.graph_compiler import GraphCompiler
from retrellis.align.request import AlignRequest
from retrellis.arrays import Matrix
from retrellis.decode.decoder import DecoderOptions, decode
from retrellis.decode.language_model import Automaton, make_automaton, word_loop
from retrellis.decode.lexicon_tree import SentenceContext, WordNetwork, word_network
from retrellis.errors import FormatError
from retrellis.formats.arpa import SENTENCE_MARKS, Arpa, read_arpa
from retrellis.hmm.phone_graph import NO_WORD, Variant, transcript_graph
from retrellis.inference.batcher import ModelInput
from retrellis.lexicon.text_normalisation import lookup_key

MAX_RECOGNISED_WORDS = 20_000
MAX_RECOGNISED_SECONDS = 300  # of one utterance, all of whose frame scores are held

_TIE_BREAK = 1e-4  # nats


def read_language_model(path: Path) -> Arpa:
    """Read an ARPA file, unless it has more words than the decoder is quick for."""
    arpa = read_arpa(path)
    if len(arpa.words) > MAX_RECOGNISED_WORDS:
        problem = f"it has {len(arpa.words)} words, and the limit is {MAX_RECOGNISED_WORDS}"
        advice = "decode with Kaldi, after `retrellis export-kaldi`"
        raise FormatError(path, None, f"{problem}; {advice}")
    return arpa


class LmWeights(NamedTuple):
    language_model: float  # against acoustic scores of scale 1
    insertion_penalty: float  # nats of the language model, for each word


@dataclass(frozen=True)
class Recogniser:
    model: AcousticModel
    words: Sequence[str]
    variants: Sequence[Sequence[Variant]]  # of each word; one without any is never recognised
    language_model: Automaton
    pauses: Sequence[Variant] | None = None  # if a sentence must start and end with one of these

    @classmethod
    def of_words(
        cls,
        model: AcousticModel,
        compiler: GraphCompiler,
        words: Sequence[str],
        arpa: Arpa | None,
        counts: Mapping[str, int],
    ) -> Self:
        """Recognise the words of `arpa`, or without it, any sequence of `words`.

        Of words that sound alike and are as likely, the one with the higher count in training wins.
        """
        config, sil_word = model.config, compiler.phonology.sil_word

        def variants_of(word: str) -> list[Variant]:
            if word in (*SENTENCE_MARKS, sil_word):
                return []
            bonus = _TIE_BREAK * math.log1p(counts.get(lookup_key(word), 0))
            return [
                Variant(phones, weight + bonus)
                for phones, weight in compiler.variants(word)
                if config.garbage not in phones and set(phones) != {config.silence}
            ]

        automaton = word_loop(len(words))
        if arpa is not None:
            begin, end = (words.index(mark) if mark in words else None for mark in SENTENCE_MARKS)
            orders = [(order.ids, order.log_probs, order.backoffs) for order in arpa.orders]
            automaton = make_automaton(orders, begin, end)
        pauses = compiler.variants(sil_word) if sil_word else None
        return cls(model, words, list(map(variants_of, words)), automaton, pauses)

    @classmethod
    def of_phones(cls, model: AcousticModel) -> Self:
        """Recognise any sequence of phones."""
        config, bases = model.config, np.unique(model.tree.bases[:-1]).tolist()
        phones = [phone for phone in bases if phone not in (config.silence, config.garbage)]
        names = [config.phoneset[phone] for phone in phones]
        return cls(model, names, [[Variant([phone])] for phone in phones], word_loop(len(phones)))

    @cached_property
    def network(self) -> WordNetwork:
        model, config, pdf_map = self.model, self.model.config, self.model.pdf_map
        pauses = self.pauses or []
        if not pauses and config.silence is not None:
            is_optional = config.phonology is None or len(config.phonology.between) > 1
            odds = (is_optional and model.pron_probs.pause) or config.pause_weight
            pauses = [Variant([config.silence], math.log(odds))]
        entries = [(NO_WORD, pause) for pause in pauses]
        for word, variants in enumerate(self.variants):
            entries += [(word, variant) for variant in variants]
        hidden = None if model.tree.has_context and pdf_map.cross_word else model.tree.unknown
        context = SentenceContext(*pdf_map.sentence_context, hidden, self.pauses is not None)
        return word_network(entries, self.language_model.log_probs, pdf_map.pdfs, context)

    def decode(self, scores: Matrix, weights: LmWeights, beam: float, max_active: int) -> list[int]:
        scale = 1 / (self.model.total_scale * weights.language_model)
        options = DecoderOptions(scale, float(weights.insertion_penalty), float(beam), max_active)
        return decode(self.network, self.language_model, scores, options)

    def align_request(self, input: ModelInput, hypothesis: Sequence[int]) -> AlignRequest:
        """Ask for the alignment of what was recognised, from which fMLLR can be estimated."""
        config = self.model.config
        silence = config.garbage if config.silence is None else config.silence
        words = [self.variants[word] for word in hypothesis]
        graph = transcript_graph(words, silence, config.pause_weight)
        num_samples = len(input.features) * config.clock.shift
        return AlignRequest(input, graph, num_samples, allows_filler=False)
