"""Placing the boundaries that a step in the spectrum does not mark, by phonetic landmarks.

Each rule belongs to a pair of manners, so it holds in any language, and looks at what a phonetician
would: the movement of formants, the decay of energy, and bursts.
"""

import numpy as np
from numpy.typing import NDArray

from retrellis.arrays import Doubles, Integers, Matrix
from retrellis.features.frontend import DetailFeatures
from retrellis.hmm.kernel import kernel
from retrellis.phonetics.manners import Manner

# Among the detail's mel bands. At 16 kHz, the fifth ends near 700 Hz and the twelfth near 3 kHz.
_FORMANT_BANDS = 12
_FIRST_BURST_BAND = 5
_DECIBELS = 10 / np.log(10)  # in a nat

# Seconds.
_SMOOTHING = 0.015  # longer than a pitch period
_SHORTEST_PAUSE = 0.02
_LAG = 0.001  # a window's energy changes as soon as its leading half reaches a louder sound
_VOICING_LAG = 0.002  # from the rise of energy after a plosive to the first whole pitch period
# A model gives an approximant, or a nasal before an obstruent, too much of its release.
_LEAD = 0.004
_TARGET_REACH = 0.05  # the furthest from a transition that a phone's target is looked for
_TAIL_BEFORE, _TAIL_AFTER = 0.02, 0.15  # where a sonorant may end, from where the model ends it
_BRIEF_TAIL = 0.01  # which is no more than the smoothing adds
_NOISE_REACH = 3.0  # around a pause, in which the level of the noise is measured
_LONGEST_GLOTTAL = 0.1
_OUTER_STATE = 0.0125

_TRANSITION_PULL = 0.3  # the share of the way to the middle of a transition
_TAIL_BELOW_PEAK, _TAIL_ABOVE_NOISE = 20, 5  # decibels; a tail ends at whichever comes first
_BURST_RISE = 6  # decibels
_CLOSURE_SHARE = 0.6  # of two plosives with one closure, which the first gets


def place_at_landmarks(
    boundaries: Doubles, phones: Integers, manners: Integers, detail: DetailFeatures
) -> Doubles:
    """Return the boundaries (samples) of these phones after the rules. They may cross."""
    rate = 1 / float(detail.clock.frames_to_seconds(1))
    times = boundaries / detail.clock.shift  # frames
    frames = np.clip(times.astype(np.int64), 0, len(detail.frames))
    moved = times + np.pad(np.full(len(times) - 2, _LAG * rate), 1)
    has_frames = (np.diff(frames)[:-1] > 0) & (np.diff(frames)[1:] > 0)

    def between(left: Manner, right: Manner) -> Integers:
        is_pair = (manners[:-1] & left > 0) & (manners[1:] & right > 0)
        return np.flatnonzero(is_pair & has_frames) + 1

    moved[between(Manner.PLOSIVE, Manner.VOCOID)] += _VOICING_LAG * rate
    moved[between(Manner.APPROXIMANT, Manner.VOWEL)] -= _LEAD * rate
    moved[between(Manner.NASAL, Manner.OBSTRUENT)] -= _LEAD * rate

    places = between(Manner.VOCOID, Manner.VOCOID)
    width = max(round(_SMOOTHING * rate), 1)
    middles = _transition_middles(detail.frames, times, places, _TARGET_REACH * rate, width)
    moved[places] += _TRANSITION_PULL * (middles - times[places])

    for at in between(Manner.SONORANT, Manner.PAUSE):
        if frames[at + 1] - frames[at] >= _SHORTEST_PAUSE * rate:
            start, end, pause_end = frames[at - 1 : at + 2]
            moved[at] += _tail_frames(detail.frames, start, end, pause_end, rate)

    for at in between(Manner.STOP, Manner.PLOSIVE):
        shared = times[at - 1] + _CLOSURE_SHARE * (times[at + 1] - times[at - 1])
        if times[at] < shared and not _has_burst(detail.frames[frames[at - 1] : int(shared)]):
            moved[at] = shared

    held = Manner.APPROXIMANT | Manner.NASAL | Manner.FRICATIVE
    places = between(held, held)
    places = places[phones[places - 1] == phones[places]]  # one long sound, with nothing to mark
    moved[places] = (times[places - 1] + times[places + 1]) / 2
    return np.asarray(moved * detail.clock.shift)


