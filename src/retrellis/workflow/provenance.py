"""Storing a result's complete config, with versions and digests, so it can be made again."""

import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from retrellis.corpus.id_tables import is_file
from retrellis.dataset.settings import SET_BY_MODEL
from retrellis.errors import FormatError, refuse_newer
from retrellis.export.names import UNITS
from retrellis.files import digest_file, read_text
from retrellis.ownership import current_path
from retrellis.workflow.config import Config

if TYPE_CHECKING:
    from retrellis.workflow.plan import Plan

_VERSION = 1
_PACKAGES = ("retrellis", "snakemake", "numpy", "numba", "torch", "soundfile", "soxr")
_HEADING = "# Every setting of this experiment. `retrellis run` with this file makes it again.\n"


def _version(package: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(package)
    return None


def _provenance(plan: "Plan") -> dict[str, Any]:
    inputs = plan.corpus.digests | plan.digests
    del inputs["faults"]  # their text holds paths
    versions = {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES}
    return {
        "format": _VERSION,
        "processor": platform.machine(),
        "versions": versions,
        "inputs": inputs,
    }


def _plain(value: Any) -> Any:
    """Turn a setting into what YAML can hold, with absolute paths."""
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    return str(value.absolute()) if isinstance(value, Path) else value


def _resolved_settings(plan: "Plan") -> dict[str, Any]:
    """Give the settings that apply, with absolute paths."""
    config, fields = plan.config, Config.model_fields
    unused = {key for key, value in config if value is None and fields[key].default is None}
    unused.add("provenance")
    if config.model:
        unused |= SET_BY_MODEL
    if plan.corpus.archive:
        unused.add("preproc")
    settings: dict[str, Any] = _plain(config.model_dump(exclude=unused))
    for key in {"ldir", "sdir"} - unused:  # they stay relative to basedir
        settings[key] = str(getattr(config, key))
    for key in {"train_list", "test_list", "remote_env_script"} - unused:
        if is_file(value := settings[key]):
            settings[key] = _plain(Path(value))
        elif key != "remote_env_script":  # a range may name files
            settings[key] = re.sub(r"(?<=@)[^\s,;]+", lambda name: _plain(Path(name[0])), value)
    rules = _plain(config.rules_file)
    if config.unwind and rules and not re.search(r"[\s;]", rules):
        settings["unwind"] = re.sub("(?<=assimilation=)[^;]*", lambda _: rules, config.unwind)
    return settings


def format_config(plan: "Plan") -> str:
    provenance, units = _provenance(plan), current_path(plan.layout.results, UNITS)
    if plan.receives_units and units.exists():  # so that a repeat takes `ph_cd` for an output too
        provenance["received_units"] = digest_file(units)
    settings = _resolved_settings(plan) | {"provenance": provenance}
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False, default_flow_style=None)
    return _HEADING + text


def read_stored_config(path: Path) -> dict[str, Any]:
    """Read a result's `config.yaml`, which people edit to say where a corpus has moved."""
    with suppress(yaml.YAMLError, ValueError):
        if isinstance(settings := yaml.safe_load(read_text(path)), dict):
            return settings
    raise FormatError(path, None, "these are not an experiment's settings")


def provenance_notes(plan: "Plan") -> Iterator[str]:
    """Say how this run differs from the one whose stored config it was started with."""
    if (old := plan.config.provenance) is None:
        return
    refuse_newer("provenance", old.get("format", 1), _VERSION)
    new = _provenance(plan)
    for name, was in old.get("versions", {}).items():
        if (now := new["versions"].get(name)) != was:
            yield f"note: the stored config was run with {name} {was}, and this is {now}"
    inputs = old.get("inputs", new["inputs"])
    for name in inputs | new["inputs"]:
        if new["inputs"].get(name) == inputs.get(name):
            continue
        if name == "corrections" and name in new["inputs"]:  # as after every review
            yield "This run takes up your latest corrections."
        else:
            yield f"note: the input `{name}` has changed since the stored config was run"
