"""An utterance's alignment: what one iteration passes to the next."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from retrellis.formats.runs import Runs
from retrellis.hmm.phone_graph import NO_WORD
from retrellis.timebase import Clock


@dataclass(frozen=True, eq=False)
class Alignment:
    """Phones that tile the utterance. Each has at least one frame; a state may have none."""

    phones: NDArray[np.int64]  # (phones,) indices into the phoneset
    words: NDArray[np.int64]  # (phones,) position in the transcript, or NO_WORD
    state_edges: NDArray[np.int64]  # (phones * states per phone + 1,) samples, from 0 to the end
    confidence: NDArray[np.float32]  # (phones,) from 0 to 1

    @classmethod
    def from_runs(cls, runs: Runs, clock: Clock) -> Self:
        edges = clock.frames_to_samples(np.concatenate(([0], np.cumsum(runs.lengths))))
        size = len(runs.labels)
        return cls(runs.labels, np.full(size, NO_WORD), edges, np.ones(size, np.float32))

    @property
    def states_per_phone(self) -> int:
        return len(self.state_edges[1:]) // len(self.phones)

    @property
    def edges(self) -> NDArray[np.int64]:
        """(phones + 1,) samples"""
        return self.state_edges[:: self.states_per_phone]

    def runs(self, clock: Clock) -> Runs:
        return Runs(self.phones, np.diff(clock.samples_to_frames(self.edges)))

    def frame_classes(self, classes: NDArray[np.int64], clock: Clock) -> NDArray[np.int64]:
        """Each frame's entry of `classes` (phoneset, states). With another number of states than
        the alignment has, each phone is shared equally among them.
        """
        size = classes.shape[1]
        edges = self.state_edges
        if size != self.states_per_phone:
            edges = spread_states(self.edges, np.ones((len(self.phones), size)))
        return np.repeat(classes[self.phones].ravel(), np.diff(clock.samples_to_frames(edges)))


def spread_states(edges: NDArray[np.int64], durations: NDArray[np.float64]) -> NDArray[np.int64]:
    """State edges that divide each phone in the proportions of `durations` (phones, states)."""
    passed = (np.cumsum(durations, axis=1) - durations) / durations.sum(axis=1, keepdims=True)
    starts = edges[:-1, None] + np.rint(np.diff(edges)[:, None] * passed).astype(np.int64)
    return np.append(starts.ravel(), edges[-1])


def pack_alignments(alignments: Mapping[str, Alignment]) -> bytes:
    """One block's alignments, by utterance id, as safetensors: each field end to end."""
    arrays: dict[str, Any] = {"ids": np.frombuffer(json.dumps(list(alignments)).encode(), np.uint8)}
    for field in fields(Alignment):
        parts = [getattr(alignment, field.name) for alignment in alignments.values()]
        arrays[field.name] = np.concatenate(parts) if parts else np.zeros(0)
        arrays[f"{field.name}_ends"] = np.cumsum([len(part) for part in parts], dtype=np.int64)
    return safetensors.numpy.save(arrays)


def unpack_alignments(data: bytes) -> dict[str, Alignment]:
    arrays = safetensors.numpy.load(data)
    split = [np.split(arrays[f.name], arrays[f"{f.name}_ends"]) for f in fields(Alignment)]
    ids = json.loads(arrays["ids"].tobytes())
    return {id: Alignment(*(parts[at] for parts in split)) for at, id in enumerate(ids)}
