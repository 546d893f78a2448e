"""The tables of a results folder, indexed so that any part is found at once.

They are read as they were at the start, whatever a later run puts in their place.
"""

import csv
import io
import mmap
import re
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from retrellis.align.alignment import TIERS
from retrellis.characters import compose
from retrellis.corrections.matching import TimeSpan
from retrellis.errors import FormatError
from retrellis.export.names import SENTENCES, TABLE, VERDICTS
from retrellis.formats.intervals import Interval
from retrellis.formats.table import format_rows, from_text
from retrellis.ownership import current_path
from retrellis.report.picture import shorten_text
from retrellis.review.background import in_background
from retrellis.review.draft import Confidences, Marks
from retrellis.review.table_scan import NO_SENTENCE, TableScan, hash_cell, scan_table

PAGE_SIZE = 50  # rows
_LONGEST_TEXT = 300  # characters of a sentence that the list shows
_HEADER = b"utterance\tspeaker\ttier\tstart\tend\tlabel\tconfidence"
_SETTLED = ("ok", "left out")  # the verdicts that are no doubt
_NOT_OURS = "it is not as this retrellis writes it; delete it, and run again"


class RowQuery(BaseModel):
    search: str = Field(default="", max_length=200)
    field: Literal["all", "utterance", "speaker", "word", "phone"] = "all"
    verdict: Literal["", "not ok", "ok", "doubtful", "unspoken", "untranscribed"] = ""
    status: Literal["", "unreviewed", "reviewed", "accepted", "edited", "left out"] = ""
    sort: Literal["doubt", "utterance", "speaker", "seconds"] = "doubt"
    offset: int = Field(default=0, ge=0)


class _TableIndex(NamedTuple):
    runs: dict[str, int]  # by id, in order
    scan: TableScan


