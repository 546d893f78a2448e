"""Check the settings that only later steps read."""

from retrellis.experiment.preparing.later_checks import check_settings
from retrellis.experiment.running.job import run

run(check_settings)
