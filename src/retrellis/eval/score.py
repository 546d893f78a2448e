"""`retrellis score`: any aligner's boundaries against a reference."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from retrellis.acoustic_model.model_file import read_model_config
from retrellis.characters import compose
from retrellis.corpus.id_tables import read_id_table
from retrellis.dataset.settings import DEFAULT_FRAME_SHIFT
from retrellis.errors import RetrellisError
from retrellis.eval.boundary_error import FIGURE_HEADINGS, BoundaryErrors, Figures
from retrellis.eval.label_set import LabelSet, pair_ids, read_fields, read_phone_map
from retrellis.export.names import LABELS, MODEL, PHONESET
from retrellis.export.read_tables import is_results, read_ids, read_results_summary
from retrellis.findings import describe_findings
from retrellis.formats.icsi.phoneset import read_phoneset
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.praat_time import clocks_below
from retrellis.formats.symbols import SymbolTable
from retrellis.ownership import current_path
from retrellis.phonetics.phone_classes import PhoneClasses
from retrellis.spool import OrderedSpool
from retrellis.timebase import Clock

_MOST_LISTED = 20


class BoundaryScore(NamedTuple):
    files: int
    missing: list[str]
    tiers: dict[str, Figures]
    classes: dict[str, Figures]
    not_found: list[str]  # the ids in the user's list that the reference lacks
    has_numbers: bool  # as labels, on either side, which no phoneset names

    def as_json(self) -> dict[str, object]:
        counts = {"files": self.files, "missing": len(self.missing)}
        ids = {"missing_ids": self.missing, "listed_but_not_found": self.not_found}
        return {**counts, **self.tiers, "classes": self.classes, **ids}


def score(
    reference: Path,
    hypothesis: Path,
    *,
    id_list: Path | None = None,
    phone_map: Path | None = None,
    classes: Path | None = None,
    phoneset: Path | None = None,
    frame_shift: float | None = None,
    utterances: Path | None = None,
) -> BoundaryScore:
    """Score two files, folders of labels or results folders. The options are the command's."""
    errors = BoundaryErrors(read_phone_map(phone_map))
    phone_classes = _read_classes(classes) if classes else None
    if results := next(filter(is_results, (hypothesis, reference)), None):
        phoneset = phoneset or current_path(results, PHONESET)
        frame_shift = frame_shift or read_results_summary(results)["frame_shift"]
    symbols, clock = tuple[str, ...](), Clock.from_shift(DEFAULT_FRAME_SHIFT)
    if model := next(filter(None, map(_model_beside, (hypothesis, reference))), None):
        config = read_model_config(model)
        symbols, clock = config.phoneset, config.clock
    settings = LabelSettings(
        SymbolTable(read_phoneset(phoneset) if phoneset else symbols, grows=True),
        Clock.from_shift(frame_shift) if frame_shift else clock,
        praat_clocks=clocks_below([hypothesis, reference]),
    )
    given_ids = _read_utterances(utterances) if utterances else []
    references = LabelSet(reference, settings, given_ids)
    hypotheses = LabelSet(hypothesis, settings, given_ids)
    if references.has_ids and hypotheses.has_ids:
        partners = pair_ids(references.ids, hypotheses.ids)
    else:
        in_order = _in_order(reference, references), _in_order(hypothesis, hypotheses)
        partners = _pair_in_order(*in_order)
    are_files = reference.is_file() and hypothesis.is_file()
    if are_files and len(references.ids) == len(hypotheses.ids) == 1:
        partners = {references.ids[0]: hypotheses.ids[0]}

    ids, not_found = _listed(id_list, references.ids) if id_list else (references.ids, [])
    expected = OrderedSpool(references.read(ids))
    owners = {partners[id]: id for id in expected if id in partners}
    for id, tiers_found in hypotheses.read(owners):
        errors.add(expected[owners[id]], tiers_found)
    missing = [id for id in expected if id not in partners]
    for id in missing:
        errors.add(expected[id], {})
    if faults := references.findings + hypotheses.findings:
        raise RetrellisError("\n".join(describe_findings(faults, _MOST_LISTED)))
    if not (tiers := errors.by_tier()):
        chosen = f" that {id_list} lists" if id_list else ""
        raise RetrellisError(
            f"{reference} has nothing to score{chosen}: no file of labels, or no tier whose name "
            "ends in `words` or `phones`"
        )
    # Numbers would pass for vowels, which is what most digits are in X-SAMPA.
    has_classes = phone_classes is not None or not references.has_numbers
    by_class = errors.by_class(phone_classes) if has_classes else {}
    has_numbers = references.has_numbers or hypotheses.has_numbers
    return BoundaryScore(len(ids), missing, tiers, by_class, not_found, has_numbers)


