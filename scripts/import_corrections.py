"""Match the user's corrections with their utterances."""

from retrellis.experiment.preparing.corrections import import_corrections
from retrellis.experiment.running.job import run

run(import_corrections)
