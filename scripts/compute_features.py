"""Compute the features of one block."""

from retrellis.experiment.job import run
from retrellis.experiment.store import compute_features

run(compute_features)
