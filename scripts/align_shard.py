"""Force-align one shard."""

from retrellis.experiment.aligning import align_shard
from retrellis.experiment.job import run

run(align_shard)
