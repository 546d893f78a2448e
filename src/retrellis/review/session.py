"""One review of a results folder: what the page is shown, and what its edits do."""

import os
import shlex
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from retrellis.acoustic_model.model_file import read_model_config
from retrellis.characters import compose
from retrellis.corpus.corpus import Corpus
from retrellis.corpus.sentences import read_transcript
from retrellis.corpus.utterance import Utterance
from retrellis.corrections.constraints import index_range, within
from retrellis.corrections.matching import TimeSpan
from retrellis.corrections.tiers import LEXICON_FILE, MARKS
from retrellis.dataset.input_files import files_of_utterances
from retrellis.errors import RetrellisError, explain
from retrellis.export.names import CONFIG, MODEL, SUMMARY, TABLE
from retrellis.export.read_tables import is_align_results, is_results
from retrellis.files import legacy_encoding
from retrellis.formats.intervals import Interval
from retrellis.lexicon.lexicon import GARBAGE, MAX_VARIANTS
from retrellis.lexicon.phone_groups import find_variant
from retrellis.lexicon.readers import format_entry
from retrellis.ownership import current_path
from retrellis.phonetics.alphabets import SPARE_PREFIX
from retrellis.report.picture import shade
from retrellis.review.background import in_background
from retrellis.review.draft import Confidences, Draft, clipped
from retrellis.review.folder import ConflictError, CorrectionsFolder, rounded_span
from retrellis.review.realign import Realigner, base_readings
from retrellis.review.storage import abridged, restored
from retrellis.review.tables import IntervalTable, SentenceTable
from retrellis.workflow.config import Config
from retrellis.workflow.show import read_config, read_results_corpus

_KEPT_UTTERANCES = 50  # in memory; the others are read from their files again
_KEPT_UNDOS = 200
_MOST_AWAITED = 20_000  # sentences; with more, the page opens before the recordings are listed
_OTHER_FOLDER = "name another with --corrections"
_VARIANT_SEPARATOR = "|"


class Edit(BaseModel):
    """A change that the page asks for, in the seconds of the utterance's TextGrid."""

    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    kind: Literal["move", "pause", "words", "phones", "pronounce", "accept", "leave out", "clear"]
    version: str  # of the draft that the page shows
    start: float  # for `move` and `pause`, where the boundary is
    end: float  # and where it is to go
    text: str = Field("", max_length=2000, pattern=r"^[^\x00-\x08\x0e-\x1f]*$")


class _LexiconChange(NamedTuple):
    word: str
    old_lines: list[str]
    new_lines: list[str]


class _Undo(NamedTuple):
    id: str
    before: Draft
    version: str  # of the draft that the edit gave
    entries: _LexiconChange | None
    confidences: Confidences  # those that the edit replaced


class _Recordings(NamedTuple):
    utterances: Mapping[str, Utterance]  # by id
    folder: CorrectionsFolder
    realigner: Realigner


@dataclass
class _OpenUtterance:
    aligned: Draft  # as in the results
    confidences: Confidences
    draft: Draft
    stamp: object = None  # of its file, when `draft` was read or written


