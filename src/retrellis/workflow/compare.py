"""`retrellis compare`: experiments, iterations and label files, each against the first."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, starmap
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from retrellis.acoustic_model.model_file import read_header, read_model_config
from retrellis.align.alignment import phone_intervals
from retrellis.align.labelling import read_summary
from retrellis.corrections.tiers import SILENCE_LABELS, words_and_phones
from retrellis.dataset.settings import DEFAULT_FRAME_SHIFT
from retrellis.errors import RetrellisError
from retrellis.eval.boundary_error import boundary_errors
from retrellis.export.names import (
    ALIGNMENTS,
    CONFIG,
    ITERATION_FILES,
    LABELS,
    MODEL,
    PHONESET,
    SUMMARY,
    TABLE,
)
from retrellis.export.read_tables import is_results, read_ids, read_results_summary, read_rows
from retrellis.formats.annotations import annotation_files, read_annotations
from retrellis.formats.block_archive import BlockArchive
from retrellis.formats.icsi.phoneset import read_phoneset
from retrellis.formats.intervals import Interval
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.praat_time import ClockFinder, clocks_below
from retrellis.formats.symbols import SymbolTable
from retrellis.hmm.state_alignment import unpack_alignments
from retrellis.lexicon.lexicon import GARBAGE
from retrellis.ownership import current_path
from retrellis.settings import Stage
from retrellis.spool import OrderedSpool, SpooledLists
from retrellis.timebase import Clock
from retrellis.workflow.config import Config
from retrellis.workflow.provenance import read_stored_config
from retrellis.workflow.status import differences

Rows = list[list[str]]
PhoneTiers = Mapping[str | int, list[Interval]]  # by id or position, without silence

_FIGURES = (
    "health",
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
    """One column of a comparison."""

    phones: PhoneTiers
    settings: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    read_in_order: Callable[[], PhoneTiers] | None = (
        None  # if `phones` are not in the corpus's order
    )

    def in_order(self) -> PhoneTiers:
        return self.read_in_order() if self.read_in_order else self.phones


def compare(
    paths: Sequence[Path], phoneset: Path | None, frame_shift: float | None
) -> dict[str, Rows]:
    """Make the rows below each heading. A row has a name, and a cell for each path.

    Label files have neither settings nor scores, so those headings may be missing.
    """
    praat_clocks = clocks_below(paths)
    sides = [_read(path, phoneset, frame_shift, praat_clocks) for path in paths]
    figures = [
        [name.replace("_", " "), *(_show(side.figures.get(name)) for side in sides)]
        for name in _FIGURES
    ]
    others = zip(sides[1:], paths[1:], strict=True)
    changes = [_label_changes(sides[0], side, path) for side, path in others]
    labels = [[name, "", *(column[name] for column in changes)] for name in changes[0]]
    sections = {}
    if sum(bool(side.settings) for side in sides) > 1:
        sections["Settings that differ"] = _differing_settings(sides)
    if scores := [row for row in figures if any(row[1:])]:
        sections["Scores"] = scores
    return sections | {"Labels, against the first": labels}


def format_comparison(paths: Sequence[Path], sections: Mapping[str, Rows]) -> str:
    rows = [["", *map(str, paths)]]
    for heading, section in sections.items():
        rows += [[], [heading], *([f"  {name}", *cells] for name, *cells in section or [["none"]])]
    return tabulate(rows, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)


def _show(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _differing_settings(sides: Sequence[Side]) -> Rows:
    known = [column for column, side in enumerate(sides) if side.settings]
    rows = dict[str, dict[int, Any]]()
    for column in known[1:]:
        first, other = sides[known[0]].settings, sides[column].settings
        if ("exp" in first) != ("exp" in other):  # an experiment and an iteration
            first = {key: value for key, value in first.items() if key in other}
            other = {key: other[key] for key in first}
        for path, first_value, value in differences(first, other):
            if path.partition(".")[0] not in Config.keys(Stage.NONE):
                rows.setdefault(path, dict.fromkeys(known, first_value))[column] = value
    return [[path, *(_show(row.get(at)) for at in range(len(sides)))] for path, row in rows.items()]


def _label_changes(first: Side, other: Side, path: Path) -> dict[str, str]:
    before, after = first.phones, other.phones
    pairs = [(id, id) for id in before if id in after]
    if any(isinstance(id, int) for id in (*before, *after)):
        before, after = first.in_order(), other.in_order()
        if len(before) != len(after):
            counts = f"there are {len(after)} utterances against {len(before)}"
            raise RetrellisError(f"{path}: without ids they are paired in order, but {counts}")
        pairs = list(zip(before, after, strict=True))
    if not pairs:
        raise RetrellisError(f"{path} has no utterance in common with the first")
    limits = np.array([0, *_LIMITS_MS]) / 1000 + _SAME
    seconds, num_over = np.zeros(2), np.zeros(len(limits))
    num_relabelled, num_boundaries, total_move = 0, 0, 0.0
    for old_id, new_id in pairs:
        old, new = before[old_id], after[new_id]
        seconds += _time_changed(old, new)
        num_relabelled += [phone.label for phone in old] != [phone.label for phone in new]
        moves = np.abs([error for _, error in boundary_errors(old, new)])
        num_over += np.sum(moves[:, None] > limits, axis=0)
        num_boundaries += len(moves)
        total_move += moves.sum()
    changed, total = seconds
    moved, *moved_far = num_over / max(num_boundaries, 1)
    figures = {
        "utterances in both": str(len(pairs)),
        "in only one": str(len(before) + len(after) - 2 * len(pairs)),
        "with other phones": str(num_relabelled),
        "labels changed, by time": f"{changed / max(total, _SAME):.2%}",
        "boundaries moved": f"{moved:.1%}",
    }
    for limit, share in zip(_LIMITS_MS, moved_far, strict=True):
        figures[f"boundaries moved over {limit} ms"] = f"{share:.1%}"
    return figures | {"mean move": f"{1000 * total_move / max(num_boundaries, 1):.1f} ms"}


def _time_changed(old: Sequence[Interval], new: Sequence[Interval]) -> tuple[float, float]:
    """Count the seconds in which the labels differ, and those up to the last label's end."""
    boundaries = np.unique([0, *(time for interval in (*old, *new) for time in interval[:2])])
    middles = (boundaries[:-1] + boundaries[1:]) / 2

    def labels_of(intervals: Sequence[Interval]) -> Any:
        at = np.searchsorted([interval.end for interval in intervals], middles)
        starts = np.array([*(interval.start for interval in intervals), np.inf])
        names = np.array([*(interval.label for interval in intervals), ""])
        return np.where(starts[at] <= middles, names[at], "")

    return float(np.diff(boundaries) @ (labels_of(old) != labels_of(new))), float(boundaries[-1])


