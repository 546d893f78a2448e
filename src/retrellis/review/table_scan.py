"""One compiled pass over alignments.tsv, which finds its utterances and each sentence's phones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.hmm.kernel import NO_ALLOCATION, kernel

NO_SENTENCE = -1  # of a phone that belongs to no word
_TIER, _LABEL, _SENTENCE = 2, 5, 10  # columns
_TAB, _NEWLINE, _QUOTE, _ZERO, _P = b'\t\n"0p'
_RECENT = 2**12  # hashes that are remembered, so that a sentence lists most phones only once


class TableScan(NamedTuple):
    offsets: NDArray[np.int64]  # (runs + 1,) bytes; a run is the rows of one utterance
    id_stops: NDArray[np.int64]  # (runs,) bytes; where the first cell of each ends
    # These three have an entry for each phone of each sentence.
    runs: NDArray[np.int32]
    sentences: NDArray[np.int32]
    labels: NDArray[np.uint32]  # as `hash_cell` gives them


def scan_table(data: NDArray[np.uint8], start: int) -> TableScan:
    """Scan the rows from a byte on."""
    return TableScan(*_scan(data, start))


@kernel(**NO_ALLOCATION)
def hash_cell(data: NDArray[np.uint8], start: int, stop: int) -> int:
    """Compute the 32-bit FNV-1a hash of some bytes."""
    value = 2166136261
    for at in range(start, stop):
        value = ((value ^ data[at]) * 16777619) & 0xFFFFFFFF
    return value


@kernel()
def _scan(data: NDArray[np.uint8], start: int) -> tuple[Any, ...]:
    offsets, id_stops = [0][:0], [0][:0]
    runs, sentences, labels = [np.int32(0)][:0], [np.int32(0)][:0], [np.uint32(0)][:0]
    recent = np.full((_RECENT, 3), -1)
    stops = np.zeros(_SENTENCE + 1, np.int64)  # of this row's cells
    while start < len(data):
        stop = _split_row(data, start, stops)
        if not offsets or not _are_equal(data, offsets[-1], id_stops[-1], start, stops[0]):
            offsets.append(start)
            id_stops.append(stops[0])
        if stops[_TIER - 1] + 1 < stop and data[stops[_TIER - 1] + 1] == _P:
            run, label = len(offsets) - 1, hash_cell(data, stops[_LABEL - 1] + 1, stops[_LABEL])
            sentence = _read_index(data, stops[_SENTENCE - 1] + 1, stops[_SENTENCE])
            slot = label % _RECENT
            if recent[slot, 0] != run or recent[slot, 1] != sentence or recent[slot, 2] != label:
                recent[slot, 0], recent[slot, 1], recent[slot, 2] = run, sentence, label
                runs.append(np.int32(run))
                sentences.append(np.int32(sentence))
                labels.append(np.uint32(label))
        start = stop + 1
    offsets.append(len(data))
    return (
        np.array(offsets),
        np.array(id_stops),
        np.array(runs),
        np.array(sentences),
        np.array(labels),
    )


@kernel(**NO_ALLOCATION)
def _split_row(data: NDArray[np.uint8], start: int, stops: NDArray[np.int64]) -> int:
    """Note where the first cells of a row end, and return where the row does."""
    at, column, is_quoted = np.uint64(start), 0, False  # an unsigned index is not checked for sign
    while at < len(data):
        byte = data[at]
        if byte <= _QUOTE:
            if byte == _QUOTE:
                is_quoted = not is_quoted
            elif byte == _NEWLINE and not is_quoted:
                break
            elif byte == _TAB and not is_quoted and column < len(stops):
                stops[column] = at
                column += 1
        at += np.uint64(1)
    for missing in range(column, len(stops)):
        stops[missing] = at
    return int(np.int64(at))


@kernel(**NO_ALLOCATION)
def _are_equal(data: NDArray[np.uint8], start: int, stop: int, other: int, other_stop: int) -> bool:
    if stop - start != other_stop - other:
        return False
    differences = 0
    for step in range(stop - start):
        differences += data[start + step] != data[other + step]
    return differences == 0


@kernel(**NO_ALLOCATION)
def _read_index(data: NDArray[np.uint8], start: int, stop: int) -> int:
    if stop <= start:
        return NO_SENTENCE
    number = 0
    for at in range(start, stop):
        number = 10 * number + data[at] - _ZERO
    return number
