"""Finding which words of a transcript were spoken, and where there is speech that it lacks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.model import AcousticModel
from retrellis.acoustic_model.pdf_map import FILLER_COLUMN
from retrellis.acoustic_model.witness import WitnessLayout
from retrellis.align.filler import SHORTEST_FILLER
from retrellis.align.graph_compiler import GraphCompiler
from retrellis.arrays import Integers, Matrix
from retrellis.corpus.sentences import Sentence
from retrellis.hmm.banded_viterbi import pooled_scores
from retrellis.hmm.graph import NoPathError
from retrellis.hmm.loose_search import (
    GAP,
    PAUSE,
    SENTENCE_GAP_COST,
    CoarsePath,
    CoarseText,
    loose_search,
)
from retrellis.hmm.phone_graph import PhoneGraph, Variant
from retrellis.hmm.viterbi import chain_score

_MOST_VARIANTS = 3  # of a word, in the coarse search
_GAP_PAUSE_COST = 0.05  # nats a frame, for silence inside a gap
_SHORTEST_GAP = 0.25  # seconds, in which there may be speech
_FEWEST_SKIPPED = 3  # words of a sentence; fewer may just have been slurred
_FEWEST_REPLACED = 4  # words; fewer with sound in their place are wrong words, and get that sound
# A level is a score between the filler's, at 0, and that of each step's best sound, at 1.
_GAP_LEVELS = (0.1, 0.35)  # the lowest and the highest
_ABOVE_CHANCE = 0.2  # a gap's level lies this far above that of a wrong text
_BELOW_TEXT = 0.35  # or this far below that of the text, if that is higher
_CLEAR_LEVEL = 0.45  # skipping is believed only if the words that are kept score more,
_CLEAR_MARGIN = 1.5  # by this many seconds times nats a frame
_DECOY_STEPS = 1000  # from which the level of a wrong text is estimated
_PHONE_SECONDS = 0.08
_LONGEST_SCRAP = 4  # words in a row, which other speech may resemble by chance
_NEAR_WORDS = 2  # by which the fine search may move a filler inside a sentence


@dataclass(frozen=True, eq=False)
class LooseText:
    """The words from which a graph was compiled, of which some may not have been spoken."""

    compiler: GraphCompiler
    words: Sequence[str]
    positions: Sequence[int]  # those of the words that are in the graph
    sentence_numbers: Integers  # (words,)
    sentences: Sequence[Sentence]
    certain: Sequence[int] = ()  # the positions of the words that a person heard and typed

    @property
    def may_skip(self) -> bool:
        """Whether it has enough words for some to be skipped, and others to be kept."""
        return len(self.positions) > _FEWEST_SKIPPED or len(self.sentences) > 1

    @property
    def uncertain(self) -> list[int]:
        """The positions of the words that no person has vouched for."""
        return sorted(set(self.positions).difference(self.certain))

    def graph(self, skipped: Iterable[int] = ()) -> PhoneGraph:
        """Compile the other words. A skip that ends inside a sentence may end a word sooner."""
        left_out, numbers = set(skipped), self.sentence_numbers
        uncertain = {
            at if at in left_out else after
            for at, after in pairwise(self.positions)
            if (at in left_out) != (after in left_out) and numbers[at] == numbers[after]
        }
        kept = [at for at in self.positions if at in uncertain or at not in left_out]
        return self.compiler.compile(self.words, kept, uncertain)


class _Gaps(NamedTuple):
    is_skipped: NDArray[np.bool_]  # (words,)
    fillers: list[tuple[int, int]]  # the first and the last word before which each may lie
    is_filler: NDArray[np.bool_]  # (steps,)


class TextMatch(NamedTuple):
    skipped: Integers  # the positions of the words that were not spoken
    fillers: list[range]  # the pause before any of these positions may hold speech
    guide: Integers  # (frames,) roughly, the position of each frame's word, or of the next
    is_filler: NDArray[np.bool_]  # (frames,) whether it clearly holds sound that the text lacks


def match_text(
    model: AcousticModel, text: LooseText, scores: Iterable[Matrix], frames: range
) -> TextMatch | None:
    """Search coarsely, with skips. The result is None if too little fits to justify them."""
    layout, clock = WitnessLayout.of(model.config), model.config.clock
    is_optional = cache(text.compiler.is_optional)
    positions = np.array([at for at in text.positions if not is_optional(text.words[at])], int)
    if not len(positions) or len(frames) < layout.pool:
        return None
    unit = float(clock.frames_to_seconds(1)) / model.acoustic_scale
    coarse, groups = _coarse_text(model, text, positions, unit)
    coarse = coarse._replace(hints=coarse.hints - float(clock.frames_to_seconds(frames.start)))
    steps = pooled_scores(scores, groups, layout.pool)
    steps *= np.float32(unit)
    steps -= steps[:, GAP, None].copy()  # so that scores count from the filler's
    try:
        path, is_clear = _search(coarse, steps, layout)
    except NoPathError:
        return None
    is_skipped, fillers, is_filler = _read_gaps(path, coarse, steps, layout.step_seconds)
    is_skipped &= ~np.isin(positions, text.certain)
    if is_skipped.any() and not is_clear:
        return None
    places = np.append(positions, text.positions[-1] + 1)
    earliest = np.append(places[0], positions + 1)  # an optional word may lie before each place
    frame_steps = np.minimum(np.arange(len(frames)) // layout.pool, len(steps) - 1)
    return TextMatch(
        _with_notes(text, positions, is_skipped),
        [range(earliest[first], places[last] + 1) for first, last in fillers],
        places[path.words[frame_steps]],
        is_filler[frame_steps],
    )


def _search(text: CoarseText, scores: Matrix, layout: WitnessLayout) -> tuple[CoarsePath, bool]:
    """Score the gaps, find the best path, and tell whether the words on it clearly fit.

    The better the text fits on the whole, the less is asked of a gap, in a second search.
    """
    best, seconds = scores.max(axis=1), layout.step_seconds
    floor = scores[:, PAUSE] - _GAP_PAUSE_COST * seconds
    level = np.clip(_chance_level(text, scores, layout) + _ABOVE_CHANCE, *_GAP_LEVELS)
    scores[:, GAP] = np.maximum(level * best, floor)
    path = loose_search(text, scores, seconds)
    on_path = scores[np.arange(len(scores)), path.columns]
    gain, most = on_path[path.is_word].sum(), best[path.is_word].sum()
    if gain < _CLEAR_LEVEL * most + _CLEAR_MARGIN:
        return path, False
    scores[:, GAP] = np.maximum(scores[:, GAP], (gain / most - _BELOW_TEXT) * best)
    gains = np.cumsum((scores[:, GAP] - on_path) * path.is_word, dtype=np.float64)
    if (
        gain / most - _BELOW_TEXT > level
        and np.max(gains - np.minimum.accumulate(gains)) > 2 * SENTENCE_GAP_COST
    ):
        path = loose_search(text, scores, seconds, around=path)
    return path, True


def _coarse_text(
    model: AcousticModel, text: LooseText, positions: Integers, unit: float
) -> tuple[CoarseText, list[list[int]]]:
    """Spell the words in coarse states, and list the model's columns that each state stands for."""
    config, pdf_map = model.config, model.pdf_map
    count = WitnessLayout.of(config).states
    states = np.arange(config.states_per_phone)
    parts = [(part if len(part) else states).tolist() for part in np.array_split(states, count)]
    groups = [pdf_map.silence_pdfs.tolist(), [FILLER_COLUMN]]
    for by_state in pdf_map.state_pdfs:
        groups += [[pdf for state in part for pdf in by_state[state]] for part in parts]
    columns = np.arange(GAP + 1, len(groups)).reshape(-1, count)

    @cache
    def spell(word: str) -> list[Variant]:
        variants = sorted(text.compiler.variants(word), key=lambda variant: -variant.log_weight)
        return [
            Variant(columns[phones].ravel().tolist(), weight * unit)
            for phones, weight in variants[:_MOST_VARIANTS]
        ]

    opens = np.diff(text.sentence_numbers[positions], prepend=-1) != 0
    starts = np.array([sentence.start for sentence in text.sentences] or [None], float)
    hints = np.where(opens, starts[text.sentence_numbers[positions]], np.nan)
    return CoarseText([spell(text.words[at]) for at in positions], opens, hints), groups


