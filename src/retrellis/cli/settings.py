"""The settings that a command line gives: a config file, and options over it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from retrellis.errors import FormatError, RetrellisError
from retrellis.files import read_text
from retrellis.lexicon.rule_notation import ARROW
from retrellis.workflow.config import PATH_SETTINGS, Config

_ALIASES = Config.aliases()
# These are text as typed, where YAML would read 1:30 as 90, or {exp}/{name} as a broken mapping.
_TEXT = {key for key, field in Config.model_fields.items() if field.annotation in (str, str | None)}
_NAMES = {"special_phones", "tiers", "variant_rules"}  # likewise # and *, unless in a list


def gather_settings(
    file: Path | None, options: Mapping[str, object], assignments: Sequence[str]
) -> dict[str, Any]:
    """Read a config file, and apply the named options and then each `--set` over it."""
    settings = {} if file is None else _read_config(file)
    changes: list[tuple[list[str], Any]] = [([k], v) for k, v in options.items() if v is not None]
    changes += map(_parse_assignment, assignments)
    for (first, *rest), value in changes:
        key = _ALIASES.get(first, first)
        for alias in (name for name in list(settings) if _ALIASES.get(name) == key):
            settings[key] = settings.pop(alias)
        if rest and key == "schedule" and key not in settings:
            settings[key] = [{"model": step.model} for step in Config().schedule]
        _assign(settings, [key, *rest], value)
    return settings


def _read_config(path: Path) -> dict[str, Any]:
    if path.is_dir():
        advice = f"did you mean --corpus {path}?"
        raise RetrellisError(f"{path} is a folder, not a config file; {advice}")
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    try:
        settings = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as cause:
        mark, problem = getattr(cause, "problem_mark", None), getattr(cause, "problem", cause)
        advice = "indent with spaces, and put a value that starts with { or @ in quotes"
        place = f"line {mark.line + 1}" if mark else None
        raise FormatError(path, place, f"this is not YAML: {problem} ({advice})") from None
    if not isinstance(settings, dict | None):
        raise FormatError(path, None, "a config file has a line `name: value` for each setting")
    root = yaml.compose(text, yaml.SafeLoader)
    pairs = root.value if root and settings else []
    names = [key.value for key, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise FormatError(path, None, f"{repeated[0]} is set twice; keep one of the two")
    for key, node in pairs:
        if key.value in ("variant_rules", "variant-rules"):
            _refuse_cut_rules(path, text, node)
    return {str(key): value for key, value in (settings or {}).items()}


def _refuse_cut_rules(path: Path, text: str, node: yaml.Node) -> None:
    """Raise if YAML has taken a rule's word boundary for the start of a comment."""
    if isinstance(node, yaml.SequenceNode):
        for entry in node.value:
            _refuse_cut_rules(path, text, entry)
    elif isinstance(node, yaml.MappingNode):
        for _, entry in node.value:
            _refuse_cut_rules(path, text, entry)
    elif isinstance(node, yaml.ScalarNode) and not node.style and ARROW.search(node.value):
        rest = text[node.end_mark.index :].lstrip(" \t")
        if rest.startswith("#"):
            problem = "YAML takes this rule's # for a comment; put the rule in quotes"
            raise FormatError(path, f"line {node.end_mark.line + 1}", problem)


def _parse_assignment(text: str) -> tuple[list[str], Any]:
    key, equals, value = text.partition("=")
    if not equals or not key:
        raise RetrellisError(f"--set takes KEY=VALUE, not {text!r}")
    name = key.replace("-", "_")
    name = _ALIASES.get(name, name)
    is_text = not value.startswith("[") if name in _NAMES else name in _TEXT | PATH_SETTINGS
    if is_text and value != "null":
        return [name], value
    try:
        return key.split("."), yaml.safe_load(value)
    except (yaml.YAMLError, ValueError):
        raise RetrellisError(f"--set {key}: {value!r} is not a value that YAML can read") from None


def _assign(settings: Any, path: Sequence[str], value: Any) -> None:
    """Set the value at a path, in which a number is an entry of a list, counted from 1."""
    for depth, name in enumerate(path):
        key: int | str = name
        if isinstance(settings, list) and name.isdecimal() and 1 <= int(name) <= len(settings):
            key = int(name) - 1
        elif not isinstance(settings, dict):
            raise RetrellisError(f"--set {'.'.join(path)}: {path[depth - 1]} has no part {name}")
        if depth == len(path) - 1:
            settings[key] = value
        else:
            settings = settings[key] if isinstance(key, int) else settings.setdefault(key, {})
