"""Frame labels in the formats that count time: TextGrid, CTM, HTK, TIMIT and SPRAAK."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from retrellis.errors import FormatError, RetrellisError
from retrellis.formats.batch import LabelBatch, in_batches, offsets_of
from retrellis.formats.ctm import format_ctm, read_ctm
from retrellis.formats.framing import intervals_to_runs, runs_to_intervals
from retrellis.formats.htk import format_htk, format_mlf, plain_phones, read_htk, read_mlf
from retrellis.formats.intervals import Interval
from retrellis.formats.label_settings import LabelSettings
from retrellis.formats.praat_time import read_as_played
from retrellis.formats.spraak.segmentation import format_seg, read_seg
from retrellis.formats.textgrid import TextGrid, Tier, format_textgrid
from retrellis.formats.timit import format_phn, read_phn

Timed = Iterable[tuple[str, Sequence[Interval]]]  # each utterance's id and intervals

_PHONE_TIER = "phones"


def _batches(
    path: Path, timed: Timed, settings: LabelSettings, *, open_ended: bool = False
) -> Iterator[LabelBatch]:
    framed = ((id, intervals_to_runs(intervals, settings, path, id)) for id, intervals in timed)
    return in_batches(framed, open_ended=open_ended)


def _timed(batches: Iterable[LabelBatch], settings: LabelSettings) -> Timed:
    for batch in batches:
        for id, runs in batch.named_utterances():
            yield id, runs_to_intervals(runs, settings)


def from_textgrid(path: Path, settings: LabelSettings) -> Iterator[LabelBatch]:
    grid = read_as_played(path, str(path.with_suffix("")), settings.praat_clocks, settings.symbols)
    intervals = list(_choose_tier(grid, settings.tier, path).intervals)
    reached = intervals[-1].end if intervals else 0.0
    if reached < grid.end:
        intervals.append(Interval(reached, grid.end, ""))
    return _batches(path, [(path.stem, intervals)], settings)


def _choose_tier(grid: TextGrid, name: str | None, path: Path) -> Tier:
    tiers = [tier for tier in grid.tiers if not tier.is_points]
    if name is not None:
        chosen = [tier for tier in tiers if tier.name == name]
    else:  # aligners call it `phones` or `phone`, after `speaker - ` where there are speakers
        names = (_PHONE_TIER, "phone")
        chosen = [t for t in tiers if t.name.lower().rpartition(" - ")[2] in names] or tiers
    if len(chosen) != 1:
        found = ", ".join(repr(tier.name) for tier in tiers) or "none"
        wanted = "holds the phones" if name is None else f"is called {name!r}"
        problem = f"cannot tell which one interval tier {wanted}; there are: {found}"
        advice = "Say which tier to use (the labels_tier setting, or labcat's -tier)"
        raise FormatError(path, None, f"{problem}. {advice}")
    return chosen[0]


def to_textgrid(stream: BinaryIO, batches: Iterable[LabelBatch], settings: LabelSettings) -> None:
    for id, intervals in _timed(batches, settings):
        _require_frames(id, intervals, "a TextGrid")
        grid = TextGrid(0, intervals[-1].end, [Tier(settings.tier or _PHONE_TIER, intervals)])
        stream.write(format_textgrid(grid).encode())


def from_ctm(path: Path, settings: LabelSettings) -> Iterator[LabelBatch]:
    return _batches(path, read_ctm(path), settings, open_ended=True)


def to_ctm(stream: BinaryIO, batches: Iterable[LabelBatch], settings: LabelSettings) -> None:
    for id, intervals in _timed(batches, settings):
        _require_frames(id, intervals, "a CTM file")
        stream.write(format_ctm(id, intervals).encode())


def from_htk(path: Path, settings: LabelSettings) -> Iterator[LabelBatch]:
    return _batches(path, [(path.stem, plain_phones(read_htk(path), settings.symbols))], settings)


def to_htk(stream: BinaryIO, batches: Iterable[LabelBatch], settings: LabelSettings) -> None:
    for _, intervals in _timed(batches, settings):
        stream.write(format_htk(intervals).encode())


def from_mlf(path: Path, settings: LabelSettings) -> Iterator[LabelBatch]:
    timed = ((id, plain_phones(labels, settings.symbols)) for id, labels in read_mlf(path))
    return _batches(path, timed, settings)


def to_mlf(stream: BinaryIO, batches: Iterable[LabelBatch], settings: LabelSettings) -> None:
    for text in format_mlf(_timed(batches, settings)):
        stream.write(text.encode())


def from_phn(path: Path, settings: LabelSettings) -> Iterator[LabelBatch]:
    return _batches(path, [(path.stem, read_phn(path, settings.sample_rate))], settings)


def to_phn(stream: BinaryIO, batches: Iterable[LabelBatch], settings: LabelSettings) -> None:
    for _, intervals in _timed(batches, settings):
        stream.write(format_phn(intervals, settings.sample_rate).encode())


def from_seg(path: Path, settings: LabelSettings) -> Iterator[LabelBatch]:
    return _batches(path, read_seg(path, settings), settings)


def to_seg(stream: BinaryIO, batches: Iterable[LabelBatch], settings: LabelSettings) -> None:
    shift = float(settings.clock.frames_to_seconds(1))
    stream.writelines(part.encode() for part in format_seg(_segments(batches, settings), shift))


def _segments(
    batches: Iterable[LabelBatch], settings: LabelSettings
) -> Iterator[tuple[str, list[tuple[str, int, int]]]]:
    for batch in batches:
        for id, runs in batch.named_utterances():
            if id.split() != [id]:  # it would not read back as itself
                problem = f"the id {id!r} holds white space, which a .seg file cannot"
                raise RetrellisError(f"{problem}; rename it, or choose another format")
            symbols = map(settings.symbols.symbol, runs.labels.tolist())
            starts = offsets_of(runs.lengths)[:-1].tolist()
            segments = list(zip(symbols, starts, runs.lengths.tolist(), strict=True))
            _require_frames(id, segments, "a .seg file")
            yield id, segments


def _require_frames(id: str, stretches: Sequence[object], holder: str) -> None:
    if not stretches:
        raise RetrellisError(f"utterance {id} has no frames, which {holder} cannot hold")
