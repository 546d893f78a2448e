"""Check a set that is to be scored."""

from retrellis.experiment.finishing.inferring import check_set
from retrellis.experiment.running.job import run

run(check_set)
