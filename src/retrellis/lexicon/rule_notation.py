"""Reading variant rules in the phonologists' notation, such as `t -> 0 / s _ #`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from retrellis.characters import compose
from retrellis.findings import Finding, error, note
from retrellis.lexicon.phonological_rules import Phones
from retrellis.lexicon.rule_symbols import RuleSymbols
from retrellis.lexicon.variant_rules import WORD_BOUNDARY, Context, VariantRule

CHECK = "variant rules"
ARROW = re.compile("-+>|[→⟶]")
_NOTHING = ("0", "∅", "Ø")
_TOKEN = re.compile(r"\[[^\]\s]+\]|[{}()/#]|[^\s{}()/#,]+")
_DEFINITION = re.compile(r"([^\W\d][\w-]*)\s*=(?!>)\s*(.*)")
_NAME = re.compile(r"(\w[\w /-]*):\s+(?!-+>|[→⟶])")
_PROBABILITY = re.compile(r"\(\s*(\d*\.?\d+)\s*(%?)\s*\)$")
_EXAMPLE = "a rule looks like `t -> 0 / s _ #`, and a class like `stops = {p t k}`"
_MOST_CHANGES = 5000  # that one rule's sets stand for
_MOST_OPTIONAL = 4  # places on one side


class _Place(NamedTuple):
    """A symbol, or a set of them, with the user's classes written out."""

    symbols: list[str]
    is_set: bool
    is_optional: bool = False


def parse_rules(
    lines: Iterable[tuple[str, str]], symbols: RuleSymbols
) -> tuple[list[VariantRule], list[Finding]]:
    """Read rules and classes. Each line comes after the name of its place, for the findings."""
    rules, findings = list[VariantRule](), list[Finding]()
    for where, typed in lines:
        line = " ".join(compose(typed).split())
        if not line or line.startswith("#"):
            continue
        try:
            if ARROW.search(line):
                rules.append(_parse_rule(line, symbols))
            elif definition := _DEFINITION.fullmatch(line):
                _define(definition[1], definition[2], symbols)
            else:
                raise ValueError(f"it has no arrow: {_EXAMPLE}")
        except ValueError as cause:
            findings.append(error(CHECK, where, f"in `{line}`, {cause}"))
        findings += [note(CHECK, where, text) for text in dict.fromkeys(symbols.notes)]
        symbols.notes.clear()
    return rules, findings


def _define(name: str, text: str, symbols: RuleSymbols) -> None:
    members = [
        symbol for place in _places(_TOKEN.findall(text), symbols) for symbol in place.symbols
    ]
    if not members:
        raise ValueError(f"the class is empty: {_EXAMPLE}")
    symbols.defined[name] = members  # even if one is wrong, or each use would be an error too
    for member in members:
        symbols.matching(member)


def _parse_rule(line: str, symbols: RuleSymbols) -> VariantRule:
    name, probability = None, None
    # A colon may also mark a long phone.
    if (named := _NAME.match(line)) and f"{named[1].split()[-1]}:" not in symbols.phones:
        name, line = named[1].strip(), line[named.end() :]
    if stated := _PROBABILITY.search(line):
        probability, line = float(stated[1]) / (100 if stated[2] else 1), line[: stated.start()]
        if not 0 < probability <= 1:
            raise ValueError("the probability must be above 0, and at most 1")
    old, *rest = (_TOKEN.findall(part) for part in ARROW.split(line))
    if len(rest) > 1 or rest[0].count("/") > 1 or "/" in old:
        raise ValueError(f"there is an arrow or a slash too many: {_EXAMPLE}")
    new, left, right = rest[0], list[str](), list[str]()
    if "/" in new:
        left, right = _split_context(new[new.index("/") + 1 :])
        new = new[: new.index("/")]
    changes = tuple(dict.fromkeys(_changes(_side(old, symbols), _side(new, symbols), symbols)))
    if old[0] in _NOTHING and not (left or right):
        raise ValueError("an insertion needs a context, as in `0 -> t / n _ s`")
    lefts = _contexts(_places(left, symbols)[::-1], symbols)
    rights = _contexts(_places(right, symbols), symbols)
    return VariantRule(name or line.strip(), changes, lefts, rights, probability)


