"""Aligning the stretch around an edit again, as `retrellis align` would with its correction."""

import tempfile
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from retrellis.acoustic_model.model import AcousticModel, AdaptedModel, Fmllr
from retrellis.acoustic_model.model_file import load_model
from retrellis.align.alignment import AlignedInterval, Alignment
from retrellis.align.dataset_aligner import DatasetAligner
from retrellis.align.forced_aligner import force_align
from retrellis.align.labelling import Labelling
from retrellis.align.results import Results
from retrellis.api.pipeline import library_call, prepare
from retrellis.corpus.audio import resample
from retrellis.corpus.corpus import Corpus
from retrellis.corpus.utterance import AudioSpan, Utterance
from retrellis.corrections.constraints import (
    Corrections,
    ManualTiers,
    index_range,
    make_correction,
    outside,
    within,
)
from retrellis.corrections.matching import TimeSpan
from retrellis.corrections.read import PhoneNumbering
from retrellis.dataset.dataset import CutBlock, Dataset
from retrellis.dataset.features import MemoryFeatures
from retrellis.dataset.index import CorpusIndex, choose_frontend, index_corpus
from retrellis.errors import RetrellisError
from retrellis.export.names import MODEL, PHONESET
from retrellis.export.read_tables import is_results, read_results_summary
from retrellis.features.cmvn import CmvnStats
from retrellis.files import digest_file
from retrellis.findings import CheckError
from retrellis.formats.icsi.phoneset import write_phoneset
from retrellis.formats.intervals import Interval
from retrellis.models.protocol import Runtime
from retrellis.ownership import current_path
from retrellis.review.draft import Confidences, Draft, clipped, merged, rounded, shifted, spliced
from retrellis.review.sound import audio_of, read_window
from retrellis.training.start import first_model
from retrellis.validate.lexicon import pronounce_words, with_more_words
from retrellis.workflow.config import Config

_WHOLE_SECONDS = 30  # a longer utterance is aligned only around the edit
_REACH_SECONDS = (4, 8)  # from the edit; the stretch ends in the longest pause between these
_SPEAKER_SECONDS = 60  # of speech, from which a speaker's CMVN and fMLLR are estimated
# What a model has taken in once it is loaded, and what only a run needs.
_IN_MODEL = ("lexicon", "extra_lexicon", "spelling", "phoneset", "unwind")
_FOR_RUNS = ("corrections", "labels", "train_list", "test_list", "ph_cd")


