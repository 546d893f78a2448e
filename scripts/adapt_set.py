"""Estimate the maps of a set's speakers."""

from retrellis.experiment.finishing.inferring import adapt_set
from retrellis.experiment.running.job import run

run(adapt_set)
