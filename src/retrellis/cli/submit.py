"""The submit command of the profile `ssh`: run one job's script in a free slot of some host."""

import fcntl
import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from retrellis.experiment import lifetime

_UNREACHABLE = 255  # ssh's own exit status
_PAUSE = 0.2  # seconds
_REST = 60  # seconds for which a host that failed gets no job


def submit(script: Path) -> int:
    found = re.search(r"^# properties = (.*)", script.read_text(), re.MULTILINE)
    assert found is not None
    logs = Path(json.loads(found[1])["log"][0])
    plan: dict[str, Any] = json.loads(os.environ[lifetime.HOSTS])[str(logs.parent)]
    lifetime.follow_run(Path(plan["lock"]))
    hosts, folder = plan["hosts"], Path(plan["slots"])
    folder.mkdir(parents=True, exist_ok=True)
    slots = sorted((slot, at) for at, (_, count) in enumerate(hosts) for slot in range(count))
    unreached = set[int]()
    while len(unreached) < len(hosts):
        for slot, at in (one for one in slots if one[1] not in unreached):
            host, down = hosts[at][0], folder / f"{hosts[at][0]}.down"
            if (
                len(hosts) - len(unreached) > 1
                and down.exists()
                and time.time() - down.stat().st_mtime < _REST
            ):
                unreached.add(at)
                continue
            with (folder / f"{host}.{slot}").open("w") as lock, suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                status = subprocess.call(_command(script, host, plan), stdin=subprocess.DEVNULL)
                if host is None or status != _UNREACHABLE:
                    return status
                print(
                    f"note: {host} could not be reached, so {logs.stem} goes elsewhere", flush=True
                )
                unreached.add(at)
                down.touch()
        time.sleep(_PAUSE)
    print(
        f"None of the hosts could be reached for {logs.stem}; try `{plan['ssh']} HOST true`.",
        flush=True,
    )
    return 1


def _command(script: Path, host: str | None, plan: dict[str, Any]) -> list[str]:
    if host is None:
        return ["sh", str(script)]
    run = f"export {lifetime.RUN}={shlex.quote(os.environ[lifetime.RUN])}"
    steps = [
        f"cd {shlex.quote(str(Path.cwd()))}",
        run,
        f"{{ {plan['setup'] or ':'}\n}}",
        shlex.join(["sh", str(script)]),
    ]
    return [*shlex.split(plan["ssh"]), host, shlex.join(["bash", "-c", " && ".join(steps)])]


if __name__ == "__main__":
    sys.exit(submit(Path(sys.argv[1])))
