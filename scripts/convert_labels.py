"""Convert the user's labels to the working ilab."""

from retrellis.experiment.given_labels import convert_labels
from retrellis.experiment.job import run

run(convert_labels)
