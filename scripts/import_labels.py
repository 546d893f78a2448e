"""Turn the user's labels into alignments that fit the features."""

from retrellis.experiment.iterating.merging import import_labels
from retrellis.experiment.running.job import run

run(import_labels)
