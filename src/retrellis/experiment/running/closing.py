"""The last lines of a run."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from retrellis.experiment.planning.layout import Layout
from retrellis.experiment.planning.lineage import read_summary
from retrellis.experiment.settings.naming import SUMMARY
from retrellis.experiment.settings.result_names import (
    REJECTED,
    REPORT,
    TEXTGRIDS,
    UNKNOWN_WORDS,
    VERDICTS,
)


def closing_lines(layout: Layout) -> str:
    results, kept = layout.results, json.loads(layout.published.read_bytes())["kept"]
    outcome = describe_outcome(read_summary(results / SUMMARY), kept, results)
    where = f"Results are in {results}: see {REPORT}, and the TextGrids in {results / TEXTGRIDS}"
    return f"{outcome}\n{where}"


def describe_outcome(summary: Mapping[str, Any], kept: Sequence[str], folder: Path) -> str:
    lines = []
    if unknown := summary["unknown_words"]:
        counts = f"{len(unknown)} different ones, {sum(unknown.values())} in all"
        where = folder / UNKNOWN_WORDS
        lines.append(f"Unknown words are guessed or garbage ({counts}): see {where}")
    if doubtful := summary["doubtful"]:
        lines.append(f"Transcripts that may be wrong: {doubtful} (see {folder / VERDICTS})")
    if kept:
        names = ", ".join(kept[:3]) + (f" and {len(kept) - 3} more" if len(kept) > 3 else "")
        lines.append(f"Kept as they are, because somebody edited them: {names}")
        lines.append(
            "Copy such a file to `corrections` to learn from it, or delete it to get ours."
        )
    reasons = f" (see {folder / REJECTED})" if summary["rejected"] else ""
    aligned = f"{summary['aligned']} of {summary['inputs']} inputs aligned"
    return "\n".join([*lines, f"{aligned}, {summary['rejected']} left out{reasons}."])


def failures(layout: Layout) -> str:
    """Why the last run's jobs failed; empty if none could say."""
    messages = (path.read_text(encoding="utf-8") for path in sorted(layout.failures.glob("*.log")))
    return "\n".join({message.partition("\n")[0]: message for message in messages}.values())
