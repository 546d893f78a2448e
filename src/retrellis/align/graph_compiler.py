"""Compiling a transcript into a graph of phones, with variants and optional silence."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from retrellis.acoustic_model.config import ModelConfig
from retrellis.align.connected_speech import ConnectedSpeech
from retrellis.arrays import Integers
from retrellis.hmm.phone_graph import NO_WORD, START, PhoneGraph, Variant, slot_graph, substitute
from retrellis.hmm.triphones import split_by_context
from retrellis.lexicon.lexicon import GARBAGE, Lexicon
from retrellis.lexicon.phone_groups import stand_in
from retrellis.lexicon.phonological_rules import Choices, Phones, Phonology, without_repeats
from retrellis.lexicon.pron_probs import PronunciationProbs
from retrellis.lexicon.pronouncing import has_telling_case, is_note
from retrellis.lexicon.text_normalisation import lookup_key, may_be_pause, may_be_unsaid
from retrellis.lexicon.variant_rules import Neighbour, VariantRules
from retrellis.phonetics.alphabets import Alphabet, without_positions

_Slots = list[tuple[int, Choices]]  # a word's position or NO_WORD, and what may be said there

# The weights of optional words, against leaving them out. A note such as [noise] must gain more
# than garbage does on a word that fits poorly.
_NOTE_WEIGHT = 1e-4
_PAUSE_WORD_WEIGHT = 0.1
_NOTE_PHONES = 10  # so that a note is too long to stand in for the end of a word


@dataclass(frozen=True, eq=False)
class GraphCompiler:
    config: ModelConfig
    lexicon: Lexicon
    pron_probs: PronunciationProbs = field(default_factory=PronunciationProbs)
    varies: bool = False  # whether a path may drop, swap or add a phone that no rule provides for
    variant_rules: VariantRules = field(default_factory=VariantRules)
    untrained: Sequence[int] = ()  # the phones that the model has never heard

    @cached_property
    def phonology(self) -> Phonology:
        silence = self.config.silence_phone
        assert silence is not None, "a model with words has a phone for silence"
        return self.config.phonology or Phonology.optional_silence(silence)

    @cached_property
    def connected_speech(self) -> ConnectedSpeech:
        """The aligner's own changes. They spare any phone that the user's rules change."""
        phoneset, rules = self.config.phoneset, self.variant_rules.rules
        fixed = {phone for rule in rules for old, _ in rule.changes for phone in old}
        # Letters are no sounds, and a phone with its place in its word must stay in that place.
        if self.lexicon.alphabet is Alphabet.LETTERS or without_positions(phoneset) != [*phoneset]:
            fixed = set(phoneset)
        numbers = [number for number, phone in enumerate(phoneset) if phone in fixed]
        return ConnectedSpeech(self.config, self.pron_probs.variation, numbers, self.untrained)

    def with_g2p(self, words: Iterable[str]) -> Self:
        """Pronounce the words that the lexicon lacks: by its language, and by G2P if allowed."""
        words = set(words)
        lexicon = self.lexicon.with_language(words, speech_phones(self.config))
        return replace(self, lexicon=lexicon.with_g2p(words) if self.config.uses_g2p else lexicon)

    def variants(self, word: str) -> list[Variant]:
        """List a word's pronunciations, whatever its neighbours."""
        listed = self.variant_rules.levelled(self._pronunciations(word))
        return self._numbered(self._apply_word_rules(listed))

    def compile(
        self,
        words: Sequence[str],
        positions: Sequence[int] | None = None,
        uncertain: Container[int] = (),
    ) -> PhoneGraph:
        """Build the graph of all the words, or of those at `positions`. No words are silence.

        A path may leave out the words whose positions are `uncertain`.
        """
        phonology = self.phonology
        crosses_words = phonology.across_rules or any(self.variant_rules.reach)
        if positions is None:
            positions = range(len(words))
        if not positions:
            return slot_graph([(NO_WORD, [Variant([self.config.silence or 0])])])
        optional = {at for at in positions if at in uncertain or self.is_optional(words[at])}
        if len(optional) == len(positions):  # there is no word for them to take time from
            optional = set()
        last = max(at for at in positions if at not in optional)

        @cache
        def choices(word: str, any_case: bool) -> Choices:
            listed = self.variant_rules.levelled(self._pronunciations(word, any_case=any_case))
            return listed if crosses_words else self._apply_word_rules(listed)

        slots: _Slots = [(NO_WORD, phonology.front)]
        for at in positions:
            if at in optional:
                slots.append((at, self._optional_choices(words[at])))
            else:
                gap = phonology.rear if at == last else self._pause_after(words[at])
                slots += [(at, choices(words[at], not has_telling_case(words, at))), (NO_WORD, gap)]
        if crosses_words:
            graph = self._apply_cross_word_rules(slots)
        else:
            graph = slot_graph((at, self._numbered(slot)) for at, slot in slots)
        is_pause = np.isin(graph.words, list(optional)) & (graph.phones == self.config.silence)
        graph = replace(graph, words=np.where(is_pause, NO_WORD, graph.words))
        return self.connected_speech.apply(graph) if self.varies else graph

    def compile_without_pauses(self, words: Sequence[str], positions: Iterable[int]) -> PhoneGraph:
        """Build the graph of the words at `positions`, which fill a span that a person pinned."""
        graph = slot_graph((at, self.variants(words[at])) for at in positions)
        return self.connected_speech.apply(graph) if self.varies else graph

    def _pronunciations(self, word: str, *, any_case: bool = False) -> Choices:
        key = lookup_key(word)
        learnt = None if key in self.lexicon.case_pairs else self.pron_probs.pronunciations.get(key)
        if known := learnt or self.lexicon.pronounce(word, any_case=any_case):
            return [(tuple(phones), probability) for phones, probability in known]
        return [((GARBAGE,) * self.lexicon.min_phones(word), 1.0)]

    def is_optional(self, word: str) -> bool:
        """Tell whether a word may not have been said, so that the sound must decide."""
        if not may_be_pause(word):
            return is_note(word, self.lexicon) or may_be_unsaid(word, self.lexicon)
        silence = self.config.silence_phone
        return all(silence not in phones for phones, _ in self._pronunciations(word))

    def _optional_choices(self, word: str) -> Choices:
        """List an optional word's sounds with the pause after it, so that it can vanish whole."""
        sounds: Choices = [((GARBAGE,) * _NOTE_PHONES, _NOTE_WEIGHT)]
        if not is_note(word, self.lexicon) or may_be_pause(word):
            sounds = [(phones, _PAUSE_WORD_WEIGHT) for phones, _ in self._pronunciations(word)]
        pauses = [(), (self.config.silence_phone or GARBAGE,)]
        return [
            *((phones + pause, weight) for phones, weight in sounds for pause in pauses),
            ((), 1.0),
        ]

    def _numbered(self, choices: Choices) -> list[Variant]:
        ids, phoneset = self.config.phone_ids, self.config.phoneset

        def number(phone: str) -> int:
            if phone in ids:
                return ids[phone]
            return ids[stand_in(phone, phoneset, self.lexicon.alphabet) or GARBAGE]

        return [
            Variant(list(map(number, phones)), math.log(max(weight, 1e-4)))
            for phones, weight in choices
        ]

    def _pause_after(self, word: str) -> Choices:
        between = self.phonology.between
        if any(weight != 1 for _, weight in between):  # the user gave the probabilities
            return between
        usual = self.pron_probs.pause or self.config.pause_weight
        odds = self.pron_probs.pauses.get(lookup_key(word), usual)
        return [(phones, odds if phones else 1.0) for phones, _ in between]

    def _apply_word_rules(self, choices: Choices) -> Choices:
        if not (self.phonology.within_rules or self.variant_rules):
            return choices
        return without_repeats(
            (form, weight * share)
            for phones, weight in choices
            for form, share in self._forms(None, phones, None)
        )

    def _forms(self, before: Neighbour, word: Phones, after: Neighbour) -> Choices:
        """Apply the variant rules to a word, and then the assimilation rules."""
        forms = self.variant_rules.forms(before, word, after)
        if not (self.phonology.within_rules or self.phonology.across_rules):
            return forms
        return without_repeats(
            (form, weight * share)
            for varied, weight in forms
            for form, share in self.phonology.assimilate(before or (), varied, after or ())
        )

    def _apply_cross_word_rules(self, slots: _Slots) -> PhoneGraph:
        """Make each pronunciation one node, copy it for each pair of neighbours, then spell it."""
        units: dict[Phones, int] = {(): 0}

        def unit(phones: Phones) -> int:
            return units.setdefault(phones, len(units))

        def as_units(choices: Choices) -> list[Variant]:
            return [
                variant._replace(phones=[unit(phones)] if phones else [])
                for (phones, _), variant in zip(choices, self._numbered(choices), strict=True)
            ]

        outline = slot_graph((at, as_units(choices)) for at, choices in slots)
        left, right = np.maximum(self.phonology.reach, self.variant_rules.reach).tolist()
        spellings = list(units)
        tails = np.array([unit(phones[-left:] if left else ()) for phones in spellings])
        heads = np.array([unit(phones[:right]) for phones in spellings])
        lefts = np.where(outline.sources == START, 0, tails[outline.phones[outline.sources]])
        rights = heads[outline.phones[outline.targets]]
        if not self.phonology.across_rules:  # neighbours that allow the same changes share a copy
            rules, names = self.variant_rules, list(units)
            lefts = _merged(names, outline.phones[outline.targets], lefts, rules.allowed_by_before)
            rights = _merged(names, outline.phones[outline.sources], rights, rules.allowed_by_after)
        graph, befores, afters = split_by_context(outline, lefts, rights, 0 * outline.finals)

        spellings, variants = list(units), []
        for at, before, word, after in zip(graph.words, befores, graph.phones, afters, strict=True):
            forms: Choices = [(spellings[word], 1.0)]
            if at != NO_WORD:
                forms = self._forms(spellings[before], spellings[word], spellings[after])
            variants.append(self._numbered(forms))
        return substitute(graph, variants)


def _merged(
    spellings: Sequence[Phones],
    words: Integers,
    contexts: Integers,
    effect: Callable[[Phones, Phones], object],
) -> Integers:
    """Replace each arc's context by the first that has the same effect on the arc's word."""
    firsts: dict[object, int] = {}
    return np.array(
        [
            firsts.setdefault((word, effect(spellings[word], spellings[context])), context)
            for word, context in zip(words.tolist(), contexts.tolist(), strict=True)
        ]
    )


def speech_phones(config: ModelConfig) -> list[str]:
    """List a model's phones without silence, garbage and noises."""
    others = config.non_speech_phones
    return [phone for number, phone in enumerate(config.phoneset) if number not in others]
