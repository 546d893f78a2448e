"""Convert the user's labels to the working ilab."""

from retrellis.experiment.preparing.given_labels import convert_labels
from retrellis.experiment.running.job import run

run(convert_labels)
