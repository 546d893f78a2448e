"""Train the model of one minor iteration."""

from retrellis.experiment.job import run
from retrellis.experiment.training import train

run(train)
