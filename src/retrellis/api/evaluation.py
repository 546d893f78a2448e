"""Scoring boundaries against a reference, as Python programs do it."""

from os import PathLike
from pathlib import Path

from retrellis.align.alignment import TIERS, Alignment
from retrellis.dataset.settings import DEFAULT_FRAME_SHIFT
from retrellis.errors import RetrellisError, as_user_error
from retrellis.eval.boundary_error import BoundaryErrors, TierIntervals
from retrellis.eval.label_set import LabelSet
from retrellis.eval.score import score
from retrellis.findings import CheckError
from retrellis.formats.intervals import Interval
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.symbols import SymbolTable
from retrellis.timebase import Clock


def boundary_error(
    reference: Alignment | str | PathLike[str], hypothesis: Alignment | str | PathLike[str]
) -> dict[str, dict[str, float]]:
    """Measure how near one set of boundaries lies to another, as `retrellis score` does.

    Args:
        reference: The right boundaries: an `Alignment`, a file of labels such as a TextGrid, a
            folder of those, or a results folder.
        hypothesis: The boundaries to score, in any of those forms.

    Returns:
        For `phones` and for `words`, the percentages of boundaries `within_10ms`, `within_20ms`,
        `within_25ms` and `within_50ms`, and the `mean_ms` and `bias_ms` of the errors.

    Examples:
        >>> alignment = model.align("hello.wav", "Hello, world.")
        >>> retrellis.boundary_error("checked/hello.TextGrid", alignment)["phones"]["within_20ms"]
    """
    with as_user_error():
        if not isinstance(reference, Alignment) and not isinstance(hypothesis, Alignment):
            return score(Path(reference), Path(hypothesis)).tiers
        errors = BoundaryErrors({})
        errors.add(_labels_of(reference), _labels_of(hypothesis))
        return errors.by_tier()


def _labels_of(source: Alignment | str | PathLike[str]) -> TierIntervals:
    if isinstance(source, Alignment):
        return {tier: [Interval(*one[:3]) for one in source.tier(tier)] for tier in TIERS}
    settings = LabelSettings(SymbolTable(grows=True), Clock.from_shift(DEFAULT_FRAME_SHIFT))
    labels = LabelSet(Path(source), settings)
    found = [tiers for _, tiers in labels.read(labels.ids)]
    if labels.findings:
        raise CheckError(labels.findings)
    if len(found) != 1:
        raise RetrellisError(f"{source} labels {len(found)} recordings, but an Alignment is of one")
    return found[0]
