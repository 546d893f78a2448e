"""Check everything, features and labels included, and write the dataset."""

from retrellis.experiment.checks import check_conformance
from retrellis.experiment.job import run

run(check_conformance)
