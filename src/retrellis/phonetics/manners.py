"""Each phone's sound and manner of articulation as arrays, for rules that hold in any language."""

from collections.abc import Sequence
from enum import IntFlag, auto
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.arrays import Integers
from retrellis.phonetics.alphabets import SPARE_PREFIX, is_speech_phone, read_inventory
from retrellis.phonetics.phone_classes import manner_of

_VOWEL_SHARES = (0.1, 0.9)  # of an inventory; with another, its symbols do not name sounds


class Manner(IntFlag):
    """A manner of articulation. Test one against a class with `&`."""

    OTHER = auto()
    PAUSE = auto()
    VOWEL = auto()
    APPROXIMANT = auto()
    NASAL = auto()
    STOP = auto()
    AFFRICATE = auto()
    FRICATIVE = auto()

    VOCOID = VOWEL | APPROXIMANT
    SONORANT = VOCOID | NASAL
    PLOSIVE = STOP | AFFRICATE
    OBSTRUENT = PLOSIVE | FRICATIVE
    SPEECH = SONORANT | OBSTRUENT


class PhoneSounds(NamedTuple):
    """By phone number. The last entry serves any number outside the phoneset."""

    ipa: NDArray[np.str_]  # empty where the symbol says nothing
    manners: Integers

    @classmethod
    def read(cls, phoneset: Sequence[str], silence: int | None) -> Self:
        speech = [name for name in phoneset if is_speech_phone(name)]
        speech = [name for name in speech if not name.startswith(SPARE_PREFIX)]
        readings = {name: found[0] for name, found in read_inventory(speech).items() if found}
        sounds = ["".join(readings.get(name, ())) for name in phoneset]
        manners = [Manner[manner_of(sound).upper()] for sound in sounds]
        least, most = _VOWEL_SHARES
        if not least * len(speech) <= manners.count(Manner.VOWEL) <= most * len(speech):
            sounds, manners = [""] * len(phoneset), [Manner.OTHER] * len(phoneset)
        if silence is not None:
            manners[silence] = Manner.PAUSE
        return cls(np.array([*sounds, ""]), np.array([*manners, Manner.OTHER], np.int64))

    def manners_of(self, phones: Integers) -> Integers:
        return np.take(self.manners, phones, mode="clip")
