"""ICSI's ilab: run-length coded frame labels.

After the header, each utterance is its number, its runs (a count of 1, 2 or 4 bytes, then a
label) and a zero byte. An index of byte positions and frame counts may follow. All is big-endian.
"""

import os
import re
import struct
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from retrellis.arrays import Integers
from retrellis.errors import FormatError, RetrellisError
from retrellis.formats.batch import MAX_U32, LabelBatch, Runs, offsets_of, spread
from retrellis.formats.label_settings import LabelSettings

_HEADER = struct.Struct(">4s6I")
_MAGIC = b"ILAB"
_VERSION = 19990304
_NUMBER_BYTES = 4
_MAX_COUNT = 2**30 - 1
_READ_BYTES = 2**16
_UTTERANCES_PER_WRITE = 512


@dataclass(frozen=True)
class _IlabHeader:
    data_start: int  # bytes
    data_end: int  # where the index starts, if there is one
    indexed: bool
    label_bytes: int
    num_utterances: int
    num_frames: int


def read_ilab(path: Path) -> Iterator[Runs]:
    for batch in _read_batches(path):
        yield from batch.utterances()


def _read_batches(path: Path, *, use_index: bool = True) -> Iterator[LabelBatch]:
    """Yield every utterance, checked against the header and, with `use_index`, the index."""
    with Path(path).open("rb") as stream:
        header = _read_header(stream, path, use_index)
        offset, num_utterances, num_frames = header.data_start, 0, 0
        wanted = _READ_BYTES
        while offset < header.data_end:
            stream.seek(offset)
            data = stream.read(min(wanted, header.data_end - offset))
            stops = _find_stops(data, header.label_bytes)
            if not len(stops):
                if len(data) < wanted:
                    problem = f"utterance {num_utterances} has no end; the file is cut or damaged"
                    raise FormatError(path, f"byte {offset + len(data)}", problem)
                wanted *= 2
                continue
            batch, starts, numbers = _decode(data, stops, header.label_bytes)
            starts += offset
            _check_utterances(path, header, batch, starts, numbers, num_utterances)
            if header.indexed and use_index:
                _check_index(stream, path, header, batch, starts, num_utterances)
            offset += int(stops[-1]) + 1
            num_utterances += len(batch)
            num_frames += int(batch.frame_offsets[-1])
            if num_frames > header.num_frames or offset == header.data_end:
                _check_totals(path, header, offset, num_utterances, num_frames)
            yield batch
        _check_totals(path, header, offset, num_utterances, num_frames)


