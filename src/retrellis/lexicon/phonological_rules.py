"""Optional silence between words, and assimilation rules within and across words."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from retrellis.lexicon.lexicon import MAX_VARIANTS

Phones = tuple[str, ...]
Choices = Sequence[tuple[Phones, float]]  # with their probabilities; a choice may have no phones


def without_repeats(choices: Iterable[tuple[Phones, float]]) -> Choices:
    """Sort choices by their phones. A repeat keeps its highest weight."""
    return sorted(dict(sorted(choices, key=itemgetter(1))).items())


class AssimilationRule(NamedTuple):
    """Between the phones `left` and `right`, the phones `old` become one of `new`."""

    left: Phones
    old: Phones  # empty for an insertion
    right: Phones
    new: tuple[tuple[Phones, float], ...]
    flags: str  # by which the user selects rules


class Phonology(BaseModel):
    """The rules by which words join into a sentence. Models store these fields by name."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    front: Choices
    between: Choices
    rear: Choices
    context: Phones = ()  # before and after a sentence; by default silence
    cross_word: bool = True  # whether a triphone's context reaches into the next word
    within_rules: Sequence[AssimilationRule] = ()
    across_rules: Sequence[AssimilationRule] = ()
    sil_word: str | None = None  # in recognition, every sentence starts and ends with it

    @classmethod
    def optional_silence(cls, silence: str) -> Self:
        choices = [((silence,), 1.0), ((), 1.0)]
        return cls(front=choices, between=choices, rear=choices)

    def min_phones(self, num_words: int) -> int:
        """Count the fewest phones that must come around and between so many words."""
        front, between, rear = (
            min(len(phones) for phones, _ in gap) for gap in (self.front, self.between, self.rear)
        )
        return front + between * max(num_words - 1, 0) + rear

    @cached_property
    def reach(self) -> tuple[int, int]:
        """How many phones of the word before, and of the word after, a rule can look at."""
        left = max((len(rule.left) for rule in self.across_rules), default=0)
        return left, max((len(rule.right) for rule in self.across_rules), default=0)

    def assimilate(self, before: Phones, word: Phones, after: Phones) -> Choices:
        """List what a word may become between these neighbours.

        Rules see the phones as the lexicon has them. Where several start at one phone, the first
        applies.
        """
        phones, first, stop = before + word + after, len(before), len(before) + len(word)

        def rule_at(at: int, inserts: bool) -> AssimilationRule | None:
            for crosses, rules in ((True, self.across_rules), (False, self.within_rules)):
                for rule in rules:
                    pattern, start = rule.left + rule.old + rule.right, at - len(rule.left)
                    if inserts == bool(rule.old) or at + len(rule.old) > stop or start < 0:
                        continue
                    if inserts and at == first and rule.left:  # the word before inserts it
                        continue
                    is_inside = first <= start and start + len(pattern) <= stop
                    if crosses != is_inside and phones[start : start + len(pattern)] == pattern:
                        return rule
            return None

        forms: dict[Phones, float] = {(): 1.0}
        at = first
        while at <= stop:
            insertion, change = rule_at(at, inserts=True), rule_at(at, inserts=False)
            inserted = insertion.new if insertion else [((), 1.0)]
            spoken = change.new if change else [(phones[at : min(at + 1, stop)], 1.0)]
            for choices in (inserted, spoken):
                longer = ((old + new, p * q) for old, p in forms.items() for new, q in choices)
                forms = dict(sorted(longer, key=itemgetter(1))[-MAX_VARIANTS:])
            at += len(change.old) if change else 1
        return sorted(form for form in forms.items() if form[0] and form[1]) or [(word, 1.0)]
