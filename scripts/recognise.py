"""Recognise the test set with a major iteration's model."""

from retrellis.experiment.job import run
from retrellis.experiment.recognising import recognise

run(recognise)
