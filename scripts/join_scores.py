"""Join a set's shards into one archive."""

from retrellis.experiment.inferring import join_scores
from retrellis.experiment.job import run

run(join_scores)
