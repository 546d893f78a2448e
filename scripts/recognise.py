"""Recognise the test set with a major iteration's model."""

from retrellis.experiment.iterating.recognising import recognise
from retrellis.experiment.running.job import run

run(recognise)
