"""Compute the features of a group of blocks."""

from retrellis.experiment.preparing.store import compute_features
from retrellis.experiment.running.job import run

run(compute_features)
