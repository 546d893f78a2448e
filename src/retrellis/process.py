"""Setting up a process of our own for numerical work. The library never does this to its caller."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn

# Our threads share the work, in pieces that do not depend on their number. Libraries add none.
ONE_THREAD_EACH = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameters


def tune() -> None:
    """The limit on threads holds only for libraries that are imported after this."""
    os.environ.update(ONE_THREAD_EACH)
    gc.set_threshold(1_000_000)  # importing torch otherwise spends a third of its time collecting
    # Otherwise glibc returns each large array to the system, and faults the next in page by page.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 2**25)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2**27)


def leave() -> NoReturn:
    """Succeed at once, with every file closed: taking torch and numba apart takes half a second."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
