"""Compute the features of a group of blocks."""

from retrellis.experiment.job import run
from retrellis.experiment.store import compute_features

run(compute_features)
