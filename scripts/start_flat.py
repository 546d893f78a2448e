"""Make the first model from transcripts alone."""

from retrellis.experiment.job import run
from retrellis.experiment.starting import start_flat

run(start_flat)
