"""Copy a major iteration's last minor one under its own names."""

from retrellis.experiment.job import run
from retrellis.experiment.merging import keep_major

run(keep_major)
