"""The front end: MFCCs and log mel filterbanks, framed as Kaldi does with `snip_edges` off.

It also computes the *detail*, a filterbank with a high time resolution for refining boundaries.
"""

from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from retrellis.arrays import Matrix
from retrellis.corpus.decoding import AudioError
from retrellis.features.cmvn import CmvnStats
from retrellis.features.deltas import apply_taps, spliced, with_deltas
from retrellis.timebase import SAMPLE_RATE, Clock

DETAIL_BANDS = 20
LOUDNESS_POWER = 0.1  # of energies; changes in faint sound then count for less than in logarithms
_DETAIL_SHIFT = 0.0025  # seconds
_DETAIL_WINDOW = 0.01  # seconds
_DETAIL_FLOOR = 2e-4  # of the speech's level: changes in faint noise must not attract boundaries
_FLOOR = 1e-6
_PREEMPHASIS = 0.97
_QUIET = 0.003  # of the speech's level
_PAUSE_MARGIN = 0.4  # seconds beside speech that belong to it
_MAX_AMPLITUDE = 1e12  # squares and sums of these still fit a float32
LOWEST_FREQUENCY = 20  # Hz
_FRAMES_AT_ONCE = 1024  # so that the spectra stay in the processor's cache


class DetailFeatures(NamedTuple):
    """The frames in which boundaries are refined."""

    frames: Matrix  # (frames, columns)
    clock: Clock
    is_log_energy: bool  # otherwise they are a user's own features, after CMVN


class Spectra(NamedTuple):
    features: Matrix  # (frames, cepstra + mel bands), not normalised
    detail: Matrix  # (detail frames, DETAIL_BANDS) log energies


class FrontEnd(BaseModel):
    """The settings of feature extraction.

    A stored frame is its MFCCs followed by its log mel energies. Models get the `view` of it.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    sample_rate: int = Field(
        default=SAMPLE_RATE,
        ge=4000,
        le=96_000,
        description="Audio is resampled to this rate, in Hz.",
    )
    frame_shift: float = Field(
        default=0.005, ge=0.0025, le=0.05, description="The frame shift, in seconds."
    )
    window: float = Field(
        default=0.0125, ge=0.005, le=0.1, description="The window length, in seconds."
    )
    mel_bands: int = Field(
        default=40, ge=4, le=128, description="The number of mel filterbank bands."
    )
    cepstra: int = Field(
        default=10,
        ge=1,
        description="The number of MFCCs. Gaussians model only these, with their deltas.",
    )
    kind: Literal["both", "mfcc", "fbank"] = Field(
        default="both", description="The features that networks take: `mfcc`, `fbank` or `both`."
    )
    deltas: int | None = Field(
        default=None,
        ge=0,
        le=3,
        description="The order of deltas to append. By default, Gaussians get 2 and networks none.",
    )
    splice: int = Field(
        default=0,
        ge=0,
        le=15,
        description="This many frames are spliced on from each side, for networks and LDA.",
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        problems = []
        if abs((shift := self.frame_shift * self.sample_rate) - round(shift)) > 1e-6:
            problems.append(f"frame_shift must be a whole number of samples, but is {shift:g}")
        if self.window < self.frame_shift:
            problems.append(f"window ({self.window}) is below frame_shift ({self.frame_shift})")
        if self.cepstra > self.mel_bands:
            problems.append(f"{self.mel_bands} mel_bands cannot give {self.cepstra} cepstra")
        if problems:
            raise ValueError("; ".join(problems))
        return self

    @property
    def clock(self) -> Clock:
        return Clock(self.sample_rate, round(self.frame_shift * self.sample_rate))

    @property
    def detail_clock(self) -> Clock:
        return Clock(self.sample_rate, round(_DETAIL_SHIFT * self.sample_rate))

    @property
    def width(self) -> int:
        return self.cepstra + self.mel_bands

    def stored(self) -> dict[str, object]:
        """Return the settings that the stored features depend on."""
        return self.model_dump(exclude={"kind", "deltas", "splice"})

    def view(self, features: Matrix) -> Matrix:
        """Turn stored frames into a model's input: choose the `kind`, add deltas, and splice."""
        if self.kind == "both" and not self.deltas and not self.splice:
            return features
        return apply_taps(features, self._taps())

    def directions(self) -> Matrix:
        """Return the matrix that picks the middle frame's MFCCs and deltas from the `view`."""
        width, orders = len(self._columns()), (self.deltas or 0) + 1
        cepstra = np.eye(self.cepstra, width)
        if self.kind == "fbank":
            cepstra = self._cosines().T / np.sqrt(self.mel_bands)
        beside = self.splice * orders * width
        middle = np.kron(np.eye(orders), cepstra).astype(np.float32)
        return np.pad(middle, ((0, 0), (beside, beside)))

    def _columns(self) -> range:
        if self.kind == "mfcc":
            return range(self.cepstra)
        return range(self.cepstra if self.kind == "fbank" else 0, self.width)

    def _taps(self) -> Matrix:
        chosen = np.eye(self.width, dtype=np.float32)[None, :, self._columns()]
        return spliced(with_deltas(chosen, self.deltas or 0), self.splice)

    def _cosines(self) -> Matrix:
        angles = np.outer(np.arange(self.mel_bands) + 0.5, np.arange(self.cepstra))
        return np.cos(np.pi / self.mel_bands * angles).astype(np.float32)

    def near_speech(self, features: Matrix) -> NDArray[np.bool_]:
        """Mark the frames outside long pauses, which are the ones that CMVN counts."""
        is_loud = features[:, self.cepstra :].max(axis=1) > np.log(_QUIET * self.mel_bands)
        margin = int(self.clock.seconds_to_frames(_PAUSE_MARGIN))
        counts = np.cumsum(np.pad(is_loud, (margin + 1, margin)))
        return counts[2 * margin + 1 :] > counts[: len(is_loud)]

    def cmvn_stats(self, features: Matrix) -> CmvnStats:
        return CmvnStats.of(features[self.near_speech(features)])

    def compute(self, samples: Matrix) -> Spectra:
        features, window = self.features(samples), round(_DETAIL_WINDOW * self.sample_rate)
        detail = mel_energies(
            samples, self.detail_clock, window=window, bands=DETAIL_BANDS, preemphasis=0
        )
        return Spectra(features, log_levels(detail, _DETAIL_FLOOR))

    def features(self, samples: Matrix) -> Matrix:
        """Compute the stored frames from mono `samples` at `sample_rate`, of any scale."""
        if not self.clock.num_frames(len(samples)):
            raise AudioError(f"its {len(samples)} samples are too few for one frame")
        low, high = samples.min(), samples.max()
        if not -_MAX_AMPLITUDE < low <= high < _MAX_AMPLITUDE:
            raise AudioError("it has samples that are NaN or infinite")
        if low == high:
            raise AudioError("it is completely silent")
        window = round(self.window * self.sample_rate)
        energies = mel_energies(
            samples, self.clock, window=window, bands=self.mel_bands, preemphasis=_PREEMPHASIS
        )
        levels = log_levels(energies, _FLOOR)
        return np.hstack([levels @ self._cosines(), levels])


