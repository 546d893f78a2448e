"""How well the audio supports a transcript, by a cross-validated model called the witness.

A model fits whatever it was trained on, so its own likelihood proves nothing. The witness is a
small Gaussian model that is trained beside it in folds, and each stretch of speech is scored
without its own fold.

A window of speech gets three Viterbi scores: `right` with its phones in order, `chance` with the
same phones in wrong orders (the decoys), and `free` with a phone loop. Its *support* is (right -
chance) / (free - chance). That is about 0 for a text that has nothing to do with the audio,
whatever the language or the noise, and about 0.7 for the right text of clear speech.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.config import ModelConfig
from retrellis.acoustic_model.pdf_map import PdfMap
from retrellis.arrays import Integers, Matrix
from retrellis.corpus.blocks import id_hash
from retrellis.features.deltas import DELTA_CONTEXT, add_deltas
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.models.base_network import STRIDE, BaseNetwork
from retrellis.models.protocol import NO_TARGET, Arrays

FOLDS = 8
_FOLD_SECONDS = 10  # a longer utterance passes from fold to fold
_STEP_SECONDS = 0.015  # frames are pooled into steps of up to this length
_SHORTEST_PHONE = 0.04  # seconds; a phone has two states if two steps are no longer than this
_PRIOR_STEPS = 20  # smooth each pdf's mean towards the global one
_SAVED_SECONDS = 120  # in adapting, a saved witness counts as this much speech at most
_WINDOW_PHONES = 120  # a longer utterance is judged in parts of about this many
_LONGEST_SECONDS = 10  # of a longer pause or phone, only the two ends are scored
_DECOYS = 4
_FILLER_GAIN = 0.5  # the support that any text gains, times the share of the sound that it may omit

StepScores = Callable[[Integers], Matrix]  # from increasing step numbers to (steps, pdfs) scores


class TrainingRecord(NamedTuple):
    """The facts about a model's training that verdicts need, with defaults for older models."""

    seconds: float | None = None  # of training speech; None if training began from a saved model
    support: float = 0.6  # the mean support of the alignments that it was trained on
    vocabulary: int | None = None  # the distinct words of a flat start
    had_labels: bool = False  # whether training began from given labels, and not a flat start


