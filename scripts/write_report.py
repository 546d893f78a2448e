"""Write report.html."""

from retrellis.experiment.finishing.reporting import write_report
from retrellis.experiment.running.job import run

run(write_report)
