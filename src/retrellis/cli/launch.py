"""Starting the Snakefile, and showing its progress by stage instead of by job."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from snakemake_interface_logger_plugins.common import LogEvent

from retrellis.align.labelling import read_summary
from retrellis.errors import RetrellisError
from retrellis.export.receipts import describe_run, read_receipts
from retrellis.file_names import ON_WINDOWS
from retrellis.files import partial_file
from retrellis.progress import stage
from retrellis.settings import validate
from retrellis.workflow.config import Config
from retrellis.workflow.events import EVENT_PIPE, FAILURE, read_events
from retrellis.workflow.experiment import CONFIG_FILE, PLAN_FOLDER
from retrellis.workflow.fork_server import fork_server
from retrellis.workflow.guard import make_guarded_plan
from retrellis.workflow.idle_check import IdleCheck
from retrellis.workflow.layout import Layout
from retrellis.workflow.location import workflow_folder
from retrellis.workflow.lock import LAUNCHER
from retrellis.workflow.pipes import hand_over
from retrellis.workflow.plan import Plan, open_file_cache
from retrellis.workflow.sharing import scorers_to_run
from retrellis.workflow.status import PendingJob, describe_status, describe_up_to_date

_CLUSTER_PROFILES = ("slurm", "ssh")
_PLANNING = "Planning"  # the message of the first jobs, which are many and take no time
_LINES_SHOWN = 30  # from the end of a log


@dataclass
class _Outcome:
    """What Snakemake and its jobs have said in one run."""

    jobs: dict[int, PendingJob] = field(default_factory=dict)  # that were started, by number
    submitted: set[int] = field(default_factory=set)
    failure: str = ""  # in our own words
    executor_error: dict[str, Any] | None = None  # the last event of a submitted job that failed
    has_reported: bool = False  # whether a job has printed anything


@dataclass(frozen=True)
class Launch:
    """A call of Snakemake with a command's settings."""

    settings: Mapping[str, Any]
    cores: str = "all"
    profile: str | None = None
    options: Sequence[str] = ()  # Snakemake's own
    config_file: Path | None = None  # that the settings came from

    def run(self, target: str) -> None:
        """Make a target. With `options`, Snakemake's output is shown as it is."""
        if self.options:
            with self._snakemake(None, [target]) as process:
                sys.exit(process.wait())
        config = validate(Config, self.settings)
        layout = Layout(config)
        with stage("Reading the corpus"):
            idle = IdleCheck(config) if target == "all" else None
            plan = None if idle and idle.is_unchanged() else self.make_plan()
        if plan is not None:
            outcome = self._follow(plan, [target], _print)
            if idle:
                idle.record()
            if outcome.has_reported:
                return
        if target == "all":
            receipt = read_receipts(sorted(layout.receipts.glob("*.json")))
            _print(describe_run(read_summary(layout.summary), receipt, layout.results))
        else:
            _print(layout.check_report.read_text(encoding="utf-8"))

    def make_plan(self) -> Plan:
        """Make the plan here, since only outside the Snakefile may the file cache be saved."""
        config = validate(Config, self.settings)
        cache = open_file_cache(Layout(config))
        plan = make_guarded_plan(config, cache, filter(None, [self.config_file]))
        cache.save()
        return plan

    def status(self) -> Iterator[str]:
        """Say what is done, what would run, and why."""
        config = validate(Config, self.settings)
        if not self.options and IdleCheck(config).is_unchanged():
            return describe_up_to_date(Layout(config))
        with stage("Reading the corpus"):
            plan = self.make_plan()
        outcome = self._follow(plan, ["all", "--dry-run"], lambda _: None)
        return describe_status(plan, list(outcome.jobs.values()))

    def _follow(
        self, plan: Plan, arguments: Sequence[str], tell: Callable[[str], None]
    ) -> _Outcome:
        """Run Snakemake with its own output hidden, and raise with the cause if it fails."""
        reading, writing = os.pipe()
        text: dict[str, Any] = {"encoding": "utf-8" if ON_WINDOWS else None, "errors": "replace"}
        with os.fdopen(reading) as events, tempfile.TemporaryFile("w+", **text) as log:
            streams = {"stdout": subprocess.PIPE, "stderr": log, **text}
            with self._snakemake(plan, arguments, writing, **streams) as process:
                os.close(writing)
                outcome = _show_progress(read_events(events), process.stdout or (), tell)
            if process.returncode:
                log.seek(0)
                raise RetrellisError(_explain_failure(outcome, log, plan.layout))
        return outcome

    def _placement(self, profiles: Path) -> list[str]:
        """Give the options that say where jobs run."""
        cores = ["--cores", self.cores]
        if self.profile is None:
            return cores
        name = self.profile.removeprefix("profiles/").rstrip("/")
        if name not in _CLUSTER_PROFILES or Path(self.profile, "config.yaml").exists():
            return [*cores, "--profile", self.profile]
        if name == "slurm" and not find_spec("snakemake_executor_plugin_slurm"):
            raise RetrellisError(
                "the profile slurm needs Snakemake's plugin for Slurm; install retrellis with its "
                "extra `slurm`, or run: pip install snakemake-executor-plugin-slurm"
            )
        # This host's number of cores would limit every submitted job too.
        return [*(() if self.cores == "all" else cores), "--profile", str(profiles / name)]

    @contextmanager
    def _snakemake(
        self, plan: Plan | None, arguments: Sequence[str], events: int | None = None, **streams: Any
    ) -> Iterator[subprocess.Popen[str]]:
        """Start Snakemake. It stops when a pipe closes, so it cannot outlive this process."""
        layout = plan.layout if plan else Layout(validate(Config, self.settings))
        folder = workflow_folder()
        watched, held = os.pipe()
        command = [sys.executable, "-P", "-m", "snakemake", *arguments]
        command += ["--snakefile", str(folder / "Snakefile")]
        command += ["--workflow-profile", str(folder / "profiles/default")]
        command += self._placement(folder / "profiles")
        is_interrupted = False

        def interrupt(*_: object) -> None:
            nonlocal is_interrupted
            is_interrupted = True
            with suppress(OSError):
                os.write(held, b".")

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, interrupt)
        serving: AbstractContextManager[dict[str, str]] = nullcontext({})
        if plan and self.profile is None and "--dry-run" not in arguments:
            # Started now, it does its imports while Snakemake does its own.
            serving = fork_server([] if "check" in arguments else scorers_to_run(plan))
        with (
            serving as served,
            partial_file(layout.work) as file,
            tempfile.TemporaryDirectory() as handover,
        ):
            file.write(json.dumps(self.settings, default=str).encode())
            file.flush()
            command += ["--configfile", file.name, *self.options]
            pipes = {LAUNCHER: watched, EVENT_PIPE: events} if events else {LAUNCHER: watched}
            environment = _snakemake_environment() | served
            if plan is not None:
                plan.save(Path(handover, layout.plan.name), Path(handover, layout.listing.name))
                environment[PLAN_FOLDER] = handover
            environment[CONFIG_FILE] = str(self.config_file or "")
            with subprocess.Popen(command, **hand_over(pipes, environment), **streams) as process:
                yield process
        if is_interrupted:
            raise RetrellisError("Stopped. The same command resumes the run.")


