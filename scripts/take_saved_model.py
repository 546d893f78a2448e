"""Take a saved model as the first one."""

from retrellis.experiment.job import run
from retrellis.experiment.starting import take_saved_model

run(take_saved_model)
