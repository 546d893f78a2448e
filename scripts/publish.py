"""Write the TextGrids and optional exports, but over none that was edited."""

from retrellis.experiment.finishing.publishing import publish
from retrellis.experiment.running.job import run

run(publish)
