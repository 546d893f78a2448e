"""Starting the Snakefile, and showing its progress by stage instead of by job."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from retrellis.errors import RetrellisError
from retrellis.experiment.layout import Layout
from retrellis.experiment.validation import validate
from retrellis.experiment.workflow import (
    ERROR_PREFIX,
    closing_lines,
    failures,
    prepare,
    workflow_folder,
)

_JOB = re.compile(r"Job \d+: (.+)")
_STEPS = re.compile(r"(\d+) of (\d+) steps")
_LINES_KEPT = 30  # of Snakemake's own, in case it fails for a reason of its own


def launch(
    settings: Mapping[str, Any],
    target: str,
    *,
    cores: str = "all",
    profile: str | None = None,
    options: Sequence[str] = (),
) -> None:
    """Run `target`. With `options` of Snakemake's own, its output is shown as it is."""
    config = validate(settings)
    layout, console = Layout(config), Console(soft_wrap=True, markup=False, highlight=False)
    with console.status("Reading the corpus"):
        prepare(config)  # mistakes surface here, and Snakemake finds the digests cached
    layout.work.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", suffix=".json", dir=layout.work) as file:
        json.dump(settings, file, default=str)
        file.flush()
        command = [sys.executable, "-P", "-m", "snakemake", target, "--cores", cores]
        command += ["--configfile", file.name, "--snakefile", str(workflow_folder() / "Snakefile")]
        command += ["--workflow-profile", str(workflow_folder() / "profiles/default")]
        if profile is not None:
            ours = workflow_folder() / "profiles" / profile
            command += ["--profile", str(ours) if ours.is_dir() else profile]
        if options:
            sys.exit(subprocess.call([*command, *options]))
        has_reported = _follow(command, console, layout)
    if target == "all":
        console.print(closing_lines(layout))
    elif not has_reported:
        console.print(layout.check_report.read_text(encoding="utf-8"))


def _follow(command: list[str], console: Console, layout: Layout) -> bool:
    """Jobs speak to the user on standard output. Returns whether any did."""
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False)
    display = Progress(
        *columns,
        BarColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    reports, started = list[str](), time.time() - 1  # seconds; a file system may round down

    def relay(lines: Iterable[str]) -> None:
        for line in lines:
            console.print(line.rstrip("\n"))
            reports[:] = [line]

    is_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        process.send_signal(signal.SIGINT)

    pipe, chatter = subprocess.PIPE, deque[str](maxlen=_LINES_KEPT)
    with (
        display,
        subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, errors="replace") as process,
    ):
        assert process.stdout is not None and process.stderr is not None
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, interrupt)
        relaying = threading.Thread(target=relay, args=[process.stdout])
        relaying.start()
        task = display.add_task("Planning", total=None)
        for line in process.stderr:
            chatter.append(line)
            if job := _JOB.match(line):
                display.update(task, description=job[1])
            elif steps := _STEPS.match(line):
                display.update(task, completed=int(steps[1]), total=int(steps[2]))
        relaying.join()
    if is_interrupted:
        raise RetrellisError("Stopped. The same command resumes the run.")
    if process.returncode:
        raise RetrellisError(_explain_failure(chatter, layout, started))
    return bool(reports)


def _explain_failure(chatter: Sequence[str], layout: Layout, started: float) -> str:
    _, ours, refusal = "".join(chatter).partition(ERROR_PREFIX)
    if ours:
        return refusal.strip()
    has_started = layout.plan.exists() and layout.plan.stat().st_mtime >= started
    logs = Path(".snakemake/log")
    return (failures(layout) if has_started else "") or (
        f"{''.join(chatter)}\nThe run stopped; the same command resumes it. "
        f"The jobs' logs are in {layout.logs}, and Snakemake's in {logs}"
    )
