"""Work that goes on while the page is already shown."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_Result = TypeVar("_Result")


def in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """Start work in a thread that, unlike an executor's, does not delay the end of the process."""
    future = Future[_Result]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as cause:  # whoever asks for the result gets it
            future.set_exception(cause)

    threading.Thread(target=run, daemon=True).start()
    return future
