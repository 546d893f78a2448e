"""What a run that submits its jobs arranges for them, and how it hears from them."""

import json
import os
import shlex
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from retrellis.errors import RetrellisError
from retrellis.experiment.planning.layout import Layout
from retrellis.experiment.running.hosts import POOLS, Pool
from retrellis.experiment.settings.config import Config

EXECUTABLE = sys.executable
_PYTHON = "RETRELLIS_PYTHON"  # in the environment, for the profile `ssh`
_IN_BASH = '{ [ -n "$BASH_VERSION" ] || exec bash "$0"; }'  # sh may lack `source` and `module`
_PAUSE = 0.5  # seconds


def quote_executable() -> None:
    """Snakemake puts it in its scripts without quotes."""
    sys.executable = shlex.quote(EXECUTABLE)


def arrange(config: Config, workflow: Any) -> None:
    layout = Layout(config)
    quote_executable()
    if _PYTHON not in (getattr(workflow.executor_settings, "submit_cmd", None) or ""):
        if config.remote_setup:
            precommand = f"{_IN_BASH} && eval {shlex.quote(config.remote_setup)}"
            workflow.remote_execution_settings.precommand = precommand
        if config.slurm.gpu_partition and config.device == "auto":
            print("note: jobs ask for a GPU only with `device: cuda`", flush=True)
        return
    if not config.hosts:
        raise RetrellisError("the profile ssh needs `hosts`, such as [[null, 2], [node1, 8]]")
    pool = Pool(
        hosts=config.hosts,
        ssh_command=config.ssh_command,
        setup=config.remote_setup,
        run_lock=str(layout.lock),
        slot_folder=str(layout.work.parent / ".slots"),
    )
    pools = json.loads(os.environ.get(POOLS, "{}")) | {str(layout.logs): pool._asdict()}
    os.environ.update({_PYTHON: EXECUTABLE, POOLS: json.dumps(pools)})


def reports_file(layout: Layout) -> Path:
    """For what Slurm's jobs print: the executor deletes their own output when they succeed."""
    return layout.progress / "reports.txt"


class Relay:
    """Prints the lines that are added to a file."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")
        self._path, self._printed, self._turn = path, 0, threading.Lock()
        threading.Thread(target=self._follow, daemon=True).start()

    def catch_up(self) -> None:
        with self._turn:
            new = self._path.read_bytes()[self._printed :]  # NFS shows it only on opening afresh
            lines = new[: new.rfind(b"\n") + 1]
            self._printed += len(lines)
            print(lines.decode(errors="replace"), end="", flush=True)

    def _follow(self) -> None:
        with suppress(OSError):  # nobody may be listening any more
            while True:
                time.sleep(_PAUSE)
                self.catch_up()
