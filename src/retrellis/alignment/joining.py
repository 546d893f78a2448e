"""What comes between words, and how words change beside each other: SPRAAK's `unwind`, resolved."""

from collections.abc import Sequence
from functools import cached_property

from pydantic import BaseModel, ConfigDict

from retrellis.corpus.lexicon import MAX_VARIANTS
from retrellis.formats.spraak.rules import Rule

Phones = tuple[str, ...]
Choices = Sequence[tuple[Phones, float]]  # with their probabilities; one may have no phones


class Joining(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    front: Choices
    between: Choices
    rear: Choices
    context: Phones = ()  # before and after a sentence; by default silence
    cross_word: bool = True  # whether a phone's context reaches into the next word
    within_rules: Sequence[Rule] = ()
    across_rules: Sequence[Rule] = ()
    sil_word: str | None = None  # in recognition, every sentence starts and ends with it

    @classmethod
    def optional(cls, silence: str) -> "Joining":
        choices = [((silence,), 1.0), ((), 1.0)]
        return cls(front=choices, between=choices, rear=choices)

    def fewest_phones(self, num_words: int) -> int:
        """That it adds to a sentence."""
        front, between, rear = (
            min(len(phones) for phones, _ in gap) for gap in (self.front, self.between, self.rear)
        )
        return front + between * max(num_words - 1, 0) + rear

    @cached_property
    def reach(self) -> tuple[int, int]:
        """The phones of the words before and after that a rule can look at."""
        lefts, rights = zip(
            (0, 0), *((len(r.left), len(r.right)) for r in self.across_rules), strict=True
        )
        return max(lefts), max(rights)

    def assimilate(self, before: Phones, word: Phones, after: Phones) -> Choices:
        """What a word may become. Rules see the phones as the lexicon has them, and where several
        start at one phone, the first applies.
        """
        whole, first, stop = before + word + after, len(before), len(before) + len(word)

        def rule_at(at: int, inserts: bool) -> Rule | None:
            for crosses, rules in ((True, self.across_rules), (False, self.within_rules)):
                for rule in (rule for rule in rules if inserts != bool(rule.old)):
                    pattern, start = rule.left + rule.old + rule.right, at - len(rule.left)
                    is_ours = at + len(rule.old) <= stop and not (
                        inserts and at == first and rule.left
                    )
                    is_inside = first <= start and start + len(pattern) <= stop
                    if (
                        is_ours
                        and crosses != is_inside
                        and start >= 0
                        and whole[start : start + len(pattern)] == pattern
                    ):
                        return rule
            return None

        forms: dict[Phones, float] = {(): 1.0}
        at = first
        while at <= stop:
            inserted, changed = rule_at(at, True), rule_at(at, False)
            kept = [(whole[at : min(at + 1, stop)], 1.0)]
            for choices in (
                inserted.new if inserted else [((), 1.0)],
                changed.new if changed else kept,
            ):
                longer = ((old + new, p * q) for old, p in forms.items() for new, q in choices)
                forms = dict(sorted(longer, key=lambda form: form[1])[-MAX_VARIANTS:])
            at += len(changed.old) if changed else 1
        return sorted(form for form in forms.items() if form[0] and form[1]) or [(word, 1.0)]
