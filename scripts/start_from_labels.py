"""Take the user's labels as the first ones."""

from retrellis.experiment.iterating.merging import start_from_labels
from retrellis.experiment.running.job import run

run(start_from_labels)
