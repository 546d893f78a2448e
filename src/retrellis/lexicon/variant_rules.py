"""A user's variant rules: where they apply in a word, and what the word may then become.

Like assimilation rules, they all see the phones as the lexicon has them. Unlike those, they know
word boundaries, and all that apply at one place compete.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from retrellis.lexicon.lexicon import MAX_VARIANTS
from retrellis.lexicon.phonological_rules import Choices, Phones, without_repeats

WORD_BOUNDARY, PAUSE = "word boundary", "a pause"  # in a context; no phone's name has a space
Context = tuple[Phones, ...]  # the phones that each place may hold, from the changed phones outward
Neighbour = Phones | None  # a word's phones; none for a pause, and None if they may be any


class VariantRule(NamedTuple):
    """Between one of `lefts` and one of `rights`, each change's first phones may be its second."""

    name: str
    changes: tuple[tuple[Phones, Phones], ...]
    lefts: tuple[Context, ...]
    rights: tuple[Context, ...]
    probability: float | None  # None for as likely as no change


class RuleMatch(NamedTuple):
    """A rule may put `new` in place of a word's phones from `start` to `stop`."""

    start: int
    stop: int
    new: Phones
    rule: VariantRule


class _Candidate(NamedTuple):
    """A match inside a word, with what it needs of each neighbour: any one of these contexts."""

    match: RuleMatch
    befores: list[Context]
    afters: list[Context]