def mel_energies(
    samples: Matrix, clock: Clock, *, window: int, bands: int, preemphasis: float
) -> Matrix:
    """Compute (frames, bands), centring a Hamming window of `window` samples on each frame."""
    fft_size = 1 << (window - 1).bit_length()
    filters = mel_filters(bands, fft_size, clock.sample_rate)
    taper = np.hamming(window).astype(np.float32)
    offset = np.float32(samples.mean(dtype=np.float64))
    energies = np.empty((clock.num_frames(len(samples)), bands), np.float32)
    for first in range(0, len(energies), _FRAMES_AT_ONCE):
        piece = energies[first : first + _FRAMES_AT_ONCE]
        start = first * clock.shift + clock.shift // 2 - window // 2 - 1  # one more to emphasise
        stop = start + (len(piece) - 1) * clock.shift + window + 1
        mirrored = max(-start, 0), max(stop - len(samples), 0)
        signal = np.pad(samples[max(start, 0) : stop], mirrored, "symmetric") - offset
        signal = signal[1:] - np.float32(preemphasis) * signal[:-1]
        spectra = np.fft.rfft(sliding_window_view(signal, window)[:: clock.shift] * taper, fft_size)
        piece[:] = (spectra.real**2 + spectra.imag**2) @ filters
    return energies


def mel_filters(bands: int, fft_size: int, sample_rate: int) -> Matrix:
    """Make (fft_size / 2 + 1, bands) triangles, evenly spaced in mels up to Nyquist."""
    low, high = np.log1p(np.array([LOWEST_FREQUENCY, sample_rate / 2]) / 700)
    peaks, spacing = np.linspace(low, high, bands + 2, retstep=True)
    bins = np.log1p(np.fft.rfftfreq(fft_size, 1 / sample_rate) / 700)
    return np.asarray(np.maximum(1 - np.abs(bins[:, None] - peaks[1:-1]) / spacing, 0), np.float32)


def log_levels(energies: Matrix, floor: float) -> Matrix:
    """Take log energies relative to the utterance's speech, so that its gain does not matter.

    `floor` is added first: it keeps digital silence and empty bands from becoming outliers.
    """
    loudness = energies.mean(axis=1, dtype=np.float64)
    # Within 30 dB of the loudest stretches, so that long pauses do not move the level.
    speech = loudness[loudness >= 1e-3 * np.quantile(loudness, 0.999)]
    level = np.quantile(speech, 0.85) or loudness.max() or 1.0
    levels: Matrix = energies / np.float32(level)
    levels += np.float32(floor)
    np.log(levels, out=levels)
    return levels
