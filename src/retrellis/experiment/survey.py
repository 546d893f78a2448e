"""Every check of the inputs, gathered in one pass so that all faults are reported together."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from retrellis.alignment.spec import GARBAGE, fewest_phones
from retrellis.corpus.conformance import Contents, compare_lengths, pair_up
from retrellis.corpus.findings import Finding, Severity, error, note, rejection
from retrellis.corpus.lexicon import Lexicon, read_lexicon
from retrellis.corpus.lists import select
from retrellis.corpus.text import is_noise, lookup_key, split_words
from retrellis.corpus.utterance import MAX_HOURS, ArchiveEntry, Utterance
from retrellis.errors import RetrellisError
from retrellis.experiment.given_labels import LabelIndex, read_index
from retrellis.experiment.inventory import aligns_words
from retrellis.experiment.phones import choose_phones, choose_states
from retrellis.experiment.plan import Plan
from retrellis.formats.label_folders import utterance_path

_MOST_UNKNOWN = 0.5  # of the running words; with more, the lexicon is for another corpus


@dataclass
class Survey:
    """All that can be known without reading the features."""

    plan: Plan
    findings: list[Finding] = field(default_factory=list)
    words: dict[str, list[str]] = field(default_factory=dict)  # by id
    unknown_words: Counter[str] = field(default_factory=Counter)
    label_places: dict[str, int] = field(default_factory=dict)  # by id

    def __post_init__(self) -> None:
        plan, config = self.plan, self.plan.config
        self.findings += plan.listing_findings()
        listed = (one for block in plan.blocks for one in plan.utterances(block.name))
        self.utterances = sorted(listed, key=lambda one: one.position)
        self.frames = {
            one.id: plan.clock.num_frames(plan.num_samples(one)) for one in self.utterances
        }
        self.train_ids, self.test_ids = self._choose_sets()
        self.states, self.skip_weight = choose_states(config, plan.clock, aligns_words(config))
        self._check_utterances()

        self.lexicon: Lexicon | None = None
        spoken = None
        if aligns_words(config):
            self.lexicon, faults = (
                read_lexicon(config.lexicon) if config.lexicon else (Lexicon({}), [])
            )
            self.findings += faults
            spoken = self._check_transcripts(self.lexicon) | self.lexicon.phones()
        labels = read_index(plan) if config.labels else None
        has_garbage = bool(self.unknown_words) or GARBAGE in (spoken or ())
        self.phones, faults = choose_phones(config, labels, spoken, has_garbage)
        self.findings += faults
        if labels is not None:
            self._check_labels(labels)

    def rejected(self) -> dict[str, str]:
        """By id, with all its reasons."""
        reasons: dict[str, list[str]] = {}
        for finding in self.findings:
            if finding.severity is Severity.REJECTED:
                reasons.setdefault(finding.subject, []).append(finding.problem)
        return {id: "; ".join(problems) for id, problems in sorted(reasons.items())}

    def num_inputs(self) -> int:
        return len(self.frames.keys() | self.rejected().keys())

    def _choose_sets(self) -> tuple[set[str], set[str]]:
        ids, sets = list(self.frames), {}
        for key in ("train_list", "test_list"):
            if (value := getattr(self.plan.config, key)) is not None:
                sets[key], faults = select(key, value, ids, self.rejected())
                self.findings += faults
        test = sets.get("test_list", set())
        train = sets.get("train_list", set(ids) - test)
        problem = "it is in both train_list and test_list, which must not overlap"
        both = train & test
        self.findings += [error("overlap", f"utterance {id}", problem) for id in ids if id in both]
        return train, test

    def _check_utterances(self) -> None:
        entries = {u.id: u.source for u in self.utterances if isinstance(u.source, ArchiveEntry)}
        widths = Counter(entry.width for entry in entries.values() if entry.num_frames)
        most_frames = int(self.plan.clock.seconds_to_frames(MAX_HOURS * 3600))
        for id, entry in entries.items():
            if entry.num_frames and entry.width != (usual := widths.most_common(1)[0][0]):
                problem = f"its features have width {entry.width}, but most have width {usual}"
                self.findings.append(error("width", f"utterance {id}", problem))
            if entry.num_frames > most_frames:
                problem = f"it has {entry.num_frames} frames, and the limit is {most_frames}"
                self.findings.append(rejection("length", id, f"{problem} ({MAX_HOURS} hours)"))
        for id, frames in self.frames.items():
            if not frames:
                self.findings.append(rejection("length", id, "it has no frames"))
            try:
                utterance_path(Path("textgrids"), id, "")
            except RetrellisError:
                problem = "its id cannot name a TextGrid: a part is empty or starts with a dot"
                self.findings.append(error("ids", id, problem))

    def _check_transcripts(self, lexicon: Lexicon) -> set[str]:
        """Returns the phones of the transcripts' words."""
        rejected, counts = self.rejected(), Counter[str]()
        fewest: dict[str, int] = {}  # phones, by word
        phones: set[str] = set()
        for one in (one for one in self.utterances if one.id not in rejected):
            words = split_words(one.text or "", lexicon)
            for word in set(words) - fewest.keys():
                fewest[word] = fewest_phones(word, lexicon)
                phones.update(*(spelt for spelt, _ in lexicon.pronounce(word)))
            if problem := self._transcript_problem(one, sum(fewest[word] for word in words)):
                self.findings.append(rejection("transcript", one.id, problem))
            else:
                self.words[one.id] = words
                counts.update(words)
        for word, count in counts.items():
            if not lexicon.pronounce(word):
                self.unknown_words[lookup_key(word)] += count
        self._report_unknown_words(counts.total())
        return phones

    def _transcript_problem(self, utterance: Utterance, num_phones: int) -> str | None:
        needed = num_phones * (self.states if self.skip_weight is None else 1)
        if utterance.text is None:
            beside = "; put its words in a .lab or .txt file of the same name"
            return "it has no transcript" + (beside if self.plan.archive is None else "")
        if not num_phones:
            return "its transcript is empty: it has no words"
        if needed > (frames := self.frames[utterance.id]):
            return (
                f"its transcript is too long: {num_phones} phones need at least {needed} frames, "
                f"but it has {frames}"
            )
        return None

    def _report_unknown_words(self, num_words: int) -> None:
        lexicon = self.plan.config.lexicon
        lack = "is not in the lexicon" if lexicon else "is not spelt in letters"
        for word, count in sorted(self.unknown_words.items(), key=lambda one: (-one[1], one[0])):
            problem = f"{lack}, so it is aligned as garbage ({count} time{'s' * (count > 1)})"
            self.findings.append(note("unknown word", word, problem))
        unknown = sum(count for word, count in self.unknown_words.items() if not is_noise(word))
        if unknown > _MOST_UNKNOWN * num_words:
            problem = f"{unknown} of the transcripts' {num_words} words have no pronunciation"
            advice = "is this the lexicon for this corpus, with the word first on each line?"
            self.findings.append(error("lexicon", lexicon or "lexicon", f"{problem}; {advice}"))

    def _check_labels(self, labels: LabelIndex) -> None:
        self.findings += labels.findings
        if not labels.is_complete:
            return
        ids, lengths = list(self.frames), list(self.frames.values())
        pairs, faults = pair_up(
            Contents(ids, lengths, self.plan.has_ids),
            Contents(labels.ids, labels.lengths, labels.has_ids),
            optional=(set(ids) - self.train_ids) | self.rejected().keys(),
        )
        self.label_places = {ids[position]: place for position, place in pairs.items()}
        frames = np.array([lengths[position] for position in pairs], np.int64)
        given = np.array([labels.lengths[place] for place in pairs.values()], np.int64)
        # A CTM need not mention the last silence. But if much is missing everywhere, a wrong
        # guess at the frame shift is the likelier cause.
        is_guess = self.plan.archive is not None and self.plan.config.frame_shift is None
        is_doubtful = is_guess and np.all(given < 0.6 * frames)
        if labels.open_ended and self.phones.silence is not None and not is_doubtful:
            given = np.maximum(given, frames)
        mismatches = compare_lengths(
            list(self.label_places), frames, given, self.plan.config.fit_labels
        )
        if any(fault.check == "cause" for fault in faults):
            mismatches = [one for one in mismatches if one.check != "cause"]
        self.findings += mismatches + faults
        if self.lexicon is None:
            lacking = (id for id in ids if id not in self.label_places and id not in self.train_ids)
            self.findings += [
                rejection("labels", id, "it has no labels to realign") for id in lacking
            ]
