"""Check the corpus and lexicon before any features are computed."""

from retrellis.experiment.preparing.checks import check_inputs
from retrellis.experiment.running.job import run

run(check_inputs)
