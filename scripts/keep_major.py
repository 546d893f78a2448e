"""Copy a major iteration's last minor one under its own names."""

from retrellis.experiment.iterating.merging import keep_major
from retrellis.experiment.running.job import run

run(keep_major)