def find_glottal_onsets(seconds: Doubles, manners: Integers) -> Integers:
    """List the pauses between speech and a vowel that are so short that they are glottal stops."""
    is_onset = (manners[:-2] & Manner.SPEECH > 0) & (manners[2:] == Manner.VOWEL)
    is_onset &= (manners[1:-1] == Manner.PAUSE) & (np.diff(seconds)[1:-1] < _LONGEST_GLOTTAL)
    return np.flatnonzero(is_onset) + 1


def anchor_states(seconds: Doubles, states: int) -> Doubles:
    """Divide phones of these durations among three or more states, as (phones, states).

    The first and the last state are brief, so the next model learns them as the two sides of a
    boundary. Left to the search, they take whole transitions, and the boundaries drift.
    """
    outer = np.minimum(seconds / states, _OUTER_STATE)
    inner = (seconds - 2 * outer) / (states - 2)
    return np.column_stack([outer, *[inner] * (states - 2), outer])


def _levels(frames: Matrix, width: int) -> Doubles:
    """Give the bands' mean energy in decibels, over `width` frames centred on each."""
    energies = np.exp(frames).mean(axis=1, dtype=np.float64)
    padded = np.pad(energies, (width // 2, (width - 1) // 2), "edge")
    return np.asarray(_DECIBELS * np.log(np.convolve(padded, np.full(width, 1 / width), "valid")))


def _tail_frames(frames: Matrix, start: int, end: int, pause_end: int, rate: float) -> int:
    """Count the frames from a sonorant's `end` to where its formants fade. It may be negative."""
    first = max(end - round(_NOISE_REACH * rate), 0)
    nearby = frames[first : end + round(_NOISE_REACH * rate), :_FORMANT_BANDS]
    levels = _levels(nearby, max(round(_SMOOTHING * rate), 1))
    start, end, pause_end = max(start - first, 0), end - first, pause_end - first
    noise = np.partition(levels, len(levels) // 10)[len(levels) // 10]
    threshold = max(levels[start:end].max() - _TAIL_BELOW_PEAK, noise + _TAIL_ABOVE_NOISE)
    earliest = max(end - round(_TAIL_BEFORE * rate), start + 1)
    latest = min(end + round(_TAIL_AFTER * rate), pause_end - round(_SHORTEST_PAUSE * rate / 2))
    tail = earliest + int(np.append(levels[earliest:latest] < threshold, True).argmax()) - end
    return tail if tail < 0 else max(tail - round(_BRIEF_TAIL * rate), 0)


def _has_burst(frames: Matrix) -> bool:
    """Tell whether the high frequencies rise again after they have fallen into a closure."""
    if not len(frames):
        return False
    levels = _levels(frames[:, _FIRST_BURST_BAND:], 4)
    return bool(np.max(levels - np.minimum.accumulate(levels)) > _BURST_RISE)


@kernel()
def _transition_middles(
    frames: NDArray[np.float32],
    times: NDArray[np.float64],
    places: NDArray[np.int64],
    reach: float,
    width: int,
) -> NDArray[np.float64]:
    """Find where the spectrum is halfway from one phone's target to the next's, in frames."""
    middles = times[places]
    for number, at in enumerate(places):
        first = int(max((times[at - 1] + times[at]) / 2, times[at] - reach))
        last = int(min((times[at] + times[at + 1]) / 2, times[at] + reach)) + 1
        spectra = np.zeros((last + 1 - first, _FORMANT_BANDS))
        for row in range(len(spectra)):
            for offset in range(width):
                frame = min(max(first + row + offset - width // 2, 0), len(frames) - 1)
                for band in range(_FORMANT_BANDS):
                    spectra[row, band] += frames[frame, band]
        movement = spectra[-1] - spectra[0]
        size = (movement * movement).sum()
        if size > 0:
            # Each frame counts for the left phone by the share of the movement still to come.
            middles[number] = first
            for row in range(len(spectra)):
                done = 0.0
                for band in range(_FORMANT_BANDS):
                    done += (spectra[row, band] - spectra[0, band]) * movement[band]
                middles[number] += 1 - min(max(done / size, 0.0), 1.0)
    return middles
