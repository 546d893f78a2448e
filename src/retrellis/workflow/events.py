"""Following Snakemake's structured log events, and passing them on to `retrellis run`.

A handler on Snakemake's logger also works where `onstart` and `onerror` do not: in a module of
another workflow, and under `--no-hooks`.
"""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TextIO

from snakemake_interface_logger_plugins.common import LogEvent

from retrellis.errors import RetrellisError, explain
from retrellis.workflow.pipes import inherit

EVENT_PIPE = "RETRELLIS_EVENTS"  # in Snakemake's environment: a pipe that the launcher reads
FAILURE = "failure"  # our own event, whose `text` says why a run was refused or has failed

# The fields of each of Snakemake's events that the launcher uses.
_RELAYED = {
    LogEvent.JOB_INFO: ("jobid", "rule_name", "rule_msg", "wildcards", "local"),
    LogEvent.JOB_ERROR: ("jobid", "rule_msg", "log"),
    LogEvent.PROGRESS: ("done", "total"),
}


class RunHandler(logging.Handler):
    """Call `start` before a run's first job, and `end` when Snakemake closes its log."""

    def __init__(self, start: Callable[[], None], end: Callable[[], None]) -> None:
        super().__init__()
        self._start, self._end = start, end
        self._is_running = False

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "event", None) == LogEvent.RUN_INFO and not self._is_running:
            self._start()
            self._is_running = True

    def close(self) -> None:
        if self._is_running:
            self._is_running = False
            self._end()
        super().close()


class RelayHandler(logging.Handler):
    """Pass the events about jobs on to the launcher, if there is one."""

    def __init__(self) -> None:
        super().__init__()
        _launcher()  # now, before any job could inherit the pipe

    def emit(self, record: logging.LogRecord) -> None:
        event = getattr(record, "event", None)
        if event in _RELAYED:
            _send(event, **{name: getattr(record, name) for name in _RELAYED[event]})


@cache
def _launcher() -> TextIO | None:
    pipe = inherit(EVENT_PIPE)
    return None if pipe is None else os.fdopen(pipe, "w", buffering=1)


def _send(event: str, **fields: object) -> None:
    if pipe := _launcher():
        with suppress(OSError):  # the launcher was killed
            pipe.write(json.dumps({"event": event, **fields}, default=str) + "\n")


def read_events(lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Read the events in the launcher. A killed Snakemake may leave the last one unfinished."""
    return (json.loads(line) for line in lines if line.endswith("\n"))


def report_failure(text: str) -> None:
    _send(FAILURE, text=text)
    print(text, file=sys.stderr, flush=True)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End with a message, where Snakemake would show a traceback."""
    try:
        yield
    except (RetrellisError, OSError) as cause:
        report_failure(explain(cause))
        sys.exit(1)