class WitnessLayout(NamedTuple):
    """The witness's time steps and pdfs. A phone's pdfs are consecutive."""

    pool: int  # frames to a step
    step_seconds: float
    states: int  # of a phone
    groups: Integers  # (phones + 1,) equal for phones that differ in stress or tone alone

    @classmethod
    def of(cls, config: ModelConfig) -> Self:
        frame_seconds = float(config.clock.frames_to_seconds(1))
        pool = max(int(_STEP_SECONDS / frame_seconds + 1e-6), 1)
        states = 2 if 2 * pool * frame_seconds <= _SHORTEST_PHONE else 1
        groups = np.unique(config.bases or range(len(config.phoneset)), return_inverse=True)[1]
        return cls(pool, pool * frame_seconds, states, np.append(groups, 0))

    @property
    def num_pdfs(self) -> int:
        return (int(self.groups.max()) + 1) * self.states

    def pdfs(self, phones: Integers) -> Integers:
        """Return the phones' pdfs as (phones, states). Garbage and unknown phones get dummies."""
        groups = self.groups[np.minimum(phones, len(self.groups) - 1)]
        return np.asarray(groups[:, None] * self.states + np.arange(self.states))

    def folds(self, first_fold: int, steps: Integers) -> Integers:
        """Return the fold of each step of an utterance that starts in `first_fold`."""
        return (first_fold + steps // max(round(_FOLD_SECONDS / self.step_seconds), 1)) % FOLDS


class WitnessExample(NamedTuple):
    """An utterance for the witness to learn from."""

    features: Matrix  # (frames, width) normalised
    alignment: StateAlignment
    trusted: NDArray[np.bool_]  # (frames,)
    first_fold: int


@dataclass(frozen=True, eq=False)
class Witness:
    """The statistics of Gaussians that share one full covariance, kept by fold.

    One extra fold, which is never left out, holds the statistics of a saved model.
    """

    counts: Matrix  # (folds + 1, pdfs) steps
    sums: Matrix  # (folds + 1, pdfs, dimensions)
    products: Matrix  # (folds + 1, dimensions, dimensions)

    @classmethod
    def fit(
        cls, utterances: Iterable[WitnessExample], config: ModelConfig, saved: "Witness | None"
    ) -> Self:
        layout = WitnessLayout.of(config)
        width = config.projection.shape[1] * (3 if config.adds_deltas else 1)
        counts = np.zeros((FOLDS + 1, layout.num_pdfs))
        sums, products = np.zeros((*counts.shape, width)), np.zeros((FOLDS + 1, width, width))
        for features, alignment, trusted, first_fold in utterances:
            observed = _observations(features, config, layout.pool)
            middles = slice(layout.pool // 2, len(observed) * layout.pool, layout.pool)
            targets = np.where(trusted, _targets(alignment, config, layout), NO_TARGET)[middles]
            folds = layout.folds(first_fold, np.arange(len(observed)))
            for fold in np.unique(folds[targets != NO_TARGET]):
                used = (folds == fold) & (targets != NO_TARGET)
                pdfs, rows = targets[used], observed[used].astype(np.float64)
                starts = np.flatnonzero(np.diff(pdfs, prepend=NO_TARGET))
                counts[fold] += np.bincount(pdfs, minlength=layout.num_pdfs)
                np.add.at(sums[fold], pdfs[starts], np.add.reduceat(rows, starts))
                products[fold] += rows.T @ rows
        if saved is not None and saved.sums.shape == sums.shape:
            weight = _SAVED_SECONDS / max(saved.counts.sum() * layout.step_seconds, _SAVED_SECONDS)
            for total, old in zip((counts, sums, products), saved.arrays().values(), strict=True):
                total[FOLDS] = weight * old.sum(axis=0)
        return cls(*(total.astype(np.float32) for total in (counts, sums, products)))

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def scorer(self, features: Matrix, config: ModelConfig, first_fold: int | None) -> StepScores:
        """Return an utterance's scorer. `first_fold` is None unless it may be training data."""
        layout = WitnessLayout.of(config)
        observed = _observations(features, config, layout.pool)

        def score(steps: Integers) -> Matrix:
            folds = np.full(len(steps), FOLDS)
            if first_fold is not None:
                folds = layout.folds(first_fold, steps)
            scores = np.empty((len(steps), layout.num_pdfs), np.float32)
            for fold in np.unique(folds):
                weights, offsets = self._discriminants[fold]
                scores[folds == fold] = observed[steps[folds == fold]] @ weights + offsets
            return scores

        return score

    @cached_property
    def _discriminants(self) -> list[tuple[Matrix, Matrix]]:
        """The weights and offsets of the pdfs' linear scores: without each fold, then with all."""
        found = []
        for fold in range(FOLDS + 1):
            kept = (np.arange(FOLDS + 1) != fold) | (fold == FOLDS)
            counts, sums, products = (
                part[kept].sum(axis=0, dtype=np.float64) for part in self.arrays().values()
            )
            total = max(counts.sum(), 1.0)
            centre = sums.sum(axis=0) / total
            spread = np.diag(products) / total - centre**2
            within = (products - sums.T @ (sums / np.maximum(counts, 1)[:, None])) / total
            within += np.diag(0.01 * spread + 1e-5)
            means = (sums + _PRIOR_STEPS * centre) / (counts[:, None] + _PRIOR_STEPS)
            weights = np.linalg.solve(within, (means - centre).T)
            offsets = -((means + centre).T * weights).sum(axis=0) / 2
            found.append((weights.astype(np.float32), offsets.astype(np.float32)))
        return found


def model_scorer(scores: Callable[[range], Iterable[Matrix]], pdf_map: PdfMap) -> StepScores:
    """Score steps with the acoustic model's own frame `scores`, for a model without a witness."""
    layout, unknown = WitnessLayout.of(pdf_map.config), pdf_map.tree.unknown
    phones = np.unique(layout.groups[:-1], return_index=True)[1]
    columns = pdf_map.pdfs(unknown, phones, unknown)  # (groups, the model's states)
    parts = [
        columns[:, part] if len(part) else columns
        for part in np.array_split(np.arange(columns.shape[1]), layout.states)
    ]

    def score(steps: Integers) -> Matrix:
        pieces = [
            np.stack([rows[:, part].max(axis=2) for part in parts], axis=2)
            for run in np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1)
            for rows in scores(range(run[0] * layout.pool, (run[-1] + 1) * layout.pool))
        ]
        pooled = np.concatenate(pieces).reshape(len(steps), layout.pool, layout.num_pdfs)
        return np.asarray(pooled.mean(axis=1))

    return score


def base_scorer(
    network: BaseNetwork, features: Matrix, config: ModelConfig, frame_scores: Matrix | None
) -> StepScores:
    """Score steps with the base model's network, the outside witness that never heard them.

    Its `frame_scores` are used if they are at hand.
    """
    layout = WitnessLayout.of(config)
    assert layout.pool == STRIDE, "the base model has the default front end"

    def compute(steps: Integers) -> Matrix:
        runs = np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1)
        parts = [network.logits(features[None], run[0] * STRIDE + 1, len(run))[0] for run in runs]
        return np.concatenate(parts)

    def score(steps: Integers) -> Matrix:
        rows = compute(steps) if frame_scores is None else frame_scores[steps * STRIDE + 1]
        states = np.moveaxis(rows.reshape(len(steps), layout.num_pdfs, -1), 2, 0)
        return np.asarray(reduce(np.maximum, states))  # ten times as fast as max over that axis

    return score


