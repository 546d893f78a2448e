"""Write report.html."""

from retrellis.experiment.job import run
from retrellis.experiment.reporting import write_report

run(write_report)
