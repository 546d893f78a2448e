"""Starting the Snakefile, and showing its progress by stage instead of by job."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from retrellis.errors import RetrellisError
from retrellis.experiment import lifetime
from retrellis.experiment.closing import closing_lines, failures
from retrellis.experiment.layout import Layout
from retrellis.experiment.validation import validate
from retrellis.experiment.workflow import ERROR_PREFIX, workflow_folder
from retrellis.files import mark_in_use

_JOB = re.compile(r"Job \d+: (.+)")
_STEPS = re.compile(r"(\d+) of (\d+) steps")
_LINES_KEPT = 30  # of Snakemake's own, in case it fails for a reason of its own
_PIPES: dict[str, Any] = {
    "stdout": subprocess.PIPE,
    "stderr": subprocess.PIPE,
    "text": True,
    "errors": "replace",
}


@dataclass(frozen=True)
class Launch:
    settings: Mapping[str, Any]
    cores: str = "all"
    profile: str | None = None
    options: Sequence[str] = ()  # Snakemake's own

    def run(self, target: str) -> None:
        """With `options`, Snakemake's output is shown as it is."""
        layout, console = (
            Layout(validate(self.settings)),
            Console(soft_wrap=True, markup=False, highlight=False),
        )
        started = time.time() - 1  # seconds; a file system may round down
        if self.options:
            with self._snakemake(layout, [target]) as process:
                sys.exit(process.wait())
        with self._snakemake(layout, [target], **_PIPES) as process:
            has_reported, chatter = _follow(process, console)
        if process.returncode:
            raise RetrellisError(_explain_failure(chatter, layout, started))
        if target == "all":
            console.print(closing_lines(layout))
        elif not has_reported:
            console.print(layout.check_report.read_text(encoding="utf-8"))

    def pending(self) -> list[str]:
        """The message of each job that would run."""
        layout = Layout(validate(self.settings))
        with self._snakemake(
            layout, ["all", "--dry-run"], **_PIPES | {"stderr": subprocess.STDOUT}
        ) as process:
            lines = list(process.stdout or ())
        if process.returncode:
            raise RetrellisError(_explain_failure(lines[-_LINES_KEPT:], layout, time.time()))
        return [job[1] for job in map(_JOB.match, lines) if job]

    @contextmanager
    def _snakemake(
        self, layout: Layout, arguments: Sequence[str], **pipes: Any
    ) -> Iterator[subprocess.Popen[str]]:
        """It stops when its end of a pipe closes, so it cannot outlive this process."""
        folder, (watched, held) = workflow_folder(), os.pipe()
        command = [sys.executable, "-P", "-m", "snakemake", *arguments]
        command += [
            "--snakefile",
            str(folder / "Snakefile"),
            "--workflow-profile",
            str(folder / "profiles/default"),
        ]
        if self.profile is not None:
            ours = folder / "profiles" / self.profile.removeprefix("profiles/")
            command += [
                "--profile",
                str(ours)
                if ours.is_dir() and not Path(self.profile, "config.yaml").exists()
                else self.profile,
            ]
        is_interrupted = False

        def interrupt(*_: object) -> None:
            nonlocal is_interrupted
            is_interrupted = True
            with suppress(OSError):
                os.write(held, b".")

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, interrupt)
        layout.work.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(
            "w", prefix=".", suffix=".partial", dir=layout.work
        ) as file:
            mark_in_use(file)
            json.dump(self.settings, file, default=str)
            file.flush()
            command += ["--configfile", file.name, "--cores", self.cores, *self.options]
            environment = os.environ | {lifetime.LAUNCHER: str(watched)}
            with subprocess.Popen(command, env=environment, pass_fds=[watched], **pipes) as process:
                yield process
        if is_interrupted:
            raise RetrellisError("Stopped. The same command resumes the run.")


def _follow(process: subprocess.Popen[str], console: Console) -> tuple[bool, Sequence[str]]:
    """Jobs speak on standard output. Returns whether any did, and Snakemake's last lines."""
    assert process.stdout is not None and process.stderr is not None
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
    )
    reports, chatter = list[str](), deque[str](maxlen=_LINES_KEPT)

    def relay(lines: Iterable[str]) -> None:
        for line in lines:
            console.print(line.rstrip("\n"))
            reports[:] = [line]

    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as display:
        relaying = threading.Thread(target=relay, args=[process.stdout])
        relaying.start()
        task = display.add_task("Reading the corpus", total=None)
        for line in process.stderr:
            chatter.append(line)
            if job := _JOB.match(line):
                display.update(task, description=job[1])
            elif steps := _STEPS.match(line):
                display.update(task, completed=int(steps[1]), total=int(steps[2]))
        relaying.join()
    return bool(reports), chatter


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