class Realigner:
    """A model that is loaded once, when it is first needed. One thread uses it at a time."""

    def __init__(self, results: Path, config: Config, corpus: Corpus, lexicon: Path) -> None:
        """`lexicon` is the file of corrected pronunciations, which need not exist yet."""
        self._results, self._corpus, self._lexicon = results, corpus, lexicon
        changes = dict.fromkeys(_FOR_RUNS) | {"schedule": (), "max_rejected": 1}
        self._first_settings = config.model_copy(update=changes)
        self._settings = self._first_settings.model_copy(update=dict.fromkeys(_IN_MODEL))
        self._lock = threading.RLock()
        self._loaded: AcousticModel | None = None
        self._amended: tuple[str, AcousticModel] | None = None  # with the digest of `lexicon`
        self._speakers: dict[str, tuple[CmvnStats, Fmllr] | None] = {}
        self._short = defaultdict[str, list[Utterance]](list)  # by speaker
        for utterance in corpus:
            if audio_of(utterance).seconds <= _SPEAKER_SECONDS:
                self._short[utterance.speaker].append(utterance)

    def warm_up(self, utterance: Utterance, draft: Draft, time: float) -> None:
        """Do ahead of an edit what takes long only once: for the model, and for each speaker."""
        with self._lock, suppress(RetrellisError, OSError):  # the edit will report it
            if utterance.speaker not in self._speakers:
                self.realign(utterance, draft, (time, time))

    def model(self, utterance: Utterance, draft: Draft) -> AcousticModel:
        """Give the model, with the corrected pronunciations in its lexicon."""
        with self._lock, library_call(self._settings):
            if self._loaded is None:
                self._loaded = self._load(utterance, draft)
            if not self._lexicon.exists():
                return self._loaded
            digest = digest_file(self._lexicon)
            if self._amended is None or self._amended[0] != digest:
                self._amended = digest, with_more_words(self._loaded, self._lexicon)
            return self._amended[1]

    def pronounce(self, utterance: Utterance, draft: Draft, word: str) -> list[str]:
        """List a word's pronunciations, as the next alignment would take them."""
        with self._lock:
            model = self.model(utterance, draft)
            assert model.lexicon is not None
            lexicon = pronounce_words([word], [word], model.lexicon, self._settings, model)
        return [" ".join(phones) for phones, _ in lexicon.pronounce(word, any_case=True)]

    def realign(
        self, utterance: Utterance, draft: Draft, edit: TimeSpan
    ) -> tuple[Draft, Confidences]:
        """Align what is not pinned around an edit, and give the new intervals' confidences."""
        stretch = _stretch_around(draft, edit)
        with self._lock, library_call(self._settings):
            model = self.model(utterance, draft)
            speaker = self._adapt(utterance, model)
            dataset = self._prepare_stretch(utterance, draft, stretch, self._settings, model)
            [(block, cut)] = dataset
            if speaker is not None:
                blocks = {block: CutBlock(cuts=[cut], cmvn={cut.speaker: speaker[0]})}
                dataset = replace(dataset, blocks=blocks)
            adapted = first_model(dataset, self._settings, model)
            if speaker is not None:
                adapted = adapted._replace(fmllr=speaker[1])
            numbering = PhoneNumbering(dataset.config)
            given = _as_given(draft, stretch)
            seconds = rounded(stretch[1] - stretch[0])  # the cut's are in whole samples
            correction = make_correction(
                given, cut.words or [], seconds, dataset.lexicon, numbering
            )
            corrections = Corrections({block: {cut.id: correction}}, numbering.new_phones, 1)
            alignment = _align_every_word(adapted, dataset, corrections)
        return _with_alignment(draft, stretch, alignment)

    def _load(self, utterance: Utterance, draft: Draft) -> AcousticModel:
        settings = self._first_settings
        runtime = Runtime(settings.device, settings.precision)
        if is_results(self._results):
            return load_model(current_path(self._results, MODEL), runtime)
        # `align` keeps no model, so it is made again: with the same lexicon, and the same phones.
        saved = load_model(settings.model, runtime) if settings.model else None
        if saved is not None:
            saved = saved.with_encoder_at(settings.encoder)
        with tempfile.TemporaryDirectory() as folder:
            if readings := base_readings(self._results):
                phoneset = Path(folder, PHONESET)
                write_phoneset(phoneset, list(readings))
                sounds = {phone: sound for phone, sound in readings.items() if sound}
                settings = settings.model_copy(update={"phoneset": phoneset, "base_phones": sounds})
            middle = draft.words[len(draft.words) // 2][:2] if draft.words else draft.whole
            dataset = self._prepare_stretch(
                utterance, draft, _stretch_around(draft, middle), settings, saved
            )
            return first_model(dataset, settings, saved).model

    def _adapt(self, utterance: Utterance, model: AcousticModel) -> tuple[CmvnStats, Fmllr] | None:
        """Estimate a speaker's CMVN and fMLLR, from their utterances nearest to this one."""
        name = utterance.speaker
        if name not in self._speakers:
            chosen, seconds = [], 0.0
            for other in sorted(
                self._short[name], key=lambda one: abs(one.position - utterance.position)
            ):
                if name and seconds < _SPEAKER_SECONDS:
                    chosen.append(other)
                    seconds += audio_of(other).seconds
            self._speakers[name] = None
            if chosen:
                with suppress(CheckError):  # then each stretch is normalised by itself
                    index = self._index(chosen, self._settings, model)
                    dataset = prepare(index, self._settings, model, 1).dataset
                    cmvn = next(block.cmvn[name] for block in dataset.blocks.values() if block.cuts)
                    self._speakers[name] = cmvn, first_model(dataset, self._settings, model).fmllr
        return self._speakers[name] if audio_of(utterance).seconds <= _SPEAKER_SECONDS else None

    def _prepare_stretch(
        self,
        utterance: Utterance,
        draft: Draft,
        stretch: TimeSpan,
        settings: Config,
        saved: AcousticModel | None,
    ) -> Dataset:
        samples, rate = read_window(utterance, stretch), audio_of(utterance).sample_rate
        text = " ".join(word.label for word in within(draft.words, stretch))
        source = AudioSpan("", None, "", rate, 0, len(samples))
        index = self._index(
            [Utterance(utterance.id, 0, utterance.speaker, text, source)], settings, saved
        )
        samples = resample(samples, rate, index.clock.sample_rate)
        features = MemoryFeatures(index.extractor(settings.device, samples), index.blocks)
        return prepare(index, settings, saved, 1, features=features).dataset

    def _index(
        self, utterances: Sequence[Utterance], settings: Config, saved: AcousticModel | None
    ) -> CorpusIndex:
        frontend, clock = choose_frontend(settings, None, saved.config if saved else None)
        corpus = replace(self._corpus, utterances=utterances, findings=[])
        return index_corpus(corpus, frontend, clock, {}, saved.config.encoder if saved else None)


def _align_every_word(
    adapted: AdaptedModel, dataset: Dataset, corrections: Corrections
) -> Alignment:
    """Align a dataset's one utterance, and skip none of its words: the page would lose them."""
    [(block, cut)] = dataset
    [request] = DatasetAligner(adapted, dataset, corrections).requests(block, [cut])
    assert isinstance(request.graph, Sequence)
    spans = [span._replace(text=None) for span in request.graph]
    [result] = force_align(adapted.model, [request._replace(graph=spans)])
    labelling = Labelling({block: {cut.id: result.alignment}}, {})
    [aligned] = Results(dataset, labelling, corrections).by_block()
    return aligned.alignment


def base_readings(results: Path) -> dict[str, str]:
    """Read the IPA that the base model took each phone for; there is none if it was not used."""
    phones: Mapping[str, Mapping[str, str]] = read_results_summary(results)["start"].get(
        "base_phones", {}
    )
    return {phone: reading["ipa"] for phone, reading in phones.items()}


def _stretch_around(draft: Draft, edit: TimeSpan) -> TimeSpan:
    """Choose what to align: all of a short utterance, or from pause to pause in a long one."""
    start, end = draft.whole
    if end - start <= _WHOLE_SECONDS:
        return draft.whole
    near, far = _REACH_SECONDS
    if edit[0] - far > start:
        start = _longest_pause(draft, (edit[0] - far, edit[0] - near))
    if edit[1] + far < end:
        end = _longest_pause(draft, (edit[1] + near, edit[1] + far))
    return start, end


def _longest_pause(draft: Draft, span: TimeSpan) -> float:
    """Find the middle of the longest gap between words in a span, or else the nearest gap."""
    first, stop = index_range(draft.words, span)
    words = draft.words[max(first - 1, 0) : stop + 1]
    phones = within(draft.phones, (words[0].start, words[-1].end)) if words else ()
    sounds = merged([interval[:2] for interval in (*words, *phones)])
    gaps = [(before[1], after[0]) for before, after in pairwise(sounds)]
    gaps += [(word.end, word.end) for word in words]
    if not words or words[0].start > span[0]:
        gaps.append((draft.whole[0], words[0].start if words else draft.whole[1]))
    if words and words[-1].end < span[1]:
        gaps.append((words[-1].end, draft.whole[1]))
    # A gap outside the span has a negative length here, which grows with its distance.
    start, end = max(gaps, key=lambda gap: min(gap[1], span[1]) - max(gap[0], span[0]))
    return rounded(min(max((max(start, span[0]) + min(end, span[1])) / 2, start), end))


def _as_given(draft: Draft, stretch: TimeSpan) -> ManualTiers:
    """Cut out a stretch, in its own time. Its words are taken as they stand."""

    def marks(spans: Sequence[TimeSpan]) -> list[Interval]:
        return shifted(((*span, "x") for span in clipped(spans, stretch)), -stretch[0])

    return ManualTiers(
        shifted(within(draft.words, stretch), -stretch[0]),
        shifted(within(draft.phones, stretch), -stretch[0]),
        marks(draft.marks.checked),
        marks([stretch]),
        marks(draft.marks.left_out),
    )


def _with_alignment(
    draft: Draft, stretch: TimeSpan, alignment: Alignment
) -> tuple[Draft, Confidences]:
    """Put a stretch's new intervals in a draft. What is left out keeps its old ones."""
    left_out, confidences = clipped(draft.marks.left_out, stretch), Confidences()

    def updated(
        old: Sequence[Interval], aligned: Sequence[AlignedInterval]
    ) -> tuple[Interval, ...]:
        new = shifted(aligned, stretch[0])
        confidences.update(zip(new, (interval.confidence for interval in aligned), strict=True))
        kept = [interval for span in left_out for interval in within(old, span)]
        return spliced(old, stretch, sorted([*outside(new, left_out), *kept]))

    words, phones = updated(draft.words, alignment.words), updated(draft.phones, alignment.phones)
    # The marks of retyped words follow them. If words were split or dropped, the stretch is marked.
    retyped = list(draft.marks.retyped)
    if len(words) == len(draft.words):
        ranges = (index_range(draft.words, span) for span in retyped)
        retyped = [
            (words[first].start, words[stop - 1].end) for first, stop in ranges if stop > first
        ]
    elif clipped(retyped, stretch):
        retyped.append(stretch)
    marks = replace(draft.marks, retyped=merged(retyped))
    return Draft(draft.whole, words, phones, marks), confidences
