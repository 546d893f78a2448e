"""Train the model of one minor iteration."""

from retrellis.experiment.iterating.training import train
from retrellis.experiment.running.job import run

run(train)
