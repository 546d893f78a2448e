"""What every script does around its one function: load the plan, and report how it went."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from retrellis import process
from retrellis.errors import RetrellisError, explain
from retrellis.experiment.config import Config
from retrellis.experiment.layout import Layout
from retrellis.experiment.naming import Iteration
from retrellis.experiment.plan import Plan
from retrellis.files import write_text


@dataclass(frozen=True)
class Job:
    plan: Plan
    threads: int
    wildcards: dict[str, str]
    is_quiet: bool = False

    @property
    def config(self) -> Config:
        return self.plan.config

    @property
    def layout(self) -> Layout:
        return self.plan.layout

    @property
    def iteration(self) -> Iteration:
        return Iteration.of(self.wildcards)

    def report(self, text: str) -> None:
        """Tell the user, on the terminal and in the experiment's log."""
        if not self.is_quiet:
            print(text, flush=True)
        append_to_log(self.layout, text)


def append_to_log(layout: Layout, text: str) -> None:
    layout.log.parent.mkdir(parents=True, exist_ok=True)
    with layout.log.open("a", encoding="utf-8") as log:
        log.write(f"{text}\n")


def run(function: Callable[[Job], None]) -> None:
    """The command line is: PLAN THREADS LOG [WILDCARD=VALUE]..."""
    plan, threads, log, *wildcards = sys.argv[1:]
    job = Job(Plan.load(Path(plan)), int(threads), dict(one.split("=") for one in wildcards))
    process.tune()
    try:
        function(job)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as cause:
        traceback.print_exc()  # to the job's log
        message = explain(cause)
        if not isinstance(cause, RetrellisError):
            message = f"{Path(log).stem} failed: {message}\nIts log is {log}"
        write_text(job.layout.failures / Path(log).name, message)
        sys.exit(1)
    process.leave()