class Review:
    def __init__(
        self, results: Path, corrections: Path | None = None, *, allow_commands: bool = False
    ) -> None:
        """Open the results of a run or of `align`. Edits go to the folder `corrections`."""
        is_finished = is_results(results) or is_align_results(results)
        if not is_finished or (config := read_config(results, allow_commands)) is None:
            raise RetrellisError(
                f"{results} is not the folder of a finished experiment, such as results/exp, nor "
                f"one that align wrote: it needs {TABLE}, {SUMMARY} and {CONFIG}"
            )
        self.results, self.config = results, config
        self.corrections = _choose_folder(results, corrections, config)
        if config.features is not None or not config.aligns_words:
            raise _nothing_to_hear(results)
        self._intervals = IntervalTable(results)
        self.sentences = SentenceTable(results, self._intervals)
        self._open = OrderedDict[str, _OpenUtterance]()
        self._undos, self._undo_numbers = OrderedDict[int, _Undo](), count(1)
        self._reading, self._editing = threading.RLock(), threading.Lock()
        self._recordings = in_background(self._read_recordings)
        if len(self.sentences) <= _MOST_AWAITED:  # then any fault is reported at once
            self.wait()

    @property
    def is_ready(self) -> bool:
        """Whether the recordings have been listed. Until then, only the list of sentences shows."""
        return self._recordings.done()

    def wait(self) -> None:
        self._intervals.index.result()
        self._recordings.result()

    @property
    def folder(self) -> CorrectionsFolder:
        return self._recordings.result().folder

    @property
    def _utterances(self) -> Mapping[str, Utterance]:
        return self._recordings.result().utterances

    @property
    def _realigner(self) -> Realigner:
        return self._recordings.result().realigner

    def _read_recordings(self) -> _Recordings:
        """List the corpus, and mark the sentences that were reviewed before."""
        results, config, ids = self.results, self.config, self.sentences.ids
        corpus = read_results_corpus(results, config)
        if corpus.archive is not None:
            raise _nothing_to_hear(results)
        _refuse_corpus_folder(self.corrections, corpus)
        utterances = {utterance.id: utterance for utterance in corpus if utterance.id in ids}
        folder = CorrectionsFolder(self.corrections, utterances, config, _phones_of(results))
        with legacy_encoding(config.encoding):
            for utterance in folder.corrected():
                if saved := folder.read(utterance):
                    self.sentences.mark(utterance.id, saved.marks)
        aligned = replace(corpus, utterances=list(utterances.values()))
        return _Recordings(utterances, folder, Realigner(results, config, aligned, folder.lexicon))

    def command(self) -> str:
        """Give the command that trains with the edits."""
        words = ["retrellis", "run", str(current_path(self.results, CONFIG).absolute())]
        if is_align_results(self.results):
            words += ["--basedir", f"{self.results.resolve()}_trained"]
        if self.corrections.is_dir():
            words += ["--set", f"corrections={self.corrections}"]
        if (lexicon := self.corrections / LEXICON_FILE).exists():
            words += ["--set", f"extra_lexicon={lexicon}"]
        if self.config.keep_model:
            words += ["--set", "keep_model=false"]
        return shlex.join(words)

    def utterance(self, row: int) -> Utterance:
        id = self.sentences.row(row)["utterance"]
        if id not in self._utterances:
            raise RetrellisError(f"{id} can no longer be read from {self.config.corpus}")
        return self._utterances[id]

    def describe(self, row: int) -> dict[str, Any]:
        """Describe a sentence that the page opens, and get the model ready for it."""
        utterance, sentence = self.utterance(row), self.sentences.row(row)
        opened = self._current(utterance)
        whole = opened.draft.whole
        start, end = (min(max(sentence[side], whole[0]), whole[1]) for side in ("start", "end"))
        focus = (start + end) / 2
        if words := within(opened.aligned.words, (start, end)):
            focus = sum(min(words, key=opened.confidences.__getitem__)[:2]) / 2
        if start <= sentence["worst"] <= end or len(self.sentences.statuses(utterance.id)) == 1:
            focus = sentence["worst"]
        arguments = utterance, opened.draft, focus
        threading.Thread(target=self._realigner.warm_up, args=arguments, daemon=True).start()
        return sentence | {"start": start, "end": end, "whole": whole, "focus": focus}

    def tiers(self, row: int, window: TimeSpan) -> dict[str, Any]:
        """Give the intervals and the marks in a window, with a neighbour on each side."""
        opened = self._current(self.utterance(row))
        draft = opened.draft

        def listed(tier: Sequence[Interval]) -> Iterator[dict[str, Any]]:
            first, stop = index_range(tier, window)
            for interval in tier[max(first - 1, 0) : stop + 1]:
                confidence = opened.confidences.get(interval)
                fill = None if confidence is None else shade(confidence)
                yield interval._asdict() | {"confidence": confidence, "fill": fill}

        return {
            "version": draft.version,
            "words": list(listed(draft.words)),
            "phones": list(listed(draft.phones)),
            "marks": {
                name: clipped(spans, window)
                for name, spans in zip(MARKS, draft.marks.tiers(), strict=True)
            },
        }

    def pronunciations(self, row: int, word: str) -> str:
        utterance = self.utterance(row)
        variants = self._realigner.pronounce(utterance, self._current(utterance).draft, word)
        return f" {_VARIANT_SEPARATOR} ".join(variants)

    def edit(self, row: int, edit: Edit) -> dict[str, Any]:
        """Make an edit and save it; then align what is around it again, and save that too."""
        utterance, span = self.utterance(row), (edit.start, edit.end)
        with self._editing, legacy_encoding(self.config.encoding):
            opened = self._current(utterance)
            before, stamp = opened.draft, opened.stamp
            entries, warning, replaced = None, "", Confidences()
            if edit.version != before.version:
                raise ConflictError
            with self._reading:
                self.folder.refuse_foreign(utterance, len(opened.aligned.words))
            draft = _apply(before, edit, self.sentences.span_at(utterance.id, sum(span) / 2))
            if draft.unpins(before):
                draft = draft.keep_words(self._transcript(utterance, opened), before)
            if edit.kind == "pronounce":
                entries = self._set_pronunciations(utterance, before, span, edit.text)
            stamp = self._save(utterance, draft, stamp)
            if edit.kind not in ("accept", "leave out"):
                try:
                    draft, confidences = self._realigner.realign(
                        utterance, draft, (min(span), max(span))
                    )
                except (RetrellisError, OSError) as cause:
                    warning = f"It is saved, but could not be aligned again: {explain(cause)}"
                else:
                    known = confidences.keys() & opened.confidences.keys()
                    replaced = {interval: opened.confidences[interval] for interval in known}
                    opened.confidences.update(confidences)
                    self._save(utterance, draft, stamp)
                    if edit.kind == "phones" and (lack := self._lack(utterance, draft, edit.text)):
                        warning = f"It is saved, but will not be learnt: {lack}"
            number = next(self._undo_numbers)
            self._undos[number] = _Undo(utterance.id, before, draft.version, entries, replaced)
            if len(self._undos) > _KEPT_UNDOS:
                self._undos.popitem(last=False)
        return {
            "undo": number,
            "warning": warning,
            "statuses": self.sentences.statuses(utterance.id),
        }

    def undo(self, number: int) -> dict[str, Any]:
        """Take an edit back, unless its utterance or its pronunciation has been changed since."""
        with self._editing, legacy_encoding(self.config.encoding):
            if (undo := self._undos.get(number)) is None:
                raise RetrellisError(f"only the last {_KEPT_UNDOS} edits can be undone")
            utterance = self._utterances[undo.id]
            opened = self._current(utterance)
            if opened.draft.version != undo.version:
                raise RetrellisError("it has been changed since, so this edit cannot be undone")
            if change := undo.entries:
                self.folder.replace_entries(change.word, change.old_lines, change.new_lines)
            self._save(utterance, undo.before, opened.stamp)
            opened.confidences.update(undo.confidences)
        return {"statuses": self.sentences.statuses(undo.id)}

    def _transcript(self, utterance: Utterance, opened: _OpenUtterance) -> list[str]:
        """List the words that a run would give an utterance that had no correction."""
        if self.config.corrections is None:  # then the results have them, less the unspoken ones
            return [word.label for word in opened.aligned.words]
        lexicon = self._realigner.model(utterance, opened.draft).lexicon
        assert lexicon is not None
        return read_transcript(utterance.text or "", utterance.turns, lexicon).words

    def _set_pronunciations(
        self, utterance: Utterance, draft: Draft, span: TimeSpan, text: str
    ) -> _LexiconChange:
        """Enter a word's pronunciations in the lexicon."""
        words = within(draft.words, span)
        if len(words) != 1 or len(words[0].label.split()) != 1:
            raise RetrellisError("select one word")
        word = words[0].label
        variants = [
            compose(part).split() for part in text.split(_VARIANT_SEPARATOR) if part.strip()
        ]
        if lack := self._lack(utterance, draft, text.replace(_VARIANT_SEPARATOR, " ")):
            raise RetrellisError(lack)
        if not 1 <= len(variants) <= MAX_VARIANTS:
            raise RetrellisError(f"give from 1 to {MAX_VARIANTS} pronunciations")
        lines = [format_entry(word, phones) for phones in variants]
        return _LexiconChange(word, self.folder.replace_entries(word, lines), lines)

    def _lack(self, utterance: Utterance, draft: Draft, phones: str) -> str | None:
        """Name the first of some typed phones that the model lacks, with those that it has."""
        phoneset = self._realigner.model(utterance, draft).config.phoneset
        for phone in compose(phones).split():
            if phone != GARBAGE and find_variant(phone, phoneset) is None:
                known = " ".join(name for name in phoneset if not name.startswith(SPARE_PREFIX))
                return f"the model has no phone {phone!r}; it has {known}"
        return None

    def _save(self, utterance: Utterance, draft: Draft, stamp: object) -> object:
        with self._reading:
            opened = self._current(utterance)
            opened.stamp = self.folder.write(utterance, abridged(draft, opened.aligned), stamp)
            opened.draft = draft
            self.sentences.mark(utterance.id, draft.marks)
            return opened.stamp

    def _current(self, utterance: Utterance) -> _OpenUtterance:
        """Give an utterance as its file of corrections has it now, or else as the results do."""
        with self._reading, legacy_encoding(self.config.encoding):
            opened = self._open.pop(utterance.id, None) or self._read_results(utterance)
            self._open[utterance.id] = opened
            if len(self._open) > _KEPT_UTTERANCES:
                self._open.popitem(last=False)
            if (stamp := self.folder.stamp(utterance)) != opened.stamp:
                saved = self.folder.read(utterance)
                if saved is None and opened.draft.marks:
                    opened.draft = opened.aligned
                elif saved is not None and saved != opened.draft:
                    opened.draft = restored(saved, opened.aligned)
                opened.stamp = stamp
                self.sentences.mark(utterance.id, opened.draft.marks)
            return opened

    def _read_results(self, utterance: Utterance) -> _OpenUtterance:
        words, phones = self._intervals.read(utterance.id)
        confidences = words | phones
        aligned = Draft(rounded_span(utterance), tuple(words), tuple(phones))
        return _OpenUtterance(aligned, confidences, aligned)


