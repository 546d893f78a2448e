"""A score for speech of any kind, which needs no training data of its own."""

import numpy as np
from numpy.typing import NDArray


def garbage_scores(
    scores: NDArray[np.float32], shares: NDArray[np.float32], scale: float
) -> NDArray[np.float32]:
    """(frames,) the likelihood of all the classes, mixed in these shares.

    `scores` (frames, classes) are log likelihoods times `scale`, and so is the result. The right
    phone beats it, and it beats a wrong one.
    """
    peaks = scores.max(axis=1)
    mixed = np.exp(np.maximum((scores - peaks[:, None]) / np.float32(scale), -80)) @ shares
    return np.asarray(peaks + np.float32(scale) * np.log(mixed + 1e-35))
