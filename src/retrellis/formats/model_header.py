"""The JSON in a model file's safetensors metadata: all that it holds besides arrays."""

import json
from pathlib import Path
from typing import Any

import safetensors

from retrellis.errors import FormatError

VERSION = 1
_KEY = "retrellis"  # the only one, since safetensors writes several keys in no fixed order


def to_metadata(header: dict[str, Any]) -> dict[str, str]:
    return {_KEY: json.dumps({"version": VERSION, **header}, sort_keys=True)}


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header: dict[str, Any] = json.loads((file.metadata() or {})[_KEY])
        version = int(header["version"])
    except OSError:
        problem = "it cannot be read" if path.exists() else "there is no such file"
        raise FormatError(path, None, problem) from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise FormatError(path, None, "this is no retrellis model, or it is damaged") from None
    if version > VERSION:
        problem = f"this model has format {version}, but this retrellis reads up to {VERSION}"
        raise FormatError(path, None, f"{problem}; upgrade retrellis")
    return header
