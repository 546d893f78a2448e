"""Preparing a run to submit its jobs to Slurm, over ssh, or to another executor."""

import json
import os
import shlex
import subprocess
import sys
from typing import Any

from retrellis.errors import RetrellisError
from retrellis.file_names import ON_WINDOWS
from retrellis.workflow.config import Config
from retrellis.workflow.layout import Layout
from retrellis.workflow.slurm import choose_status_command
from retrellis.workflow.ssh import POOLS, Pool

EXECUTABLE = sys.executable
_PYTHON = "RETRELLIS_PYTHON"  # in the environment, for the profile `ssh`
_IN_BASH = '{ [ -n "$BASH_VERSION" ] || exec bash "$0"; }'  # sh may lack `source` and `module`
_NEEDED_OPTIONS = {
    "hosts": "--profile ssh",
    "local_paths": "--profile",
    "remote_env_script": "--profile",
}


def quote_executable() -> None:
    """Quote a Python whose path needs it, since the executors put it in scripts as it is."""
    if shlex.quote(EXECUTABLE) != EXECUTABLE:
        sys.executable = shlex.quote(EXECUTABLE)


def arrange_jobs(config: Config, workflow: Any) -> list[str]:
    """Prepare for the executor that was chosen, and return notes on settings that it ignores."""
    if ON_WINDOWS and (workflow.non_local_exec or workflow.deployment_settings.deployment_method):
        raise RetrellisError("on Windows, jobs run only on this host and in this Python; use WSL")
    if not workflow.non_local_exec:
        if config.device.startswith("cuda") and not workflow.deployment_settings.deployment_method:
            _check_gpu(config.device)
        return [
            f"note: {key} has no effect without {option}"
            for key, option in _NEEDED_OPTIONS.items()
            if getattr(config, key)
        ]
    quote_executable()
    if _PYTHON in (getattr(workflow.executor_settings, "submit_cmd", None) or ""):
        _announce_pool(config)
        return []
    if config.device.startswith("cuda:"):
        raise RetrellisError(
            f"device is {config.device}, but the scheduler chooses each job's GPU; set it to cuda"
        )
    choose_status_command(workflow.executor_settings)
    if config.remote_setup:  # it goes before the user's own --precommand
        remote = workflow.remote_execution_settings
        steps = [_IN_BASH, f"eval {shlex.quote(config.remote_setup)}", remote.precommand]
        remote.precommand = " && ".join(filter(None, steps))
    slurm = config.slurm
    if (slurm.gpu_partition or slurm.gpu_model or slurm.gres) and config.device == "auto":
        return ["note: jobs ask for a GPU only with `device: cuda`"]
    return []


def _check_gpu(device: str) -> None:
    """Try the GPU before any job. Another process does, or this one would hold it for the run."""
    command = [EXECUTABLE, "-P", "-m", "retrellis.cli.try_device", device]
    trial = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if trial.returncode:
        raise RetrellisError(trial.stdout.strip() or f"{device} failed:\n{trial.stderr}")


def _announce_pool(config: Config) -> None:
    """Tell the submit command of the profile `ssh` about this experiment's hosts."""
    if not config.hosts:
        raise RetrellisError("the profile ssh needs `hosts`, such as [[null, 2], [node1, 8]]")
    layout = Layout(config)
    pool = Pool(
        hosts=config.hosts,
        ssh_command=config.ssh_command,
        setup=config.remote_setup,
        run_lock=str(layout.lock),
        slot_folder=str(layout.work.parent / ".slots"),
    )
    pools = json.loads(os.environ.get(POOLS, "{}")) | {str(layout.logs): pool._asdict()}
    os.environ.update({_PYTHON: EXECUTABLE, POOLS: json.dumps(pools)})
