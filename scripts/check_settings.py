"""Check the settings that only later steps read."""

from retrellis.experiment.later_checks import check_settings
from retrellis.experiment.job import run

run(check_settings)
