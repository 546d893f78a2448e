"""Join a set's shards into one archive."""

from retrellis.experiment.finishing.inferring import join_scores
from retrellis.experiment.running.job import run

run(join_scores)
