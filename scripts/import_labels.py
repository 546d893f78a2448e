"""Turn the user's labels into alignments that fit the features."""

from retrellis.experiment.job import run
from retrellis.experiment.merging import import_labels

run(import_labels)
