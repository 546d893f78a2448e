"""A verdict for each sentence, and one for the utterance that agrees with them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from retrellis.acoustic_model.config import ModelConfig
from retrellis.align.confidence import UNTRANSCRIBED, ConfidenceThresholds, Verdict, quote
from retrellis.arrays import Integers
from retrellis.corrections.constraints import Correction
from retrellis.dataset.dataset import Cut
from retrellis.errors import counted
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.hmm.state_alignment import StateAlignment

_LONGEST_WORD = 1.0  # seconds; a shorter filler beside a sentence may be a word that it lacks
_SHORTEST_BREAK = 0.15  # seconds of silence, which part such a filler from the sentence
_LONG_SECONDS = 30  # in a longer utterance, some right sentences are doubted by chance
_SKIPPED_DOUBT = 10.0  # that of a text of which nothing was spoken


class Verdicts(NamedTuple):
    utterance: Verdict
    sentences: list[Verdict | None]  # None for one that was not spoken


def sentence_numbers(cut: Cut, correction: Correction | None = None) -> Integers:
    """Number each word's sentence. A word that a person added joins that of a neighbour."""
    sizes = [sentence.stop_word - sentence.first_word for sentence in cut.sentences]
    numbers = np.repeat(np.arange(len(sizes)), sizes)
    if correction is None:
        return numbers
    found = [numbers[place] if len(numbers) else 0 for place in correction.anchors()]
    return np.maximum.accumulate(np.array(found, np.int64))


def sentence_phones(
    alignment: StateAlignment, sentence_of_word: Integers, config: ModelConfig
) -> dict[int, tuple[int, int]]:
    """Find each spoken sentence's run of phones, with the pauses and stray words beside it."""
    seconds = config.clock.samples_to_seconds(np.diff(alignment.boundaries))
    is_pause = (alignment.words == NO_WORD) & (alignment.phones == config.silence)
    is_stray = (alignment.words == NO_WORD) & ~is_pause & (seconds < _LONGEST_WORD)

    def reach(at: int, direction: int) -> int:
        beside, beyond = at + direction, at + 2 * direction
        if not 0 <= beside < len(seconds) or not is_pause[beside]:
            return at
        is_joined = 0 <= beyond < len(seconds) and seconds[beside] < _SHORTEST_BREAK
        return beyond if is_joined and is_stray[beyond] else beside

    spoken = np.flatnonzero(alignment.words != NO_WORD)
    numbers, firsts, counts = np.unique(
        sentence_of_word[alignment.words[spoken]], return_index=True, return_counts=True
    )
    return {
        int(number): (reach(int(spoken[first]), -1), reach(int(spoken[first + count - 1]), 1) + 1)
        for number, first, count in zip(numbers, firsts, counts, strict=True)
    }


def judge_sentences(
    thresholds: ConfidenceThresholds,
    alignment: StateAlignment,
    words: Sequence[str],
    sentence_of_word: Integers,
    num_sentences: int,
    config: ModelConfig,
) -> Verdicts:
    """Judge each sentence as if it were an utterance, and then the whole."""
    runs = sentence_phones(alignment, sentence_of_word, config) if num_sentences else {}
    if num_sentences > 1:
        alignment = _excuse_noises(alignment, runs, config)
    whole = thresholds.judge(alignment, words, config)
    sentences: list[Verdict | None] = [None] * num_sentences
    skipped_sentences = sentence_of_word[alignment.skipped]
    judged = [whole] * len(runs)
    if num_sentences > 1:
        judged = thresholds.judge_parts(alignment, list(runs.values()), words, config)
    for number, verdict in zip(runs, judged, strict=True):
        skipped = [words[at] for at in alignment.skipped[skipped_sentences == number]]
        if skipped:
            share = len(skipped) / np.sum(sentence_of_word == number)
            verdict = _doubted(verdict, f"{quote(skipped)} was not spoken", float(share))
        sentences[number] = verdict

    spoken = {number: verdict for number, verdict in enumerate(sentences) if verdict}
    doubted = [verdict for verdict in spoken.values() if verdict.is_doubtful]
    is_long = config.clock.samples_to_seconds(alignment.boundaries[-1]) > _LONG_SECONDS
    if len(alignment.skipped):
        skipped = [words[at] for at in alignment.skipped]
        reason = f"{len(skipped)} of its {counted(len(words), 'word')} went unspoken: "
        gaps = np.flatnonzero(np.diff(alignment.skipped) > 1)
        reason += quote(skipped[: gaps[0] + 1] if len(gaps) else skipped)
        if len(gaps):
            reason += f", and {counted(len(gaps), 'more passage')}"
        if len(alignment.untranscribed):
            reason += f"; and {UNTRANSCRIBED}"
        place = _place_of_first_skip(alignment, config)
        whole = _doubted(whole, reason, len(skipped) / len(words))._replace(start=place, end=place)
    elif len(alignment.untranscribed) and not whole.is_doubtful:
        at = alignment.untranscribed[0]
        start, end = config.clock.samples_to_seconds(alignment.boundaries[at : at + 2]).tolist()
        whole = _doubted(whole, UNTRANSCRIBED, 0.01)._replace(start=start, end=end)
    elif doubted and not whole.is_doubtful and is_long:
        reason = f"its labels fit the sound, though {len(doubted)} of its sentences may not"
        whole = whole._replace(reason=reason)
    elif doubted and not whole.is_doubtful:
        whole = max(doubted, key=lambda verdict: verdict.doubt)
    elif whole.is_doubtful and spoken and not doubted and not len(alignment.untranscribed):
        nearest = min(spoken, key=lambda number: abs(spoken[number].start - whole.start))
        sentences[nearest] = whole
    return Verdicts(whole, sentences)


def _doubted(verdict: Verdict, reason: str, share: float) -> Verdict:
    doubt = max(verdict.doubt, 1 + (_SKIPPED_DOUBT - 1) * share)
    return verdict._replace(is_doubtful=True, doubt=doubt, reason=reason)


def _place_of_first_skip(alignment: StateAlignment, config: ModelConfig) -> float:
    """Give the end, in seconds, of the last word before the first one that was skipped."""
    before = np.flatnonzero((alignment.words != NO_WORD) & (alignment.words < alignment.skipped[0]))
    return float(config.clock.samples_to_seconds(alignment.boundaries[before.max(initial=-1) + 1]))


def _excuse_noises(
    alignment: StateAlignment, runs: dict[int, tuple[int, int]], config: ModelConfig
) -> StateAlignment:
    """Give full confidence to the fillers between sentences that hold no speech."""
    is_noise = (alignment.phones == config.garbage) & (alignment.words == NO_WORD)
    is_noise[alignment.untranscribed] = False
    for first, stop in runs.values():
        is_noise[first:stop] = False
    return replace(alignment, confidence=np.where(is_noise, np.float32(1), alignment.confidence))
