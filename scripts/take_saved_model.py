"""Take a saved model as the first one."""

from retrellis.experiment.iterating.starting import take_saved_model
from retrellis.experiment.running.job import run

run(take_saved_model)
