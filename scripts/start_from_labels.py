"""Take the user's labels as the first ones."""

from retrellis.experiment.job import run
from retrellis.experiment.merging import start_from_labels

run(start_from_labels)
