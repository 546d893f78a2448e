"""Score one shard of a set."""

from retrellis.experiment.finishing.inferring import infer_shard
from retrellis.experiment.running.job import run

run(infer_shard)
