"""Handing a pipe's end to a child process. Windows inherits handles, and others descriptors."""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

if sys.platform == "win32":
    import msvcrt


def hand_over(pipes: Mapping[str, int], environment: Mapping[str, str]) -> dict[str, Any]:
    """Give the arguments of `Popen` by which a child can `inherit` each pipe under its name."""
    if sys.platform == "win32":
        numbers = [msvcrt.get_osfhandle(pipe) for pipe in pipes.values()]
        for handle in numbers:
            os.set_handle_inheritable(handle, True)
        start = subprocess.STARTUPINFO(lpAttributeList={"handle_list": numbers})
        arguments: dict[str, Any] = {"startupinfo": start}
    else:
        numbers = list(pipes.values())
        arguments = {"pass_fds": numbers}
    return arguments | {"env": {**environment, **dict(zip(pipes, map(str, numbers), strict=True))}}


def inherit(name: str) -> int | None:
    """Take the descriptor of a pipe that was handed over, if any. No later child gets it."""
    if (number := os.environ.pop(name, None)) is None:
        return None
    pipe = int(number)
    if sys.platform == "win32":
        pipe = msvcrt.open_osfhandle(pipe, os.O_NOINHERIT)
    os.set_inheritable(pipe, False)
    return pipe
