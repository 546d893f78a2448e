"""Moving each boundary towards the place where the signal changes.

A flexible model learns any consistent offset in its labels, so plain realignment drifts. This
pulls every iteration back to the signal. It knows nothing of phones or languages.
"""

import numpy as np
from numpy.typing import NDArray

from retrellis.features.frontend import LOUDNESS_POWER, DetailFeatures
from retrellis.hmm.kernel import kernel

# Seconds. The two estimates weigh nearby times under a Gaussian around the aligned boundary.
DEVIATIONS = (0.012, 0.01)  # of the greatest change, and of the best split
_CHANGE_SPAN = 0.015  # the stretches compared, before and after
_SPLIT_REACH = 0.05


def refine_boundaries(
    boundaries: NDArray[np.float64],
    detail: DetailFeatures,
    strength: float,
    deviations: tuple[float, float] = DEVIATIONS,
) -> NDArray[np.float64]:
    """Move the inner boundaries (samples) this share of the way to the mean of two estimates.

    They may cross afterwards.
    """
    if not strength:
        return boundaries
    hop = float(detail.clock.frames_to_seconds(1))
    change_deviation, split_deviation = deviations
    estimates = _estimate(
        detail.frames,
        boundaries / detail.clock.shift,
        LOUDNESS_POWER if detail.is_log_energy else 0.0,
        max(change_deviation / hop, 0.5),
        max(round(_CHANGE_SPAN / hop), 1),
        max(split_deviation / hop, 0.5),
        _SPLIT_REACH / hop,
    )
    return np.asarray(boundaries + strength * (estimates * detail.clock.shift - boundaries))


@kernel()
def _estimate(
    frames: NDArray[np.float32],
    boundaries: NDArray[np.float64],
    power: float,
    change_deviation: float,
    span: int,
    split_deviation: float,
    reach: float,
) -> NDArray[np.float64]:
    """All times are in frames."""
    estimates = boundaries.copy()
    for at in range(1, len(boundaries) - 1):
        before, edge, after = boundaries[at - 1], boundaries[at], boundaries[at + 1]
        first = max(int(np.ceil(max(before, edge - 4 * change_deviation))), span)
        last = min(int(min(after, edge + 4 * change_deviation)), len(frames) - span)
        change = _greatest_change(frames, first, last, span, edge, change_deviation)
        first = max(round(max((before + edge) / 2, edge - reach)), 0)
        stop = min(round(min((edge + after) / 2, edge + reach)), len(frames))
        split = first + _best_split(frames[first:stop], power, edge - first, split_deviation)
        estimates[at] = (change + split) / 2
    return estimates


@kernel()
def _greatest_change(
    frames: NDArray[np.float32], first: int, last: int, span: int, edge: float, deviation: float
) -> float:
    """A time's weight is the squared distance between the mean frames before and after it."""
    weighted = total = 0.0
    for time in range(first, last + 1):
        distance = 0.0
        for column in range(frames.shape[1]):
            step = 0.0
            for offset in range(span):
                step += frames[time + offset, column] - frames[time - 1 - offset, column]
            distance += step * step
        weight = distance * np.exp(-0.5 * ((time - edge) / deviation) ** 2)
        weighted += weight * time
        total += weight
    return weighted / total if total > 0 else edge


@kernel()
def _best_split(frames: NDArray[np.float32], power: float, edge: float, deviation: float) -> float:
    """A time's weight is the residual of one mean on each side of it, to the power -frames / 4."""
    size, width = frames.shape
    if size < 3:
        return edge
    sums, squares = np.zeros((size + 1, width)), 0.0
    for time in range(size):
        for column in range(width):
            value = np.exp(power * frames[time, column]) if power else frames[time, column]
            sums[time + 1, column] = sums[time, column] + value
            squares += value * value
    log_weights, peak = np.zeros(size), -np.inf
    for time in range(1, size):
        residual = squares
        for column in range(width):
            left, right = sums[time, column], sums[size, column] - sums[time, column]
            residual -= left * left / time + right * right / (size - time)
        prior = -0.5 * ((time - edge) / deviation) ** 2
        log_weights[time] = prior - size / 4 * np.log(max(residual, 1e-9))
        peak = max(peak, log_weights[time])
    weighted = total = 0.0
    for time in range(1, size):
        weight = np.exp(log_weights[time] - peak)
        weighted += weight * time
        total += weight
    return weighted / total
