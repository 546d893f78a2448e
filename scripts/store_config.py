"""Store the resolved config beside the results."""

from retrellis.experiment.finishing.exporting import store_config
from retrellis.experiment.running.job import run

run(store_config)
