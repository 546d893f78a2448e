"""Write the final model, labels and tables."""

from retrellis.experiment.exporting import export
from retrellis.experiment.job import run

run(export)