def _read_header(stream: BinaryIO, path: Path, use_index: bool) -> _IlabHeader:
    size = os.fstat(stream.fileno()).st_size
    data = stream.read(_HEADER.size)
    if not _MAGIC.startswith(data[:4]):
        raise FormatError(path, "byte 0", "this is not an ilab file: it does not start with ILAB")
    if len(data) < _HEADER.size:
        raise FormatError(path, f"byte {size}", "the file ends inside the ilab header")
    _, version, start, index, bits, num_utterances, num_frames = _HEADER.unpack(data)
    if version != _VERSION:
        raise FormatError(path, "byte 4", f"the ilab version is {version}, not {_VERSION}")
    if not _HEADER.size <= start <= size:
        raise FormatError(path, "byte 8", f"the data cannot start at byte {start} of {size}")
    if index and not start <= index <= size:
        problem = f"the index cannot start at byte {index} of {size}; the file is cut or damaged"
        raise FormatError(path, "byte 12", problem)
    if not 1 <= bits // 8 <= 4:
        raise FormatError(path, "byte 16", f"labels have 8, 16, 24 or 32 bits, not {bits}")
    end = index or size
    if num_utterances * (_NUMBER_BYTES + 1) > end - start:
        problem = f"{num_utterances} utterances cannot fit in {end - start} bytes"
        raise FormatError(path, "byte 20", f"{problem}; the file is cut or damaged")
    if index and use_index and size != index + 8 * num_utterances:
        problem = f"the index should end the file at byte {index + 8 * num_utterances}"
        raise FormatError(path, f"byte {size}", f"{problem}; the file is cut or damaged")
    return _IlabHeader(start, end, index != 0, bits // 8, num_utterances, num_frames)


def _stop_sizes(label_bytes: int) -> list[int]:
    """List by first byte the size of a run, or of an utterance's end and the next one's number."""
    return [1 + _NUMBER_BYTES] + [n + label_bytes for n in [1] * 127 + [2] * 64 + [4] * 64]


def _find_stops(data: bytes, label_bytes: int) -> Integers:
    """Find the *stops*: runs with long counts and closing zeros, up to the last closing zero.

    Nearly all runs have one-byte counts. A regular expression steps over those at C's speed.
    """
    skip_short_runs = re.compile(rb"(?:[\x01-\x7f]%s)*+" % (b"." * label_bytes), re.DOTALL).match
    sizes = _stop_sizes(label_bytes)
    stops = []
    at, size = _NUMBER_BYTES, len(data)
    while (short_runs := skip_short_runs(data, at)) and (at := short_runs.end()) < size:
        stops.append(at)
        at += sizes[data[at]]
    while stops and data[stops[-1]]:
        stops.pop()
    return np.array(stops, np.int64)


def _gather(data: NDArray[np.uint8], positions: Integers, size: int) -> Integers:
    """Read the big-endian numbers of `size` bytes at these positions."""
    values = data[positions].astype(np.int64)
    for byte in range(1, size):
        values = values << 8 | data[positions + byte]
    return values


def _decode(
    data: bytes, stops: Integers, label_bytes: int
) -> tuple[LabelBatch, Integers, Integers]:
    """Decode the whole utterances in `data`, with each one's first byte and stated number."""
    array = np.frombuffer(data, np.uint8)
    leads = array[stops]
    is_end = leads == 0
    after_stops = stops + np.array(_stop_sizes(label_bytes))[leads]
    stretch_starts = np.concatenate(([_NUMBER_BYTES], after_stops[:-1]))
    # A stretch is short runs and then a stop, which is one more run unless it closes the utterance.
    stretch_runs = (stops - stretch_starts) // (1 + label_bytes) + ~is_end
    stretch_offsets = offsets_of(stretch_runs)
    positions = spread(stretch_starts, stretch_runs, 1 + label_bytes)
    lengths = _gather(array, positions, 1)
    for size, has_size in ((2, leads >> 6 == 2), (4, leads >> 6 == 3)):
        runs = stretch_offsets[1:][has_size] - 1
        lengths[runs] = _gather(array, positions[runs], size) & ((1 << 8 * size - 2) - 1)
        positions[runs] += size - 1
    labels = _gather(array[1:], positions, label_bytes)
    run_offsets = np.concatenate(([0], stretch_offsets[1:][is_end]))
    starts = np.concatenate(([0], stops[is_end][:-1] + 1))
    numbers = _gather(array, starts, _NUMBER_BYTES)
    return LabelBatch(labels[:, None], lengths, run_offsets), starts, numbers


def _check_utterances(
    path: Path,
    header: _IlabHeader,
    batch: LabelBatch,
    starts: Integers,
    numbers: Integers,
    first: int,
) -> None:
    wrong = np.flatnonzero(numbers != np.arange(first, first + len(batch)))
    if len(wrong):
        at = wrong[0]
        problem = f"utterance {first + at} should start here, but the number is {numbers[at]}"
    elif first + len(batch) > header.num_utterances:
        at = header.num_utterances - first
        problem = f"there are more utterances than the header's {header.num_utterances}"
    elif not batch.lengths.all():
        at = batch.utterance_of(int(batch.lengths.argmin()))
        problem = f"utterance {first + at} has a run of no frames"
    else:
        return
    raise FormatError(path, f"byte {starts[at]}", problem)


def _check_index(
    stream: BinaryIO,
    path: Path,
    header: _IlabHeader,
    batch: LabelBatch,
    starts: Integers,
    first: int,
) -> None:
    for half, (what, actual) in enumerate((("position", starts), ("length", batch.num_frames))):
        offset = header.data_end + 4 * (half * header.num_utterances + first)
        stream.seek(offset)
        stated = np.frombuffer(stream.read(4 * len(batch)), ">u4")
        if np.any(stated != actual):
            at = int(np.argmax(stated != actual))
            problem = f"the {what} of utterance {first + at} is {actual[at]}"
            raise FormatError(
                path, f"byte {offset + 4 * at}", f"{problem}, but the index says {stated[at]}"
            )


def _check_totals(
    path: Path, header: _IlabHeader, offset: int, utterances: int, frames: int
) -> None:
    if (utterances, frames) != (header.num_utterances, header.num_frames):
        raise FormatError(
            path,
            f"byte {offset}",
            f"{utterances} utterances and {frames} frames end here, but the header says "
            f"{header.num_utterances} and {header.num_frames}; the file is cut or damaged",
        )


class IlabWriter:
    """Writes to a seekable stream. The file is complete when the `with` block ends.

    With `join`, neighbouring runs of one label merge as in ICSI's tools, losing a phone said twice.
    """

    def __init__(
        self, stream: BinaryIO, max_label: int, *, indexed: bool = True, join: bool = True
    ) -> None:
        if not 0 <= max_label <= MAX_U32:
            raise RetrellisError(f"an ilab file holds labels 0 to {MAX_U32}, not {max_label}")
        self._stream = stream
        self._max_label = max_label
        self._label_bytes = max(1, (int(max_label).bit_length() + 7) // 8)
        self._indexed = indexed
        self._join = join
        self._origin = stream.tell()
        self._size = _HEADER.size  # bytes so far
        self._num_utterances = 0
        self._num_frames = 0
        self._positions = bytearray()  # the two halves of the index
        self._lengths = bytearray()
        self._waiting: list[Runs] = []
        stream.write(bytes(_HEADER.size))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is not None:
            return
        self._flush()
        if self._indexed:
            self._stream.write(self._positions + self._lengths)
        end = self._stream.tell()
        self._stream.seek(self._origin)
        index = self._size if self._indexed else 0
        counts = 8 * self._label_bytes, self._num_utterances, self._num_frames
        self._stream.write(_HEADER.pack(_MAGIC, _VERSION, _HEADER.size, index, *counts))
        self._stream.seek(end)

    def write(self, runs: Runs) -> None:
        """Add an utterance. They are coded in groups, so a refusal may come a little later."""
        self._waiting.append(Runs(runs.labels.copy(), runs.lengths.copy()))
        if len(self._waiting) == _UTTERANCES_PER_WRITE:
            self._flush()

    def write_batch(self, batch: LabelBatch) -> None:
        self._flush()
        batch.check_storable("ilab", self._num_utterances, self._max_label)
        batch = batch.joined() if self._join else batch
        data, starts = _encode(batch, self._num_utterances, self._label_bytes)
        self._positions += (self._size + starts).astype(">u4").tobytes()
        self._lengths += batch.num_frames.astype(">u4").tobytes()
        self._size += len(data)
        self._num_utterances += len(batch)
        self._num_frames += int(batch.frame_offsets[-1])
        if max(self._size, self._num_frames) > MAX_U32:
            raise RetrellisError(f"an ilab file holds at most {MAX_U32} frames and as many bytes")
        self._stream.write(data)

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            self.write_batch(LabelBatch.from_runs(waiting))


def _scatter(data: NDArray[np.uint8], positions: Integers, values: Integers, size: int) -> None:
    """Write the values as big-endian numbers of `size` bytes at these positions."""
    for byte in range(size):
        data[positions + byte] = values >> 8 * (size - 1 - byte) & 0xFF


def _encode(batch: LabelBatch, first_number: int, label_bytes: int) -> tuple[bytes, Integers]:
    """Return the utterances' bytes, and where each utterance starts in them."""
    labels, lengths = batch.single_column(), batch.lengths
    if lengths.max(initial=0) > _MAX_COUNT:
        raise RetrellisError(f"an ilab file cannot hold a run of {lengths.max()} frames")
    count_bytes = 1 + (lengths >= 2**7) + 2 * (lengths >= 2**14)
    run_bytes = offsets_of(count_bytes + label_bytes)
    overheads = np.arange(len(batch) + 1) * (_NUMBER_BYTES + 1)
    starts = run_bytes[batch.run_offsets] + overheads
    positions = run_bytes[:-1] + np.repeat(overheads[:-1] + _NUMBER_BYTES, batch.num_runs)
    data = np.zeros(starts[-1], np.uint8)
    _scatter(data, starts[:-1], first_number + np.arange(len(batch)), _NUMBER_BYTES)
    for size, mark in ((1, 0), (2, 0x8000), (4, 0xC000_0000)):
        has_size = count_bytes == size
        _scatter(data, positions[has_size], lengths[has_size] + mark, size)
    _scatter(data, positions + count_bytes, labels, label_bytes)
    return data.tobytes(), starts[:-1]


def from_ilab(path: Path, settings: LabelSettings) -> Iterator[LabelBatch]:
    return _read_batches(path, use_index=settings.indexed)


def to_ilab(stream: BinaryIO, batches: Iterable[LabelBatch], settings: LabelSettings) -> None:
    """Write with the narrowest labels that hold the largest one, which is known only at the end."""
    with tempfile.SpooledTemporaryFile(2**24) as waiting:
        max_label = num_batches = num_utterances = 0
        for batch in batches:
            batch.check_storable("ilab", num_utterances, MAX_U32)
            max_label = max(max_label, int(batch.single_column().max(initial=0)))
            for array in (batch.labels, batch.lengths, batch.run_offsets):
                np.save(waiting, array)
            num_batches += 1
            num_utterances += len(batch)
        waiting.seek(0)
        with IlabWriter(stream, max_label, indexed=settings.indexed) as writer:
            for _ in range(num_batches):
                writer.write_batch(LabelBatch(np.load(waiting), np.load(waiting), np.load(waiting)))
