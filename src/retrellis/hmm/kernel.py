"""The decorator that compiles every numerical kernel, and keeps the machine code on disk."""

import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding
from numba.extending import is_jitted

_Function = TypeVar("_Function", bound=Callable[..., Any])

# For a kernel that makes no array. Counting references to arrays would take most of its time.
NO_ALLOCATION = {"_nrt": False, "forceinline": True}


def kernel(**options: Any) -> Callable[[_Function], _Function]:
    """Compile with numba's `njit`, cached on disk and without the GIL, so threads can help."""

    def decorate(function: _Function) -> _Function:
        function.__qualname__ += f"_{_fingerprint(function)}"  # numba names its files by this
        try:
            return cast(_Function, numba.njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # neither the package nor the home folder can be written
            return cast(_Function, _compile_without_home(function, options))

    return decorate


def _fingerprint(function: Callable[..., Any]) -> str:
    """Digest what numba's cache overlooks: other files' kernels and constants, and the CPU.

    numba tells CPUs apart, but two kinds of node that save at once can swap their files.
    """
    source = Path(function.__code__.co_filename).read_bytes()
    parts = [binding.get_host_cpu_name()]
    for value in function.__globals__.values():
        if is_jitted(value):
            parts.append(cast(Any, value).py_func.__qualname__)  # with its own fingerprint
        elif isinstance(value, int | float | np.number):
            parts.append(repr(value))
    return hashlib.sha256(source + "\0".join(parts).encode()).hexdigest()[:8]


def _compile_without_home(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Cache in a private temporary folder or, failing that, compile in each process."""
    if folder := _private_folder():
        usual = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder)
        try:
            with suppress(RuntimeError):
                return numba.njit(cache=True, nogil=True, **options)(function)
        finally:
            numba.config.CACHE_DIR = usual
    return numba.njit(nogil=True, **options)(function)


def _private_folder() -> Path | None:
    """Make a temporary folder that nobody else can write, since code is loaded from it."""
    if sys.platform == "win32":
        return None
    try:
        folder = Path(tempfile.gettempdir(), f"retrellis-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    is_private = status.st_uid == os.getuid() and not status.st_mode & 0o077
    return folder if is_private and stat.S_ISDIR(status.st_mode) else None
