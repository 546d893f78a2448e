"""What stays the same through an experiment: the phones, their states, and the frames."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from retrellis.corpus.lexicon import Lexicon
from retrellis.features.normalise import Moments, normalise_locally
from retrellis.features.preproc import Preproc
from retrellis.hmm.graph import Topology
from retrellis.hmm.phone_graph import PhoneGraph, Variant, transcript_graph
from retrellis.inference.batcher import Input, Ivectors, Matrix
from retrellis.models.protocol import NO_TARGET
from retrellis.timebase import Clock

GARBAGE = "spn"  # the phone of a word whose sound is not known, named as in Kaldi and MFA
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
        if not self.per_speaker:
            return Input(self.moments.normalise(features), ivectors)
        moments = (speaker or self.moments_of(features)).leaning_on(self.moments)
        second = max(self.clock.sample_rate // self.clock.shift, 1)  # frames
        if self.preproc is None or len(features) <= _LONG_SECONDS * second:
            return Input(moments.normalise(features), ivectors)
        counted = self.preproc.near_speech(features)
        return Input(normalise_locally(features, counted, moments, second, _NEAR_SECONDS), ivectors)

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

    @property
    def num_classes(self) -> int:
        return len(self.phoneset) * self.states_per_phone

    def target_classes(self) -> NDArray[np.int64]:
        """(phones + 1, states) what a model is trained to tell apart."""
        size = self.states_per_phone
        classes = np.arange(self.num_classes + size).reshape(-1, size)
        classes[[self.garbage, -1]] = NO_TARGET
        return classes

    def topology(self, is_trained: NDArray[np.bool_] | None = None) -> Topology:
        """Garbage, and the phones that no frame trained, read one more column of scores."""
        classes = self.target_classes()
        if is_trained is not None:
            classes[:-1][~is_trained.reshape(-1, self.states_per_phone).any(axis=1)] = NO_TARGET
        return Topology(np.where(classes == NO_TARGET, self.num_classes, classes), self.skip_weight)

    def graph(self, words: Sequence[str], lexicon: Lexicon) -> PhoneGraph:
        assert self.silence is not None, "an experiment with words has a phone for silence"
        variants = {word: self.variants(word, lexicon) for word in set(words)}
        return transcript_graph([variants[word] for word in words], self.silence, self.pause_weight)

    def variants(self, word: str, lexicon: Lexicon) -> list[Variant]:
        variants = [
            Variant(
                [self.phone_numbers.get(p, self.garbage) for p in phones], math.log(probability)
            )
            for phones, probability in lexicon.pronounce(word)
        ]
        return variants or [Variant([self.garbage] * fewest_phones(word, lexicon))]


def fewest_phones(word: str, lexicon: Lexicon) -> int:
    """An unknown word is several garbage phones, for a likely length. They are joined later."""
    likely = min(max(2 * len(word) // 3, 2), _MAX_GARBAGE_PHONES)
    return min((len(phones) for phones, _ in lexicon.pronounce(word)), default=likely)


def fewest_frames(num_phones: int, states_per_phone: int, skip_weight: float | None) -> int:
    return num_phones * (states_per_phone if skip_weight is None else 1)
