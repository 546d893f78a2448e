"""Reading a reference or a hypothesis, and pairing the recordings of the two."""

from collections import ChainMap, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from retrellis.align.alignment import TIERS
from retrellis.characters import compose
from retrellis.corpus.ids import IdMatcher
from retrellis.corrections.tiers import words_and_phones
from retrellis.errors import FormatError, RetrellisError, counted
from retrellis.eval.boundary_error import TierIntervals
from retrellis.export.names import TABLE, VERDICTS
from retrellis.export.read_tables import is_results, read_rows
from retrellis.files import read_text
from retrellis.findings import Finding, file_error
from retrellis.formats.annotations import (
    UNNAMED_TIER,
    Annotation,
    annotation_files,
    read_annotations,
)
from retrellis.formats.intervals import Interval
from retrellis.formats.label_folders import suffix_of
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.labels import FORMATS, Trait
from retrellis.phonetics.phone_classes import fold, is_phone
from retrellis.spool import Spool, SpooledLists

_SINGLE = {".eaf"} | {
    suffix.lower()
    for entry in FORMATS.values()
    if Trait.ONE_PER_FILE in entry.traits
    for suffix in entry.suffixes
}
_KNOWN = _SINGLE | {suffix.lower() for entry in FORMATS.values() for suffix in entry.suffixes}
_SHORTEST_WORDS = 0.17  # seconds, on average; phones take about half of that, and words twice
_GUESSED_FROM = 100_000  # intervals


class LabelSet:
    """The words and phones in a results folder, or in a file or a folder of labels.

    A file that holds one recording is read only when it is asked for. `given_ids` name the
    utterances of a format without ids, in their order.
    """

    def __init__(self, path: Path, settings: LabelSettings, given_ids: Sequence[str] = ()) -> None:
        self._path, self._settings = path, settings
        self._given_ids = given_ids
        self.findings: list[Finding] = []  # of the files that could not be read
        self.has_ids = True  # otherwise the ids are positions
        self.has_numbers = False  # as frame labels, which no phoneset names
        path.stat()  # a missing path must not be taken for a file of an unknown format
        if is_results(path):
            has_verdicts = (path / VERDICTS).exists()  # before those, a recording was an utterance
            self._key = "recording" if has_verdicts else "utterance"
            rows = read_rows(path, VERDICTS if has_verdicts else TABLE, self._key)
            self.ids = sorted({id for (id,) in rows})
            return
        files = annotation_files(path)
        self._files = {compose(n): file for file, n in files.items() if suffix_of(file) in _SINGLE}
        shared = (pair for pair in files.items() if suffix_of(pair[0]) not in _SINGLE)
        self._shared = SpooledLists(labels for pair in shared for labels in self._read(*pair))
        self.ids = list(dict.fromkeys([*self._files, *self._shared]))

    def read(self, ids: Collection[str]) -> Iterator[tuple[str, TierIntervals]]:
        """Yield each id with its tiers. A file that cannot be read gives a finding instead."""
        if is_results(self._path):
            yield from self._read_table(set(ids))
            return
        for id in ids:
            if id in self._files:
                yield from self._read(self._files[id], id)
            else:
                yield id, dict(ChainMap(*map(dict, self._shared[id])))  # a tier's first file wins

    def _read_table(self, ids: set[str]) -> Iterator[tuple[str, TierIntervals]]:
        rows = read_rows(self._path, TABLE, self._key, "tier", "start", "end", "label")
        found = SpooledLists((id, cells) for id, *cells in rows if id in ids)
        for id in sorted(ids):
            tiers = {tier: list[Interval]() for tier in TIERS}
            for tier, start, end, label in found.get(id, ()):
                tiers[tier].append(Interval(start, end, label))
            yield id, tiers

    def _read(self, file: Path, name: str) -> Iterable[tuple[str, TierIntervals]]:
        if suffix_of(file) not in _KNOWN:
            problem = f"rename it to end in its format's suffix, one of {' '.join(sorted(_KNOWN))}"
            unknown = RetrellisError(f"its name does not say what format it has; {problem}")
            self.findings.append(file_error("reference", file, unknown))
            return []
        try:
            annotations = Spool(enumerate(read_annotations(file, name, self._settings))).values()
        except (RetrellisError, OSError) as cause:
            self.findings.append(file_error("reference", file, cause))
            return []
        ids: Sequence[str | int] = [annotation.id for annotation in annotations]
        if self._given_ids and any(isinstance(id, int) for id in ids):
            if len(ids) != len(self._given_ids):
                counts = f"{counted(len(ids), 'utterance')}, but --utterances names"
                raise RetrellisError(f"{file} has {counts} {len(self._given_ids)}")
            ids = self._given_ids
        self.has_ids &= all(isinstance(id, str) for id in ids)
        if suffix_of(file) not in _SINGLE and not self._settings.symbols.num_given:
            self.has_numbers |= _are_numbers(annotations)
        unnamed = _guess_tier(file, annotations)
        tiers = (_composed_tiers(annotation, unnamed) for annotation in annotations)
        return zip((compose(str(id)) for id in ids), tiers, strict=True)


