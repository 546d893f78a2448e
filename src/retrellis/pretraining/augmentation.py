"""Data augmentation: other speeds, rooms, noises, microphones and codecs for the same speech.

Nothing but the change of speed moves a sound in time, so the clean speech's labels still hold.
"""

import io

import numpy as np
import soundfile
from numpy.random import Generator
from numpy.typing import NDArray

from retrellis.arrays import Doubles
from retrellis.corpus.audio import resample

Waveform = NDArray[np.float32]

_TELEPHONE_RATE = 8000
_FFT_STEP = 4096  # samples; a transform whose size is a multiple of this is quick


def augment(
    speech: Waveform, rate: int, other: Waveform, random: Generator
) -> tuple[Waveform, float]:
    """Distort speech at random. `other` is speech that may be heard behind it.

    Returns the new samples, and how many times as long they last.
    """
    stretch = float(random.choice(np.arange(17, 24))) / 20
    sound = resample(speech, rate, round(rate * stretch))
    size = (len(sound) + rate + _FFT_STEP) // _FFT_STEP * _FFT_STEP
    hertz = np.linspace(0, rate / 2, size // 2 + 1)
    spectrum = np.fft.rfft(sound, size)
    if random.random() < 0.35:
        spectrum *= np.fft.rfft(_room_response(rate, random), size)
    spectrum *= _microphone(hertz, random)
    sound = np.fft.irfft(spectrum)[: len(sound)].astype(np.float32)
    if random.random() < 0.65:
        noise = _noise(size, rate, other, random)[: len(sound)]
        decibels = random.uniform(0, 35)
        sound += noise * np.float32(_level(sound) / _level(noise) * 10 ** (-decibels / 20))
    sound /= np.abs(sound).max()
    if random.random() < 0.1:  # a tape or an amplifier that saturates
        sound = np.tanh(sound * np.float32(random.uniform(1, 6)))
    if random.random() < 0.12:
        sound = _telephone(sound, rate, str(random.choice(["ULAW", "GSM610", "PCM_16"])))
    return sound, stretch


def _level(sound: Waveform) -> float:
    return float(np.sqrt(np.mean(np.square(sound)))) + 1e-9


def _room_response(rate: int, random: Generator) -> Doubles:
    """Make the direct sound, followed by noise that dies away by 60 dB."""
    size = round(random.uniform(0.1, 0.8) * rate)
    response = random.standard_normal(size) * np.logspace(0, -3, size)
    response[: round(random.uniform(0.002, 0.02) * rate)] = 0
    response *= 10 ** (-random.uniform(0, 18) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def _microphone(hertz: Doubles, random: Generator) -> Doubles:
    """Give each frequency a gain: an uneven response, and perhaps a narrow band."""
    gains = _uneven(hertz, 4, random)
    if random.random() < 0.3:
        gains /= np.sqrt(1 + (hertz / random.uniform(3000, 7000)) ** 24)
    if random.random() < 0.25:
        gains /= np.sqrt(1 + (random.uniform(100, 400) / (hertz + 1)) ** 4)
    return gains


def _uneven(hertz: Doubles, decibels: float, random: Generator) -> Doubles:
    knots = np.geomspace(60, hertz[-1], 8)
    return np.asarray(np.interp(hertz, knots, 10 ** (random.normal(0, decibels, len(knots)) / 20)))


def _noise(size: int, rate: int, other: Waveform, random: Generator) -> Waveform:
    """Make hiss or rumble of some colour, perhaps with hum, clicks, notes or voices in it."""
    hertz, times = np.linspace(0, rate / 2, size // 2 + 1), np.arange(size) / rate
    colour = _uneven(hertz, 6, random) / (hertz + 50) ** random.uniform(0, 1.2)
    noise = np.fft.irfft(np.fft.rfft(random.standard_normal(size)) * colour)
    noise /= noise.std()
    kind = random.choice(
        ["steady", "hum", "clicks", "notes", "voices"], p=[0.5, 0.1, 0.1, 0.15, 0.15]
    )
    if kind == "hum":
        noise += 3 * _tone(random.choice([50, 60]), times, random)
    elif kind == "clicks":
        for start in random.integers(size, size=1 + size // rate):
            burst = noise[start : start + round(random.uniform(0.002, 0.1) * rate)]
            burst *= np.geomspace(random.uniform(3, 20), 1, len(burst))
    elif kind == "notes":
        noise *= 0.1
        beat = round(random.uniform(0.2, 0.8) * rate)
        for start in range(0, size - beat, beat):
            pitches = 110 * 2 ** (random.integers(0, 36, 2) / 12)
            chord = sum(_tone(pitch, times[:beat], random) for pitch in pitches)
            noise[start : start + beat] += chord * np.exp(-random.uniform(0, 8) * times[:beat])
    elif kind == "voices":  # backwards, and so many that none is the speaker
        voices = sum(
            np.roll(np.resize(other[::-1], size), at) for at in random.integers(size, size=5)
        )
        noise = 0.2 * noise + voices / (np.std(voices) + 1e-9)
    return noise.astype(np.float32)


def _tone(pitch: float, times: Doubles, random: Generator) -> Doubles:
    harmonics = np.arange(1, 7)
    phases = np.outer(2 * np.pi * pitch * harmonics, times).astype(np.float32)
    return np.asarray((random.random(len(harmonics)) / harmonics) @ np.sin(phases))


def _telephone(sound: Waveform, rate: int, codec: str) -> Waveform:
    narrow, file = resample(0.7 * sound, rate, _TELEPHONE_RATE), io.BytesIO()
    soundfile.write(file, narrow, _TELEPHONE_RATE, codec, format="WAV")
    decoded, _ = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")
    return resample(decoded[: len(narrow)], _TELEPHONE_RATE, rate)
