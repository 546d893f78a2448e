"""Make the first model from transcripts alone."""

from retrellis.experiment.iterating.starting import start_flat
from retrellis.experiment.running.job import run

run(start_flat)
