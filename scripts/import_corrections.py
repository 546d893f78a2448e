"""Match the user's corrections with their utterances."""

from retrellis.experiment.corrections import import_corrections
from retrellis.experiment.job import run

run(import_corrections)
