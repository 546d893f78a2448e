"""Which phones an experiment has, and how many states each."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from retrellis.alignment.spec import SKIP_WEIGHT, Spec
from retrellis.corpus.characters import compose
from retrellis.corpus.findings import Finding, error, file_error, note
from retrellis.corpus.lexicon import GARBAGE
from retrellis.errors import RetrellisError
from retrellis.experiment.preparing.given_labels import MAX_PHONES, LabelIndex
from retrellis.experiment.settings.config import Config
from retrellis.formats.phoneset import read_phoneset
from retrellis.formats.symbols import SILENCE_SYMBOLS
from retrellis.timebase import Clock

_SHORTEST_PHONE = 0.02  # seconds; if the states take longer than this, a phone may skip some
_MOST_LACKING = 0.1  # of the running phones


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
        symbols = symbols if spoken is None else list(map(compose, symbols))  # as lexicons are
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


def check_coverage(spoken: Counter[str], known: Collection[str], owner: str) -> Iterator[Finding]:
    """The words' phones that `owner` never saw are garbage. Many mean that the names differ."""
    lacking = Counter({phone: n for phone, n in spoken.items() if phone not in {*known, GARBAGE}})
    names = " ".join(phone for phone, _ in lacking.most_common(8))
    if lacking.total() > _MOST_LACKING * spoken.total():
        share, others = lacking.total() / spoken.total(), " ".join(list(known)[:8])
        problem = (
            f"{share:.0%} of the words' phones (such as {names}) are not in {owner} ({others} ...)"
        )
        yield error("phoneset", "lexicon", f"{problem}; both must name the phones alike")
    elif lacking:
        yield note("phoneset", "lexicon", f"these phones are not in {owner}: {names}")


def choose_states(
    config: Config, clock: Clock, saved: Spec | None, given: int | None = None
) -> tuple[int, float | None]:
    """The states per phone, and the weight of skipping one; None if none may be skipped."""
    shift = float(clock.frames_to_seconds(1))
    usual = 1 + sum(shift <= most for most in (0.025, 0.015, 0.007))
    states = saved.states_per_phone if saved else given or config.states_per_phone or usual
    are_long = states * shift > _SHORTEST_PHONE + 1e-9 and not (saved and saved.skip_weight is None)
    skips = (
        are_long or not config.aligns_words if config.skip_states is None else config.skip_states
    )
    return states, SKIP_WEIGHT if skips else None
