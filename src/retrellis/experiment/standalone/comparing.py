"""Experiments, iterations and label files side by side. The first is the one compared with."""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from retrellis.alignment.agreement import edge_errors
from retrellis.alignment.record import unpack_alignments
from retrellis.alignment.spec import Spec
from retrellis.alignment.tiers import make_tiers
from retrellis.errors import RetrellisError
from retrellis.experiment.planning.lineage import read_summary
from retrellis.experiment.planning.stamps import WITHOUT_EFFECT
from retrellis.experiment.planning.status import differences
from retrellis.experiment.settings.naming import ALIGNMENTS, ITERATION_FILES, MODEL, SUMMARY
from retrellis.experiment.settings.result_names import CONFIG, PHONESET, TABLE, UTTERANCES
from retrellis.formats.annotations import LABELS, annotation_files, read_annotations
from retrellis.formats.bundle import Bundle
from retrellis.formats.intervals import Interval
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.model_header import read_header
from retrellis.formats.phoneset import read_phoneset
from retrellis.formats.symbols import SILENCE_SYMBOLS, SymbolTable
from retrellis.formats.table import from_text
from retrellis.timebase import Clock

Rows = list[list[str]]

_FIGURES = (
    "aligned",
    "rejected",
    "doubtful",
    "score_per_frame",
    "held_out_frame_accuracy",
    "error_rate",
)
_LIMITS_MS = (10, 20, 50)
_SAME = 1e-6  # seconds


@dataclass
class Side:
    phones: dict[str | int, list[Interval]]  # by id or position, without silence
    settings: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)


def compare(
    paths: Sequence[Path], phoneset: Path | None, frame_shift: float | None
) -> dict[str, Rows]:
    """By heading, rows of a name and a cell for each path."""
    sides = [_read(path, phoneset, frame_shift) for path in paths]
    figures = [
        [name.replace("_", " "), *(_show(one.figures.get(name)) for one in sides)]
        for name in _FIGURES
    ]
    changes = [
        _changes(sides[0], side, path) for side, path in zip(sides[1:], paths[1:], strict=True)
    ]
    return {
        "Settings that differ": _settings(sides),
        "Scores": [row for row in figures if any(row[1:])],
        "Labels, against the first": [
            [name, "", *(one[name] for one in changes)] for name in changes[0]
        ],
    }


