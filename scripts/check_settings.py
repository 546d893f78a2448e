"""Check the settings that only later steps read."""

from retrellis.experiment.job import run
from retrellis.experiment.later_checks import check_settings

run(check_settings)
