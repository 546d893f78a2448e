"""Train a hybrid neural-network/HMM acoustic model on your own speech, and align it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retrellis.alignment.model_file import load
    from retrellis.errors import RetrellisError
    from retrellis.inference.planner import plan_chunks

__all__ = ["RetrellisError", "load", "plan_chunks"]

_HOMES = {
    "RetrellisError": "errors",
    "load": "alignment.model_file",
    "plan_chunks": "inference.planner",
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that a command or job loads only what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'retrellis' has no attribute {name!r}")
    return getattr(import_module(f"retrellis.{_HOMES[name]}"), name)
