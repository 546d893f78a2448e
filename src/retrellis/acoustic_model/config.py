"""What stays the same as a model is trained: its phones, HMM topology, front end and CMVN."""

from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict

from retrellis.arrays import Integers, Matrix
from retrellis.encoder.chunks import ENCODER_SAMPLE_RATE, ROW_SAMPLES, EncodedRows
from retrellis.encoder.source import EncoderSource
from retrellis.features.cmvn import CmvnStats, apply_sliding_cmvn
from retrellis.features.frontend import FrontEnd
from retrellis.hmm.context_dependency import ContextDependency
from retrellis.inference.batcher import EncodedInput, Ivectors, ModelInput
from retrellis.lexicon.lexicon import GARBAGE
from retrellis.lexicon.phonological_rules import Phonology
from retrellis.phonetics.manners import PhoneSounds
from retrellis.timebase import Clock

SKIP_WEIGHT = -2.0  # the log weight of skipping a state
_LONG_SECONDS = 60  # a longer utterance gets sliding-window CMVN
_WINDOW_REACH_SECONDS = 10


class ModelConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    phoneset: tuple[str, ...]
    silence: int | None  # its place in the phoneset
    states_per_phone: int
    skip_weight: float | None  # None if no state may be skipped
    pause_weight: float  # of silence between words
    clock: Clock
    frontend: FrontEnd | None  # None for a user's own features
    cmvn: CmvnStats  # of the whole training set
    cmvn_per_speaker: bool
    ivector_cmvn: CmvnStats | None = None
    directions: list[list[float]]  # in normalised features, the directions that Gaussians see
    bases: list[int] | None = None  # by phone; equal where phones differ in stress or tone alone
    special: tuple[int, ...] = ()  # phones for noises and the like, which have no context
    phonology: Phonology | None = None  # by default, silence is optional everywhere
    # How boundaries are refined. The defaults are those of models that do not say, whose labels
    # and whose lessons from corrections assume them.
    refinement_deviations: tuple[float, float] = (0.008, 0.012)  # as in `align/refine.py`
    uses_landmarks: bool = False
    uses_g2p: bool = True  # otherwise OOVs are garbage
    encoder: EncoderSource | None = None  # whose rows are computed beside the features

    @property
    def width(self) -> int:
        return self.cmvn.width

    @property
    def ivector_width(self) -> int:
        return self.ivector_cmvn.width if self.ivector_cmvn else 0

    @property
    def adds_deltas(self) -> bool:
        """Whether Gaussians append deltas, which they do unless the front end has its own."""
        return self.frontend is None or self.frontend.deltas is None

    @cached_property
    def projection(self) -> Matrix:
        return np.array(self.directions, np.float32).T.copy()

    @cached_property
    def phone_ids(self) -> dict[str, int]:
        """Each phone's number. Where the phoneset lacks garbage, it comes after the last phone."""
        return {GARBAGE: len(self.phoneset)} | {name: n for n, name in enumerate(self.phoneset)}

    @cached_property
    def sounds(self) -> PhoneSounds:
        return PhoneSounds.read(self.phoneset, self.silence)

    @property
    def garbage(self) -> int:
        return self.phone_ids[GARBAGE]

    @property
    def silence_phone(self) -> str | None:
        return None if self.silence is None else self.phoneset[self.silence]

    @property
    def non_speech_phones(self) -> list[int]:
        phones = {*self.special, self.silence, self.garbage}
        return [phone for phone in range(len(self.phoneset)) if phone in phones]

    @property
    def speech_phones(self) -> list[int]:
        return sorted(set(range(len(self.phoneset))).difference(self.non_speech_phones))

    def monophone_tree(self) -> ContextDependency:
        bases = self.bases or range(len(self.phoneset))
        return ContextDependency.monophone(bases, self.states_per_phone)

    def cmvn_stats(self, features: Matrix) -> CmvnStats:
        return self.frontend.cmvn_stats(features) if self.frontend else CmvnStats.of(features)

    def make_input(
        self,
        features: Matrix,
        speaker: CmvnStats | None = None,
        ivectors: Ivectors | None = None,
        frame_speakers: Integers | None = None,
        encoded_rows: EncodedRows | None = None,
    ) -> ModelInput:
        """Apply CMVN to raw features, with the speaker's statistics or else the utterance's.

        With `frame_speakers`, each speaker's frames are normalised as an utterance of their own.
        """
        if ivectors is not None and self.ivector_cmvn is not None:
            ivectors = ivectors._replace(rows=self.ivector_cmvn.normalise(ivectors.rows))
        if frame_speakers is None:
            normalised = self._apply_cmvn(features, speaker)
        else:
            normalised = np.empty_like(features)
            for number in np.unique(frame_speakers):
                frames = frame_speakers == number
                normalised[frames] = self._apply_cmvn(features[frames], None)
        if self.frontend is not None:
            normalised = self.frontend.view(normalised)
        if encoded_rows is None:
            return ModelInput(normalised, ivectors)
        rows_per_frame = float(self.clock.frames_to_seconds(1)) * ENCODER_SAMPLE_RATE / ROW_SAMPLES
        return ModelInput(normalised, ivectors, EncodedInput(encoded_rows, rows_per_frame))

    def _apply_cmvn(self, features: Matrix, speaker: CmvnStats | None) -> Matrix:
        if not self.cmvn_per_speaker:
            return self.cmvn.normalise(features)
        stats = (speaker or self.cmvn_stats(features)).smoothed_with(self.cmvn)
        frame_rate = max(self.clock.sample_rate // self.clock.shift, 1)
        if self.frontend is None or len(features) <= _LONG_SECONDS * frame_rate:
            return stats.normalise(features)
        counted = self.frontend.near_speech(features)
        return apply_sliding_cmvn(features, counted, stats, frame_rate, _WINDOW_REACH_SECONDS)