def _apply(draft: Draft, edit: Edit, sentence: TimeSpan | None) -> Draft:
    span = edit.start, edit.end
    match edit.kind:
        case "move" | "pause":
            return draft.move(*span, opens_pause=edit.kind == "pause")
        case "words":
            return draft.retype(span, compose(edit.text), sentence)
        case "phones":
            return draft.relabel(span, compose(edit.text))
        case "pronounce":
            return draft.unpin(span)
        case "accept":
            return draft.accept(span)
        case "leave out":
            return draft.leave_out(span)
        case "clear":
            return draft.clear(span)


def _phones_of(results: Path) -> Collection[str]:
    """List the phones that the results name, so that none is mistaken for Praat's trigraphs."""
    if is_results(results):
        return read_model_config(current_path(results, MODEL)).phoneset
    return list(base_readings(results))


def _choose_folder(results: Path, given: Path | None, config: Config) -> Path:
    """Choose where edits go: to the results' own `corrections`, or to a folder beside them."""
    results = results.resolve()
    usual = results.with_name(f"corrections_{results.name}")
    if is_results(results):  # it lies in a basedir, which people delete to start afresh
        usual = results.parent.parent / f"corrections_{results.parent.name}_{results.name}"
    folder = (given or config.corrections or usual).resolve()
    if folder.is_file():
        raise RetrellisError(
            f"{folder} is a file, but edits need a folder; move it into one, and name that with "
            "--corrections"
        )
    if folder.is_relative_to(results) or results.is_relative_to(folder):
        raise RetrellisError(
            f"{folder} and the results must not lie in one another; {_OTHER_FOLDER}"
        )
    return folder


def _refuse_corpus_folder(folder: Path, corpus: Corpus) -> None:
    homes = {os.path.dirname(path) for path in files_of_utterances(corpus)}  # noqa: PTH120
    if any(Path(home).resolve().is_relative_to(folder) for home in homes):
        raise RetrellisError(
            f"{folder} holds files of the corpus, which are never changed; {_OTHER_FOLDER}"
        )


def _nothing_to_hear(results: Path) -> RetrellisError:
    return RetrellisError(
        f"{results} was not made from recordings and words, so there is nothing to hear or to "
        "correct here; `retrellis show` draws its utterances"
    )
