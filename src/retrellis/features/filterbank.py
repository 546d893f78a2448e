"""Mel filterbank energies, framed as Kaldi does with `snip_edges` off."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from retrellis.timebase import Clock

LOWEST_FREQUENCY = 20  # Hz
_FRAMES_AT_ONCE = 1024  # so that the spectra stay in the processor's cache


def mel_energies(
    samples: NDArray[np.float32], clock: Clock, *, window: int, bands: int, preemphasis: float
) -> NDArray[np.float32]:
    """(frames, bands). Each Hamming window of `window` samples is centred on its frame."""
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


def mel_filters(bands: int, fft_size: int, sample_rate: int) -> NDArray[np.float32]:
    """(fft_size / 2 + 1, bands) triangles, evenly spaced in mels up to half the sample rate."""
    low, high = np.log1p(np.array([LOWEST_FREQUENCY, sample_rate / 2]) / 700)
    peaks, spacing = np.linspace(low, high, bands + 2, retstep=True)
    bins = np.log1p(np.fft.rfftfreq(fft_size, 1 / sample_rate) / 700)
    return np.asarray(np.maximum(1 - np.abs(bins[:, None] - peaks[1:-1]) / spacing, 0), np.float32)


def log_levels(energies: NDArray[np.float32], floor: float) -> NDArray[np.float32]:
    """Log energies relative to the utterance's speech, so that its gain does not matter.

    `floor` is added first: it keeps digital silence and empty bands from becoming outliers.
    """
    loudness = energies.mean(axis=1, dtype=np.float64)
    # Within 30 dB of the loudest stretches, so that long pauses do not move the level.
    speech = loudness[loudness >= 1e-3 * np.quantile(loudness, 0.999)]
    level = np.quantile(speech, 0.85) or loudness.max() or 1.0
    levels: NDArray[np.float32] = energies / np.float32(level)
    levels += np.float32(floor)
    np.log(levels, out=levels)
    return levels
