"""How a word's aligned phones differ from the lexicon's, found by an edit alignment."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice, product
from typing import NamedTuple

from retrellis.lexicon.lexicon import GARBAGE, MAX_VARIANTS, Lexicon
from retrellis.lexicon.phone_groups import stand_in
from retrellis.lexicon.phonological_rules import Phones
from retrellis.lexicon.variant_rules import Neighbour, RuleMatch, VariantRules
from retrellis.phonetics.manners import Manner, PhoneSounds

DROPPED, SWAPPED, ADDED = "dropped", "swapped", "added"  # where no rule accounts for it
KEPT = "kept"  # where a rule could have applied, and nothing changed
_SEPARATOR = "; "
# Costs are whole numbers, so that ties are exact. Applying a rule costs 1.
_GAP_COST = 1000  # of dropping or adding a phone
# Within one of the groups below; within a manner; between consonants; a vowel and a consonant.
_SWAP_COSTS = (500, 700, 1000, 1500)
_LIKE_SOUNDS = ("pbm", "tdnɾ", "kɡŋ", "fv", "θð", "sz", "ʃʒ", "əɪʌ")
_RULE_COSTS = 100  # a word's rules cost less than this together
_CACHED_TOKENS = 2**17


class Variation(NamedTuple):
    """A place in a word where its phones differ from the lexicon's, or where a rule lets them.

    Attributes:
        canonical: The lexicon's phones there; none for an insertion.
        spoken: The aligned phones there; none for a deletion.
        variant: The name of the rule that applied, or `kept`, `dropped`, `swapped` or `added`.
        rules: The names of the rules that could have applied there, with `; ` between them.
        canonical_index: How many of the word's canonical phones come before the place.
        spoken_index: How many of the word's aligned phones come before the place.
    """

    canonical: Phones
    spoken: Phones
    variant: str
    rules: str
    canonical_index: int
    spoken_index: int


class Realisation(NamedTuple):
    """A word's aligned phones, beside the pronunciation that is nearest to them."""

    canonical: Phones  # none if the word has no pronunciation
    spoken: Phones  # under their own names, in place of those of the model's stand-ins
    variations: tuple[Variation, ...] = ()
    num_edits: int = 0  # the phones that were dropped, swapped or added by no rule


class _Step(NamedTuple):
    start: int  # among the canonical phones
    stop: int
    at: int  # among the aligned phones
    spoken: Phones
    variant: str
    cost: int


def join_names(names: Iterable[str]) -> str:
    return _SEPARATOR.join(filter(None, names))


