"""Making sure that Snakemake's Slurm executor learns of the end of every job."""

import re
import subprocess
from typing import Any

from retrellis.errors import RetrellisError

_SAFE_JOB_AGE = 240  # seconds; the executor's polls slow down to one in 180


def choose_status_command(executor_settings: Any) -> None:
    """Use sacct if squeue could forget a job between two polls, which would never end the run."""
    if getattr(executor_settings, "status_command", None) != "squeue":
        return
    settings = _read_slurm_settings()
    age = re.match(r"\d+", settings.get("MinJobAge", ""))
    if age is None or not 0 < int(age[0]) < _SAFE_JOB_AGE:  # with 0, no job is forgotten
        return
    if settings.get("AccountingStorageType") != "accounting_storage/slurmdbd":
        raise RetrellisError(
            f"This Slurm forgets a job {age[0]} s after its end, and keeps no accounts, so the run "
            f"could wait for ever. Ask for a MinJobAge of {_SAFE_JOB_AGE} or more (the default is "
            "300), or run without the profile, inside one job."
        )
    executor_settings.status_command = "sacct"


def _read_slurm_settings() -> dict[str, str]:
    try:
        shown = subprocess.run(
            ["scontrol", "show", "config"], capture_output=True, text=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):  # the executor will say that Slurm is not there
        return {}
    return dict(re.findall(r"^(\w+)[ \t]*=[ \t]*(\S+)", shown.stdout, re.MULTILINE))
