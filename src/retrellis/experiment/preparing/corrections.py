"""The user's corrections, matched with their utterances and checked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from pydantic import TypeAdapter

from retrellis.alignment.pins import Correction, Given, make_correction, within
from retrellis.corpus import audio
from retrellis.corpus.findings import Finding, describe, error, file_error, note
from retrellis.corpus.lexicon import GARBAGE
from retrellis.corpus.text import compose, lookup_key
from retrellis.corpus.utterance import Place
from retrellis.errors import RetrellisError
from retrellis.experiment.planning.plan import FINDINGS
from retrellis.experiment.preparing.census import errors_among
from retrellis.experiment.preparing.checks import MOST_SHOWN, write_findings
from retrellis.experiment.preparing.dataset import Dataset, Item
from retrellis.experiment.running.job import Job
from retrellis.experiment.settings.naming import Iteration
from retrellis.formats.annotations import LABELS, Annotation, annotation_files, read_annotations
from retrellis.formats.bundle import Bundle, write_bundle
from retrellis.formats.intervals import Interval
from retrellis.formats.label_folders import files_below
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.symbols import SILENCE_SYMBOLS, SymbolTable

_BLOCK = TypeAdapter(dict[str, Correction])
_OVERSHOOT = 0.05  # seconds by which a label may pass its utterance's end
_OVERLAP = 0.001  # seconds; as from times that were printed to the millisecond
_NO_WORDS = {"<eps>", "<sil>", "sil", "SIL", "sp"}


class Corrections:
    """Those that hold in an iteration; before `corrections_from` there are none."""

    def __init__(self, dataset: Dataset, iteration: Iteration) -> None:
        plan = dataset.plan
        self._bundle = (
            Bundle(plan.layout.corrections) if plan.config.is_corrected(iteration) else None
        )
        header = self._bundle.header if self._bundle else {}
        self.symbols: Sequence[str] = header.get("symbols", dataset.spec.phoneset)
        self.blocks: list[str] = header.get("blocks", [])  # that have any
        self.count: int = header.get("count", 0)
        self.findings = FINDINGS.validate_python(header.get("findings", []))

    def of(self, block: str) -> dict[str, Correction]:
        if self._bundle is None or block not in self.blocks:
            return {}
        return _BLOCK.validate_json(self._bundle.read(block))


def import_corrections(job: Job) -> None:
    dataset = Dataset(job.plan)
    reader, blocks = _Reader(job, dataset), dict[str, dict[str, Correction]]()
    for block, item, correction in reader.read():
        blocks.setdefault(block, {})[item.id] = correction
    findings = [*reader.findings, *reader.new_phones()]
    write_findings(job.layout, [*dataset.findings, *findings])
    lines, count = list(describe(findings, MOST_SHOWN)), sum(map(len, blocks.values()))
    if errors_among(findings):
        raise RetrellisError(
            "\n".join([*lines, "Some corrections cannot be used; fix them, or move them away."])
        )
    with write_bundle(job.layout.corrections) as bundle:
        bundle.header |= {"symbols": reader.symbols, "blocks": sorted(blocks), "count": count}
        bundle.header["findings"] = FINDINGS.dump_python(findings, mode="json")
        for block, own in sorted(blocks.items()):
            bundle.write(block, _BLOCK.dump_json(own))
    job.report(
        "\n".join([*lines, f"Read the corrections of {count} utterance{'s' * (count != 1)}."])
    )


def label_settings(dataset: Dataset) -> LabelSettings:
    spec, config = dataset.spec, dataset.plan.config
    return LabelSettings(
        SymbolTable(spec.phoneset, grows=True),
        spec.clock,
        None if spec.silence is None else spec.phoneset[spec.silence],
        sample_rate=config.labels_sample_rate,
        allow_commands=config.allow_commands,
    )


class _Reader:
    def __init__(self, job: Job, dataset: Dataset) -> None:
        self._job, self._dataset, self._spec = job, dataset, dataset.spec
        self.findings, self.symbols = list[Finding](), list(dataset.spec.phoneset)
        self._new = Counter[str]()
        spec = self._spec
        self._no_words = {*_NO_WORDS, job.config.silence_label}
        self._silences = {*SILENCE_SYMBOLS, *self._no_words} - set(spec.phoneset)
        self._silences |= set() if spec.silence is None else {spec.phoneset[spec.silence]}
        self._homes: dict[str | int, list[tuple[str, Item]]] = defaultdict(list)
        for block in dataset.blocks:
            for item in dataset.items(block):
                recording = item.place.recording if item.place else item.id
                for name in set[str | int]((item.id, item.position, recording)):
                    self._homes[name].append((block, item))
        names = [name for name in self._homes if isinstance(name, str)]
        counts = Counter(name.rpartition("/")[2] for name in names)
        self._by_end = {end: name for name in names if counts[end := name.rpartition("/")[2]] == 1}

    def read(self) -> Iterator[tuple[str, Item, Correction]]:
        sources: dict[str, str] = {}
        for annotation in self._annotations():
            for block, item, given in self._match(annotation):
                subject = f"{annotation.path}, utterance {item.id}"
                if item.id in sources:
                    problem = f"{sources[item.id]} corrects it too; keep one of them"
                    self.findings.append(error("corrections", subject, problem))
                elif fault := self._problem(item, given):
                    self.findings.append(error("corrections", subject, fault))
                else:
                    sources[item.id], lexicon = str(annotation.path), self._dataset.lexicon
                    try:
                        words = item.words or []
                        yield (
                            block,
                            item,
                            make_correction(given, words, item.duration, lexicon, self._number),
                        )
                    except ValueError as cause:
                        self.findings.append(error("corrections", subject, str(cause)))

    def new_phones(self) -> Iterator[Finding]:
        for symbol, count in sorted(self._new.items()):
            problem = f"the lexicon lacks it; it is kept as given ({count} times), but not learnt"
            yield note("corrections", f"phone {symbol!r}", problem)

    def _annotations(self) -> Iterator[Annotation]:
        path = self._job.config.corrections
        assert path is not None
        files = annotation_files(path)
        read = {file.with_suffix(""): file for file in files}
        for file in sorted(set(files_below(path)) - files.keys()) if path.is_dir() else ():
            suffix, other = file.suffix.lower(), read.get(file.with_suffix(""))
            if other and suffix == ".eaf":
                problem = f"{other.name} is beside it; keep only the one that you corrected"
                self.findings.append(error("corrections", file, problem))
            elif not other and suffix not in audio.SUFFIXES:
                self.findings.append(
                    note("corrections", file, "its suffix is no label format's, so it is not used")
                )
        for file, name in files.items():
            try:
                found = list(read_annotations(file, compose(name), label_settings(self._dataset)))
            except (RetrellisError, OSError) as cause:
                self.findings.append(file_error("corrections", file, cause))
                continue
            overview = self._dataset.overview
            expected = overview.num_inputs - len(overview.rejected) + len(overview.skipped)
            if found and isinstance(found[0].id, int) and len(found) != expected:
                problem = f"it has no ids, so it needs all {expected} utterances, not {len(found)}"
                self.findings.append(error("corrections", file, problem))
            else:
                yield from found

    def _match(self, annotation: Annotation) -> Iterator[tuple[str, Item, Given]]:
        name = annotation.id
        if isinstance(name, str) and name not in self._homes and "/" not in name:
            name = self._by_end.get(name, name)
        if name not in self._homes:
            reasons = dict(self._dataset.overview.rejected)
            problem = (
                f"{name} was left out"
                if name in reasons
                else f"it matches no utterance: none has the id {name!r}"
            )
            self.findings.append(
                note("corrections", annotation.path, f"{problem}, so it is not used")
            )
            return
        lanes, is_used = defaultdict(list), False
        for block, item in self._homes[name]:
            lanes[item.lane if item.place and item.place.recording == name else ""].append(
                (block, item)
            )
        for lane, homes in lanes.items():
            whole = self._tiers(annotation, [lane, *[""] * (len(lanes) == 1)], homes[0][1])
            stray = {*whole.words, *whole.phones} if lane else set()
            for block, item in homes:
                given = _cut(whole, item.place, stray) if lane and item.place else whole
                if given.checked or (given.checked is None and (given.words or given.phones)):
                    is_used = True
                    yield block, item, given
            for one in sorted(stray)[:1]:
                problem = (
                    f"{one.label!r} at {one.start:g} s lies outside the utterances of its tier"
                )
                self.findings.append(
                    note("corrections", annotation.path, f"{problem}, so it is not used")
                )
        if not is_used:
            problem = "it pins nothing: it needs labels in a `words` or `phones` tier"
            problem += ", and in its `checked` tier if it has one"
            self.findings.append(note("corrections", annotation.path, problem))

    def _tiers(self, annotation: Annotation, prefixes: Sequence[str], item: Item) -> Given:
        def tier(*names: str, after: Sequence[str] = prefixes) -> list[Interval] | None:
            found = (annotation.named(prefix + name) for prefix in after for name in names)
            return next((own for own in found if own is not None), None)

        words, phones = tier("words", "word") or [], tier("phones", "phone") or []
        if labels := annotation.named(LABELS):  # a CTM file, for one, may hold either
            spoken = {lookup_key(word) for word in item.words or ()}
            as_words = sum(lookup_key(one.label) in spoken for one in labels)
            are_words = as_words > sum(one.label in self._spec.phone_numbers for one in labels)
            words, phones = (labels, []) if are_words else ([], labels)
        return Given(
            [one for one in words if one.label not in self._no_words and one.end > one.start],
            [one for one in phones if one.label not in self._silences and one.end > one.start],
            tier("checked", after=[*prefixes, ""]),
        )

    def _problem(self, item: Item, given: Given) -> str | None:
        for tier in (given.words, given.phones):
            for one, following in pairwise(tier):
                if following.start < one.end - _OVERLAP and tier is given.phones:
                    return f"{one.label!r} and {following.label!r} overlap at {following.start:g} s"
            if (
                tier
                and not item.place
                and (tier[0].start < -_OVERSHOOT or tier[-1].end > item.duration + _OVERSHOOT)
            ):
                span = f"{tier[0].start:g} to {tier[-1].end:g} s"
                return f"its labels run from {span}, but it lasts {item.duration:g} s"
        if spaced := [one for one in given.phones if len(one.label.split()) > 1]:
            where = f"{spaced[0].label!r} at {spaced[0].start:g} s"
            return f"the phone {where} has a space; give each phone its own interval"
        if 2 * len(given.phones) > (frames := self._spec.clock.num_frames(item.num_samples)) + 1:
            return f"its {len(given.phones)} phones are too many for {frames} frames"
        return None

    def _number(self, label: str) -> int:
        spec, symbol = self._spec, compose(label)
        if not symbol and spec.silence is not None:
            return spec.silence
        if (symbol := symbol or GARBAGE) not in spec.phoneset:
            self.symbols += [
                one for one in dict.fromkeys([GARBAGE, symbol]) if one not in self.symbols
            ]
            self._new.update({symbol} - {GARBAGE})
        return self.symbols.index(symbol)


def _cut(whole: Given, place: Place, unused: set[Interval]) -> Given:
    """An utterance's part, in its own time. What it takes leaves `unused`."""

    def shifted(intervals: Iterable[Interval]) -> list[Interval]:
        return [
            Interval(one.start - place.start, one.end - place.start, one.label) for one in intervals
        ]

    words, phones = (within(tier, (place.start, place.end)) for tier in (whole.words, whole.phones))
    unused.difference_update(words, phones)
    marked = (one for one in whole.checked or () if one.start < place.end and one.end > place.start)
    return Given(
        shifted(words), shifted(phones), None if whole.checked is None else shifted(marked)
    )
