"""The checks of transcripts, labels and lists, gathered so that all faults come together."""

from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.spec import GARBAGE, fewest_frames, fewest_phones
from retrellis.corpus.conformance import Contents, compare_lengths, pair_up
from retrellis.corpus.findings import error, note, rejection
from retrellis.corpus.lexicon import Lexicon, read_lexicon
from retrellis.corpus.lists import select
from retrellis.corpus.text import is_noise, lookup_key, split_words
from retrellis.corpus.utterance import Utterance
from retrellis.errors import RetrellisError
from retrellis.experiment.census import Census
from retrellis.experiment.given_labels import LabelIndex, read_index
from retrellis.experiment.phones import Phones, check_coverage, choose_phones, choose_states
from retrellis.experiment.plan import Plan
from retrellis.formats.kaldi_data import is_data_dir
from retrellis.formats.label_folders import utterance_path
from retrellis.formats.model_header import read_lexicon_bytes

_MOST_UNKNOWN = 0.5  # of the running words; with more, the lexicon is for another corpus
_WORD_IDS = {"ark", "ark-text", "ctm"}  # the formats in which an id is one word


class Survey:
    """All that can be known of the corpus without reading its features."""

    def __init__(self, plan: Plan) -> None:
        config, saved = plan.config, plan.saved
        self.plan, self.census = plan, Census(plan, saved)
        self.findings, self.frames = self.census.findings, self.census.frames
        self.words: dict[str, list[str]] = {}  # by id
        self.unknown_words = Counter[str]()
        self.label_places: dict[str, int] = {}  # by id
        self.train_ids, self.test_ids = self._choose_sets()
        self.states, self.skip_weight = choose_states(config, plan.clock, saved)
        self._check_ids()

        self.lexicon = self._read_lexicon() if config.aligns_words else None
        spoken = Counter[str]() if self.lexicon is None else self._check_transcripts(self.lexicon)
        labels = read_index(plan) if config.labels else None
        if saved is None:
            needed = None if self.lexicon is None else spoken.keys() | self.lexicon.phones()
            has_garbage = bool(self.unknown_words) or GARBAGE in (needed or ())
            self.phones, faults = choose_phones(config, labels, needed, has_garbage)
            self.findings += faults
        else:
            self.phones = Phones(saved.phoneset, saved.silence)
            self.findings += check_coverage(spoken, saved.phoneset, "the model")
            if self.lexicon is not None and saved.silence is None:
                self.findings.append(error("phoneset", "model", "it has no phone for silence"))
        if labels is not None:
            self._check_labels(labels)
            if saved is None and labels.is_complete and not labels.findings:
                self.findings += check_coverage(spoken, labels.used, "the labels")

    def _read_lexicon(self) -> Lexicon:
        """The user's words go over those of a saved model."""
        config, entries = self.plan.config, {}
        if config.model is not None:
            if data := read_lexicon_bytes(config.model):
                entries = Lexicon.from_bytes(data).entries
            elif config.lexicon is None:
                self.findings.append(error("lexicon", config.model, "it has no lexicon; give one"))
        if config.lexicon is not None:
            own, faults = read_lexicon(config.lexicon)
            self.findings += faults
            entries = dict(sorted((entries | own.entries).items()))
        return Lexicon(entries)

    def _choose_sets(self) -> tuple[set[str], set[str]]:
        ids, sets = list(self.frames), {}
        for key in ("train_list", "test_list"):
            if (value := getattr(self.plan.config, key)) is not None:
                sets[key], faults = select(key, value, ids, self.census.rejected())
                self.findings += faults
        test = sets.get("test_list", set())
        train = sets.get("train_list", set(ids) - test)
        problem = "it is in both train_list and test_list, which must not overlap"
        both = train & test
        self.findings += [error("overlap", f"utterance {id}", problem) for id in ids if id in both]
        return train, test

    def _check_ids(self) -> None:
        strict = ", ".join(sorted(_WORD_IDS.intersection(self.plan.config.export_labels)))
        for id in self.frames:
            try:
                utterance_path(Path("textgrids"), id, "")
            except RetrellisError:
                problem = "its id cannot name a TextGrid: a part is empty or starts with a dot"
                self.findings.append(error("ids", id, problem))
            if strict and id.split() != [id]:
                problem = f"its id has a space, which {strict} in export_labels cannot hold"
                self.findings.append(error("ids", id, f"{problem}; rename it"))

    def _check_transcripts(self, lexicon: Lexicon) -> Counter[str]:
        """Returns how often each phone is needed; one of a variant counts in part."""
        rejected, counts = self.census.rejected(), Counter[str]()
        fewest: dict[str, int] = {}  # phones, by word
        for one in (one for one in self.census.utterances if one.id not in rejected):
            words = split_words(one.text or "", lexicon)
            fewest |= {word: fewest_phones(word, lexicon) for word in set(words).difference(fewest)}
            if problem := self._transcript_problem(one, sum(fewest[word] for word in words)):
                self.findings.append(rejection("transcript", one.id, problem))
            else:
                self.words[one.id] = words
                counts.update(words)
        phones = Counter[str]()
        for word, count in counts.items():
            for spelt, _ in (variants := lexicon.pronounce(word)):
                for phone in spelt:
                    phones[phone] += -(-count // len(variants))
            if not variants:
                self.unknown_words[lookup_key(word)] += count
        self._report_unknown_words(counts.total(), lexicon)
        return phones

    def _transcript_problem(self, utterance: Utterance, num_phones: int) -> str | None:
        needed = fewest_frames(num_phones, self.states, self.skip_weight)
        if utterance.text is None:
            corpus = self.plan.config.corpus
            if corpus is None or is_data_dir(corpus):
                table = corpus / "text" if corpus else self.plan.config.transcripts
                return f"it has no transcript in {table}"
            return "it has no transcript; put its words in a .lab or .txt file of the same name"
        if not num_phones:
            return "its transcript is empty: it has no words"
        if needed > (frames := self.frames[utterance.id]):
            return (
                f"its transcript is too long: {num_phones} phones need at least {needed} frames, "
                f"but it has {frames}"
            )
        return None

    def _report_unknown_words(self, num_words: int, lexicon: Lexicon) -> None:
        lack = "is not in the lexicon" if lexicon.entries else "is not spelt in letters"
        for word, count in sorted(self.unknown_words.items(), key=lambda one: (-one[1], one[0])):
            problem = f"{lack}, so it is aligned as garbage ({count} time{'s' * (count > 1)})"
            self.findings.append(note("unknown word", word, problem))
        unknown = sum(count for word, count in self.unknown_words.items() if not is_noise(word))
        if unknown > _MOST_UNKNOWN * num_words:
            problem = f"{unknown} of the transcripts' {num_words} words have no pronunciation"
            advice = "give a lexicon for this corpus, with the word first on each line"
            subject = self.plan.config.lexicon or "lexicon"
            self.findings.append(error("lexicon", subject, f"{problem}; {advice}"))

    def _check_labels(self, labels: LabelIndex) -> None:
        self.findings += labels.findings
        if not labels.is_complete:
            return
        config, ids, lengths = self.plan.config, list(self.frames), list(self.frames.values())
        optional = (set(ids) - self.train_ids) | self.census.rejected().keys()
        pairs, faults = pair_up(
            Contents(ids, lengths, self.plan.source.has_ids),
            Contents(labels.ids, labels.lengths, labels.has_ids),
            optional=optional | set(labels.unreadable),
        )
        self.label_places = {ids[position]: place for position, place in pairs.items()}
        frames = np.array([lengths[position] for position in pairs], np.int64)
        given = np.array([labels.lengths[place] for place in pairs.values()], np.int64)
        if labels.open_ended and self.phones.silence is not None:
            given = self._with_last_silences(frames, given)
        mismatches = compare_lengths(list(self.label_places), frames, given, config.fit_labels)
        if any(fault.check == "cause" for fault in faults):
            mismatches = [one for one in mismatches if one.check != "cause"]
        self.findings += mismatches + faults
        if self.lexicon is None:
            lacking = (id for id in ids if id not in self.label_places and id not in self.train_ids)
            self.findings += [
                rejection("labels", id, "it has no labels to realign") for id in lacking
            ]

    def _with_last_silences(
        self, frames: NDArray[np.int64], given: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """A CTM need not mention them, unless it does nearly everywhere. And if much is missing
        from every utterance of an archive, a wrong frame shift is the likelier cause.
        """
        is_spelt_out = np.sum(given >= frames) >= 0.9 * len(frames)
        if is_spelt_out or (self.plan.archive is not None and np.all(given < 0.6 * frames)):
            return given
        second = self.plan.clock.seconds_to_frames(1)
        for id, size, end in zip(self.label_places, frames.tolist(), given.tolist(), strict=True):
            if size - end > second:
                problem = f"its labels end at frame {end} of {size}; the rest is taken as silence"
                self.findings.append(note("length", id, problem))
        return np.maximum(given, frames)
