"""A score for speech of any kind, which needs no training data of its own."""

import numpy as np
from numpy.typing import NDArray


def append_garbage(
    scores: NDArray[np.float32], shares: NDArray[np.float32], scale: float
) -> NDArray[np.float32]:
    """Add a column: the likelihood of all the classes, mixed in these shares.

    `scores` (frames, classes) are log likelihoods times `scale`, and so is the new column. The
    right phone beats it, and it beats a wrong one.
    """
    peaks = scores.max(axis=1, keepdims=True)
    mixed = np.exp(np.maximum((scores - peaks) / np.float32(scale), -80)) @ shares
    return np.hstack([scores, peaks + np.float32(scale) * np.log(mixed[:, None] + 1e-35)])
