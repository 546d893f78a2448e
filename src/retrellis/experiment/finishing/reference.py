"""The setting `reference`: each iteration's boundaries against the user's, for the report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from retrellis.alignment.agreement import TIERS, Agreement, Figures, Labels
from retrellis.corpus.blocks import id_hash
from retrellis.corpus.findings import Finding, error, file_error, note
from retrellis.errors import RetrellisError
from retrellis.experiment.finishing.boundaries import Boundaries, pair, read_phone_map
from retrellis.experiment.finishing.outcome import aligned
from retrellis.experiment.preparing.corrections import Corrections, label_settings
from retrellis.experiment.preparing.dataset import Dataset, Item
from retrellis.experiment.settings.naming import START, Iteration
from retrellis.files import write_text
from retrellis.formats.intervals import Interval
from retrellis.formats.table import format_rows
from retrellis.report.page import FIGURE_HEADINGS, Scores
from retrellis.report.phone_classes import classify

_MOST_INTERVALS = 500_000  # about 10 hours; they are held in memory, and scored in each iteration


def check_reference(dataset: Dataset) -> list[Finding]:
    """Empty without the setting."""
    path = dataset.plan.config.reference
    return Reference(dataset, path).findings if path else []


class _Subset(Dataset):
    """Only the items that are scored, so that no time goes into the tiers of the others."""

    def __init__(self, dataset: Dataset, homes: Sequence[tuple[str, Item]]) -> None:
        super().__init__(dataset.plan)
        self._items = defaultdict[str, list[Item]](list)
        for block, item in homes:
            self._items[block].append(item)
        self.blocks = sorted(self._items)

    def items(self, block: str) -> list[Item]:
        return self._items[block]


class Reference:
    """A file labels an utterance in its own time, or a recording with all of its utterances."""

    def __init__(self, dataset: Dataset, path: Path) -> None:
        self._dataset, config = dataset, dataset.plan.config
        self.findings, self._phone_map = list[Finding](), dict[str, str]()
        try:
            self._phone_map = read_phone_map(config.phone_map)
        except (RetrellisError, OSError) as cause:
            self.findings.append(file_error("reference", config.phone_map, cause))
        source = Boundaries(path, label_settings(dataset))
        self._has_ids = source.has_ids
        names = (name for _, item in self._items() for name in self._names(item))
        partners = pair(source.ids, {*names, *dict(dataset.overview.rejected)})

        self._labels, size = dict[str, Labels](), 0  # by our name for what they label
        self._num_beyond = len(partners)
        for id, labels in source.read(sorted(partners, key=lambda id: id_hash(id, "reference"))):
            self._num_beyond -= 1
            if not labels:
                problem = "it has no tier whose name ends in `words` or `phones`, so it is not used"
                self.findings.append(note("reference", id, problem))
                continue
            self._labels[partners[id]] = labels
            if (size := size + sum(map(len, labels.values()))) > _MOST_INTERVALS:
                break
        else:
            self._num_beyond = 0
        self.findings += source.findings
        strays = [id for id in source.ids if id not in partners]
        example = f", such as {strays[0]!r}" if strays else ""
        if not self._labels and not source.findings:
            ours = next(self._items())[1].id
            problem = f"none of its {len(source.ids)} files or ids{example} gives words or phones"
            self.findings.append(error("reference", path, f"{problem} for one like {ours!r}"))
        elif strays:
            problem = f"{len(strays)} of its files or ids match no utterance{example}"
            self.findings.append(note("reference", path, f"{problem}; they are not scored"))

    def _items(self) -> Iterator[tuple[str, Item]]:
        dataset = self._dataset
        return ((block, item) for block in dataset.blocks for item in dataset.items(block))

    def _names(self, item: Item) -> list[str]:
        if not self._has_ids:
            return [str(item.position)]
        return [item.place.recording, item.id] if item.place else [item.id]

    def score(self) -> Scores | None:
        """None if there is nothing to score."""
        config, homes, name_of = self._dataset.plan.config, [], dict[str, str]()
        for block, item in self._items():
            if name := next((one for one in self._names(item) if one in self._labels), None):
                homes.append((block, item))
                name_of[item.id] = name
        if not homes:
            return None
        subset = _Subset(self._dataset, homes)
        corrections = Corrections(self._dataset, config.last_iteration())
        corrected = {id for block in subset.blocks for id in corrections.of(block)} & name_of.keys()
        left_out = set() if len(corrected) == len(homes) else corrected

        iterations = {}
        for iteration in (START, *config.minor_iterations()):
            agreement = self._agreement(subset, iteration, name_of, left_out)
            iterations[str(iteration)] = agreement.by_tier()
        remarks = [f"Utterances with a reference: {len(homes)}."]
        if left_out:
            remarks.append(f"{len(left_out)} of them were corrected, and are not in these figures.")
        elif corrected:
            remarks.append("All were corrected, so the figures do not show what the aligner finds.")
        else:
            remarks.append("None of them was corrected.")
        if missing := len(self._labels.keys() - name_of.values()):
            remarks.append(f"A further {missing} were not aligned, and count as misses.")
        if self._num_beyond:
            remarks.append(
                f"This is a sample without {self._num_beyond} files; `retrellis score` takes all."
            )
        return Scores(iterations, agreement.by_class(classify(agreement.phones)), remarks)

    def _agreement(
        self, subset: Dataset, iteration: Iteration, name_of: dict[str, str], left_out: set[str]
    ) -> Agreement:
        found = {name: {tier: list[Interval]() for tier in TIERS} for name in self._labels}
        gaps, kept = defaultdict[str, list[tuple[float, float]]](list), Counter[str]()
        for one in aligned(subset, iteration):
            name = name_of[one.item.id]
            origin = 0 if name == one.recording else one.start
            if one.item.id in left_out:
                gaps[name].append((one.start - origin, one.end - origin))
                continue
            kept[name] += 1
            for tier in TIERS:
                found[name][tier] += (
                    Interval(start - origin, end - origin, label)
                    for start, end, label, _ in getattr(one.tiers, tier)
                )
        agreement = Agreement(self._phone_map)
        for name, labels in self._labels.items():
            if kept[name] or not gaps[name]:
                agreement.add(_outside(labels, gaps[name]), _outside(found[name], gaps[name]))
        return agreement


def _outside(labels: Labels, gaps: Sequence[tuple[float, float]]) -> Labels:
    return {
        tier: [one for one in own if not any(a <= (one.start + one.end) / 2 < b for a, b in gaps)]
        for tier, own in labels.items()
    }


def write_agreement(path: Path, scores: Scores) -> None:
    def line(names: Sequence[str], own: Figures) -> str:
        """Not through `write_table`, which would turn a negative bias into text."""
        return "\t".join([*names, *(str(own.get(key, "")) for key in FIGURE_HEADINGS)]) + "\n"

    lines = [format_rows([("iteration", "tier", "class", *FIGURE_HEADINGS)])]
    for iteration, tiers in scores.iterations.items():
        lines += (line((iteration, tier, "all"), own) for tier, own in tiers.items())
    last = list(scores.iterations)[-1]
    lines += (line((last, "phones", name), own) for name, own in scores.classes.items())
    write_text(path, "".join(lines))
