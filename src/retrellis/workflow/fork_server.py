"""Starting this host's jobs as forks of one process, so that a run pays for each import once.

A rule's command runs `fork_client.py` where the server is announced, and otherwise its script.
Either way a job is a process of its own, with the same arguments and streams.
"""

import atexit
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
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from retrellis.process import ONE_THREAD_EACH, tune_process
from retrellis.workflow import fork_client

CLIENT = "RETRELLIS_FORK_CLIENT"  # in a job's environment: the client's path
_LONGEST_REQUEST = 2**16  # bytes, of a script's path and its log's
_LONGEST_ADDRESS = 100  # bytes
_TRAINING_SCRIPT = "train.py"


def start_server(scorers: Sequence[str]) -> None:
    """Start a server that lasts as long as this process, and announce it to later jobs.

    `scorers` are the modules that training will import. Forking is known to be safe only on Linux.
    """
    if sys.platform != "linux" or CLIENT in os.environ:
        return
    address = Path(tempfile.mkdtemp(), "socket")  # only this user may enter the folder
    if len(bytes(address)) > _LONGEST_ADDRESS:
        address.parent.rmdir()
        return
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), *scorers],
            env=os.environ | ONE_THREAD_EACH,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    atexit.register(server.communicate)
    os.environ.update({CLIENT: fork_client.__file__, fork_client.ADDRESS: str(address)})


def _serve(listener: socket.socket, scorers: Sequence[str]) -> None:
    """Fork a job for each client, until standard input closes."""
    import_module("retrellis.workflow.job")  # while Snakemake writes the stamps
    watchers = []
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        client, _ = listener.accept()
        request, streams, *_ = socket.recv_fds(client, _LONGEST_REQUEST, 3)
        arguments = list(map(os.fsdecode, request.split(b"\0")))
        with suppress(Exception):  # the job meets the same fault, and has a log for it
            _import_for(arguments[0], tuple(scorers))
        if not (watcher := os.fork()):
            listener.close()
            _watch_job(client, arguments, streams)
        watchers.append(watcher)
        watchers = [pid for pid in watchers if not os.waitpid(pid, os.WNOHANG)[0]]
        client.close()
        for stream in streams:
            os.close(stream)
    for pid in watchers:  # so that their time counts as the run's
        os.waitpid(pid, 0)


@cache
def _import_for(script: str, scorers: Sequence[str]) -> None:
    runpy.run_path(script)
    if Path(script).name == _TRAINING_SCRIPT:
        for module in scorers:
            import_module(module)
    if "numba" in sys.modules:
        # The first call of any kernel takes this step, which costs more than loading them all.
        import_module("numba.core.registry").cpu_target.target_context.refresh()


def _watch_job(client: socket.socket, arguments: list[str], streams: Sequence[int]) -> NoReturn:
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
    os._exit(0)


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
    tune_process()
    listener = socket.socket(fileno=int(sys.argv[1]))
    try:
        _serve(listener, sys.argv[2:])
    finally:
        shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
