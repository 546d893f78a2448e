"""Score one shard of a set."""

from retrellis.experiment.inferring import infer_shard
from retrellis.experiment.job import run

run(infer_shard)
