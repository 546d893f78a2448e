"""Write the final model, labels and tables."""

from retrellis.experiment.finishing.exporting import export
from retrellis.experiment.running.job import run

run(export)
