"""Check the settings that only later steps read."""

from retrellis.experiment.checks import check_settings
from retrellis.experiment.job import run

run(check_settings)
