"""Join the shards into an iteration's labels."""

from retrellis.experiment.job import run
from retrellis.experiment.merging import merge

run(merge)
