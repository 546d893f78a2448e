"""Forced alignment of utterances: a Viterbi search, posterior boundaries, then refinement."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.duration_model import apply_duration_prior
from retrellis.acoustic_model.model import BASE_MODEL, AcousticModel, transform_input
from retrellis.acoustic_model.pdf_map import FILLER, FILLER_COLUMN, PDF_COLUMNS
from retrellis.acoustic_model.witness import StepScores, base_scorer, model_scorer, with_support
from retrellis.align.filler import (
    FILLER_ENTRY,
    SHORTEST_FILLER,
    favour_filler,
    favour_silence,
    find_lone_words,
    sounds_like_speech,
    with_fillers,
)
from retrellis.align.landmarks import anchor_states, find_glottal_onsets, place_at_landmarks
from retrellis.align.long_scores import LongScores
from retrellis.align.loose_text import LooseText, match_text
from retrellis.align.refine import refine_boundaries
from retrellis.align.request import AlignRequest, AlignResult, PinnedSpan
from retrellis.arrays import Doubles, Integers, Matrix
from retrellis.dataset.unusable import SHORTEST_LOOSE
from retrellis.hmm.band import make_band
from retrellis.hmm.banded_viterbi import search
from retrellis.hmm.forward_backward import expected_durations
from retrellis.hmm.graph import NoPathError, chain
from retrellis.hmm.loose_search import SENTENCE_GAP_COST
from retrellis.hmm.phone_graph import NO_WORD, PhoneGraph, shortest_path
from retrellis.hmm.state_alignment import StateAlignment, enforce_min_duration, spread_states
from retrellis.hmm.viterbi import viterbi
from retrellis.phonetics.manners import Manner

_Scores = Callable[[range], Iterable[Matrix]]  # each call streams the scores of these frames
_Adjustment = Callable[[Iterable[Matrix]], Iterable[Matrix]]  # of such a stream

_MAX_SHORT_FRAMES = 2**16  # a longer utterance is scored alone, in pieces and on all threads
_LONG_SECONDS = 60  # a longer utterance is matched with its text at once, which guides its band
_ENCODER_LEEWAY = 0.02  # seconds
_PRIOR_SCALE = 0.15  # against a larger acoustic scale, given labels pull that much harder
_SKIP_IF_NEEDED = -2.0  # the log weight of skipping a state, where no other path fits


def force_align(
    model: AcousticModel,
    requests: Sequence[AlignRequest],
    threads: int = 1,
    *,
    tested: bool = False,
) -> Iterator[AlignResult]:
    """Align each request. Short ones are scored in common batches, and `threads` serve the long.

    An alignment that is `tested` also gets the support that its verdict needs.
    """

    def is_short(request: AlignRequest) -> bool:
        return len(request.input.features) <= _MAX_SHORT_FRAMES

    short = model.scores_with_base(  # the search adds the encoder's scores where it wants them
        (one.input._replace(encoded=None), one.fmllr) for one in requests if is_short(one)
    )
    for request in requests:
        scores: _Scores
        base_rows = None
        if is_short(request):
            rows, base_rows = next(short)
            scores = partial(_select_rows, rows)
        else:
            input = transform_input(model.transform, request.input, request.fmllr)
            scores = LongScores(model, input, threads, request.scratch)
        result = _UtteranceAligner(model, request, scores).align()
        if tested:
            witnesses = _witnesses(model, request, base_rows) or [
                model_scorer(scores, model.pdf_map)
            ]
            alignment = with_support(result.alignment, model.config, witnesses)
            result = result._replace(alignment=alignment)
        yield result


def _witnesses(
    model: AcousticModel, request: AlignRequest, base_rows: Matrix | None
) -> list[StepScores]:
    """List the scorers that cannot have learnt from this utterance."""
    features, witnesses = request.input.features, []
    if model.witness is not None:
        witnesses.append(model.witness.scorer(features, model.config, request.first_fold))
    if model.base_network is not None and model.origin != BASE_MODEL:  # else it is scored already
        witnesses.append(base_scorer(model.base_network, features, model.config, base_rows))
    return witnesses


def _select_rows(scores: Matrix, frames: range) -> list[Matrix]:
    return [scores[frames.start : frames.stop]]


class _PhonePath(NamedTuple):
    """Phones that tile some frames."""

    phones: Integers
    words: Integers
    boundaries: Doubles  # (phones + 1,) samples from the utterance's start
    durations: Doubles  # (phones, states) in proportion
    confidence: Doubles
    score: float = 0.0
    reach: int | None = None
    skipped: Sequence[int] = ()  # the positions of the words that were not spoken


class _UtteranceAligner:
    def __init__(self, model: AcousticModel, request: AlignRequest, scores: _Scores) -> None:
        self._model, self._request, self._scores = model, request, scores
        self._config, self._clock = model.config, model.config.clock
        self._frames = range(len(request.input.features))
        self._best_pdfs = np.zeros(len(self._frames), np.int64)  # the searches fill this in

    def align(self) -> AlignResult:
        graph, clock = self._request.graph, self._clock
        times, pinned = list[float](), list[bool]()
        if isinstance(graph, PhoneGraph):
            paths = [self._align_freely(graph, self._frames, self._request.text)]
            boundaries: NDArray[Any] = paths[0].boundaries
        else:
            paths = [self._align_span(span) for span in graph]
            for span, path in zip(graph, paths, strict=True):
                if span.times is None:
                    times += [span.start, *clock.samples_to_seconds(path.boundaries[1:-1])]
                else:
                    times += span.times[:-1].tolist()
                pinned += [span.times is not None] * len(path.phones)
            times.append(graph[-1].end)
            boundaries = clock.seconds_to_samples(times)
        boundaries = enforce_min_duration(boundaries, self._frames, clock)
        boundaries[-1] = self._request.num_samples
        phones = np.concatenate([path.phones for path in paths])
        words = np.concatenate([path.words for path in paths])
        best_phones = self._model.tree.owners[self._best_pdfs]
        durations = np.concatenate([path.durations for path in paths])
        # Triphones model transitions themselves, so their states stay where the search put them.
        if self._uses_landmarks and durations.shape[1] > 2 and not self._model.tree.has_context:
            seconds = clock.samples_to_seconds(np.maximum(np.diff(boundaries), 1))
            durations = anchor_states(seconds, durations.shape[1])
        alignment = StateAlignment(
            phones,
            words,
            spread_states(boundaries, durations),
            np.concatenate([path.confidence for path in paths]).astype(np.float32),
            np.array(times, np.float64),
            np.array(pinned, bool),
            skipped=np.array([at for path in paths for at in path.skipped], np.int64),
        )
        alignment = replace(alignment, untranscribed=self._find_speech(alignment, best_phones))
        score = sum(path.score for path in paths)
        reach = max((path.reach for path in paths if path.reach), default=None)
        return AlignResult(alignment, score, best_phones, reach)

    def _find_speech(self, alignment: StateAlignment, best_phones: Integers) -> Integers:
        """List the fillers that hold speech, and not just a noise."""
        config, shift = self._config, float(self._clock.frames_to_seconds(1))
        is_filler = (alignment.phones == config.garbage) & (alignment.words == NO_WORD)
        is_filler[np.flatnonzero(alignment.pinned)] = False
        bounds, found = self._clock.samples_to_frames(alignment.boundaries), []
        for at in np.flatnonzero(is_filler):
            heard = best_phones[bounds[at] : bounds[at + 1]]
            is_long = len(heard) * shift >= SHORTEST_FILLER
            if is_long and sounds_like_speech(heard, config.silence, shift):
                found.append(at)
        return np.array(found, np.int64)

    def _align_span(self, span: PinnedSpan) -> _PhonePath:
        graph, times = span.graph, [span.start, span.end] if span.times is None else span.times
        bounds = np.clip(self._clock.seconds_to_frames(times), 0, len(self._frames))
        if span.times is not None:
            return self._align_states(graph.phones, graph.words, bounds)
        nodes, uncertain, num_frames = shortest_path(graph), list[int](), bounds[1] - bounds[0]
        is_loose = self._request.allows_filler and span.end - span.start >= SHORTEST_LOOSE
        if span.text and is_loose and len(nodes) > num_frames:  # only the typed words must fit
            uncertain = span.text.uncertain
            graph = span.text.graph(uncertain)
            nodes = shortest_path(graph)
        if len(nodes) <= num_frames:
            return self._align_freely(span.graph, range(*bounds), span.text)
        # The span has fewer frames than phones, so they share its time equally.
        even = np.linspace(span.start, span.end, len(nodes) + 1) * self._clock.sample_rate
        no_frames = bounds[:1].repeat(len(even))
        path = self._align_states(graph.phones[nodes], graph.words[nodes], no_frames)
        return path._replace(boundaries=even, skipped=np.setdiff1d(uncertain, path.words).tolist())

    def _align_states(self, phones: Integers, words: Integers, bounds: Integers) -> _PhonePath:
        """Place the states of phones whose own boundaries are fixed at these frames."""
        pdfs, lengths = self._model.pdf_map.sequence_pdfs(phones, words), np.diff(bounds)
        fits = np.arange(pdfs.shape[1]) < lengths[:, None]
        durations, score = np.ones(pdfs.shape), 0.0
        if fits.any():
            stops = np.cumsum(fits.sum(axis=1))
            band = make_band((stops - fits.sum(axis=1)).repeat(lengths), stops.repeat(lengths))
            scores = self._scores(range(bounds[0], bounds[-1]))
            states, score = viterbi(chain(pdfs[fits]), scores, band)
            durations[fits] = np.bincount(states)
        boundaries = self._clock.frames_to_samples(bounds).astype(np.float64)
        return _PhonePath(phones, words, boundaries, durations, np.ones(len(phones)), score)

    def _align_freely(self, graph: PhoneGraph, frames: range, text: LooseText | None) -> _PhonePath:
        if not self._request.allows_filler:
            path, _ = self._search(graph, frames)
        elif text is None:
            path = self._try_filler(graph, frames, *self._search(graph, frames))
        else:
            path = self._search_loosely(graph, frames, text)
        if self._uses_landmarks and self._config.phonology is None:  # else the user placed pauses
            path = self._join_glottal_onsets(path)
        boundaries = enforce_min_duration(self._refine(path), frames, self._clock)
        return path._replace(boundaries=boundaries.astype(np.float64))

    def _search_loosely(self, graph: PhoneGraph, frames: range, text: LooseText) -> _PhonePath:
        """Search the whole text, and where that fits badly, only the words that were spoken."""
        plain, is_long = None, self._clock.frames_to_seconds(len(frames)) > _LONG_SECONDS
        if not is_long:
            with suppress(NoPathError):
                plain = self._search_past_clicks(graph, frames)
        if plain and plain[1] <= self._weight(2 * SENTENCE_GAP_COST):  # no gap could pay
            return plain[0]
        match = None
        if text.may_skip:
            match = match_text(self._model, text, self._scores(frames), frames)
        if match and (len(match.skipped) or is_long or (match.fillers and len(text.sentences) > 1)):
            spoken = text.graph(match.skipped.tolist()) if len(match.skipped) else graph
            cost = self._weight(FILLER_ENTRY)
            spoken = with_fillers(spoken, self._config.silence, cost, match.fillers) or spoken
            scale = self._model.acoustic_scale
            adjust = partial(favour_filler, is_filler=match.is_filler, scale=scale)
            with suppress(NoPathError):
                path, _ = self._search(spoken, frames, adjust, match.guide)
                return path._replace(skipped=np.setdiff1d(match.skipped, path.words).tolist())
        with suppress(NoPathError):
            return self._try_filler(graph, frames, *(plain or self._search(graph, frames)))
        # The text is too long for the frames, and no part of it is clearly there.
        typed = text.graph(text.uncertain)
        path = self._try_filler(typed, frames, *self._search(typed, frames))
        return path._replace(skipped=np.setdiff1d(text.uncertain, path.words).tolist())

    def _search_past_clicks(self, graph: PhoneGraph, frames: range) -> tuple[_PhonePath, float]:
        """Search, and again if a word at either end may lie on a noise, which silence may take."""
        path, filler_gain = self._search(graph, frames)
        lone = find_lone_words(path.words, path.boundaries / self._clock.sample_rate)
        if not lone:
            return path, filler_gain
        bounds = np.rint(path.boundaries / self._clock.shift).astype(np.int64) - frames.start
        is_noise = np.zeros(len(frames), bool)
        for first, stop in lone:
            is_noise[bounds[first] : bounds[stop]] = True
        silence = self._model.pdf_map.silence_pdfs
        adjust = partial(favour_silence, is_noise=is_noise, silence_pdfs=silence)
        other, other_gain = self._search(graph, frames, adjust)
        seconds = other.boundaries / self._clock.sample_rate
        if len(find_lone_words(other.words, seconds)) < len(lone):
            return other, other_gain
        return path, filler_gain

    def _try_filler(
        self, graph: PhoneGraph, frames: range, path: _PhonePath, filler_gain: float
    ) -> _PhonePath:
        """Search again with a filler in the graph's pauses, if that would fit far better."""
        config, cost = self._config, self._weight(FILLER_ENTRY)
        if filler_gain <= cost or not (opened := with_fillers(graph, config.silence, cost)):
            return path
        filled, _ = self._search(opened, frames)
        is_filler = (filled.phones == config.garbage) & (filled.words == NO_WORD)
        longest = np.diff(filled.boundaries)[is_filler].max(initial=0)
        return filled if longest >= SHORTEST_FILLER * self._clock.sample_rate else path

    def _weight(self, cost: float) -> float:
        """Turn seconds times nats a frame into the scale of the model's scores."""
        return cost * self._model.acoustic_scale / float(self._clock.frames_to_seconds(1))

    @property
    def _uses_landmarks(self) -> bool:
        """Whether phonetic rules apply. They need the audio, and give way to a user's labels."""
        detail, strength = self._request.detail, self._model.steps[0].refinement
        is_wanted = self._config.uses_landmarks and strength > 0 and not self._request.label_prior
        return is_wanted and detail is not None and detail.is_log_energy

    def _join_glottal_onsets(self, path: _PhonePath) -> _PhonePath:
        """Give a glottal closure to the stop before it, or else to the vowel that it begins."""
        manners = self._config.sounds.manners_of(path.phones)
        pauses = find_glottal_onsets(path.boundaries / self._clock.sample_rate, manners)
        # Only a pause that the search put before a word may go, and none of the user's labels.
        pauses = pauses[(path.words[pauses] == NO_WORD) & (path.words[pauses + 1] != NO_WORD)]
        if not len(pauses):
            return path
        return path._replace(
            phones=np.delete(path.phones, pauses),
            words=np.delete(path.words, pauses),
            boundaries=np.delete(path.boundaries, pauses + (manners[pauses - 1] != Manner.STOP)),
            durations=np.delete(path.durations, pauses, axis=0),
            confidence=np.delete(path.confidence, pauses),
        )

    def _refine(self, path: _PhonePath) -> Doubles:
        """Apply the duration prior, refinement and the boundary model. Boundaries may cross."""
        model, request, boundaries = self._model, self._request, path.boundaries.copy()
        detail, strength = request.detail, model.steps[0].refinement
        if detail is None:
            return boundaries
        if model.duration_model is not None and detail.is_log_energy and not request.label_prior:
            is_whole = isinstance(request.graph, PhoneGraph)
            expected = model.duration_model.expected(path.phones, path.words, is_whole=is_whole)
            boundaries = apply_duration_prior(boundaries, expected, detail, strength)
        deviations = self._config.refinement_deviations
        boundaries = refine_boundaries(boundaries, detail, strength, deviations)
        if self._uses_landmarks:
            manners, phones = self._config.sounds.manners_of(path.phones), path.phones
            placed = place_at_landmarks(boundaries, model.tree.base_of(phones), manners, detail)
            boundaries += strength * (placed - boundaries)
        if model.boundary_model is not None:
            phones = model.tree.base_of(path.phones)
            boundaries[1:-1] = model.boundary_model.apply(boundaries[1:-1], phones, detail)
        return boundaries

    def _search(
        self,
        phone_graph: PhoneGraph,
        frames: range,
        adjust: _Adjustment = iter,
        guide: Integers | None = None,
    ) -> tuple[_PhonePath, float]:
        """Find the best path, and the most that the filler would gain on any stretch of it."""
        config, size = self._config, self._config.states_per_phone
        phone_graph, topology = self._model.pdf_map.expand_triphones(phone_graph)

        find = partial(
            search,
            phone_graph,
            scores=lambda: adjust(self._path_scores(frames)),
            num_frames=len(frames),
            silence=config.silence,
            guide=guide,
        )
        try:
            graph, best, reach = find(topology)
        except NoPathError:
            graph, best, reach = find(replace(topology, skip_weight=_SKIP_IF_NEEDED))

        # Forward-backward along that path puts each boundary at its posterior mean.
        gaps = np.empty((2, len(frames)))
        scores = adjust(self._scores(frames))
        scores = self._measure_gaps(scores, frames, graph.pdfs[best.states], gaps)
        if self._request.label_prior:
            scores = self._add_label_prior(scores, frames, phone_graph.phones[best.states // size])
        states, state_durations = expected_durations(graph, best.states, scores, self._leeway())

        nodes, node_of_state = np.unique(states // size, return_inverse=True)
        phones, words = phone_graph.phones[nodes], phone_graph.words[nodes]
        is_new = np.ones(len(nodes), bool)  # the garbage phones of one word become one
        is_new[1:] = (words[1:] != words[:-1]) | (words[1:] == NO_WORD)
        is_new[1:] |= (phones[1:] != config.garbage) | (phones[:-1] != config.garbage)
        phone_of_state = (np.cumsum(is_new) - 1)[node_of_state]
        durations = np.zeros((int(is_new.sum()), size))
        np.add.at(durations, (phone_of_state, states % size), state_durations)
        boundaries = np.cumsum([frames.start, *durations.sum(axis=1)]) * config.clock.shift

        # The confidence is the exponential of a phone's goodness of pronunciation (GOP).
        starts = np.searchsorted(best.states, nodes[is_new] * size)
        lengths = np.diff(starts, append=len(frames))
        confidence = np.exp(-np.add.reduceat(np.maximum(gaps[0], 0), starts) / lengths)
        phones = np.where(phones == FILLER, config.garbage, phones)[is_new]
        path = _PhonePath(
            phones, words[is_new], boundaries, durations, confidence, best.score, reach
        )
        gains = np.cumsum(np.append(0, gaps[1]))
        return path, float(np.max(gains - np.minimum.accumulate(gains)))

    def _path_scores(self, frames: range) -> Iterable[Matrix]:
        """Stream the scores that choose the path. An encoder's are too blurred for boundaries."""
        input = self._request.input
        return self._model.add_encoder_scores(self._scores(frames), input, frames.start)

    def _leeway(self) -> int | None:
        """Count the frames by which a boundary may leave a path that an encoder has chosen."""
        if self._model.encoder_scorer is None or self._request.label_prior:
            return None
        return max(int(self._clock.seconds_to_frames(_ENCODER_LEEWAY)), 1)

    def _measure_gaps(
        self, scores: Iterable[Matrix], frames: range, pdfs: NDArray[Any], gaps: Doubles
    ) -> Iterator[Matrix]:
        """Stream the scores, noting how far the best pdf and the filler lie above the path's."""
        best_pdfs, start = self._best_pdfs[frames.start : frames.stop], 0
        for piece in scores:
            rows, part = np.arange(len(piece)), slice(start, start + len(piece))
            best_pdfs[part] = piece[:, PDF_COLUMNS].argmax(axis=1)
            rivals = [piece[rows, best_pdfs[part]], piece[:, FILLER_COLUMN]]
            gaps[:, part] = rivals - piece[rows, pdfs[part]]
            start += len(piece)
            yield piece

    def _add_label_prior(
        self, scores: Iterable[Matrix], frames: range, aligned: Integers
    ) -> Iterator[Matrix]:
        """Raise the scores of the pdfs of each frame's given phone."""
        tree, prior, start = self._model.tree, self._request.label_prior, 0
        assert prior is not None
        given = tree.base_of(prior.phones)[frames]
        bonus = np.float32(prior._replace(phones=given).bonus(tree.base_of(aligned)))
        bonus *= np.float32(self._model.acoustic_scale / _PRIOR_SCALE)
        for piece in scores:
            raised = piece.copy()
            raised[:, PDF_COLUMNS] += bonus * (
                given[start : start + len(piece), None] == tree.owners
            )
            start += len(piece)
            yield raised
