"""What stays the same through an experiment: the phones, their states, and the frames."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from retrellis.alignment.joining import Joining
from retrellis.corpus.lexicon import GARBAGE, Lexicon
from retrellis.features.normalise import Moments, normalise_locally
from retrellis.features.preproc import Preproc
from retrellis.hmm.tying import Tying
from retrellis.inference.batcher import Input, Ivectors, Matrix
from retrellis.timebase import Clock

SKIP_WEIGHT = -2.0  # see Topology
_MAX_GARBAGE_PHONES = 12
_LONG_SECONDS = 60  # a longer utterance is normalised by the speech near each second
_NEAR_SECONDS = 10


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    phoneset: tuple[str, ...]
    silence: int | None  # its place in the phoneset
    states_per_phone: int
    skip_weight: float | None  # see Topology
    pause_weight: float  # of silence between words
    clock: Clock
    preproc: Preproc | None  # None for a user's own features
    moments: Moments  # of the whole corpus
    per_speaker: bool  # otherwise the corpus's moments normalise every utterance
    ivector_moments: Moments | None = None
    directions: list[list[float]]  # in normalised features, those that Gaussians see
    bases: list[int] | None = None  # by phone; those that differ in stress or tone alone have one
    special: tuple[int, ...] = ()  # noises and the like, which have no context
    joining: Joining | None = None  # by default, silence is optional everywhere
    guesses: bool = True  # whether words that the lexicon lacks get a pronunciation

    @property
    def width(self) -> int:
        return self.moments.width

    @property
    def ivector_width(self) -> int:
        return self.ivector_moments.width if self.ivector_moments else 0

    def moments_of(self, features: Matrix) -> Moments:
        return self.preproc.moments(features) if self.preproc else Moments.of(features)

    def input(
        self, features: Matrix, speaker: Moments | None = None, ivectors: Ivectors | None = None
    ) -> Input:
        """Normalised. Without the `speaker`'s moments, the utterance's own are used."""
        if ivectors is not None and self.ivector_moments is not None:
            ivectors = ivectors._replace(rows=self.ivector_moments.normalise(ivectors.rows))
        normalised = self._normalise(features, speaker)
        return Input(self.preproc.view(normalised) if self.preproc else normalised, ivectors)

    def _normalise(self, features: Matrix, speaker: Moments | None) -> Matrix:
        if not self.per_speaker:
            return self.moments.normalise(features)
        moments = (speaker or self.moments_of(features)).leaning_on(self.moments)
        second = max(self.clock.sample_rate // self.clock.shift, 1)  # frames
        if self.preproc is None or len(features) <= _LONG_SECONDS * second:
            return moments.normalise(features)
        counted = self.preproc.near_speech(features)
        return normalise_locally(features, counted, moments, second, _NEAR_SECONDS)

    @property
    def differences(self) -> bool:
        """Whether Gaussians add those of the projection; otherwise the features have their own."""
        return self.preproc is None or self.preproc.deltas is None

    @cached_property
    def projection(self) -> NDArray[np.float32]:
        return np.array(self.directions, np.float32).T.copy()

    @cached_property
    def phone_numbers(self) -> dict[str, int]:
        """Garbage has a number even if the phoneset does not list it: the one after the last."""
        return {GARBAGE: len(self.phoneset)} | {name: n for n, name in enumerate(self.phoneset)}

    @property
    def garbage(self) -> int:
        return self.phone_numbers[GARBAGE]

    def plain_tying(self) -> Tying:
        return Tying.plain(self.bases or range(len(self.phoneset)), self.states_per_phone)


def fewest_phones(word: str, lexicon: Lexicon) -> int:
    """An unknown word is several garbage phones, for a likely length. They are joined later."""
    likely = min(max(2 * len(word) // 3, 2), _MAX_GARBAGE_PHONES)
    return min((len(phones) for phones, _ in lexicon.pronounce(word)), default=likely)


def fewest_frames(num_phones: int, states_per_phone: int, skip_weight: float | None) -> int:
    return num_phones * (states_per_phone if skip_weight is None else 1)
