"""Receipts, which list what was published, and the last lines of a run, which tell of it."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from retrellis.errors import counted, name_some
from retrellis.export.names import (
    CLIPS,
    CLIPS_LEFT_OUT,
    FAILED,
    REJECTED,
    REPORT,
    SENTENCES,
    SUBTITLES,
    TEXTGRIDS,
    UNKNOWN_WORDS,
    VERDICTS,
)
from retrellis.export.summary import describe_health, has_failed
from retrellis.files import write_json
from retrellis.ownership import Obstacle, Receipt

_WHY_KEPT = {
    Obstacle.EDITED: "somebody edited them",
    Obstacle.INPUT: "they are inputs",
    Obstacle.FOREIGN: "retrellis did not write them",
    Obstacle.OTHER_COMMAND: "another command wrote them",
}


def write_receipt(path: Path, receipt: Receipt) -> None:
    kept = {name: obstacle.name for name, obstacle in receipt.kept.items()}
    write_json(path, {"written": receipt.written, "kept": kept, "stand_ins": receipt.stand_ins})


def read_receipts(paths: Iterable[Path]) -> Receipt:
    """Read receipts as one. What was removed is said when it happens, so it is not stored."""
    receipt = Receipt()
    for path in paths:
        stored = json.loads(path.read_bytes())
        receipt.written += stored["written"]
        receipt.kept |= {name: Obstacle[why] for name, why in stored["kept"].items()}
        receipt.stand_ins |= stored["stand_ins"]
    return receipt


def lacks_files(receipt: Receipt, folder: Path) -> bool:
    """Say whether a file was deleted since, so that publishing again would bring it back."""
    names = [*receipt.written, *receipt.kept]
    return not all(os.path.lexists(f"{folder}/{name}") for name in names)


def oov_list_name(receipt: Receipt) -> str:
    return next((name for name in receipt.written if name.endswith(UNKNOWN_WORDS)), UNKNOWN_WORDS)


def describe_run(summary: Mapping[str, Any], receipt: Receipt, results: Path) -> str:
    report = receipt.stand_ins.get(REPORT, REPORT)
    where = f"Results are in {results}: see {report}, and the TextGrids in {results / TEXTGRIDS}"
    return describe_outcome(summary, receipt, results, where)


def describe_align(summary: Mapping[str, Any], receipt: Receipt, out: Path) -> str:
    where, report = f"The TextGrids are in {out}", receipt.stand_ins.get(REPORT, REPORT)
    if report in receipt.written:
        where += f"; see {out / report}"
    if others := summary.get("earlier_recordings"):
        where += (
            f", with those of {counted(others, 'earlier recording')}, which the tables leave out"
        )
    return describe_outcome(summary, receipt, out, where)


def describe_outcome(summary: Mapping[str, Any], receipt: Receipt, folder: Path, where: str) -> str:
    """Say how a run or `align` went. `where` is the line that says where its results are."""

    def path(name: str) -> Path:
        return folder / receipt.stand_ins.get(name, name)

    lines = []
    if unknown := summary["unknown_words"]:
        counts = f"{counted(len(unknown), 'word')}, used {counted(sum(unknown.values()), 'time')}"
        listed = folder / oov_list_name(receipt)
        lines.append(f"Unknown words are guessed or garbage ({counts}): see {listed}")
    if (doubtful := summary["doubtful"]) and not has_failed(summary):
        has_text = summary.get("sentences") != 0  # releases before 0.3 counted none
        if has_text:
            lines.append(f"Transcripts that may be wrong: {doubtful} (see {path(VERDICTS)})")
        else:
            lines.append(f"Utterances whose labels may be wrong: {doubtful} (see {path(VERDICTS)})")
    if not has_failed(summary):
        lines += _describe_sentences(summary, path(SENTENCES))
    if any(name.startswith(f"{SUBTITLES}/") for name in receipt.written):
        lines.append(f"The subtitles are in {folder / SUBTITLES}")
    if clips := summary.get("clips"):
        made = f"Clips in {folder / CLIPS}: {clips['count']}, lasting {clips['seconds']:.0f} s"
        lines.append(f"{made}; {clips['seconds_left_out']:.0f} s left out")
        if clips["seconds_left_out"]:
            lines[-1] += f" (see {path(CLIPS_LEFT_OUT)})"
    if removed := describe_removed(receipt, folder):
        lines.append(removed)
    lines += _describe_kept(receipt)
    reasons = f" (see {path(REJECTED)})" if summary["rejected"] else ""
    aligned = f"{summary['aligned']} of {summary['inputs']} inputs aligned"
    lines.append(f"{aligned}, {summary['rejected']} left out{reasons}.")
    return "\n".join([*lines, where, *describe_health(summary)])


def _describe_sentences(summary: Mapping[str, Any], table: Path) -> Iterator[str]:
    total = summary.get("sentences", 0)  # releases before 0.3 counted none
    if (doubtful := summary.get("doubtful_sentences")) and total > summary["aligned"]:
        yield f"Sentences that may be wrong: {doubtful} of {total} (see {table})"
    if unspoken := summary.get("unspoken"):
        yield f"Sentences that are unspoken: {unspoken} of {total} (see {table})"
    if untranscribed := summary.get("untranscribed"):
        yield f"Stretches of untranscribed speech: {untranscribed} (see {table})"


def describe_removed(receipt: Receipt, folder: Path) -> str | None:
    if names := [name for name in receipt.removed if name != FAILED]:
        return f"Removed from {folder}, because an earlier run wrote them: {name_some(names)}"
    return None


def _describe_kept(receipt: Receipt) -> Iterator[str]:
    for obstacle, why in _WHY_KEPT.items():
        names = [name for name, found in receipt.kept.items() if found is obstacle]
        if not names:
            continue
        yield f"Kept as they are, because {why}: {name_some(names)}"
        if obstacle is not Obstacle.INPUT:
            yield "They may be out of date. Move such a file away, and run again, to get ours."
        if obstacle is Obstacle.EDITED and any(n.endswith((".TextGrid", ".eaf")) for n in names):
            yield "Copy an edited TextGrid or .eaf to `corrections` to learn from it."
    for name, stand_in in receipt.stand_ins.items():
        yield f"The up-to-date {name} is {stand_in}."
