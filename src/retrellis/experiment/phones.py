"""Which phones an experiment has, and how many states each."""

from collections.abc import Collection
from typing import NamedTuple

from retrellis.alignment.spec import GARBAGE
from retrellis.corpus.findings import Finding, error, file_error
from retrellis.errors import RetrellisError
from retrellis.experiment.config import Config
from retrellis.experiment.given_labels import MAX_PHONES, LabelIndex
from retrellis.formats.phoneset import read_phoneset
from retrellis.formats.symbols import SILENCE_SYMBOLS
from retrellis.timebase import Clock

_SHORTEST_PHONE = 0.02  # seconds; if the states take longer than this, a phone may skip some
_SKIP_WEIGHT = -2.0


class Phones(NamedTuple):
    symbols: tuple[str, ...]
    silence: int | None


def choose_phones(
    config: Config, labels: LabelIndex | None, spoken: Collection[str] | None, has_garbage: bool
) -> tuple[Phones, list[Finding]]:
    """`spoken` are the lexicon's phones, if words are aligned. Given numbers never change."""
    findings = []
    symbols = list(labels.symbols) if labels else []
    if config.phoneset is not None:
        try:
            symbols = list(read_phoneset(config.phoneset))
        except (RetrellisError, OSError) as cause:
            return Phones((), None), [file_error("phoneset", config.phoneset, cause)]
        problem = f"the words need this phone, but {config.phoneset} lacks it"
        lacking = sorted(set(spoken or ()) - {*symbols, GARBAGE})
        findings += [error("phoneset", f"phone {phone!r}", problem) for phone in lacking]
    elif spoken is not None:
        if labels is not None and not labels.has_symbols:
            problem = "they are numbers, so a phoneset must say which phone of the lexicon each is"
            findings.append(error("phoneset", "labels", problem))
        usual = next((s for s in SILENCE_SYMBOLS if s in symbols), SILENCE_SYMBOLS[0])
        symbols = list(dict.fromkeys([*symbols, config.silence_phone or usual, *sorted(spoken)]))
        has_garbage = True
    if has_garbage and GARBAGE not in symbols:
        symbols.append(GARBAGE)

    choices = [config.silence_phone] if config.silence_phone else SILENCE_SYMBOLS
    silence = next((symbols.index(symbol) for symbol in choices if symbol in symbols), None)
    if silence is None and (spoken is not None or config.silence_phone):
        problem = f"the phones include none of {' '.join(choices)}; name the one for silence"
        findings.append(error("phoneset", "silence_phone", problem))
    if len(symbols) > MAX_PHONES:
        problem = f"there are {len(symbols)}, and the limit is {MAX_PHONES}"
        findings.append(error("phoneset", "phones", problem))
    return Phones(tuple(symbols), silence), findings


def choose_states(config: Config, clock: Clock, has_words: bool) -> tuple[int, float | None]:
    """The states per phone, and the weight of skipping one; None if none may be skipped."""
    shift = float(clock.frames_to_seconds(1))
    states = config.states_per_phone or 1 + sum(shift <= most for most in (0.025, 0.015, 0.007))
    can_be_short = not has_words or states * shift > _SHORTEST_PHONE + 1e-9
    return states, _SKIP_WEIGHT if can_be_short else None
