"""Saying how far long work has come. It costs nothing, and shows nothing unless a command looks."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Stages that code far below their start advances, by seconds of speech.
FEATURES = "Computing features"
ALIGNING = "Aligning"


class Stage:
    """A piece of work. `total` is in any unit, or None if it is not known."""

    def __init__(self, name: str, total: float | None) -> None:
        self.name, self.total, self.done = name, total, 0.0
        self.started = time.monotonic()
        self._counted_from = 0.0, self.started  # the work and the time from which the pace counts
        self._advanced_at = self.started
        self._lock = threading.Lock()

    def advance(self, amount: float = 1, *, sets_pace: bool = True) -> None:
        with self._lock:
            self.done += amount
            self._advanced_at = time.monotonic()
            if not sets_pace:
                self._counted_from = self.done, self._advanced_at

    def seconds_left(self) -> float | None:
        """Estimate the time that the rest will take, at the pace so far."""
        first, start = self._counted_from
        if self.total is None or not first < self.done < self.total:
            return None
        pace = (self._advanced_at - start) / (self.done - first)
        left = pace * (self.total - self.done) - (time.monotonic() - self._advanced_at)
        return left if left > 0 else None


running: list[Stage] = []  # in this process, with the innermost last
_current = ContextVar[Stage | None]("stage", default=None)


@contextmanager
def stage(name: str, total: float | None = None) -> Iterator[Stage]:
    """Name the work that the block does."""
    begun = Stage(name, total)
    token = _current.set(begun)
    running.append(begun)
    try:
        yield begun
    finally:
        running.remove(begun)
        _current.reset(token)


def advance(name: str, amount: float) -> None:
    """Count some work as done, if it is that of the present stage."""
    if (present := _current.get()) is not None and present.name == name:
        present.advance(amount)
