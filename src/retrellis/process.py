"""Setting up a process of our own for numerical work. The library never does this to its caller."""

import ctypes
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, NoReturn

# Our threads share the work, in pieces that do not depend on their number. Libraries add none.
ONE_THREAD_EACH = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
SLOT = "RETRELLIS_SLOT"  # in a job's environment: the number of its slot on its host
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameters


def tune_process() -> None:
    """Limit the threads of libraries that are imported later, and speed up allocation."""
    os.environ.update(ONE_THREAD_EACH)
    gc.set_threshold(1_000_000)  # importing torch otherwise spends a third of its time collecting
    # Otherwise glibc returns each large array to the system, and faults the next in page by page.
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl has no such call
            ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 2**25)
            ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2**27)
    print_any_character()


def print_any_character() -> None:
    """Print UTF-8 to files and pipes on Windows, whose code pages lack most phones."""
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def exit_quickly() -> NoReturn:
    """Succeed at once, with every file closed: taking torch and numba apart takes half a second."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Limit BLAS and PyTorch to one thread inside the block, as `tune_process` does for good.

    Their own threads would add in another order, and change the last bits of a result.
    """
    torch = sys.modules.get("torch")
    with _thread_pools().limit(limits=1, user_api="blas"), ExitStack() as restoring:
        if torch and torch.get_num_threads() > 1:
            restoring.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController  # late: it must find numpy's BLAS loaded

    return ThreadpoolController()
