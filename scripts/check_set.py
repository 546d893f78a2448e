"""Check a set that is to be scored."""

from retrellis.experiment.inferring import check_set
from retrellis.experiment.job import run

run(check_set)
