"""Force-align one shard."""

from retrellis.experiment.iterating.aligning import align_shard
from retrellis.experiment.running.job import run

run(align_shard)