class VariationFinder:
    """Compares aligned phones with a lexicon. `phoneset` is that of the model which aligned."""

    def __init__(
        self, lexicon: Lexicon, phoneset: tuple[str, ...], rules: VariantRules | None = None
    ) -> None:
        self._lexicon, self._phoneset = lexicon, phoneset
        self.rules = VariantRules() if rules is None else rules
        self.find = lru_cache(_CACHED_TOKENS)(self._find)
        self._swap_cost, self._stand_in = cache(self._cost_of_swap), cache(self._find_stand_in)

    def _find(
        self, words: Phones, aligned: Phones, before: Neighbour = None, after: Neighbour = None
    ) -> Realisation:
        """Compare the phones of a word, or of several in one interval, with its pronunciations.

        If a rule makes one pronunciation from another, a token of it counts as the rule's.
        """
        listed = self._pronunciations(words)
        if not listed or not aligned:
            return Realisation(listed[0] if listed else (), aligned)
        if not self.rules:
            if aligned in listed:
                return Realisation(aligned, aligned)
            listed = [one for one in listed if self._as_scored(one) == aligned][:1] or listed
        choices = {one: self.rules.matches(before, one, after) for one in listed}
        canonical, steps = self._nearest(choices, aligned)
        return Realisation(
            canonical,
            tuple(phone for step in steps for phone in step.spoken),
            _variations(canonical, steps, choices[canonical]),
            sum(step.cost >= _RULE_COSTS for step in steps),
        )

    def _nearest(
        self, choices: Mapping[Phones, list[RuleMatch]], aligned: Phones
    ) -> tuple[Phones, list[_Step]]:
        ranked = []
        for place, (canonical, matches) in enumerate(choices.items()):
            steps = self._align(canonical, aligned, matches)
            edit_costs, num_rules = divmod(sum(step.cost for step in steps), _RULE_COSTS)
            rank = edit_costs, -num_rules, canonical != aligned, -len(matches), place
            ranked.append((rank, canonical, steps))
        return min(ranked)[1:]

    def _pronunciations(self, words: Phones) -> list[Phones]:
        """List pronunciations without their silences, the likeliest first. Noise has none."""
        choices = []
        for word in words:
            variants = sorted(self._lexicon.pronounce(word, any_case=True), key=lambda v: -v[1])
            spoken = (tuple(p for p in phones if p != self.rules.silence) for phones, _ in variants)
            choices.append([phones for phones in spoken if set(phones) - {GARBAGE}])
        return [sum(parts, ()) for parts in islice(product(*choices), MAX_VARIANTS)]

    def _align(self, canonical: Phones, aligned: Phones, matches: list[RuleMatch]) -> list[_Step]:
        """Find the cheapest steps from the canonical phones to the aligned ones."""
        if self._as_scored(canonical) == aligned:
            return [self._kept(canonical, at, at) for at in range(len(aligned))]
        # By the numbers of canonical and of aligned phones that they use: a cost, and the steps.
        best: dict[tuple[int, int], tuple[int, list[_Step]]] = {(0, 0): (0, [])}
        for start, at in product(range(len(canonical) + 1), range(len(aligned) + 1)):
            cost, steps = best[start, at]
            for step in self._steps(canonical, start, aligned, at, matches):
                end = step.stop, at + len(step.spoken)
                if end not in best or cost + step.cost < best[end][0]:
                    best[end] = cost + step.cost, [*steps, step]
        return best[len(canonical), len(aligned)][1]

    def _steps(
        self, canonical: Phones, start: int, aligned: Phones, at: int, matches: list[RuleMatch]
    ) -> Iterator[_Step]:
        for first, stop, new, rule in matches:
            if first == start and aligned[at : at + len(new)] in (new, self._as_scored(new)):
                yield _Step(start, stop, at, new, rule.name, 1)
        heard = aligned[at : at + 1]
        if heard:
            yield _Step(start, start, at, heard, ADDED, _GAP_COST)
        if start == len(canonical):
            return
        yield _Step(start, start + 1, at, (), DROPPED, _GAP_COST)
        if heard == (canonical[start],):
            yield _Step(start, start + 1, at, heard, KEPT, 0)
        elif heard == (self._stand_in(canonical[start]),):
            yield self._kept(canonical, start, at)
        elif heard:
            cost = self._swap_cost(canonical[start], heard[0])
            if any(
                match.start == start for match in matches
            ):  # or a rule would get half the credit
                cost = min(cost, _GAP_COST)
            yield _Step(start, start + 1, at, heard, SWAPPED, cost)

    def _kept(self, canonical: Phones, start: int, at: int) -> _Step:
        phone = GARBAGE if self._stand_in(canonical[start]) == GARBAGE else canonical[start]
        return _Step(start, start + 1, at, (phone,), KEPT, 0)

    def _as_scored(self, phones: Phones) -> Phones:
        return tuple(map(self._stand_in, phones))

    def _find_stand_in(self, phone: str) -> str:
        return stand_in(phone, self._phoneset, self._lexicon.alphabet) or GARBAGE

    def _cost_of_swap(self, old: str, new: str) -> int:
        sounds = [
            self._sounds.get(phone, ("", Manner.OTHER)) for phone in (self._stand_in(old), new)
        ]
        letters, manners = {ipa[:1] for ipa, _ in sounds}, {manner for _, manner in sounds}
        alike, same_manner, consonants, unlike = _SWAP_COSTS
        if any(letters <= set(group) for group in _LIKE_SOUNDS):
            return alike
        if len(manners) == 1:
            return same_manner
        return unlike if Manner.VOWEL in manners else consonants

    @cached_property
    def _sounds(self) -> dict[str, tuple[str, int]]:
        ipa, manners = PhoneSounds.read(self._phoneset, None)
        return {phone: (ipa[at], manners[at]) for at, phone in enumerate(self._phoneset)}


def _variations(
    canonical: Phones, steps: Sequence[_Step], matches: Sequence[RuleMatch]
) -> tuple[Variation, ...]:
    """Describe each place where rules could apply, and each change outside those places."""
    sites = defaultdict[tuple[int, int], list[str]](list)
    for match in matches:
        sites[match.start, match.stop].append(match.rule.name)
    variations, described = [], set[_Step]()
    for (start, stop), names in sites.items():
        inside = [step for step in steps if _overlaps(step, start, stop)]
        described.update(inside)
        spoken = tuple(phone for step in inside for phone in step.spoken)
        changes = [step.variant for step in inside if step.variant != KEPT]
        at = inside[0].at if inside else sum(len(one.spoken) for one in steps if one.stop <= start)
        variant, rules = join_names(changes) or KEPT, join_names(dict.fromkeys(names))
        variations.append(Variation(canonical[start:stop], spoken, variant, rules, start, at))
    for step in steps:
        if step.variant != KEPT and step not in described:
            old = canonical[step.start : step.stop]
            variations.append(Variation(old, step.spoken, step.variant, "", step.start, step.at))
    return tuple(sorted(variations, key=lambda one: (one.canonical_index, len(one.canonical))))


def _overlaps(step: _Step, start: int, stop: int) -> bool:
    """Tell whether a step lies in a span of the canonical phones, or inserts in an empty one."""
    if start == stop:
        return step.start == step.stop == start
    return step.start < stop and step.stop > start
