"""The checks that need no features: of transcripts, lexicons, phones, labels and lists."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, SkipValidation

from retrellis.acoustic_model.config import ModelConfig
from retrellis.acoustic_model.model import AcousticModel
from retrellis.base_model.readings import spare_phones
from retrellis.corpus.audio import is_recording
from retrellis.corpus.id_tables import select
from retrellis.corpus.sentences import Sentence, read_transcript
from retrellis.corpus.utterance import Utterance
from retrellis.dataset.index import CorpusIndex
from retrellis.dataset.settings import DataSettings
from retrellis.dataset.unusable import SHORTEST_LOOSE
from retrellis.errors import RetrellisError
from retrellis.features.cmvn import CmvnStats
from retrellis.findings import Finding, error, file_error, note, rejection, rejections
from retrellis.formats.kaldi.data_dir import is_data_dir
from retrellis.formats.label_folders import utterance_path
from retrellis.interop.spraak import check_phonology, read_units, translate_unwind
from retrellis.lexicon.lexicon import GARBAGE
from retrellis.lexicon.phonological_rules import Phonology
from retrellis.lexicon.pronouncing import is_note, lacking_phones
from retrellis.lexicon.text_normalisation import lookup_key
from retrellis.lexicon.variant_rules import VariantRule, VariantRules
from retrellis.timebase import Clock
from retrellis.validate.features import check_features
from retrellis.validate.labels import LabelIndex, match_labels
from retrellis.validate.lexicon import (
    check_oov_rate,
    count_oovs,
    count_phones,
    gather_lexicon,
    pronounce_words,
    report_oovs,
)
from retrellis.validate.phones import (
    check_coverage,
    check_model_phones,
    choose_phones,
    choose_topology,
)
from retrellis.validate.variant_rules import read_variant_rules

_MOST_SURPLUS = 15  # times the frames; at a usual pace, that is a text for 60 such recordings


class CheckedCorpus(BaseModel):
    """All that is known of a corpus before its features are read. Utterances go by their ids."""

    findings: list[Finding]
    frames: dict[str, int]
    ivector_cmvn: CmvnStats | None = None
    train_ids: set[str] = set()
    test_ids: set[str] = set()
    words: dict[str, list[str]] = {}
    sentences: dict[str, list[Sentence]] = {}
    references: dict[str, list[str]] = {}  # the words of the test set
    oov_counts: dict[str, int] = {}
    label_indices: dict[str, int] = {}
    phoneset: tuple[str, ...] = ()
    silence: int | None = None
    states_per_phone: int = 1
    skip_weight: float | None = None
    phonology: Phonology | None = None
    variant_rules: list[VariantRule] = []
    lexicon: SkipValidation[Any] = Field(default=None, exclude=True)  # a Lexicon, if words align
    units: SkipValidation[Any] = Field(default=None, exclude=True)  # the user's ContextDependency

    def num_inputs(self, findings: Iterable[Finding]) -> int:
        return len(self.frames.keys() | rejections(findings).keys())


def check_corpus(
    index: CorpusIndex,
    settings: DataSettings,
    saved: AcousticModel | None = None,
    labels: LabelIndex | None = None,
) -> CheckedCorpus:
    """Run every check that needs no features, and gather the findings. Nothing is raised."""
    utterances, saved_config = index.utterances(), saved.config if saved else None
    findings, ivector_cmvn = check_features(index, settings, saved_config)
    frames = {one.id: index.clock.num_frames(index.num_samples(one)) for one in utterances}
    checked = CheckedCorpus(findings=findings, frames=frames, ivector_cmvn=ivector_cmvn)
    _choose_sets(checked, settings)
    checked.findings += _check_ids(frames, settings.one_word_id_formats)
    spoken = Counter[str]()
    if settings.aligns_words:
        spoken = _read_transcripts(checked, utterances, settings, saved)
    if settings.variant_rules and checked.lexicon is not None:
        rules, faults = read_variant_rules(settings, checked.lexicon, spoken, saved_config)
        checked.variant_rules = rules
        checked.findings += faults
    if saved_config is None:
        _choose_phoneset(checked, settings, labels, spoken)
    else:
        _take_phoneset(checked, saved_config, spoken)
    _read_spraak_settings(checked, index, settings, saved_config)
    given_states = checked.units.roots.shape[1] if checked.units else None
    topology = choose_topology(settings, index.clock, saved_config, given_states)
    checked.states_per_phone, checked.skip_weight = topology
    if checked.lexicon is not None:
        _check_lengths(checked, utterances, settings, index.clock)
    if labels is not None:
        _check_labels(checked, index, labels, settings.fit_labels)
        if saved is None and labels.is_complete and not labels.findings:
            checked.findings += check_coverage(spoken, labels.used, "the labels")
    return checked


def _choose_sets(checked: CheckedCorpus, settings: DataSettings) -> None:
    ids, sets = list(checked.frames), {}
    for key, value in (("train_list", settings.train_list), ("test_list", settings.test_list)):
        if value is not None:
            sets[key], faults = select(key, value, ids, rejections(checked.findings))
            checked.findings += faults
    checked.test_ids = sets.get("test_list", set())
    checked.train_ids = sets.get("train_list", set(ids) - checked.test_ids)
    problem = "it is in both train_list and test_list, which must not overlap"
    both = checked.train_ids & checked.test_ids
    checked.findings += [error("overlap", f"utterance {id}", problem) for id in ids if id in both]


def _check_ids(ids: Iterable[str], one_word_formats: Sequence[str]) -> Iterator[Finding]:
    for id in ids:
        try:
            utterance_path(Path(), id, "")
        except RetrellisError:
            problem = "its id cannot name a TextGrid: a part is empty or starts with a dot"
            yield error("ids", id, problem)
        if one_word_formats and id.split() != [id]:
            formats = ", ".join(one_word_formats)
            problem = f"its id has a space, which {formats} in export_labels cannot hold"
            yield error("ids", id, f"{problem}; rename it")


def _read_transcripts(
    checked: CheckedCorpus,
    utterances: Sequence[Utterance],
    settings: DataSettings,
    saved: AcousticModel | None,
) -> Counter[str]:
    """Tokenise the text and run G2P. Return how often each phone is needed outside the test set."""
    rejected, everywhere, in_training = rejections(checked.findings), Counter[str](), Counter[str]()
    texts = [one.text or "" for one in utterances if one.id not in rejected]
    lexicon, faults = gather_lexicon(settings, saved, texts)
    for utterance in utterances:
        if utterance.id not in rejected:
            transcript = read_transcript(utterance.text or "", utterance.turns, lexicon)
            words = checked.words[utterance.id] = transcript.words
            checked.sentences[utterance.id] = transcript.sentences
            everywhere.update(words)
            if utterance.id not in checked.test_ids:
                in_training.update(words)
    lexicon = pronounce_words(everywhere, in_training, lexicon, settings, saved)
    checked.lexicon, checked.oov_counts = lexicon, count_oovs(everywhere, lexicon)
    checked.findings += faults
    checked.findings += report_oovs(checked.oov_counts, lexicon)
    checked.findings += check_oov_rate(in_training, lexicon, settings)
    return count_phones(in_training, lexicon)


def _choose_phoneset(
    checked: CheckedCorpus, settings: DataSettings, labels: LabelIndex | None, spoken: Counter[str]
) -> None:
    needed = None if checked.lexicon is None else spoken.keys() | checked.lexicon.phones()
    if needed is not None:
        needed |= VariantRules(rules=checked.variant_rules).new_phones()
    if needed is not None and labels and not labels.has_symbols and settings.phoneset is None:
        problem = "they are numbers, so a phoneset must say which phone of the lexicon each is"
        checked.findings.append(error("phoneset", "labels", problem))
    has_garbage = GARBAGE in (needed or ()) or bool(needed and checked.test_ids)
    checked.phoneset, checked.silence, faults = choose_phones(
        settings, labels.symbols if labels else (), needed, has_garbage=has_garbage
    )
    checked.findings += faults
    if settings.wants_base_model and not (settings.trains or settings.phoneset):
        checked.phoneset += tuple(spare_phones(checked.phoneset, checked.lexicon))


def _take_phoneset(checked: CheckedCorpus, saved: ModelConfig, spoken: Counter[str]) -> None:
    """Take a saved model's phones, and list with the OOVs the words that need others."""
    checked.phoneset, checked.silence, lexicon = saved.phoneset, saved.silence, checked.lexicon
    if lexicon is None:
        return
    checked.findings += check_model_phones(spoken, saved.phoneset, lexicon.alphabet)
    counts = Counter(word for words in checked.words.values() for word in words)
    for word, count in sorted(counts.items()):
        if lacking := lacking_phones(word, lexicon, saved.phoneset):
            problem = f"the model lacks {' '.join(lacking)}, which is aligned as {GARBAGE}"
            checked.findings.append(note("unknown phone", word, problem))
            if lexicon.is_known(word):  # otherwise it is listed already
                checked.oov_counts[lookup_key(word)] += count
    if saved.silence is None:
        checked.findings.append(error("phoneset", "model", "it has no phone for silence"))


