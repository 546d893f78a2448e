"""Starting this host's jobs as forks of one process, so that a run pays for each import once.

A rule's command runs `fork_client.py` where the server is announced, and otherwise its script.
Either way a job is a process of its own, with the same arguments and streams.
"""

import atexit
import marshal
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from retrellis.process import ONE_THREAD_EACH, tune_process
from retrellis.workflow import fork_client

CLIENT = "RETRELLIS_FORK_CLIENT"  # in a job's environment: the client's path
_ALIGNER = "retrellis.align.dataset_aligner"


@contextmanager
def fork_server(scorers: Sequence[str]) -> Iterator[dict[str, str]]:
    """Run a server, and give the environment variables that send jobs to it.

    It imports the modules `scorers`, if any, and the aligner while it has nothing else to do.
    Where there can be no server, there are no variables.
    """
    with tempfile.TemporaryDirectory() as folder:  # only this user may enter it
        address = Path(folder, "socket")
        listener = _listen(address)
        if listener is None:
            yield {}
            return
        modules = [_ALIGNER, *scorers] if scorers else []
        with listener:
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno()), *modules],
                env=os.environ | ONE_THREAD_EACH,
                stdin=subprocess.PIPE,  # it closes however this process ends
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
            )
        with server:
            try:
                yield {CLIENT: fork_client.__file__, fork_client.ADDRESS: str(address)}
            finally:
                server.terminate()


def _listen(address: Path) -> socket.socket | None:
    if sys.platform != "linux":  # only there is forking known to be safe
        return None
    try:
        return socket.create_server(str(address), family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
    except OSError:  # the path is too long, or its file system has no sockets
        return None


def announce_server(scorers: Sequence[str]) -> None:
    """Send this process's later jobs to a server, unless they have one already."""
    if CLIENT not in os.environ:
        lasting = ExitStack()
        os.environ.update(lasting.enter_context(fork_server(scorers)))
        atexit.register(lasting.close)


def _serve(listener: socket.socket, modules: list[str], watchers: set[int]) -> None:
    """Fork a job for each client, until standard input closes."""
    import_module("retrellis.workflow.job")
    while True:
        ready, *_ = select.select([sys.stdin, listener], [], [], 0 if modules else None)
        if sys.stdin in ready:
            return
        if not ready:
            with suppress(Exception):  # a job meets the same fault, and has a log for it
                import_module(modules.pop(0))
                _prepare_numba()
            continue
        client, _ = listener.accept()
        streams = list[int]()
        with client, suppress(EOFError, ConnectionError):  # the client was killed
            _, streams, *_ = socket.recv_fds(client, 1, 3)
            watchers.add(_start_job(client, listener, streams))
        for stream in streams:  # the launcher waits until nobody holds them
            os.close(stream)
        watchers -= {pid for pid in watchers if os.waitpid(pid, os.WNOHANG)[0]}


def _start_job(client: socket.socket, listener: socket.socket, streams: Sequence[int]) -> int:
    with client.makefile("rb") as request:
        arguments, folder, environment = marshal.load(request)
    with suppress(Exception):
        _import_for(arguments[0])
    if not (watcher := os.fork()):
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            listener.close()
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(environment)
            _watch_job(client, arguments, streams)
        finally:
            os._exit(0)
    return watcher


@cache
def _import_for(script: str) -> None:
    runpy.run_path(script)
    _prepare_numba()


def _prepare_numba() -> None:
    """Take the step that the first call of a kernel would, which costs more than loading all."""
    if "numba" in sys.modules:
        import_module("numba.core.registry").cpu_target.target_context.refresh()


def _watch_job(client: socket.socket, arguments: list[str], streams: Sequence[int]) -> None:
    """Run a job, add its costs to its log, and tell the client how it ended."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if not (job := os.fork()):
        client.close()
        _run_script(arguments)
    _, status, usage = os.wait4(job, 0)
    costs = f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, {usage.ru_maxrss // 1024} MB at most"
    with suppress(OSError):  # the disk may be full
        print(costs, file=sys.stderr, flush=True)
    with suppress(OSError):
        client.send(bytes([status != 0]))


def _run_script(arguments: list[str]) -> NoReturn:
    """Run a script as Python would. One that succeeds ends the process itself."""
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    tune_process()
    listener, watchers = socket.socket(fileno=int(sys.argv[1])), set[int]()
    try:
        _serve(listener, sys.argv[2:], watchers)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
        listener.close()
        for pid in watchers:  # so that their time counts as the run's
            os.waitpid(pid, 0)
        os._exit(0)


if __name__ == "__main__":
    main()
