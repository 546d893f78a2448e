"""The frames that a base model learns from: augmented copies of one labelled corpus."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.random import Generator
from numpy.typing import NDArray

from retrellis.arrays import Integers, Matrix
from retrellis.corpus.audio import AudioReader
from retrellis.features.cmvn import CmvnStats
from retrellis.features.frontend import FrontEnd
from retrellis.files import replacing
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.models.protocol import NO_TARGET
from retrellis.pretraining.augmentation import augment
from retrellis.pretraining.labels import SILENCE, LabelledCorpus

FRONTEND = FrontEnd()
STATES_PER_PHONE = 4
MARGIN = 40  # frames without a target around each utterance, so that the network sees no other
_CLEAN_SHARE = 0.2  # of the copies
_SHORTEST_CMVN = 120  # frames; a user may bring one word


class Frames(NamedTuple):
    """Utterances end to end."""

    features: NDArray[np.float16]  # (frames, width) after CMVN
    targets: NDArray[np.int16]  # (frames,) the corpus's own phone * states + state, or NO_TARGET
    cmvn: CmvnStats  # of the features before that

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"features": self.features, "targets": self.targets}
        with replacing(path) as stream:
            stream.write(safetensors.numpy.save(arrays, {"cmvn": json.dumps(vars(self.cmvn))}))

    @classmethod
    def load(cls, path: Path) -> "Frames":
        with safetensors.safe_open(path, "numpy") as file:
            cmvn = CmvnStats(**json.loads(file.metadata()["cmvn"]))
            return cls(file.get_tensor("features"), file.get_tensor("targets"), cmvn)


def make_frames(corpus: LabelledCorpus, copies: int, seed: int) -> Frames:
    """Compute the features and the targets of so many copies of each utterance."""
    random, rate = np.random.default_rng(seed), FRONTEND.sample_rate
    reader, other = AudioReader(rate), np.zeros(rate, np.float32)
    features = [np.zeros((0, FRONTEND.width), np.float16)]
    targets, total = [np.zeros(0, np.int16)], CmvnStats.of(features[0].astype(np.float32))
    for id, alignment in corpus.alignments.items():
        clean = reader.read(corpus.audio[id])
        for _ in range(copies):
            sound, stretch = clean, 1.0
            if random.random() > _CLEAN_SHARE:
                sound, stretch = augment(clean, rate, other, random)
            raw = FRONTEND.features(sound)
            pdfs, is_pause = _frame_targets(alignment, corpus.phones, len(raw), stretch)
            normalised = _random_cmvn(raw, is_pause, random).normalise(raw)
            features.append(np.pad(normalised, ((MARGIN, MARGIN), (0, 0)), "edge").astype("f2"))
            targets.append(np.pad(pdfs, MARGIN, constant_values=NO_TARGET).astype(np.int16))
            total = total.plus(FRONTEND.cmvn_stats(raw))
        other = clean
    return Frames(np.concatenate(features), np.concatenate(targets), total)


def _frame_targets(
    alignment: StateAlignment, phones: list[str], num_frames: int, stretch: float
) -> tuple[Integers, NDArray[np.bool_]]:
    """Give each frame's target, and whether it lies in a pause."""
    middles = (np.arange(num_frames) + 0.5) * FRONTEND.clock.shift / stretch
    states = np.searchsorted(alignment.state_boundaries[1:-1], middles, side="right")
    places, state = np.divmod(states, STATES_PER_PHONE)
    numbers, names = alignment.phones[places], np.array([*phones, ""])
    is_used = (alignment.confidence[places] > 0) & (names[numbers] != "")
    targets = np.where(is_used, numbers * STATES_PER_PHONE + state, NO_TARGET)
    return targets, names[numbers] == SILENCE


def _random_cmvn(features: Matrix, is_pause: NDArray[np.bool_], random: Generator) -> CmvnStats:
    """Take CMVN statistics as users' speech may give them: from little, or mostly from pauses."""
    counted = FRONTEND.near_speech(features)
    speech = np.flatnonzero(~is_pause)
    if random.random() < 0.25 and len(speech) > _SHORTEST_CMVN:
        size = random.integers(_SHORTEST_CMVN, min(len(speech), 4 * _SHORTEST_CMVN))
        speech = speech[random.integers(len(speech) - size) :][:size]
    stats, pauses = CmvnStats.of(features[speech]), CmvnStats.of(features[counted & is_pause])
    share = np.exp(random.uniform(np.log(0.1), np.log(1.5)))  # of pauses to speech
    return stats.plus(pauses, share * stats.count / max(pauses.count, 20))