def format_comparison(paths: Sequence[Path], sections: Mapping[str, Rows]) -> str:
    rows = [["", *map(str, paths)]]
    for heading, own in sections.items():
        rows += [[], [heading], *([f"  {name}", *cells] for name, *cells in own or [["none"]])]
    widths = [max(len(row[at]) for row in rows if at < len(row)) for at in range(len(paths) + 1)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _show(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _settings(sides: Sequence[Side]) -> Rows:
    known, rows = (
        [at for at, side in enumerate(sides) if side.settings],
        dict[str, dict[int, Any]](),
    )
    for at in known[1:]:
        shared = sides[known[0]].settings.keys() & sides[at].settings.keys()
        is_alike = ("exp" in sides[known[0]].settings) == ("exp" in sides[at].settings)
        one, other = (
            {k: v for k, v in sides[n].settings.items() if is_alike or k in shared}
            for n in (known[0], at)
        )
        for path, first, own in differences(one, other):
            if path.partition(".")[0] not in WITHOUT_EFFECT | {"basedir"}:
                rows.setdefault(path, dict.fromkeys(known, first))[at] = own
    return [[path, *(_show(own.get(at)) for at in range(len(sides)))] for path, own in rows.items()]


def _changes(first: Side, other: Side, path: Path) -> dict[str, str]:
    pairs = [(own, other.phones[id]) for id, own in first.phones.items() if id in other.phones]
    if any(isinstance(id, int) for side in (first, other) for id in side.phones):
        if len(first.phones) != len(other.phones):
            counts = f"{len(other.phones)} utterances against {len(first.phones)}"
            raise RetrellisError(
                f"{path}: without ids they are paired in order, but there are {counts}"
            )
        pairs = list(zip(first.phones.values(), other.phones.values(), strict=True))
    if not pairs:
        raise RetrellisError(f"{path} has no utterance in common with the first")
    changed, total = np.sum([_time_changed(*pair) for pair in pairs], axis=0)
    moves = np.abs([error for pair in pairs for _, error in edge_errors(*pair)] or [0.0])
    shares = {
        "moved": _SAME,
        **{f"moved over {limit} ms": limit / 1000 + _SAME for limit in _LIMITS_MS},
    }
    return {
        "utterances in both": str(len(pairs)),
        "in only one": str(len(first.phones) + len(other.phones) - 2 * len(pairs)),
        "with other phones": str(
            sum([a.label for a in one] != [b.label for b in two] for one, two in pairs)
        ),
        "labels changed, by time": f"{changed / max(total, _SAME):.2%}",
        **{f"boundaries {name}": f"{np.mean(moves > limit):.1%}" for name, limit in shares.items()},
        "mean move": f"{1000 * moves.mean():.1f} ms",
    }


def _time_changed(one: Sequence[Interval], two: Sequence[Interval]) -> tuple[float, float]:
    """The seconds in which the labels differ, and those up to the last label's end."""
    edges = np.unique([0, *(time for own in (*one, *two) for time in own[:2])])
    middles, labels = (edges[:-1] + edges[1:]) / 2, []
    for own in (one, two):
        at = np.searchsorted([interval.end for interval in own], middles)
        starts, names = (
            np.array([*(i.start for i in own), np.inf]),
            np.array([*(i.label for i in own), ""]),
        )
        labels.append(np.where(starts[at] <= middles, names[at], ""))
    return float(np.diff(edges) @ (labels[0] != labels[1])), float(edges[-1])


def _read(path: Path, phoneset: Path | None, frame_shift: float | None) -> Side:
    if (path / TABLE).is_file() and (path / SUMMARY).is_file():
        return _experiment(path)
    file = str(path / MODEL if path.is_dir() else path)
    name = next((name for name in ITERATION_FILES if name in Path(file).name), MODEL)
    before, _, after = file.rpartition(name)
    beside = {own: Path(before + own + after) for own in (*ITERATION_FILES, PHONESET, UTTERANCES)}
    if name != "labels.ilab" and all(beside[own].is_file() for own in ITERATION_FILES):
        return _iteration(beside)
    spec = (
        Spec.model_validate(read_header(beside[MODEL])["spec"])
        if before + after != file and beside[MODEL].is_file()
        else None
    )
    phoneset = phoneset or (beside[PHONESET] if spec and beside[PHONESET].is_file() else None)
    symbols = read_phoneset(phoneset) if phoneset else spec.phoneset if spec else ()
    clock = spec.clock if spec and frame_shift is None else Clock.from_shift(frame_shift or 0.01)
    settings, side = LabelSettings(SymbolTable(symbols), clock), Side({})
    for own, id in annotation_files(path).items():
        for one in read_annotations(own, id if path.is_dir() else "", settings):
            names = [
                tier for tier, _ in one.tiers if tier.lower().endswith(("phones", "phone", LABELS))
            ]
            intervals = sorted(
                interval for tier in set(names) for interval in one.named(tier) or ()
            )
            side.phones[0 if one.id == "" else one.id] = [
                i for i in intervals if i.label not in SILENCE_SYMBOLS
            ]
    return side


def _experiment(folder: Path) -> Side:
    summary, phones = read_summary(folder / SUMMARY), defaultdict[str | int, list[Interval]](list)
    with (folder / TABLE).open(encoding="utf-8", newline="") as table:
        for row in (
            row for row in csv.DictReader(table, delimiter="\t") if row["tier"] == "phones"
        ):
            phones[from_text(row["utterance"])].append(
                Interval(float(row["start"]), float(row["end"]), from_text(row["label"]))
            )
    ids = [
        line.partition("\t")[0] for line in (folder / UTTERANCES).read_text("utf-8").splitlines()
    ]
    settings = yaml.safe_load((folder / CONFIG).read_bytes()) if (folder / CONFIG).exists() else {}
    settings |= {"digest": _inputs(summary)}
    figures = [summary["start"], *summary["iterations"]][-1] | [
        {},
        *summary.get("recognition", ()),
    ][-1]
    return Side({id: phones[id] for id in ids}, settings, summary | figures)


def _iteration(files: Mapping[str, Path]) -> Side:
    spec, summary = (
        Spec.model_validate(read_header(files[MODEL])["spec"]),
        read_summary(files[SUMMARY]),
    )
    bundle = Bundle(files[ALIGNMENTS])
    symbols = bundle.header.get("symbols")
    phones: dict[str | int, list[Interval]] = {}
    for id, one in (
        one for block in bundle.names() for one in unpack_alignments(bundle.read(block)).items()
    ):
        end = float(spec.clock.samples_to_seconds(one.edges[-1]))
        tiers = make_tiers(one, [""] * (one.words.max() + 1), spec, end, symbols)
        phones[id] = [Interval(*own[:3]) for own in tiers.phones]
    ordered = dict(
        sorted(
            phones.items(),
            key=lambda one: (str(one[0]).isdecimal() * len(str(one[0])), str(one[0])),
        )
    )
    return Side(
        ordered,
        {"digest": _inputs(summary), "entry": read_header(files[MODEL])["members"][0]},
        summary,
    )


def _inputs(summary: Mapping[str, Any]) -> dict[str, str]:
    step = [one for one in summary["lineage"] if one["step"] == "inputs"][-1]
    return {key: value[:8] for key, value in step.items() if key not in ("step", "settings")}
