"""Files that say something about each utterance: its name, its speaker, its text, its set."""

from collections.abc import Collection, Sequence
from pathlib import Path

from retrellis.corpus.findings import Finding, error
from retrellis.errors import RetrellisError
from retrellis.files import read_text
from retrellis.formats.ranges import parse_range


def read_id_table(path: Path, known: Collection[str] = ()) -> tuple[dict[str, str], list[Finding]]:
    """Each line's id and the rest of it. An id with spaces is followed by a tab, or is `known`."""
    table: dict[str, str] = {}
    findings = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            by_tab = line.strip().split("\t", 1)
            has_spaces = by_tab[0] in known or ("\t" in line and line.split()[0] not in known)
            id, *rest = by_tab if has_spaces else line.strip().split(None, 1)
            if id.strip() in table:
                problem = f"the id {id!r} is on an earlier line too"
                findings.append(error("ids", f"{path}, line {number}", problem))
            table[id.strip()] = "".join(rest).strip()
    return table, findings


def select(
    setting: str, value: str, ids: Sequence[str], left_out: Collection[str]
) -> tuple[set[str], list[Finding]]:
    """The ids that `value` picks: it names a file of ids, or is an ICSI range over `ids`."""
    if not is_file(value):
        try:
            return {ids[position] for position in parse_range(value, len(ids))}, []
        except RetrellisError as cause:
            return set(), [error("lists", setting, f"there is no file {value}, and {cause}")]
    known = {*ids, *left_out}
    listed = read_id_table(Path(value), known)[0]
    problem = f"{value} ({setting}) lists it, but no utterance has this id"
    return known & listed.keys(), [error("lists", id, problem) for id in listed if id not in known]


def is_file(value: str) -> bool:
    return len(value) < 4096 and max(map(len, value.split("/"))) < 256 and Path(value).is_file()
