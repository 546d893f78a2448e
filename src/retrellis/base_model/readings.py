"""What sound each of a corpus's phones stands for, as far as its symbol and the settings say."""

from collections.abc import Mapping
from typing import NamedTuple

from retrellis.acoustic_model.config import ModelConfig
from retrellis.dataset.dataset import Dataset
from retrellis.lexicon.lexicon import Lexicon
from retrellis.phonetics.alphabets import (
    SPARE_PREFIX,
    Alphabet,
    Segments,
    guess_alphabet,
    is_silence_phone,
    is_speech_phone,
    read_inventory,
    read_ipa,
)

_COMMON_SOUNDS = "a e i o u ə ɛ ɔ ɪ p b t d k ɡ m n ŋ f v s z ʃ x h l r j w tʃ"
_LEAST_READ = 0.8  # of the phones; with fewer, the symbols are of no known alphabet


class Reading(NamedTuple):
    sounds: list[Segments]  # the likeliest first; none if the symbol says nothing
    source: str  # `symbol`, `setting` or `speech`: what chose the first
    is_silence: bool = False


def read_phones(
    config: ModelConfig, lexicon: Lexicon | None, overrides: Mapping[str, str]
) -> dict[int, Reading]:
    """Read every phone but garbage, by its number. `overrides` are in IPA, by the phone's name."""
    names = config.phoneset
    spoken = [names[phone] for phone in config.speech_phones if _is_plain(names[phone])]
    sounds = read_inventory(spoken, _alphabet_of(lexicon))
    readings = {}
    for phone, name in enumerate(names):
        if name in overrides:
            readings[phone] = Reading([read_ipa(overrides[name])], "setting")
        elif name.startswith(SPARE_PREFIX):
            readings[phone] = Reading([read_ipa(name.removeprefix(SPARE_PREFIX))], "setting")
        elif phone == config.silence or is_silence_phone(name):
            readings[phone] = Reading([], "symbol", is_silence=True)
        elif phone != config.garbage:
            readings[phone] = Reading(sounds.get(name, []), "symbol")
    return readings


def spare_phones(phoneset: tuple[str, ...], lexicon: Lexicon | None) -> list[str]:
    """Name the common sounds that a phoneset lacks.

    Confidence compares a phone with its rivals, and one sentence brings too few of them.
    """
    sounds = read_inventory(list(filter(_is_plain, phoneset)), _alphabet_of(lexicon))
    present = {found[0] for found in sounds.values() if found}
    if len(present) >= len(common := _COMMON_SOUNDS.split()):
        return []
    return [SPARE_PREFIX + sound for sound in common if read_ipa(sound) not in present]


def describe_obstacle(
    dataset: Dataset, base: ModelConfig, overrides: Mapping[str, str]
) -> str | None:
    """Say why the base model cannot serve a dataset, as a predicate of `the base model`."""
    config = dataset.config
    if config.frontend is None:
        return "takes recordings, not ready-made features"
    if config.frontend != base.frontend:
        return "has its own front end, and `preproc` asks for another"
    if config.states_per_phone != base.states_per_phone:
        return f"has {base.states_per_phone} states to a phone, not {config.states_per_phone}"
    readings = read_phones(config, dataset.lexicon, overrides)
    spoken = [phone for phone in config.speech_phones if _is_plain(config.phoneset[phone])]
    unread = [config.phoneset[phone] for phone in spoken if not readings[phone].sounds]
    # Numbered symbols, as p1, p2, p3, would all be read as one sound.
    distinct = {readings[phone].sounds[0] for phone in spoken if readings[phone].sounds}
    num_groups = len(set(config.monophone_tree().bases[spoken]))
    most_unread = max((1 - _LEAST_READ) * len(spoken), 2)
    if len(unread) > most_unread or len(distinct) < min(num_groups / 3, 8):
        examples = " ".join((unread or [config.phoneset[phone] for phone in spoken])[:5])
        return f"cannot tell how phones such as {examples} sound; `base_phones` gives them in IPA"
    return None


def _alphabet_of(lexicon: Lexicon | None) -> Alphabet | None:
    return lexicon.alphabet if lexicon else None


def _is_plain(name: str) -> bool:
    return is_speech_phone(name) and not name.startswith(SPARE_PREFIX)


def is_in_arpabet(config: ModelConfig) -> bool:
    names = [name for name in config.phoneset if _is_plain(name)]
    return guess_alphabet(names) is Alphabet.ARPABET
