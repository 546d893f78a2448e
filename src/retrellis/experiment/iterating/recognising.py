"""Recognising the test set with a major iteration's model, and scoring the result."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from retrellis.alignment.aligner import Aligner
from retrellis.alignment.model_file import load
from retrellis.alignment.recognition import Errors, Recogniser, Weights
from retrellis.alignment.record import unpack_alignments
from retrellis.alignment.transform import ADAPTATION_SECONDS
from retrellis.alignment.wording import Wording
from retrellis.corpus.text import is_noise, lookup_key
from retrellis.errors import RetrellisError
from retrellis.experiment.iterating.speakers import speaker_groups
from retrellis.experiment.preparing.dataset import Dataset, Item, Role
from retrellis.experiment.preparing.vocabulary import (
    MAX_RECOGNISED_SECONDS,
    MAX_RECOGNISED_WORDS,
    read_language_model,
)
from retrellis.experiment.running.job import Job
from retrellis.experiment.settings.naming import MODEL
from retrellis.files import write_json
from retrellis.formats.bundle import Bundle
from retrellis.inference.batcher import Input, Matrix
from retrellis.parallel import ordered_map

_TUNING_SECONDS = 900
_WEIGHTS = (2.0, 3.0, 4.5, 7.0, 10.0, 15.0, 22.0, 33.0)  # for frames of 10 ms
_PENALTIES = (-3.0, -1.5, 0.0, 1.5, 3.0, 6.0)
_UNTUNED_WEIGHT = 10.0
_PASSES = 2  # of recognising a speaker, to find their map


class _Heard(NamedTuple):
    item: Item
    said: list[str] | None  # None if that is not known
    scores: Matrix


def recognise(job: Job) -> None:
    config, dataset, major = job.config, Dataset(job.plan), int(job.wildcards["major"])
    path = job.layout.file(config.last_of(major), MODEL)
    listener = _Listener(job, dataset, load(path, device=config.device, precision=config.precision))
    weights, held_out = listener.tune()
    rows, said, found = [], [], []
    for speaker in listener.hear(lambda item: item.role is Role.TEST, weights):
        for one, words in zip(speaker, listener.words(speaker, weights), strict=True):
            rows.append((one.item.position, one.item.id, [listener.spell(word) for word in words]))
            if one.said is not None:
                said.append(one.said)
                found.append(words)
    errors, unit = Errors.between(said, found), "phone" if dataset.lexicon is None else "word"
    figures = {
        "iteration": str(major),
        "unit": unit,
        "error_rate": round(errors.rate, 6) if said else None,
    }
    figures |= errors._asdict() | {"held_out_error_rate": held_out and round(held_out.rate, 6)}
    figures |= {"lm_weight": weights.language_model, "insertion_penalty": weights.insertion_penalty}
    lines = [" ".join([id, *words]) for _, id, words in sorted(rows)]
    write_json(job.layout.recognition(major), {"figures": figures, "lines": lines})
    counts = "{} substituted, {} deleted, {} inserted".format(*errors)
    outcome = f"{unit} error rate {errors.rate:.2%} ({counts} of {errors.reference})"
    job.report(
        f"Iteration {major}: recognised {len(rows)} test utterances" + f", {outcome}" * bool(said)
    )


class _Listener:
    def __init__(self, job: Job, dataset: Dataset, aligner: Aligner) -> None:
        assert job.config.recognition is not None
        self._job, self._dataset, self._aligner = job, dataset, aligner
        self._options = job.config.recognition
        self._threads = aligner.scoring_threads(job.threads)
        spoken = Counter(
            word for block in dataset.blocks for item in dataset.items(block)
            if item.role in (Role.TRAIN, Role.HELD_OUT) for word in item.words or ()
        )  # fmt: skip
        self._spellings = {lookup_key(word): word for word, _ in reversed(spoken.most_common())}
        self._recogniser = (
            Recogniser.of_phones(aligner)
            if aligner.lexicon is None or dataset.lexicon is None
            else self._of_words(spoken)
        )

    def _of_words(self, spoken: Counter[str]) -> Recogniser:
        """The model's lexicon has no guesses, so nothing here comes from the test's transcripts."""
        lexicon, spec = self._aligner.lexicon, self._aligner.spec
        path = self._job.config.language_model
        assert lexicon is not None
        arpa = read_language_model(path) if path else None
        trained = dict.fromkeys(
            lookup_key(word) for word, _ in spoken.most_common(MAX_RECOGNISED_WORDS)
        )
        listed = lexicon.entries if len(lexicon.entries) <= MAX_RECOGNISED_WORDS else {}
        words = arpa.words if arpa else [self.spell(key) for key in sorted({*listed, *trained})]
        wording = Wording(
            spec, lexicon.with_guesses(words) if spec.guesses else lexicon, self._aligner.habits
        )
        if not any(wording.lexicon.pronounce(word) and not is_noise(word) for word in words):
            raise RetrellisError("none of the words to recognise has a pronunciation")
        return Recogniser.of_words(
            self._aligner, wording, words, arpa, Counter(map(lookup_key, spoken.elements()))
        )

    def spell(self, key: str) -> str:
        return self._spellings.get(key, key)

    def words(self, heard: Sequence[_Heard], weights: Weights) -> list[list[str]]:
        names = self._recogniser.words
        found = (
            [names[word] for word in own]
            for own in self._decode([one.scores for one in heard], weights)
        )
        return list(found if self._dataset.lexicon is None else map(_scored, found))

    def _decode(self, scores: Sequence[Matrix], weights: Weights) -> Iterator[list[int]]:
        beam, most = self._options.beam, self._options.max_active
        return ordered_map(
            lambda one: self._recogniser.decode(one, weights, beam, most), scores, self._threads
        )

    def tune(self) -> tuple[Weights, Errors | None]:
        """On the held-out utterances: first the weight, then the penalty."""
        options, dataset = self._options, self._dataset
        per_frame = 0.01 / float(dataset.spec.clock.frames_to_seconds(1))
        usual = Weights(
            options.lm_weight or _UNTUNED_WEIGHT * per_frame, options.insertion_penalty or 0.0
        )
        sample = dataset.sample(
            Role.HELD_OUT, "tuning", _TUNING_SECONDS, lambda item: item.duration
        )
        ids = set[str]().union(*sample.values())
        heard = [
            one for speaker in self.hear(lambda item: item.id in ids, usual) for one in speaker
        ]
        if not heard:
            return usual, None

        @cache
        def errors(weights: Weights) -> Errors:
            return Errors.between([one.said or [] for one in heard], self.words(heard, weights))

        def best(choices: list[Weights]) -> Weights:
            """Few errors are chance, so the neighbours count too."""
            rates = np.pad([errors(one).rate for one in choices], 1, "edge")
            middle = 1e-9 * np.abs(np.arange(len(choices)) - len(choices) / 2)
            return choices[int(np.argmin(np.convolve(rates, [1, 2, 1], "valid") + middle))]

        if options.lm_weight is None:
            usual = best([usual._replace(language_model=one * per_frame) for one in _WEIGHTS])
        if options.insertion_penalty is None:
            usual = best([usual._replace(insertion_penalty=one) for one in _PENALTIES])
        return usual, errors(usual)

    def hear(self, wanted: Callable[[Item], bool], weights: Weights) -> Iterator[list[_Heard]]:
        """A few utterances at a time."""
        for group in speaker_groups(
            self._dataset,
            lambda one: wanted(one) and one.duration <= MAX_RECOGNISED_SECONDS,
            np.inf,
        ):
            speakers = defaultdict(list)
            for block, items in group.items():
                for one in zip(
                    items, self._said(block, items), self._dataset.inputs(block, items), strict=True
                ):
                    speakers[one[0].speaker].append(one)
            for own in speakers.values():
                speaker = self._adapt([input for _, _, input in own], weights)
                turns = np.cumsum([item.duration for item, _, _ in own]) // MAX_RECOGNISED_SECONDS
                for turn in np.unique(turns):
                    heard, said, inputs = zip(*compress(own, turns == turn), strict=True)
                    yield list(map(_Heard, heard, said, self._scores(inputs, speaker)))

    def _scores(self, inputs: Sequence[Input], speaker: Matrix | None) -> list[Matrix]:
        return list(self._aligner.frame_scores(self._aligner.seen(one, speaker) for one in inputs))

    def _adapt(self, inputs: Sequence[Input], weights: Weights) -> Matrix | None:
        """From what is recognised, never from a transcript."""
        frames, speaker = np.cumsum([len(one.features) for one in inputs]), None
        most = self._aligner.spec.clock.seconds_to_frames(ADAPTATION_SECONDS)
        inputs = [
            one.part(0, int(most)) for one in inputs[: int(np.searchsorted(frames, most)) + 1]
        ]
        for _ in range(_PASSES * self._aligner.takes_maps):
            found = self._decode(self._scores(inputs, speaker), weights)
            tasks = [
                self._recogniser.task(*one, speaker) for one in zip(inputs, found, strict=True)
            ]
            speaker = self._aligner.adapt(tasks, passes=1)
        return speaker

    def _said(self, block: str, items: Sequence[Item]) -> list[list[str] | None]:
        if self._dataset.lexicon is not None:
            words = (item.said if item.role is Role.TEST else item.words for item in items)
            return [None if own is None else _scored(own) for own in words]
        spec, bases = self._dataset.spec, self._aligner.tying.bases
        given = unpack_alignments(Bundle(self._job.layout.given_alignments).read(block))
        return [
            [
                spec.phoneset[bases[n]]
                for n in given[item.id].phones
                if n not in (spec.silence, spec.garbage)
            ]
            if item.id in given
            else None
            for item in items
        ]


def _scored(words: Sequence[str]) -> list[str]:
    return [lookup_key(word) for word in words if not is_noise(word)]
