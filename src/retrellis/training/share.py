"""The training share: the utterances that the iterations of a large corpus align and learn from.

The last model then aligns the rest of the corpus, once.
"""

from collections.abc import Mapping
from typing import Any

from retrellis.corrections.constraints import Corrections
from retrellis.dataset.dataset import Dataset, Role, Selection
from retrellis.dataset.index import CorpusIndex
from retrellis.training.settings import TrainingSettings

SHARE = "share"  # in the summary of an iteration that aligned only the share, this is true
_MUCH_LARGER = 1.5  # times `max_frames`; with a smaller corpus, little would be saved
_HELD_OUT_DIVISOR = 10
_SHARE_FIGURES = ("score_per_frame", "held_out_frame_accuracy", "labels_changed")


def share_frames(settings: TrainingSettings, index: CorpusIndex) -> int | None:
    """Give the share's frames of training speech, or None if iterations align everything."""
    # fMLLR needs labels for every speaker, and a saved model may bring it.
    may_adapt = settings.model or any(step.speaker_transform for step in settings.schedule)
    if settings.align_all or may_adapt or not settings.trains:
        return None
    if settings.align_all is None and (settings.labels or index.archive):
        return None
    frames = max(step.max_frames for step in settings.schedule)
    seconds = float(index.clock.frames_to_seconds(frames))
    return frames if sum(index.seconds.values()) > _MUCH_LARGER * seconds else None


def sample_cuts(dataset: Dataset, max_frames: int, salt: str) -> tuple[Selection, Selection]:
    """Choose the cuts to train on and those to measure on. Fewer frames give a part of the same."""
    return (
        dataset.sample(Role.TRAIN, salt, max_frames, dataset.num_frames),
        dataset.sample(Role.HELD_OUT, salt, max_frames // _HELD_OUT_DIVISOR, dataset.num_frames),
    )


def select_share(dataset: Dataset, frames: int, corrections: Corrections) -> Selection:
    """Select what any iteration may train or measure on, which includes all that is corrected."""
    training, held_out = sample_cuts(dataset, frames, SHARE)
    return {
        block: {*training.get(block, ()), *held_out.get(block, ()), *corrections.of(block)}
        for block in dataset.blocks
    }


def with_share_figures(
    figures: Mapping[str, Any], share_summary: Mapping[str, Any]
) -> dict[str, Any]:
    """Join the whole corpus's health with the figures that the last iteration took on the share."""
    banded = share_summary["banded"] | figures["banded"]
    return {**figures, **{key: share_summary[key] for key in _SHARE_FIGURES}, "banded": banded}
