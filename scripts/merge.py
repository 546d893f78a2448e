"""Join the shards into an iteration's labels."""

from retrellis.experiment.iterating.merging import merge
from retrellis.experiment.running.job import run

run(merge)
