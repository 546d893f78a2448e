"""Running a job's script in a free slot of some host. A slot is taken while its file is locked."""

import os
import shlex
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from retrellis.process import SLOT
from retrellis.workflow.lock import RUN

POOLS = "RETRELLIS_POOLS"  # in the submit command's environment, by each experiment's logs

_UNREACHABLE = 255  # ssh's own exit status
_PAUSE = 0.2  # seconds
_REST = 60  # seconds for which a host that failed gets no job, if there are others
# Variables, by their beginnings. ssh drops them, but they choose the code, and so the last bits.
_PASSED_ON = (RUN, "PYTHONPATH", "OPENBLAS_", "MKL_", "NPY_", "NUMBA_", "ATEN_", "ONEDNN_")
_PASSED_ON_FOR_GPUS = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
# We hold this script's input open. When that closes, however we ended, it kills the job's group.
_TETHERED = (
    "set -m; ({job}) </dev/null & job=$!; set +m; "
    "{{ cat; kill -KILL -- -$job; }} <&0 >/dev/null 2>&1 & "
    "wait $job 2>/dev/null; status=$?; exit $((status == {unreachable} ? 1 : status))"
)


class Pool(NamedTuple):
    """An experiment's hosts, each with its number of slots."""

    hosts: Sequence[tuple[str | None, int]]  # None is this one
    ssh_command: str
    setup: str | None  # a shell command, for other hosts
    run_lock: str
    slot_folder: str

    def run(self, script: Path, name: str) -> int:
        """Wait for a slot, run a job's script there, and return its exit status."""
        Path(self.slot_folder).mkdir(parents=True, exist_ok=True)
        counts = Counter(host for host, count in self.hosts for _ in range(count))
        while counts:
            hosts = [host for host in counts if not self._is_resting(host)] or [*counts]
            for slot in range(max(counts.values())):  # every host's first, before any second
                for host in (one for one in hosts if slot < counts[one]):
                    status = self._try_slot(script, host, slot)
                    if status == _UNREACHABLE:
                        print(f"note: {host} could not be reached for {name}", flush=True)
                        self._file(host, "down").touch()
                        del counts[host]
                    elif status is not None:
                        return status
            time.sleep(_PAUSE)
        print(f"No host could be reached; try `{self.ssh_command} HOST true`.", flush=True)
        return 1

    def _file(self, host: str | None, suffix: object) -> Path:
        return Path(self.slot_folder, f"{host}.{suffix}")

    def _is_resting(self, host: str | None) -> bool:
        down = self._file(host, "down")
        return down.exists() and time.time() - down.stat().st_mtime < _REST

    def _try_slot(self, script: Path, host: str | None, slot: int) -> int | None:
        """Run the job and return its exit status, or None if the slot is taken."""
        with (
            suppress(Timeout),
            FileLock(self._file(host, slot), blocking=False),
            subprocess.Popen(self._command(script, host, slot), stdin=subprocess.PIPE) as job,
        ):
            return job.wait()
        return None

    def _command(self, script: Path, host: str | None, slot: int) -> list[str]:
        variables = [f"{SLOT}={slot}"]
        for name, value in os.environ.items():
            if name.startswith(_PASSED_ON) or name in _PASSED_ON_FOR_GPUS:
                variables.append(f"{name}={value}")
        steps = [["cd", str(Path.cwd())], *(["export", variable] for variable in variables)]
        if host and self.setup:
            steps.append(["eval", self.setup])
        steps.append(["sh", str(script)])
        job = " && ".join(map(shlex.join, steps))
        command = ["bash", "-c", _TETHERED.format(job=job, unreachable=_UNREACHABLE)]
        return [*shlex.split(self.ssh_command), host, shlex.join(command)] if host else command
