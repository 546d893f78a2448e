"""Cutting the ends of long recordings into pieces that a flat start can take.

There is no model yet, so a coarse one is made for the purpose. Its alignment is good to a tenth of
a second or so, which is enough to cut at. The pieces serve the flat start alone.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.spec import fewest_phones
from retrellis.alignment.wording import Wording
from retrellis.corpus.lexicon import Lexicon
from retrellis.hmm.graph import Topology, expand
from retrellis.hmm.phone_graph import NO_WORD, Variant, transcript_graph
from retrellis.inference.batcher import Matrix
from retrellis.models.gaussian import observations
from retrellis.models.open_start import FRAME_SHIFT, Stretch, best_states, open_start

_LONGEST_PIECE = 15  # seconds
_TRAINING_ENDS = 6  # for the coarse model, which then aligns the others too
_SPARE_TEXT = 1.6  # times what the mean pace would need


class Piece(NamedTuple):
    features: Matrix  # normalised
    words: Sequence[str]


class End(NamedTuple):
    """A long recording's first or last frames, and more words than they hold."""

    piece: Piece
    is_last: bool
    phones_per_frame: float


def ends_of(whole: Piece, num_frames: int, lexicon: Lexicon) -> Iterator[End]:
    """Each has up to `num_frames`, and they do not overlap."""
    phones = np.array([fewest_phones(word, lexicon) for word in whole.words])
    pace, size = phones.sum() / len(whole.features), min(num_frames, len(whole.features) // 2)
    for order in (1, -1):
        count = int(np.searchsorted(np.cumsum(phones[::order]), _SPARE_TEXT * pace * size)) + 1
        frames = whole.features[::order][:size][::order]
        words = whole.words[::order][:count][::order]
        yield End(Piece(frames.copy(), words), order < 0, pace)


def cut(ends: Sequence[End], wording: Wording, threads: int) -> Iterator[Piece]:
    spec = wording.spec
    assert spec.silence is not None
    pool = max(int(spec.clock.seconds_to_frames(FRAME_SHIFT)), 1)
    usable = [end for end in ends if len(end.piece.features) >= pool]
    stretches = [_stretch(end, pool, wording) for end in usable]
    training = [stretch for stretch, _ in stretches[:_TRAINING_ENDS]]
    model = open_start(training, len(spec.phoneset), spec.silence, threads)
    longest = int(spec.clock.seconds_to_frames(_LONGEST_PIECE))
    for end, (stretch, node_words) in zip(usable, stretches, strict=True):
        order = -1 if end.is_last else 1
        features, words = end.piece.features[::order], end.piece.words[::order]
        spoken = np.repeat(node_words[best_states(model, stretch)], pool)
        for frames, part in _spans(spoken, longest):
            yield Piece(features[frames][::order], words[part][::order])


def _stretch(end: End, pool: int, wording: Wording) -> tuple[Stretch, NDArray[np.int64]]:
    """With each state's word, counted inwards."""
    spec = wording.spec
    assert spec.silence is not None
    order, count = -1 if end.is_last else 1, len(end.piece.features) // pool
    frames = end.piece.features[::order][: count * pool].reshape(count, pool, -1).mean(axis=1)
    seen = observations(frames[::order], spec.projection, spec.differences)[::order]
    seen = (seen - seen.mean(axis=0)) / (seen.std(axis=0) + 1e-6)
    words = [
        [Variant(wording.variants(word)[0].phones[::order])] for word in end.piece.words[::order]
    ]
    phones = transcript_graph(words, spec.silence, spec.pause_weight)
    bases = spec.plain_tying().bases
    bases[spec.garbage] = len(spec.phoneset)
    topology = Topology(bases[phones.phones, None])
    return Stretch(seen, expand(phones, topology), end.phones_per_frame * pool), phones.words


def _spans(words: NDArray[np.int64], longest: int) -> Iterator[tuple[slice, slice]]:
    """Frames and words of each piece, given each frame's word. Cuts go in the longest pauses.

    The last word is left out, since the frames may end inside it.
    """
    starts = np.flatnonzero((np.diff(words, prepend=NO_WORD) != 0) & (words != NO_WORD))
    stops = np.flatnonzero((np.diff(words, append=NO_WORD) != 0) & (words != NO_WORD)) + 1
    cuts = np.concatenate(([0], (stops[:-1] + starts[1:]) // 2))  # before each word
    waiting = [(0, len(cuts) - 1)] if len(cuts) > 1 else []
    while waiting:
        first, stop = waiting.pop()
        if cuts[stop] - cuts[first] <= longest:
            yield slice(cuts[first], cuts[stop]), slice(first, stop)
        elif stop - first > 1:  # one word that lasts so long is no use to learn from
            inner = np.arange(first + 1, stop)
            balance = np.minimum(inner - first, stop - inner) / (stop - first)
            middle = int(inner[np.argmax(starts[inner] - stops[inner - 1] + balance)])
            waiting += [(middle, stop), (first, middle)]