class VariantRules(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    rules: Sequence[VariantRule] = ()
    silence: str = ""  # the phone that is a pause

    def __bool__(self) -> bool:
        return bool(self.rules)

    def new_phones(self) -> set[str]:
        """Collect the phones that the rules bring in."""
        return {phone for rule in self.rules for _, new in rule.changes for phone in new}

    @cached_property
    def reach(self) -> tuple[int, int]:
        """How many phones of the word before, and of the word after, a rule can look at."""
        lefts = (context for rule in self.rules for context in rule.lefts)
        rights = (context for rule in self.rules for context in rule.rights)
        return max(map(_reach, lefts), default=0), max(map(_reach, rights), default=0)

    def allowed_by_before(self, word: Phones, before: Neighbour) -> tuple[bool, ...]:
        """Tell, for each change that a word itself allows, whether the word before does."""
        outward = before and before[::-1]
        return tuple(self._allows(outward, found.befores) for found in self._candidates(word))

    def allowed_by_after(self, word: Phones, after: Neighbour) -> tuple[bool, ...]:
        """Tell, for each change that a word itself allows, whether the word after does."""
        return tuple(self._allows(after, found.afters) for found in self._candidates(word))

    def matches(self, before: Neighbour, word: Phones, after: Neighbour) -> list[RuleMatch]:
        """List the changes that the rules allow in a word between these neighbours."""
        sides = self.allowed_by_before(word, before), self.allowed_by_after(word, after)
        judged = zip(self._candidates(word), *sides, strict=True)
        return [found.match for found, by_before, by_after in judged if by_before and by_after]

    def forms(self, before: Neighbour, word: Phones, after: Neighbour) -> Choices:
        """List what a word may become between these neighbours. The likeliest has weight 1."""
        forms = _forms(word, self.matches(before, word, after))
        if before is None or after is None:  # a rule that needs a neighbour may then not apply
            return without_repeats([*forms, *self._forms_anywhere(word)])
        return forms

    def levelled(self, listed: Choices) -> Choices:
        """Give pronunciations equal weights where a rule makes one from another.

        The lexicon's probabilities would bias the contest. One that a rule makes between any
        neighbours is left to that rule.
        """
        if not self.rules or len(listed) < 2:
            return listed
        weights = dict(listed)
        for word in list(weights):
            if word not in weights:
                continue
            always = dict(self._forms_anywhere(word))
            for form, _ in self.forms(None, word, None):
                if form != word and form in weights:
                    weights[word] = weights[form] = max(weights[word], weights[form])
                    if form in always:
                        del weights[form]
        return list(weights.items())

    def _forms_anywhere(self, word: Phones) -> Choices:
        found = self._candidates(word)
        return _forms(word, [one.match for one in found if () in one.befores and () in one.afters])

    def _allows(self, outward: Neighbour, contexts: Iterable[Context]) -> bool:
        if outward is None:
            return True
        phones = outward if outward and outward[0] != self.silence else (PAUSE,)
        return any(len(context) <= len(phones) and _fits(phones, context) for context in contexts)

    def _candidates(self, word: Phones) -> list[_Candidate]:
        if word not in self._found:
            self._found[word] = list(self._find(word))
        return self._found[word]

    def _find(self, word: Phones) -> Iterator[_Candidate]:
        for start in range(len(word) + 1):
            for first in dict.fromkeys([(), word[start : start + 1]]):
                for old, new, rule in self._changes.get(first, ()):
                    stop = start + len(old)
                    if word[start:stop] != old:
                        continue
                    befores = _beyond(word[:start][::-1], rule.lefts)
                    afters = _beyond(word[stop:], rule.rights)
                    if befores and afters:
                        yield _Candidate(RuleMatch(start, stop, new, rule), befores, afters)

    @cached_property
    def _found(self) -> dict[Phones, list[_Candidate]]:
        return {}

    @cached_property
    def _changes(self) -> dict[Phones, list[tuple[Phones, Phones, VariantRule]]]:
        """The changes, by the first phone that they replace. Insertions are under none."""
        changes = defaultdict(list)
        for rule in self.rules:
            for old, new in rule.changes:
                changes[old[:1]].append((old, new, rule))
        return changes


def _reach(context: Context) -> int:
    """Count the places of a context that may lie beyond a word boundary."""
    boundaries = (at for at, place in enumerate(context) if WORD_BOUNDARY in place)
    return len(context) - 1 - next(boundaries, len(context) - 1)


def _fits(phones: Phones, context: Context) -> bool:
    return all(phone in place for phone, place in zip(phones, context, strict=False))


def _beyond(outward: Phones, contexts: Iterable[Context]) -> list[Context]:
    """Give what is left of each context that fits the rest of a word and its boundary."""
    inside = (*outward, WORD_BOUNDARY)
    return [context[len(inside) :] for context in contexts if _fits(inside, context)]


def _forms(word: Phones, matches: Sequence[RuleMatch]) -> Choices:
    """Combine the changes. Of too many forms, the likeliest with the fewest changes are kept."""
    if not matches:
        return [(word, 1.0)]
    # By the number of the word's phones that they have used: weight, changes and phones.
    reached = defaultdict[int, list[tuple[float, int, Phones]]](list, {0: [(1.0, 0, ())]})
    for at in range(len(word) + 1):
        here = [match for match in matches if match.start == at]
        insertions = [match for match in here if match.stop == at]
        changes = [match for match in here if match.stop > at]
        forms = [
            (weight * share, count + bool(match), phones + (match.new if match else ()))
            for weight, count, phones in reached[at]
            for match, share in _shares(insertions)
        ]
        forms = sorted(forms, key=lambda form: (-form[0], *form[1:]))[:MAX_VARIANTS]
        for match, share in _shares(changes):
            new, stop = (match.new, match.stop) if match else (word[at : at + 1], at + 1)
            reached[stop] += [(p * share, n + bool(match), phones + new) for p, n, phones in forms]
    finished = reached[len(word) + 1]
    return without_repeats((phones, p) for p, _, phones in finished if phones) or [(word, 1.0)]


def _shares(rivals: Sequence[RuleMatch]) -> list[tuple[RuleMatch | None, float]]:
    """Weigh the changes at one place, and None for no change, so that the likeliest has 1.

    Those without a probability share equally what the others leave.
    """
    stated = [(match, match.rule.probability) for match in rivals if match.rule.probability]
    others = [None, *(match for match in rivals if not match.rule.probability)]
    left = round(1 - sum(probability for _, probability in stated), 9)
    shares: list[tuple[RuleMatch | None, float]] = [*stated]
    if left > 0:
        shares += [(match, left / len(others)) for match in others]
    most = max(share for _, share in shares)
    return [(match, share / most) for match, share in shares]
