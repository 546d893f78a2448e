"""Tab-separated tables that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from retrellis.files import write_text


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.

    A lone sign, such as the X-SAMPA phone @, is no formula.
    """
    return f"'{cell}" if len(cell) > 1 and cell[0] in "=+-@\t\r" else cell


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([columns, *(map(as_text, row) for row in rows)])
    write_text(path, text.getvalue())
