"""One run at a time works on an experiment, and its jobs end when it does.

The run holds a lock, which ends with its process however that ends. It is on a file of its own,
since Windows lets nobody read a locked file. The lock's record names the run. The run also touches
that every few seconds, for file systems that have no locks, or none that other hosts see.
"""

import os
import secrets
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NoReturn

from filelock import lock_descriptor

from retrellis.errors import RetrellisError
from retrellis.file_names import ON_WINDOWS
from retrellis.workflow.pipes import inherit

RUN = "RETRELLIS_RUN"  # in a job's environment: the run that started it
LAUNCHER = "RETRELLIS_LAUNCHER"  # in Snakemake's: a pipe that the launcher holds open

_STOPPING = "stopping"
# Times, in seconds.
_PATIENCE = 0.5
_PATIENCE_IF_STOPPING = 60.0
_LOCAL_PAUSE = 0.1
_REMOTE_PAUSE = 2.0
_HEARTBEAT = 2.0
_SILENCE = 15.0  # without a heartbeat, after which a run is taken for dead
_GRACE = 10.0  # for cancelling jobs; then the Slurm executor would sleep for up to 3 minutes

_held: dict[Path, BinaryIO] = {}  # by the record's path


def hold_lock(path: Path, what: object) -> None:
    """Take an experiment's lock for the rest of this process, or raise if another run has it."""
    lock = _open_lock(path)
    try:
        has_locks = _wait_for_lock(lock, path, what)
        host, _, token = _read(path).partition(" ")
        is_unseen = not has_locks or host != socket.gethostname()
        if token and is_unseen and _is_beating(path):
            _refuse(what)
    except RetrellisError:
        lock.close()
        raise
    if not _held:
        os.environ[RUN] = f"{socket.gethostname()} {secrets.token_hex(8)}"
    _held[path] = lock
    _write(path, os.environ[RUN])
    threading.Thread(target=_beat, args=[path.absolute()], daemon=True).start()


def _wait_for_lock(lock: BinaryIO, path: Path, what: object) -> bool:
    """Take the lock and return True, or return False if the file system has no locks."""
    started = time.monotonic()
    try:
        while not _try_lock(lock):
            patience = _PATIENCE_IF_STOPPING if _read(path) == _STOPPING else _PATIENCE
            if time.monotonic() - started > patience:
                _refuse(what)
            time.sleep(_LOCAL_PAUSE)
    except OSError:
        return False
    return True


def _refuse(what: object) -> NoReturn:
    raise RetrellisError(
        f"another run is working on {what}; wait for it, or give this one another exp"
    )


def _beat(path: Path) -> None:
    while True:
        time.sleep(_HEARTBEAT)
        with suppress(OSError):
            os.utime(path)


def _is_beating(path: Path) -> bool:
    """Wait until the record is touched again, or has been left alone for too long."""
    last_beat = _touched_at(path)
    os.utime(_lock_path(path))  # this shows the file server's clock, which ours may not follow
    age = max(_touched_at(_lock_path(path)) - last_beat, 0)
    deadline = time.monotonic() + _SILENCE - age
    while time.monotonic() < deadline:
        time.sleep(_LOCAL_PAUSE)
        if _touched_at(path) != last_beat:
            return True
    return False


def _touched_at(path: Path) -> float:
    with path.open("rb") as stream:  # or NFS would answer from its cache
        return os.fstat(stream.fileno()).st_mtime


def follow_launcher() -> None:
    """Once the launcher ends, or asks, stop as after Ctrl-C, which cancels submitted jobs too."""

    def wait(pipe: int) -> None:
        if not os.read(pipe, 1):  # it is gone, and a failed write would prevent the cancelling
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        for path in _held:
            with suppress(OSError):
                _write(path, _STOPPING)
        if ON_WINDOWS:  # where `kill` ends a process outright
            signal.raise_signal(signal.SIGINT)
        else:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(_GRACE)
        os._exit(1)

    def interrupt_once(*_: object) -> None:
        """Ignore later interrupts, since a second would break off the cancelling."""
        signal.signal(signal.SIGINT, lambda *_: None)
        raise KeyboardInterrupt

    if (pipe := inherit(LAUNCHER)) is not None:
        signal.signal(signal.SIGINT, interrupt_once)
        threading.Thread(target=wait, args=[pipe], daemon=True).start()


def follow_run(path: Path, note: Path | None = None) -> None:
    """End this process when its run is over, and take back its `note`.

    Another host may not see the lock, so there only the record counts.
    """

    def is_over(is_local: bool) -> bool:
        with suppress(OSError):
            if _read(path) not in (run, ""):
                return True
            if is_local:
                with _open_lock(path) as lock:
                    return _try_lock(lock)
        return False

    def wait(is_local: bool) -> None:
        while not is_over(is_local):
            time.sleep(_LOCAL_PAUSE if is_local else _REMOTE_PAUSE)
        if note is not None:
            note.unlink(missing_ok=True)
        os._exit(1)

    if run := os.environ.get(RUN):
        is_local = run.split()[0] == socket.gethostname()
        if is_over(is_local):  # a job may wait in a queue for longer than its run lasts
            os._exit(1)
        threading.Thread(target=wait, args=[is_local], daemon=True).start()


def _lock_path(record: Path) -> Path:
    return record.with_name(f".{record.name}")


def _open_lock(record: Path) -> BinaryIO:
    return _lock_path(record).open("ab")


def _try_lock(lock: BinaryIO) -> bool:
    return lock_descriptor(lock.fileno(), blocking=False)


def _read(record: Path) -> str:
    try:
        return record.read_text("utf-8")
    except FileNotFoundError:
        return ""


def _write(record: Path, text: str) -> None:
    record.write_text(text, "utf-8")  # closing it sends it to the file server