def _chance_level(text: CoarseText, scores: Matrix, layout: WitnessLayout) -> float:
    """Measure the level of a wrong text, by aligning some speech with the phones backwards."""
    speech = scores[scores.argmax(axis=1) != PAUSE][:_DECOY_STEPS]
    count = int(len(speech) * layout.step_seconds / max(_PHONE_SECONDS, layout.step_seconds))
    if not count:
        return 0.0
    columns = [column for variants in text.words[:count] for column in variants[0].phones]
    phones = np.reshape(columns, (-1, layout.states))[::-1]
    decoy = np.pad(np.resize(phones, count * layout.states), 1, constant_values=PAUSE)
    return chain_score(speech, decoy, PAUSE) / max(float(speech.max(axis=1).sum()), 1e-6)


def _read_gaps(path: CoarsePath, text: CoarseText, scores: Matrix, step_seconds: float) -> _Gaps:
    size, fillers = len(text.words), []
    is_skipped, opens = np.zeros(size, bool), np.append(text.opens_sentence, True)
    is_heard = np.zeros(size + 1, bool)
    is_filler = np.zeros(len(scores), bool)
    is_sound = scores[:, GAP] > scores[:, PAUSE]
    changes = np.flatnonzero(np.diff(path.columns == GAP, prepend=False, append=False))
    for start, stop in changes.reshape(-1, 2).tolist():
        first, last = int(path.words[start]), int(path.words[stop - 1])
        sound_seconds = is_sound[start:stop].sum() * step_seconds
        is_skipped[first:last] = last - first >= _FEWEST_SKIPPED or (opens[first] and opens[last])
        if sound_seconds >= _SHORTEST_GAP:
            fillers.append(
                (
                    first if opens[first] else max(first - _NEAR_WORDS, 0),
                    last if opens[last] else min(last + _NEAR_WORDS, size),
                )
            )
            is_skipped[first:last] = last - first >= _FEWEST_REPLACED
            is_heard[[first, last]] = True
            is_filler[start:stop] = (
                is_skipped[first:last].all() and sound_seconds >= SHORTEST_FILLER
            )
    return _Gaps(is_skipped | _chance_matches(is_skipped, opens, is_heard), fillers, is_filler)


