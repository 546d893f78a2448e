"""Counting how a corpus's speakers say each word, and where they pause."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from retrellis.acoustic_model.config import ModelConfig
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.lexicon.lexicon import MAX_VARIANTS, Lexicon
from retrellis.lexicon.phonological_rules import Phones
from retrellis.lexicon.pron_probs import PronunciationProbs
from retrellis.lexicon.text_normalisation import lookup_key
from retrellis.lexicon.variant_rules import VariantRules
from retrellis.lexicon.variation import VariationFinder

_PAUSE_PRIOR = 5.0  # occurrences of a word, at the share of pauses after all words
_USUAL_EDITS = 2  # phones that the aligner may well change in a word, or half of a longer one's


class PronunciationCounts:
    """Counts of each word's pronunciations and of the pauses after it, by lookup key."""

    def __init__(
        self,
        config: ModelConfig,
        lexicon: Lexicon,
        rules: VariantRules | None = None,
        *,
        varies: bool = False,
    ) -> None:
        """`rules` and `varies` say how the aligner itself may depart from the lexicon."""
        self._config, self._lexicon, self._varies = config, lexicon, varies
        self._finder = VariationFinder(lexicon, config.phoneset, rules)
        self._spoken = defaultdict[str, Counter[Phones]](Counter)
        self._pinned = defaultdict[str, set[Phones]](set)
        self._spellings: dict[str, str] = {}
        self._followed, self._paused = Counter[str](), Counter[str]()

    def add(self, alignment: StateAlignment, words: Sequence[str]) -> None:
        config, spans = self._config, alignment.word_spans()
        for (position, _, stop), (_, next_start, _) in pairwise(spans):
            key = lookup_key(words[position])
            self._followed[key] += 1
            self._paused[key] += next_start > stop
        for position, first, stop in spans:
            key, phones = lookup_key(words[position]), alignment.phones[first:stop].tolist()
            if config.garbage in phones or max(phones) >= len(config.phoneset):
                continue
            spoken = tuple(config.phoneset[phone] for phone in phones)
            self._spellings[key] = words[position]
            self._spoken[key][spoken] += 1
            is_pinned = alignment.is_corrected and alignment.pinned[first:stop].all()
            if is_pinned and self._is_persons(words[position], spoken):
                self._pinned[key].add(spoken)

    def _is_persons(self, word: str, pinned: Phones) -> bool:
        """Tell whether pinned phones must be a person's, and no variant that the aligner left."""
        canonical, _, _, num_edits = self._finder.find((word,), pinned)
        if not canonical:
            return True
        return num_edits > (max(_USUAL_EDITS, len(canonical) / 2) if self._varies else 0)

    def estimate(self, *, probabilities: bool) -> PronunciationProbs:
        """Estimate the probabilities, or without `probabilities`, keep only corrected variants."""
        learnt = PronunciationProbs()
        for key in sorted(self._spoken if probabilities else self._pinned):
            weights = dict.fromkeys(sorted(self._pinned[key]), 1.0)
            for phones, weight in self._lexicon.pronounce(self._spellings[key]):
                weights[tuple(phones)] = weight
            if probabilities:
                for spoken, count in self._spoken[key].items():
                    nearest = spoken
                    if spoken not in weights:
                        nearest = self._finder.find((self._spellings[key],), spoken).canonical
                    if nearest in weights:
                        weights[nearest] += count
            ranked = sorted(weights, key=lambda phones: (-weights[phones], phones))[:MAX_VARIANTS]
            if len(ranked) > 1 or self._pinned[key]:
                scaled = ((phones, weights[phones] / weights[ranked[0]]) for phones in ranked)
                learnt.pronunciations[key] = sorted(scaled)
        if probabilities:
            usual = self._config.pause_weight / (1 + self._config.pause_weight)
            share = (self._paused.total() + 2 * usual) / (self._followed.total() + 2)
            learnt.pause = share / (1 - share)
            for key, count in sorted(self._followed.items()):
                paused = self._paused[key] + _PAUSE_PRIOR * share
                learnt.pauses[key] = paused / (count + _PAUSE_PRIOR - paused)
        return learnt