def _read_utterances(path: Path) -> list[str]:
    table, faults = read_id_table(path)
    if faults:
        raise RetrellisError("\n".join(describe_findings(faults, _MOST_LISTED)))
    if not table:
        raise RetrellisError(f"{path} is empty; give it a line for each utterance")
    return list(table)


def _model_beside(path: Path) -> Path | None:
    """Find the model that wrote an iteration's frame labels, and so knows their phones and rate."""
    folder = path.parent if path.name == LABELS else path
    has_both = (folder / LABELS).is_file() and (folder / MODEL).is_file()
    return folder / MODEL if has_both and not is_results(path) else None


def format_score(score: BoundaryScore) -> Iterator[str]:
    yield f"Files in the reference: {score.files}. Missing, so all misses: {len(score.missing)}."
    yield from _first_ids(score.missing)
    if score.not_found:
        yield f"Listed, but not in the reference, so not scored: {len(score.not_found)}."
        yield from _first_ids(score.not_found)
    for heading, table in (("tier", score.tiers), ("class", score.classes)):
        if table:
            rows = [[name, *map(figures.get, FIGURE_HEADINGS)] for name, figures in table.items()]
            headings = [heading, *FIGURE_HEADINGS.values()]
            yield "\n" + tabulate(rows, headings, floatfmt=".1f", disable_numparse=[0])


def _first_ids(ids: list[str]) -> Iterator[str]:
    yield from (f"  {id}" for id in ids[:_MOST_LISTED])
    if len(ids) > _MOST_LISTED:
        yield f"  and {len(ids) - _MOST_LISTED} more, which --json lists"


def _read_classes(path: Path) -> PhoneClasses:
    classes = defaultdict[str, list[str]](list)
    for _, (name, *phones) in read_fields(path):
        classes[name.removesuffix(":")] += phones
    return classes


def _listed(path: Path, ids: list[str]) -> tuple[list[str], list[str]]:
    """Give the ids that the list picks, and its entries that pick none.

    A bare name picks every file that has it.
    """
    listed = set(map(compose, read_id_table(path, set(ids))[0]))
    if not listed:
        raise RetrellisError(f"the list {path} is empty, so there is nothing to score")
    partners = pair_ids(listed, ids)
    chosen, bare_names = set(partners.values()), {id.rpartition("/")[2] for id in ids}
    not_found = sorted(listed - partners.keys() - bare_names)
    if ids and len(not_found) == len(listed):
        examples = ", ".join(not_found[:_MOST_LISTED])
        raise RetrellisError(
            f"there is nothing to score that {path} lists: the reference has ids such as "
            f"{ids[0]}, but none of {examples}"
        )
    return [id for id in ids if id in chosen or id.rpartition("/")[2] in listed], not_found


def _in_order(path: Path, labels: LabelSet) -> list[str]:
    return read_ids(path) if is_results(path) else labels.ids


def _pair_in_order(ids: list[str], others: list[str]) -> dict[str, str]:
    if len(ids) != len(others):
        counts = f"the reference has {len(ids)} and the other {len(others)}"
        advice = "name them with --utterances FILE"
        raise RetrellisError(f"utterances without ids are paired in order, but {counts}; {advice}")
    return dict(zip(ids, others, strict=True))
