"""Estimate the maps of a set's speakers."""

from retrellis.experiment.inferring import adapt_set
from retrellis.experiment.job import run

run(adapt_set)
