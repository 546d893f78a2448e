"""Write the TextGrids and optional exports, but over none that was edited."""

from retrellis.experiment.job import run
from retrellis.experiment.publishing import publish

run(publish)