def _are_numbers(annotations: Iterable[Annotation]) -> bool:
    phones = (phone for annotation in annotations for phone in annotation.named("phones") or ())
    labels = {phone.label for phone in islice(phones, _GUESSED_FROM)}
    return bool(labels) and all(label.isdigit() for label in labels)


def _guess_tier(file: Path, annotations: Iterable[Annotation]) -> str:
    """Tell whether a format without tiers holds words or phones, by its name or its labels."""
    if file.suffix.lower() in (".ctm", ".mlf"):
        for tier in TIERS:
            if tier.removesuffix("s") in file.name.lower():
                return tier
    tiers = (annotation.named(UNNAMED_TIER) or () for annotation in annotations)
    labelled = (interval for tier in tiers for interval in tier if fold(interval.label))
    intervals = list(islice(labelled, _GUESSED_FROM))
    is_brief = sum(one.end - one.start for one in intervals) < _SHORTEST_WORDS * len(intervals)
    is_known = 2 * sum(is_phone(one.label) for one in intervals) > len(intervals)
    return "phones" if is_brief or is_known else "words"


def _composed_tiers(annotation: Annotation, unnamed: str) -> TierIntervals:
    return {
        name: [Interval(start, end, compose(label)) for start, end, label in intervals]
        for name, intervals in words_and_phones(annotation, unnamed).items()
    }


def pair_ids(ids: Collection[str], others: Collection[str]) -> dict[str, str]:
    """Give ids their partners among the others, one to one, as labels and corrections are matched.

    Besides, a/01 is paired with b/01 if neither side has both folders.
    """
    matcher, folders = IdMatcher(others), {id.rpartition("/")[0] for id in ids} - {""}
    claims = defaultdict[str, list[str]](list)
    for id in ids:
        other = matcher.find(id) or matcher.find(f"/{id}")  # the second is a path from elsewhere
        if other is None:
            continue
        our_folder, their_folder = id.rpartition("/")[0], other.rpartition("/")[0]
        if our_folder in ("", their_folder) or their_folder not in folders:
            claims[other].append(id)
    return {
        id: other
        for other, rivals in claims.items()
        for id in rivals
        if id == other or len(rivals) == 1
    }


def read_phone_map(path: Path | None) -> dict[str, str]:
    """Read what each label counts as. Silence is the empty label, and no file is an empty map."""
    if path is None:
        return {}
    targets: dict[str, str] = {}
    for number, (label, *rest) in read_fields(path):
        target = "" if rest in ([], ["-"]) else rest[0]
        if len(rest) > 1 or targets.setdefault(label, target) != target:
            problem = f"give {label!r} one label to count as, or nothing to make it silence"
            raise FormatError(str(path), f"line {number}", problem)
    return targets


def read_fields(path: Path) -> list[tuple[int, list[str]]]:
    """List the number and the fields of each line that is not blank."""
    lines = enumerate(compose(read_text(path)).split("\n"), 1)
    return [(number, line.split()) for number, line in lines if line.strip()]
