"""Store the resolved config beside the results."""

from retrellis.experiment.exporting import store_config
from retrellis.experiment.job import run

run(store_config)