class IntervalTable:
    """alignments.tsv, which may be larger than memory, with the place of each utterance's rows."""

    def __init__(self, results: Path) -> None:
        self._path = current_path(results, TABLE)
        with self._path.open("rb") as stream:
            header = stream.readline()
            if not header.startswith(_HEADER):
                raise FormatError(self._path, None, _NOT_OURS)
            self._data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self.index = in_background(partial(self._make_index, len(header)))

    def _make_index(self, start: int) -> _TableIndex:
        scan = scan_table(np.frombuffer(self._data, np.uint8), start)
        bounds = zip(scan.offsets.tolist(), scan.id_stops.tolist(), strict=False)
        cells = (self._data[first:stop].decode(errors="replace") for first, stop in bounds)
        runs = {
            from_text("".join(row)): run
            for run, row in enumerate(csv.reader(cells, delimiter="\t"))
        }
        if len(runs) != len(scan.id_stops):  # an utterance's rows do not lie together
            raise FormatError(self._path, None, _NOT_OURS)
        return _TableIndex(runs, scan)

    def read(self, id: str) -> tuple[Confidences, Confidences]:
        """Read an utterance's words and its phones, in the order of time."""
        tiers: dict[str, Confidences] = {name: {} for name in TIERS}
        runs, scan = self.index.result()
        span = scan.offsets[runs[id] : runs[id] + 2].tolist() if id in runs else (0, 0)
        try:
            text = self._data[slice(*span)].decode()
            rows = csv.reader(io.StringIO(text), delimiter="\t")
            for _, _, tier, start, end, label, confidence, *_ in rows:
                tiers[tier][Interval(float(start), float(end), from_text(label))] = float(
                    confidence
                )
        except (ValueError, KeyError, csv.Error):
            raise FormatError(self._path, None, _NOT_OURS) from None
        return dict(sorted(tiers["words"].items())), dict(sorted(tiers["phones"].items()))

    def find_phone(self, phone: str) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Give the runs of rows, and the sentences in them, that have a phone with any stress."""
        scan = self.index.result().scan
        is_found = np.zeros(len(scan.labels), bool)
        for digit in ("", "0", "1", "2"):
            cell = np.frombuffer(format_rows([[phone + digit]]).rstrip("\n").encode(), np.uint8)
            is_found |= scan.labels == hash_cell(cell, 0, len(cell))
        return scan.runs[is_found], scan.sentences[is_found]


class SentenceTable:
    """A row for each sentence and untranscribed stretch, numbered in the order of the corpus."""

    def __init__(self, results: Path, intervals: IntervalTable) -> None:
        self._intervals = intervals
        verdicts = _read_table(results, VERDICTS, "utterance", "start", "end")
        columns = "utterance", "speaker", "start", "end", "text", "verdict", "reason", "doubt"
        rows = _read_table(results, SENTENCES, *columns)
        worst = verdicts.set_index("utterance").reindex(rows.utterance)
        rows["worst"] = ((worst.start + worst.end) / 2).to_numpy()
        # An unspoken sentence is put where the one before it ends.
        rows["end"] = rows.groupby("utterance", sort=False).end.ffill().fillna(0)
        rows["start"] = rows.start.fillna(rows.end)
        rows["doubt"] = rows.doubt.fillna(0)
        rows["seconds"] = rows.end - rows.start
        rows["status"] = pd.Series("", rows.index, object)
        self._rows = rows
        groups = rows.groupby("utterance", sort=False).indices
        self._numbers = {str(id): np.asarray(numbers) for id, numbers in groups.items()}
        self._orders = {
            "doubt": np.lexsort([-rows.doubt, rows.verdict.isin(_SETTLED)]),
            "utterance": rows.index.to_numpy(),
            "speaker": np.argsort(rows.speaker.to_numpy(), kind="stable"),
            "seconds": np.argsort(-rows.seconds.to_numpy(), kind="stable"),
        }
        self._folded = {
            name: [compose(text).casefold() for text in rows[name]]
            for name in ("utterance", "speaker", "text")
        }
        self._last_search = ("", "all"), np.ones(len(rows), bool)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def ids(self) -> set[str]:
        return set(self._numbers)

    def row(self, number: int) -> dict[str, Any]:
        row = {str(key): value for key, value in self._rows.iloc[number].to_dict().items()}
        return row | {"number": number, "text": shorten_text(row["text"], _LONGEST_TEXT)}

    def worst_row(self, id: str) -> int:
        numbers = self._numbers[id]
        return int(numbers[self._rows.doubt.to_numpy()[numbers].argmax()])

    def statuses(self, id: str) -> dict[int, str]:
        numbers = self._numbers[id]
        return dict(zip(numbers.tolist(), self._rows.status.iloc[numbers], strict=True))

    def mark(self, id: str, marks: Marks) -> None:
        """Note how far each of an utterance's sentences has been reviewed."""
        rows = self._rows.iloc[self._numbers[id]]
        statuses = [marks.status(span) for span in zip(rows.start, rows.end, strict=True)]
        # An unspoken sentence has no sound of its own to which a mark could apply.
        self._rows.loc[rows.index, "status"] = np.where(rows.verdict == "unspoken", "", statuses)

    def span_at(self, id: str, time: float) -> TimeSpan | None:
        """Give the start and the end of the sentence that is spoken at a time, if one is."""
        rows = self._rows.iloc[self._numbers[id]]
        rows = rows[(rows.start < time) & (rows.end > time)]
        return (float(rows.start.min()), float(rows.end.max())) if len(rows) else None

    def progress(self) -> dict[str, int]:
        is_reviewed, has_doubt = (
            self._rows.status != "",
            ~self._rows.verdict.isin([*_SETTLED, "unspoken"]),
        )
        return {"reviewed": int(is_reviewed.sum()), "doubts": int((has_doubt & ~is_reviewed).sum())}

    def page(self, query: RowQuery) -> dict[str, Any]:
        """List some of the rows that match, and count them all."""
        rows, search = self._rows, (compose(query.search.strip()), query.field)
        remembered, is_found = self._last_search
        if search != remembered:
            is_found = self._search(*search)
            self._last_search = search, is_found
        if query.verdict == "not ok":
            is_found = is_found & ~rows.verdict.isin(_SETTLED).to_numpy()
        elif query.verdict:
            is_found = is_found & (rows.verdict == query.verdict).to_numpy()
        if query.status == "reviewed":
            is_found = is_found & (rows.status != "").to_numpy()
        elif query.status:
            status = "" if query.status == "unreviewed" else query.status
            is_found = is_found & (rows.status == status).to_numpy()
        order = self._orders[query.sort]
        numbers = order[is_found[order]]
        shown = numbers[query.offset : query.offset + PAGE_SIZE].tolist()
        return {"total": len(numbers), "rows": list(map(self.row, shown))}

    def _search(self, text: str, field: str) -> NDArray[np.bool_]:
        if not text:
            return np.ones(len(self), bool)
        if field == "phone":
            return self._search_phone(text)
        text = text.casefold()
        if field == "word":
            word = re.compile(rf"(?<!\w){re.escape(text)}(?!\w)")
            return np.array(
                [text in said and bool(word.search(said)) for said in self._folded["text"]], bool
            )
        columns = self._folded.values() if field == "all" else [self._folded[field]]
        found = [[text in cell for cell in column] for column in columns]
        return np.asarray(np.any(found, axis=0))

    def _search_phone(self, phone: str) -> NDArray[np.bool_]:
        runs, sentences = self._intervals.find_phone(phone)
        firsts, sizes = self._rows_of_runs[runs].T
        is_found = np.zeros(len(self), bool)
        is_found[(firsts + sentences)[(sentences != NO_SENTENCE) & (sentences < sizes)]] = True
        # Sound that belongs to no word is in the rows without words, or else in the first.
        has_no_words = self._rows.verdict.isin(["untranscribed", "left out"]).to_numpy()
        is_stray = (sentences == NO_SENTENCE) & (sizes > 0)
        for first, stop in zip(firsts[is_stray], (firsts + sizes)[is_stray], strict=True):
            is_found[first:stop] |= has_no_words[first:stop]
            is_found[first] |= not has_no_words[first:stop].any()
        return is_found

    @cached_property
    def _rows_of_runs(self) -> NDArray[np.int64]:
        """Give each utterance of the interval table its first sentence row and its row count."""
        rows = map(self._numbers.get, self._intervals.index.result().runs)
        pairs = [(0, 0) if numbers is None else (numbers[0], len(numbers)) for numbers in rows]
        return np.array(pairs, np.int64).reshape(-1, 2)


def _read_table(results: Path, name: str, *columns: str) -> pd.DataFrame:
    path = current_path(results, name)
    if not path.exists():
        raise FormatError(path, None, "it is missing; run the experiment, or `align`, again")
    try:
        table = pd.read_csv(path, sep="\t", usecols=columns, dtype=object, keep_default_na=False)
        for column in columns:
            if column in ("start", "end", "doubt"):
                table[column] = table[column].replace("", "nan").astype(float)
            else:
                table[column] = table[column].map(from_text)
    except (ValueError, TypeError):
        raise FormatError(path, None, _NOT_OURS) from None
    return table
