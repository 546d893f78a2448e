"""Reading the tables of a results folder back."""

import csv
from collections.abc import Iterator
from pathlib import Path

from retrellis.errors import FormatError
from retrellis.experiment.settings.naming import SUMMARY
from retrellis.experiment.settings.result_names import TABLE, UTTERANCES
from retrellis.files import read_text
from retrellis.formats.table import from_text


def is_results(folder: Path) -> bool:
    return (folder / TABLE).is_file() and (folder / SUMMARY).is_file()


def read_ids(results: Path) -> list[str]:
    """In the order of labels.ilab."""
    return [line.partition("\t")[0] for line in read_text(results / UTTERANCES).split("\n") if line]


def read_rows(path: Path, *columns: str) -> Iterator[list[str]]:
    """One at a time, since the table may be larger than memory. We wrote it, so it is UTF-8."""
    with path.open(encoding="utf-8", newline="") as stream:
        rows = csv.reader(stream, delimiter="\t")
        try:
            places = list(map(next(rows, []).index, columns))
            yield from ([from_text(row[at]) for at in places] for row in rows)
        except (ValueError, IndexError, csv.Error):
            problem = "it is not as retrellis wrote it; run the experiment again"
            raise FormatError(path, f"line {rows.line_num}", problem) from None