def _read(
    path: Path, phoneset: Path | None, frame_shift: float | None, praat_clocks: ClockFinder
) -> Side:
    if is_results(path):
        return _experiment(path)
    file = str(path / MODEL if path.is_dir() else path)
    name = next((name for name in ITERATION_FILES if name in Path(file).name), MODEL)
    before, is_named, after = file.rpartition(name)  # whatever the naming template
    beside = {kind: Path(before + kind + after) for kind in (*ITERATION_FILES, PHONESET)}
    if name != LABELS and all(beside[kind].is_file() for kind in ITERATION_FILES):
        return _iteration(beside)
    symbols: Sequence[str] = ()
    clock = Clock.from_shift(frame_shift or DEFAULT_FRAME_SHIFT)
    if is_named and beside[MODEL].is_file():
        config = read_model_config(beside[MODEL])
        symbols = config.phoneset
        if frame_shift is None:
            clock = config.clock
        if phoneset is None and beside[PHONESET].is_file():
            phoneset = beside[PHONESET]
    symbols = read_phoneset(phoneset) if phoneset else symbols
    return Side(_read_labels(path, symbols, clock, praat_clocks))


def _read_labels(
    path: Path, symbols: Sequence[str], clock: Clock, praat_clocks: ClockFinder | None = None
) -> PhoneTiers:
    settings = LabelSettings(SymbolTable(symbols), clock, praat_clocks=praat_clocks)

    def read() -> Iterator[tuple[str | int, list[Interval]]]:
        for file, id in annotation_files(path).items():
            for annotation in read_annotations(file, id if path.is_dir() else "", settings):
                intervals = words_and_phones(annotation, "phones").get("phones", [])
                speech = (one for one in intervals if one.label not in SILENCE_LABELS)
                yield annotation.id or 0, sorted(speech)

    return OrderedSpool(read())


def _experiment(folder: Path) -> Side:
    summary = read_results_summary(folder)
    rows = read_rows(folder, TABLE, "utterance", "tier", "start", "end", "label")
    cells = SpooledLists((id, rest) for id, tier, *rest in rows if tier == "phones")
    phones = OrderedSpool((id, [*starmap(Interval, cells.get(id, ()))]) for id in read_ids(folder))
    stored = current_path(folder, CONFIG)
    settings = read_stored_config(stored) if stored.exists() else {}
    settings |= {"digest": _inputs(summary)}
    figures = summary | (summary["iterations"] or [summary["start"]])[-1]
    figures |= (summary.get("recognition") or [{}])[-1]
    return Side(phones, settings, figures)


def _iteration(files: Mapping[str, Path]) -> Side:
    """Read an iteration. Only its frame labels, not its alignments, are in the corpus's order."""
    header, summary = read_header(files[MODEL]), read_summary(files[SUMMARY])
    config, archive = read_model_config(files[MODEL]), BlockArchive(files[ALIGNMENTS])
    symbols = archive.header.get("symbols", [*config.phoneset, GARBAGE])

    def read() -> Iterator[tuple[str, list[Interval]]]:
        for block in archive.names():
            for id, states in unpack_alignments(archive.read(block)).items():
                end = float(config.clock.samples_to_seconds(states.boundaries[-1]))
                labels = [symbols[phone] for phone in states.phones]
                tiles = phone_intervals(states, labels, config, end)
                speech = compress(tiles, states.phones != config.silence)
                yield id, [Interval(*tile[:3]) for tile in speech]

    phones = OrderedSpool(read())
    settings = {"digest": _inputs(summary), "entry": header["members"][0]}
    symbols = list(dict.fromkeys(symbols))
    read_in_order = partial(_read_labels, files[LABELS], symbols, config.clock)
    return Side(phones, settings, summary, read_in_order)


def _inputs(summary: Mapping[str, Any]) -> dict[str, str]:
    step = [one for one in summary["lineage"] if one["step"] == "inputs"][-1]
    return {key: value[:8] for key, value in step.items() if key not in ("step", "settings")}
