"""The config that a result was made with, complete, from which it can be made again."""

import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import yaml

from retrellis.corpus.lists import is_file
from retrellis.errors import refuse_newer
from retrellis.experiment.planning.plan import Plan
from retrellis.experiment.settings.config import Config
from retrellis.experiment.settings.validation import SET_BY_MODEL

_VERSION = 1
_PACKAGES = ("retrellis", "snakemake", "numpy", "numba", "torch", "soundfile", "soxr")
_HEADING = "# Every setting of this experiment. `retrellis run` with this file makes it again.\n"


def _version(package: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(package)
    return None


def _provenance(plan: Plan) -> dict[str, Any]:
    inputs = {
        key: one for key, one in (plan.source.digests | plan.digests).items() if key != "faults"
    }
    versions = {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES}
    return {
        "format": _VERSION,
        "processor": platform.machine(),
        "versions": versions,
        "inputs": inputs,
    }


def resolved_settings(plan: Plan) -> dict[str, Any]:
    """With absolute paths, and without the settings that do not apply."""
    config = plan.config
    unused = {
        key for key, value in config if value is None and Config.model_fields[key].default is None
    }
    unused |= {"provenance"} | (SET_BY_MODEL if config.model else set())
    unused |= {"preproc"} if plan.archive else set()
    unused |= set() if "ph_cd" in plan.source.digests else {"ph_cd"}

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(one) for key, one in value.items()}
        if isinstance(value, list | tuple):
            return [plain(one) for one in value]
        return str(value.absolute()) if isinstance(value, Path) else value

    settings: dict[str, Any] = plain(config.model_dump(exclude=unused))
    settings |= {
        key: str(getattr(config, key)) for key in {"ldir", "sdir"} - unused
    }  # as basedir is
    for key in ("train_list", "test_list"):
        if is_file(settings.get(key, "")):
            settings[key] = plain(Path(settings[key]))
        elif key in settings:  # a range may name files
            settings[key] = re.sub(
                r"(?<=@)[^\s,;]+", lambda name: plain(Path(name[0])), settings[key]
            )
    if config.unwind and (rules := config.rules_file) and not re.search(r"[\s;]", plain(rules)):
        settings["unwind"] = re.sub(
            "(?<=assimilation=)[^;]*", lambda _: plain(rules), config.unwind
        )
    return settings


def format_config(plan: Plan) -> str:
    settings = resolved_settings(plan) | {"provenance": _provenance(plan)}
    return _HEADING + yaml.safe_dump(
        settings, allow_unicode=True, sort_keys=False, default_flow_style=None
    )


def departures(plan: Plan) -> Iterator[str]:
    """How this run differs from the one whose stored config it was started with."""
    if (old := plan.config.provenance) is None:
        return
    refuse_newer("provenance", old.get("format", 1), _VERSION)
    new = _provenance(plan)
    for name, was in old.get("versions", {}).items():
        if (now := new["versions"].get(name)) != was:
            yield f"note: the stored config was run with {name} {was}, and this is {now}"
    for name, was in old.get("inputs", {}).items():
        if new["inputs"].get(name) != was:
            yield f"note: the {name} are not those that the stored config was run with"