def _chance_matches(
    is_skipped: NDArray[np.bool_], opens: NDArray[np.bool_], is_heard: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Mark the scraps of a skipped sentence that were found beside untranscribed speech.

    The last two arrays tell, before each word and after the last, whether a sentence opens there
    and whether such speech lies there.
    """
    sentences = np.cumsum(opens[:-1])
    num_skipped = np.bincount(sentences, is_skipped)[sentences]
    cuts = np.flatnonzero(opens | np.diff(is_skipped, prepend=True, append=True))
    is_chance = np.zeros(len(is_skipped), bool)
    for first, stop in pairwise(cuts.tolist()):
        is_scrap = stop - first <= min(_LONGEST_SCRAP, num_skipped[first] / 2)
        is_chance[first:stop] = is_scrap and (is_heard[first] or is_heard[stop])
    return is_chance


def _with_notes(text: LooseText, positions: Integers, is_skipped: NDArray[np.bool_]) -> Integers:
    """List the skipped words' positions, with those of the optional words among them."""
    every = np.array(text.positions)
    padded = np.concatenate([is_skipped[:1], is_skipped, is_skipped[-1:]])
    before = padded[np.searchsorted(positions, every, side="right")]
    after = padded[np.searchsorted(positions, every) + 1]
    return np.asarray(every[before & after])
