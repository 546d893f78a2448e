"""From words to the graph of phones that they may have been."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from retrellis.alignment.habits import Habits
from retrellis.alignment.joining import Choices, Joining, Phones
from retrellis.alignment.spec import Spec, fewest_phones
from retrellis.corpus.lexicon import GARBAGE, Lexicon
from retrellis.corpus.text import lookup_key
from retrellis.hmm.context import split_by_context
from retrellis.hmm.phone_graph import NO_WORD, START, PhoneGraph, Variant, slot_graph, substitute

Slots = list[tuple[int, Choices]]  # a word's position or NO_WORD, and what may be said there


@dataclass(frozen=True, eq=False)
class Wording:
    spec: Spec
    lexicon: Lexicon
    habits: Habits = field(default_factory=Habits)

    @cached_property
    def joining(self) -> Joining:
        assert self.spec.silence is not None, "an experiment with words has a phone for silence"
        return self.spec.joining or Joining.optional(self.spec.phoneset[self.spec.silence])

    def choices(self, word: str) -> Choices:
        """A word whose sound is not known is garbage."""
        known = self.habits.pronunciations.get(lookup_key(word)) or self.lexicon.pronounce(word)
        unknown = [((GARBAGE,) * fewest_phones(word, self.lexicon), 1.0)] if not known else []
        return [(tuple(phones), probability) for phones, probability in known] + unknown

    def numbered(self, choices: Choices) -> list[Variant]:
        numbers, garbage = self.spec.phone_numbers, self.spec.garbage
        return [
            Variant([numbers.get(phone, garbage) for phone in phones], math.log(max(weight, 1e-4)))
            for phones, weight in choices
        ]

    def variants(self, word: str) -> list[Variant]:
        """Of the word alone, whatever its neighbours."""
        return self.numbered(self._within(self.choices(word)))

    def graph(self, words: Sequence[str], positions: Sequence[int] | None = None) -> PhoneGraph:
        """Of all the words, or those at `positions`. Without any, it is silence."""
        joining, positions = self.joining, range(len(words)) if positions is None else positions
        if not positions:
            return slot_graph([(NO_WORD, [Variant([self.spec.silence or 0])])])
        choices = {word: self.choices(word) for word in {words[at] for at in positions}}
        if not joining.across_rules:
            choices = {word: self._within(own) for word, own in choices.items()}
        slots: Slots = [(NO_WORD, joining.front)]
        for at in positions:
            gap = joining.rear if at == positions[-1] else self._pause_after(words[at])
            slots += [(at, choices[words[at]]), (NO_WORD, gap)]
        if joining.across_rules:
            return self._assimilated(slots)
        return slot_graph((at, self.numbered(own)) for at, own in slots)

    def _pause_after(self, word: str) -> Choices:
        between = self.joining.between
        if any(weight != 1 for _, weight in between):
            return between
        odds = self.habits.pauses.get(lookup_key(word), self.habits.pause or self.spec.pause_weight)
        return [(phones, odds if phones else 1.0) for phones, _ in between]

    def _within(self, choices: Choices) -> Choices:
        if not self.joining.within_rules:
            return choices
        forms = (
            (form, weight * share)
            for phones, weight in choices
            for form, share in self.joining.assimilate((), phones, ())
        )
        return sorted(dict(sorted(forms, key=lambda form: form[1])).items())

    def _assimilated(self, slots: Slots) -> PhoneGraph:
        """First each pronunciation is one node, with a copy for each pair of neighbours."""
        units: dict[Phones, int] = {(): 0}

        def number(phones: Phones) -> int:
            return units.setdefault(phones, len(units))

        outline = slot_graph(
            (
                at,
                [
                    one._replace(phones=[number(phones)] if phones else [])
                    for (phones, _), one in zip(own, self.numbered(own), strict=True)
                ],
            )
            for at, own in slots
        )
        (left, right), spelt = self.joining.reach, list(units)
        tails = np.array([number(phones[-left:] if left else ()) for phones in spelt])[
            outline.phones
        ]
        heads = np.array([number(phones[:right]) for phones in spelt])[outline.phones]
        lefts = np.where(outline.sources == START, 0, tails[outline.sources])
        graph, befores, afters = split_by_context(
            outline, lefts, heads[outline.targets], 0 * outline.finals
        )
        spelt = list(units)
        return substitute(
            graph,
            [
                self.numbered(
                    [(spelt[own], 1.0)]
                    if at == NO_WORD
                    else self.joining.assimilate(spelt[before], spelt[own], spelt[after])
                )
                for at, before, own, after in zip(
                    graph.words, befores, graph.phones, afters, strict=True
                )
            ],
        )