def _read_spraak_settings(
    checked: CheckedCorpus, index: CorpusIndex, settings: DataSettings, saved: ModelConfig | None
) -> None:
    """Translate `ph_cd` to a tree, and `unwind` to a phonology."""
    checked.phonology, unwind = saved.phonology if saved else None, settings.unwind_options
    if settings.ph_cd is not None and "ph_cd" in index.digests and checked.phoneset:
        try:
            if saved is not None:
                raise RetrellisError("the saved model decides the units; leave ph_cd out")
            checked.units = read_units(settings.ph_cd, checked.phoneset, settings.states_per_phone)
        except (RetrellisError, OSError) as cause:
            checked.findings.append(file_error("units", settings.ph_cd, cause))
    if unwind is not None and checked.lexicon is not None and checked.phoneset:
        try:
            checked.phonology = translate_unwind(unwind, checked.phoneset, checked.silence)
            checked.findings += check_phonology(checked.phonology, checked.lexicon)
        except (RetrellisError, OSError) as cause:
            checked.findings.append(file_error("unwind", "unwind", cause))


def _check_lengths(
    checked: CheckedCorpus, utterances: Sequence[Utterance], settings: DataSettings, clock: Clock
) -> None:
    """Leave out each utterance whose transcript is missing or empty, or cannot fit its frames."""
    min_phones = cache(checked.lexicon.min_phones)
    may_be_silent = cache(partial(is_note, lexicon=checked.lexicon))
    frames_per_phone = checked.states_per_phone if checked.skip_weight is None else 1
    fewest_to_skip = int(clock.seconds_to_frames(SHORTEST_LOOSE))
    for utterance in utterances:
        id, words = utterance.id, checked.words.get(utterance.id)
        if words is None:
            continue
        spoken = [word for word in words if not may_be_silent(word)] or words
        num_phones = sum(map(min_phones, spoken))
        if checked.phonology and words:
            num_phones += checked.phonology.min_phones(len(spoken))
        if id in checked.test_ids and utterance.text is not None:
            checked.references[id] = words
        needed, frames = num_phones * frames_per_phone, checked.frames[id]
        if utterance.text is None:
            problem = _describe_missing_transcript(settings)
        elif not num_phones:
            problem = "its transcript is empty: it has no words"
        elif needed > frames * (_MOST_SURPLUS if frames >= fewest_to_skip else 1):
            problem = (
                f"its transcript is too long: {num_phones} phones need at least {needed} frames, "
                f"but it has {frames}"
            )
        else:
            continue
        if id in checked.test_ids:
            problem += "; it is recognised, but not aligned"
            checked.findings.append(note("transcript", id, problem))
            checked.words[id], checked.sentences[id] = [], []
        else:
            checked.findings.append(rejection("transcript", id, problem))


def _describe_missing_transcript(settings: DataSettings) -> str:
    corpus = settings.corpus
    if corpus is None or is_data_dir(corpus):
        return f"it has no transcript in {corpus / 'text' if corpus else settings.transcripts}"
    if corpus.is_file() and not is_recording(corpus):
        return f"it has no transcript in {corpus}"
    return "it has no transcript; put its words in a .lab or .txt file of the same name"


def _check_labels(
    checked: CheckedCorpus, index: CorpusIndex, labels: LabelIndex, tolerance: int
) -> None:
    checked.findings += labels.findings
    if not labels.is_complete:
        return
    optional = (checked.frames.keys() - checked.train_ids) | rejections(checked.findings).keys()
    has_silence = checked.silence is not None
    checked.label_indices, faults = match_labels(
        labels, index, checked.frames, optional, tolerance=tolerance, has_silence=has_silence
    )
    checked.findings += faults
    if checked.lexicon is None:
        needless = checked.label_indices.keys() | checked.train_ids | checked.test_ids
        lacking = (id for id in checked.frames if id not in needless)
        checked.findings += [
            rejection("labels", id, "it has no labels to realign") for id in lacking
        ]