def _split_context(tokens: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split a context at its `_`. That needs spaces only beside a phone such as t_h."""
    if all(token.strip("_") for token in tokens):
        tokens = [part for token in tokens for part in re.split("(_+)", token) if part]
    gaps = [at for at, token in enumerate(tokens) if not token.strip("_")]
    if len(gaps) != 1:
        raise ValueError("the context needs one _ for the place of the change, as in `/ s _ #`")
    return list(tokens[: gaps[0]]), list(tokens[gaps[0] + 1 :])


def _places(tokens: Sequence[str], symbols: RuleSymbols) -> list[_Place]:
    places, rest = [], list(tokens)
    while rest:
        is_optional = rest[0] == "("
        if is_optional:
            del rest[0]
        if rest[:1] == ["{"] and "}" in rest:
            members, rest = rest[1 : rest.index("}")], rest[rest.index("}") + 1 :]
            is_set = True
        else:
            members, rest = rest[:1], rest[1:]
            is_set = any(member in symbols.defined for member in members)
        is_unclosed = is_optional and (not rest or rest.pop(0) != ")")
        if is_unclosed or not members or set(members) & set("{}()"):
            raise ValueError("a bracket is wrong: a set is `{p t k}`, and an optional place `(#)`")
        members = [symbol for name in members for symbol in symbols.defined.get(name, [name])]
        places.append(_Place(members, is_set, is_optional))
    return places


def _side(tokens: Sequence[str], symbols: RuleSymbols) -> list[_Place]:
    """Read what stands on one side of the arrow. Nothing has no places."""
    if not tokens:
        raise ValueError("one side of the arrow is empty; write 0 for nothing")
    if len(tokens) == 1 and tokens[0] in _NOTHING:
        return []
    places = _places(tokens, symbols)
    if any(place.is_optional or {"#", "pause"} & set(place.symbols) for place in places):
        raise ValueError("#, pause and round brackets belong in the context, after the slash")
    return places


def _changes(
    old: Sequence[_Place], new: Sequence[_Place], symbols: RuleSymbols
) -> Iterator[tuple[Phones, Phones]]:
    """Pair old phones with new ones. A set on each side pairs its members in order."""
    if not old and not new:
        raise ValueError("nothing becomes nothing")
    sides = [(old, new)]
    if len(old) == len(new) == 1 and len(old[0].symbols) > 1 and len(new[0].symbols) > 1:
        if len(old[0].symbols) != len(new[0].symbols):
            raise ValueError("the two sets pair their members in order, so they must be as long")
        pairs = zip(old[0].symbols, new[0].symbols, strict=True)
        sides = [([_Place([was], True)], [_Place([now], True)]) for was, now in pairs]
    for was, now in sides:
        matched = [_matching(place, symbols) for place in was]
        if prod(map(len, [*matched, *(place.symbols for place in now)])) > _MOST_CHANGES:
            raise ValueError("its sets make too many changes; move what stays into the context")
        for phones in product(*matched):
            for choice in product(*(place.symbols for place in now)):
                spoken = tuple(symbols.replacing(s, phones) for s in choice if s not in _NOTHING)
                if spoken != phones:
                    yield phones, spoken


def _contexts(outward: Sequence[_Place], symbols: RuleSymbols) -> tuple[Context, ...]:
    """List the contexts that one side stands for, with and without each optional place."""
    if sum(place.symbols == ["#"] for place in outward) > 1:
        raise ValueError("a context reaches only into the next word; `# pause` is a pause")
    if sum(place.is_optional for place in outward) > _MOST_OPTIONAL:
        raise ValueError(f"at most {_MOST_OPTIONAL} places on one side may be in round brackets")
    choices, has_boundary = list[list[Context]](), False
    for place in outward:
        if "pause" in place.symbols and not has_boundary:
            raise ValueError("a pause lies beyond a word boundary, as in `_ # pause`")
        phones = _matching(place, symbols, prefers_class=not place.is_set)
        has_boundary |= WORD_BOUNDARY in phones
        choices.append([(phones,), ()] if place.is_optional else [(phones,)])
    return tuple(sum(parts, ()) for parts in product(*choices))


def _matching(place: _Place, symbols: RuleSymbols, *, prefers_class: bool = False) -> Phones:
    found = (symbols.matching(symbol, prefers_class=prefers_class) for symbol in place.symbols)
    return tuple(dict.fromkeys(phone for phones in found for phone in phones))
