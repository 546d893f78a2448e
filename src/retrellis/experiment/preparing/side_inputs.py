"""Checking that i-vectors fit their utterances, and the model that is to take them."""

import numpy as np

from retrellis.corpus.ivectors import IvectorTable
from retrellis.errors import RetrellisError
from retrellis.experiment.settings.inputs import Inputs
from retrellis.inference.batcher import Ivectors, Matrix


def open_ivectors(inputs: Inputs, allow_commands: bool) -> IvectorTable | None:
    path = inputs.ivectors or inputs.online_ivectors
    return IvectorTable(path, allow_commands=allow_commands) if path else None


def require_ivectors(inputs: Inputs, width: int) -> None:
    """`width` is that of the model's i-vectors, or 0."""
    path = inputs.ivectors or inputs.online_ivectors
    if width and path is None:
        raise RetrellisError("the model takes i-vectors; give ivectors or online_ivectors")
    if path is not None and not width:
        raise RetrellisError(f"{path}: the model was trained without i-vectors, so it takes none")


def checked_ivectors(rows: Matrix, period: int | None, num_frames: int, width: int) -> Ivectors:
    """Raises with the problem; the message does not name the utterance."""
    if period is None and len(rows) != 1:
        raise RetrellisError(f"its i-vector is {len(rows)} rows; are these online_ivectors?")
    ivectors = Ivectors(rows, period)
    ivectors.check_covers(num_frames)
    if rows.shape[1] != width:
        raise RetrellisError(f"its i-vectors have width {rows.shape[1]}, but {width} is expected")
    if not np.isfinite(rows).all():
        raise RetrellisError("its i-vectors hold NaN or infinity")
    return ivectors
