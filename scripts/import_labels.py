"""Take the user's labels as the first alignments."""

from retrellis.experiment.job import run
from retrellis.experiment.merging import import_labels

run(import_labels)