def with_support(
    alignment: StateAlignment, config: ModelConfig, witnesses: Sequence[StepScores]
) -> StateAlignment:
    """Give each phone its window's mean support. It is NaN where there is nothing to test."""
    layout, phones = WitnessLayout.of(config), alignment.phones
    boundaries = config.clock.samples_to_frames(alignment.boundaries) // layout.pool  # steps
    is_spoken = _spoken(alignment, config)
    is_garbage = ~is_spoken & (phones != config.silence)
    is_filler = is_garbage & (alignment.words == NO_WORD) & np.any(alignment.words != NO_WORD)
    follows_pause = np.append(True, ~is_spoken[:-1]) | (np.diff(alignment.words, prepend=0) != 0)
    half = round(_LONGEST_SECONDS / layout.step_seconds / 2)
    pause = None if config.silence is None else int(layout.pdfs(np.array([config.silence]))[0, 0])
    support = np.full(len(phones), np.nan, np.float32)
    for window in windows(alignment, config):
        bounds = boundaries[window.start : window.stop + 1]
        steps = np.arange(bounds[0], bounds[-1])
        owners = np.repeat(np.arange(window.start, window.stop), np.diff(bounds))
        is_near_boundary = (
            np.minimum(steps - boundaries[owners], boundaries[owners + 1] - steps) <= half
        )
        steps = steps[is_near_boundary & ~is_garbage[owners]]
        spoken = window.start + np.flatnonzero(is_spoken[window])
        if len(steps):
            pdfs = layout.pdfs(phones[spoken])
            pauses = follows_pause[spoken]
            found = np.mean([_support(score(steps), pdfs, pauses, pause) for score in witnesses])
            # The filler took the sound that the text fits worst, which flatters a wrong text too.
            gain = _FILLER_GAIN * is_filler[owners].mean()
            support[window] = (found - gain) / (1 - gain)
    support[np.flatnonzero(alignment.pinned)] = np.nan
    return replace(alignment, support=support)