def _snakemake_environment() -> dict[str, str]:
    """Give this process's variables, with a cache for Snakemake if the home folder has none."""
    environment = os.environ | ({"PYTHONUTF8": "1"} if ON_WINDOWS else {})
    try:
        is_writable = os.access(user_cache_path("snakemake", ensure_exists=True), os.W_OK)
    except OSError:
        is_writable = False
    if not is_writable:
        environment["XDG_CACHE_HOME"] = str(Path(".snakemake/cache").absolute())
    return environment


def _print(text: str) -> None:
    print(text, flush=True)


def _show_progress(
    events: Iterable[dict[str, Any]], reports: Iterable[str], tell: Callable[[str], None]
) -> _Outcome:
    """Print what the jobs report, and count the finished jobs as a stage's progress."""
    outcome = _Outcome()

    def print_reports() -> None:
        for line in reports:
            tell(line.rstrip("\n"))
            outcome.has_reported = True

    with stage(_PLANNING) as jobs:
        printing = threading.Thread(target=print_reports)
        printing.start()
        for event in events:
            if event["event"] == LogEvent.JOB_INFO:
                job = PendingJob(event["rule_name"], event["wildcards"], event["rule_msg"] or "")
                if event["jobid"] in outcome.jobs:
                    tell(f"note: a job failed, and is tried again ({job.message})")
                outcome.jobs[event["jobid"]] = job
                if not event["local"]:
                    outcome.submitted.add(event["jobid"])
                jobs.name = job.message or jobs.name
            elif event["event"] == LogEvent.PROGRESS:
                jobs.total = event["total"]
                jobs.advance(event["done"] - jobs.done, sets_pace=jobs.name != _PLANNING)
            elif event["event"] == FAILURE:
                outcome.failure = event["text"]
            elif event["jobid"] in outcome.submitted and event["rule_msg"]:
                outcome.executor_error = event
        printing.join()
    return outcome


def _explain_failure(outcome: _Outcome, snakemake_log: Iterable[str], layout: Layout) -> str:
    if outcome.failure:
        return outcome.failure
    if error := outcome.executor_error:  # the job failed before our script began
        heading = "A submitted job could not start:"
        # The executor's indented details may hold a whole script.
        lines = takewhile(lambda line: not line.startswith(" "), error["rule_msg"].splitlines())
        log = Path(error["log"][-1])
        if log.is_file():
            ending = f"{_tail(log.read_text(errors='replace').splitlines())}\nIts log is {log}"
        else:
            ending = "The settings `slurm` and `job_cores` say what jobs ask for."
        return "\n".join([heading, *lines, ending])
    return (
        f"{_tail(snakemake_log)}\nThe run stopped; the same command resumes it. "
        f"The jobs' logs are in {layout.logs}, and Snakemake's in {Path('.snakemake/log')}"
    )


def _tail(lines: Iterable[str]) -> str:
    return "\n".join(line.rstrip("\n") for line in deque(lines, _LINES_SHOWN))
