"""Check everything, features and labels included, and write the dataset."""

from retrellis.experiment.preparing.checks import check_conformance
from retrellis.experiment.running.job import run

run(check_conformance)