def windows(alignment: StateAlignment, config: ModelConfig) -> list[slice]:
    """Return the runs of phones that are tested together. They tile the utterance."""
    spoken = np.flatnonzero(_spoken(alignment, config))
    count = max(round(len(spoken) / _WINDOW_PHONES), 1)
    cuts = spoken[np.arange(1, count) * len(spoken) // count].tolist()
    return [slice(*bounds) for bounds in pairwise([0, *cuts, len(alignment.phones)])]


def tested_windows(
    alignment: StateAlignment, config: ModelConfig
) -> Iterator[tuple[slice, float, int]]:
    """Yield each window that has a support, with that support and its number of spoken phones."""
    if not len(alignment.support):
        return
    counted = _spoken(alignment, config) & np.isfinite(alignment.support)
    for window in windows(alignment, config):
        supports = alignment.support[window][counted[window]]
        if len(supports):
            yield window, float(supports[0]), len(supports)


def _support(
    scores: Matrix, pdfs: Integers, follows_pause: NDArray[np.bool_], pause: int | None
) -> float:
    """Compute the support of phones with these (phones, states) pdfs.

    The pdf `pause` is optional before each phone that is marked in `follows_pause`.
    """
    from retrellis.hmm.viterbi import chain_score, loop_score  # late: merging needs no numba

    size, states = pdfs.shape
    if pause is None:
        pause, scores = scores.shape[1], np.pad(scores, ((0, 0), (0, states)), constant_values=-1e9)
    scores[:, pause : pause + states] = scores[:, pause, None]

    def score_of(order: Integers) -> float:
        chain = np.full((size + 1, states + 1), NO_TARGET)
        chain[:-1, 1:] = pdfs[order]
        chain[np.flatnonzero(follows_pause[order]), 0] = chain[0, 0] = chain[-1, 0] = pause
        return chain_score(scores, chain[chain != NO_TARGET], pause)

    forwards = np.arange(size)
    shifts = sorted({number * size // _DECOYS for number in range(_DECOYS)})
    decoys = [(shift - 1 - forwards) % size for shift in shifts] if size else []
    decoys = [order for order in decoys if not np.array_equal(pdfs[order], pdfs)]
    if not decoys:
        return np.nan
    right = score_of(forwards)
    if not np.isfinite(right):  # nobody speaks that fast
        return 0.0
    chance = sum(map(score_of, decoys)) / len(decoys)
    free = max(loop_score(scores, states), right)
    return max((right - chance) / max(free - chance, 1e-6), -1.0)


def _spoken(alignment: StateAlignment, config: ModelConfig) -> NDArray[np.bool_]:
    phones = alignment.phones
    return np.asarray(
        (phones != config.silence) & (phones != config.garbage) & (phones < len(config.phoneset))
    )


def _targets(alignment: StateAlignment, config: ModelConfig, layout: WitnessLayout) -> Integers:
    """Return each frame's pdf. Silence has a single pdf, since its states have no order."""
    pdfs, count = layout.pdfs(alignment.phones), alignment.states_per_phone
    if count >= layout.states:
        pdfs = pdfs[:, np.arange(count) * layout.states // count]
    is_silence = alignment.phones == config.silence
    pdfs[is_silence] = pdfs[is_silence, :1]
    pdfs[~is_silence & ~_spoken(alignment, config)] = NO_TARGET
    return alignment.by_frame(pdfs, config.clock)


def _observations(features: Matrix, config: ModelConfig, pool: int) -> Matrix:
    """Project the features, pool them into steps and append deltas, as (steps, dimensions)."""
    count = len(features) // pool
    observed = features[: count * pool] @ config.projection
    observed = observed.reshape(count, pool, observed.shape[1]).mean(axis=1)
    if not config.adds_deltas or not count:
        return np.asarray(observed)
    return add_deltas(
        observed[np.clip(np.arange(-DELTA_CONTEXT, count + DELTA_CONTEXT), 0, count - 1)]
    )


def first_fold(id: str) -> int:
    """Choose the witness's fold for the start of an utterance."""
    return int(id_hash(id, "fold") * FOLDS)
