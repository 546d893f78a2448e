"""Check the corpus and lexicon before any features are computed."""

from retrellis.experiment.checks import check_inputs
from retrellis.experiment.job import run

run(check_inputs)
