"""Showing progress on standard error: a bar in a terminal, and plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from retrellis import progress
from retrellis.progress import Stage

# Times, in seconds. Quick work shows nothing, and so never waits for rich to be imported.
_DELAY = 1.0
_BAR_PAUSE = 0.1
_LINE_PAUSE = 30.0
_BAR_WIDTH = 24  # characters


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the stages that run inside the block."""
    ended = threading.Event()
    show = _show_bars if sys.stderr.isatty() else _show_lines
    watcher = threading.Thread(target=show, args=[ended], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def describe(stage: Stage) -> str:
    """Say how far a stage has come, as in "40%, about 2 min left"."""
    parts = [f"{min(stage.done / stage.total, 1):.0%}"] if stage.total else []
    if (left := stage.seconds_left()) is not None:
        parts.append(f"about {_roughly(left)} left")
    else:
        parts.append(f"{_roughly(time.monotonic() - stage.started)} so far")
    return ", ".join(parts)


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def _innermost() -> Stage | None:
    return next(iter(progress.running[-1:]), None)


def _show_lines(ended: threading.Event) -> None:
    while not ended.wait(_LINE_PAUSE):
        if stage := _innermost():
            with suppress(OSError):  # nobody reads it any more
                print(f"{stage.name}: {describe(stage)}", file=sys.stderr, flush=True)


def _show_bars(ended: threading.Event) -> None:
    while not ended.wait(_DELAY):
        if _innermost():
            _show_bar(ended)


def _show_bar(ended: threading.Event) -> None:
    """Draw the bar for as long as there is a stage."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    display = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(_BAR_WIDTH),
        TextColumn("{task.fields[status]}"),
        console=Console(stderr=True, soft_wrap=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # so that what is printed goes above the bar
    )
    with display:
        task = display.add_task("", total=None, status="")
        while not ended.wait(_BAR_PAUSE) and (stage := _innermost()):
            display.tasks[0].total = stage.total  # `update` cannot make it unknown again
            status = describe(stage)
            display.update(task, description=stage.name, completed=stage.done, status=status)
            display.refresh()
