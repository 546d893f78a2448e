"""Reading the user's corrections, matching them with their utterances, and checking them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from retrellis.acoustic_model.config import ModelConfig
from retrellis.characters import compose
from retrellis.corpus.audio import is_recording
from retrellis.corpus.ids import IdMatcher
from retrellis.corpus.utterance import Place
from retrellis.corrections.constraints import (
    SAME_TIME,
    Correction,
    Corrections,
    ManualTiers,
    make_correction,
    within,
)
from retrellis.corrections.tiers import (
    LEXICON_FILE,
    SILENCE_LABELS,
    describe_mismatch,
    join_speakers,
    words_and_phones,
)
from retrellis.dataset.dataset import Cut, Dataset
from retrellis.dataset.index import corpus_clocks
from retrellis.dataset.settings import DataSettings
from retrellis.errors import RetrellisError, counted
from retrellis.findings import CheckError, Finding, count_errors, error, file_error, note
from retrellis.formats.annotations import (
    UNNAMED_TIER,
    Annotation,
    annotation_files,
    read_annotations,
)
from retrellis.formats.intervals import Interval
from retrellis.formats.label_folders import files_below
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.symbols import SILENCE_WORDS, SymbolTable
from retrellis.lexicon.lexicon import GARBAGE
from retrellis.lexicon.text_normalisation import lookup_key

_OVERSHOOT = 0.05  # seconds by which a label may pass its utterance's end
_OVERLAP = 0.001  # seconds, as from times that were printed to the millisecond
_BlockCut = tuple[str, Cut]  # a block, and a cut in it


def label_settings(dataset: Dataset, settings: DataSettings) -> LabelSettings:
    """Say how to read labels that go with this dataset."""
    return LabelSettings(
        SymbolTable(dataset.config.phoneset, grows=True),
        dataset.config.clock,
        dataset.config.silence_phone,
        sample_rate=settings.labels_sample_rate,
        allow_commands=settings.allow_commands,
        praat_clocks=corpus_clocks(dataset.utterances),
    )


def read_corrections(dataset: Dataset, settings: DataSettings, digest: str | None) -> Corrections:
    """Read the corrections that the settings name. Raise CheckError if one cannot be used."""
    if settings.corrections is None:
        return Corrections()
    reader = _CorrectionReader(dataset, settings)
    blocks = defaultdict[str, dict[str, Correction]](dict)
    for block, cut, correction in reader.read(settings.corrections):
        blocks[block][cut.id] = correction
    findings = reader.findings
    for phone, count in sorted(reader.numbering.unknown.items()):
        times = counted(count, "time")
        problem = f"the model lacks this phone, so it is kept as given ({times}), but not learnt"
        findings.append(note("corrections", f"phone {phone!r}", problem))
    if count_errors(findings):
        raise CheckError(findings, "Some corrections cannot be used; fix them, or move them away.")
    new_phones = reader.numbering.new_phones
    count = sum(map(len, blocks.values()))
    return Corrections(dict(sorted(blocks.items())), new_phones, count, findings, digest)


class _CorrectionReader:
    def __init__(self, dataset: Dataset, settings: DataSettings) -> None:
        self._dataset, self._config = dataset, dataset.config
        self._label_settings = label_settings(dataset, settings)
        self.findings: list[Finding] = []
        self.numbering = PhoneNumbering(dataset.config)
        self._no_words = {*SILENCE_WORDS, settings.silence_label}  # `pau` may be a word
        self._silences = {*SILENCE_LABELS, settings.silence_label} - set(dataset.config.phoneset)
        self._silences.add(dataset.config.silence_phone or "")
        self._cuts = defaultdict[str | int, list[_BlockCut]](list)  # by id, position or recording
        for block, cut in dataset:
            recording = cut.place.recording if cut.place else cut.id
            for name in set[str | int]((cut.id, cut.position, recording)):
                self._cuts[name].append((block, cut))
        self._matcher = IdMatcher(name for name in self._cuts if isinstance(name, str))

    def read(self, path: Path) -> Iterator[tuple[str, Cut, Correction]]:
        sources, lexicon = dict[str, Path](), self._dataset.lexicon
        for annotation in self._annotations(path):
            for block, cut, given in self._match(annotation):
                try:
                    if cut.id in sources:
                        raise ValueError(f"{sources[cut.id]} corrects it too; keep one of them")
                    self._check(cut, given)
                    sources[cut.id] = annotation.path
                    words, seconds = cut.words or [], cut.duration
                    correction = make_correction(
                        given, words, seconds, lexicon, self.numbering, cut.sentences
                    )
                except ValueError as cause:
                    subject = f"{annotation.path}, utterance {cut.id}"
                    self.findings.append(error("corrections", subject, str(cause)))
                else:
                    origin = cut.place.start if cut.place else 0
                    if problem := describe_mismatch(correction.given_words, given.phones, origin):
                        self.findings.append(note("corrections", annotation.path, problem))
                    yield block, cut, correction

    def _annotations(self, path: Path) -> Iterator[Annotation]:
        files, info = annotation_files(path), self._dataset.info
        if path.is_dir():
            unread = set(files_below(path)) - files.keys() - {path / LEXICON_FILE}
            self._report_unread(sorted(unread), files)
        expected = info.num_inputs - len(info.rejected) + len(info.skipped)
        for file, name in files.items():
            try:
                found = list(read_annotations(file, compose(name), self._label_settings))
            except (RetrellisError, OSError) as cause:
                self.findings.append(file_error("corrections", file, cause))
                continue
            if found and isinstance(found[0].id, int) and len(found) != expected:
                problem = f"it has no ids, so it needs all {expected} utterances, not {len(found)}"
                self.findings.append(error("corrections", file, problem))
            else:
                yield from found

    def _report_unread(self, unread: Iterable[Path], read: Iterable[Path]) -> None:
        namesakes = {file.with_suffix(""): file for file in read}
        for file in unread:
            other = namesakes.get(file.with_suffix(""))
            if other and file.suffix.lower() == ".eaf":
                problem = f"{other.name} is beside it; keep only the one that you corrected"
                self.findings.append(error("corrections", file, problem))
            elif not other and not is_recording(file):
                self._pass_over(file, "its suffix is no label format's")

    def _match(self, annotation: Annotation) -> Iterator[tuple[str, Cut, ManualTiers]]:
        name, path = annotation.id, annotation.path
        if isinstance(name, str):
            name = self._matcher.find(name) or name
        if name not in self._cuts:
            if name in self._dataset.info.rejected:
                self._pass_over(path, f"{name} was left out")
            else:
                self._pass_over(path, f"it matches no utterance: none has the id {name!r}")
            return
        by_prefix, is_used = defaultdict[str, list[_BlockCut]](list), False
        for block, cut in self._cuts[name]:
            is_in_recording = cut.place and cut.place.recording == name
            by_prefix[cut.tier_prefix if is_in_recording else ""].append((block, cut))
        for prefix, cuts in by_prefix.items():
            prefixes = [prefix, ""] if len(by_prefix) == 1 else [prefix]
            tiers = annotation if prefix else join_speakers(annotation)
            whole = self._tiers(tiers, prefixes, cuts[0][1])
            stray = {*whole.words, *whole.phones} if prefix else set()
            for block, cut in cuts:
                given = _excerpt(whole, cut.place, stray) if prefix and cut.place else whole
                if not given.is_empty:
                    is_used = True
                    yield block, cut, given
            if stray:
                where = f"{min(stray).label!r} at {min(stray).start:g} s"
                self._pass_over(path, f"{where} lies outside the utterances of its tier")
        if not is_used:
            problem = "it pins nothing: it needs labels in a `words` or `phones` tier"
            problem += ", and in its `checked` tier if it has one"
            self.findings.append(note("corrections", path, problem))

    def _pass_over(self, path: Path, problem: str) -> None:
        self.findings.append(note("corrections", path, f"{problem}, so it is not used"))

    def _tiers(self, annotation: Annotation, prefixes: Sequence[str], cut: Cut) -> ManualTiers:
        # A format without tiers, such as CTM, may hold either words or phones.
        labels = [interval.label for interval in annotation.named(UNNAMED_TIER) or ()]
        spoken = set(map(lookup_key, cut.words or ()))
        num_words = sum(lookup_key(label) in spoken for label in labels)
        num_phones = sum(label in self._config.phone_ids for label in labels)
        unnamed = "words" if num_words > num_phones else "phones"
        tiers = words_and_phones(annotation, unnamed, prefixes)
        words, phones = tiers.get("words", []), tiers.get("phones", [])
        return ManualTiers(
            [one for one in words if one.label not in self._no_words and one.end > one.start],
            [one for one in phones if one.label not in self._silences and one.end > one.start],
            annotation.find_tier("checked", [*prefixes, ""]),
            annotation.find_tier("retyped", [*prefixes, ""]) or (),
            annotation.find_tier("left out", [*prefixes, ""]) or (),
        )

    def _check(self, cut: Cut, given: ManualTiers) -> None:
        """Raise ValueError if the tiers cannot be those of this cut."""
        for phone, following in pairwise(given.phones):
            if following.start < phone.end - _OVERLAP:
                both = f"{phone.label!r} and {following.label!r}"
                raise ValueError(f"{both} overlap at {following.start:g} s")
        for tier in (given.words, given.phones):
            if not tier or cut.place:
                continue
            if tier[0].start < -_OVERSHOOT or tier[-1].end > cut.duration + _OVERSHOOT:
                span = f"{tier[0].start:g} to {tier[-1].end:g} s"
                raise ValueError(f"its labels run from {span}, but it lasts {cut.duration:g} s")
        for phone in given.phones:
            if len(phone.label.split()) > 1:
                where = f"{phone.label!r} at {phone.start:g} s"
                raise ValueError(f"the phone {where} has a space; give each phone its own interval")
        if 2 * len(given.phones) > (frames := self._dataset.num_frames(cut)) + 1:
            raise ValueError(f"its {len(given.phones)} phones are too many for {frames} frames")


class PhoneNumbering:
    """Numbers for a person's phones. Those that the phoneset lacks follow it, after garbage."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self.new_phones: list[str] = []
        self.unknown = Counter[str]()

    def __call__(self, label: str) -> int:
        """Number a phone. The empty label is silence."""
        if not label and self._config.silence is not None:
            return self._config.silence
        phone, phoneset = compose(label) or GARBAGE, self._config.phoneset
        if phone in phoneset:
            return phoneset.index(phone)
        for new in (GARBAGE, phone):
            if new not in phoneset and new not in self.new_phones:
                self.new_phones.append(new)
        self.unknown.update({phone} - {GARBAGE})
        return len(phoneset) + self.new_phones.index(phone)


def _excerpt(whole: ManualTiers, place: Place, unused: set[Interval]) -> ManualTiers:
    """Cut out an utterance's part, in its own time. What it takes is removed from `unused`."""

    def shift(intervals: Iterable[Interval]) -> list[Interval]:
        origin = place.start
        return [Interval(start - origin, end - origin, label) for start, end, label in intervals]

    words, phones = (within(tier, (place.start, place.end)) for tier in (whole.words, whole.phones))
    unused.difference_update(words, phones)

    def marks(tier: Iterable[Interval]) -> list[Interval]:
        start, end = place.start + SAME_TIME, place.end - SAME_TIME
        return shift(span for span in tier if span.start < end and span.end > start)

    checked = None if whole.checked is None else marks(whole.checked)
    return ManualTiers(
        shift(words), shift(phones), checked, marks(whole.retyped), marks(whole.left_out)
    )
