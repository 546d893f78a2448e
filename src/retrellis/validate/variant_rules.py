"""Reading the setting `variant_rules`, and checking its rules against the phones."""

from collections.abc import Collection, Iterator
from pathlib import Path

from retrellis.acoustic_model.config import ModelConfig
from retrellis.align.graph_compiler import speech_phones
from retrellis.dataset.settings import DataSettings
from retrellis.errors import RetrellisError
from retrellis.files import read_text
from retrellis.findings import Finding, error, file_error, note
from retrellis.lexicon.lexicon import Lexicon
from retrellis.lexicon.phone_groups import find_variant, stand_in
from retrellis.lexicon.rule_notation import CHECK, parse_rules
from retrellis.lexicon.rule_symbols import RuleSymbols
from retrellis.lexicon.variant_rules import VariantRule
from retrellis.phonetics.alphabets import SPARE_PREFIX, Alphabet, is_speech_phone


def read_variant_rules(
    settings: DataSettings, lexicon: Lexicon, spoken: Collection[str], saved: ModelConfig | None
) -> tuple[list[VariantRule], list[Finding]]:
    """Read the rules, which may name the words' phones and those of a saved model."""
    given = settings.variant_rules or ()
    if isinstance(given, Path):
        try:
            typed = read_text(given).splitlines()
        except (RetrellisError, OSError) as cause:
            return [], [file_error(CHECK, given, cause)]
        lines = [(f"{given}, line {number}", line) for number, line in enumerate(typed, 1)]
    else:
        lines = [(f"variant_rules, entry {number}", line) for number, line in enumerate(given, 1)]
    phones = {*spoken, *lexicon.phones(), *(speech_phones(saved) if saved else ())}
    phones = {one for one in phones if is_speech_phone(one) and not one.startswith(SPARE_PREFIX)}
    if not phones:  # then another check has more to say
        return [], []
    rules, findings = parse_rules(lines, RuleSymbols(phones, lexicon.alphabet))
    if saved is not None:
        for rule in rules:
            findings += dict.fromkeys(_check_new_phones(rule, saved.phoneset, lexicon.alphabet))
    return rules, findings


def _check_new_phones(
    rule: VariantRule, phoneset: tuple[str, ...], alphabet: Alphabet | None
) -> Iterator[Finding]:
    """Report a rule's phones that a saved model lacks. Their stand-ins must make a difference."""
    for old, new in rule.changes:
        for phone in new:
            if find_variant(phone, phoneset):
                continue
            near = stand_in(phone, phoneset, alphabet)
            if near is None or (len(new) == 1 and old == (near,)):
                problem = f"the model lacks {phone}, and cannot tell it from {near or 'noise'}"
                yield error(CHECK, rule.name, f"{problem}; use base, or train with these rules")
            else:
                yield note(CHECK, rule.name, f"the model lacks {phone}, so it is scored as {near}")
