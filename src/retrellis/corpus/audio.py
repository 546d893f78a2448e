"""Probing recordings, and reading spans of them as mono samples at the model's rate."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from retrellis.corpus.commands import digest_output, is_unchanged, run_command
from retrellis.corpus.decoding import (
    UNKNOWN_LENGTH,
    AudioError,
    LibsndfileSound,
    Piece,
    Sound,
    open_bytes,
    open_sound,
)
from retrellis.corpus.utterance import AudioSpan
from retrellis.errors import RetrellisError
from retrellis.files import digest_file
from retrellis.formats.audio_truncation import sign_of_truncation
from retrellis.formats.praat_time import PraatClock, clock_of_mp3

# Where several files have one name, the earliest group is preferred. The content picks the decoder.
_SUFFIX_GROUPS = (
    ".wav .wave .bwf .rf64 .w64 .flac .mp3 .ogg .oga .opus .sph .nist .aif .aiff .aifc .au .caf",
    ".m4a .m4b .aac .wma .mka .weba .amr .awb .3ga .ac3 .eac3 .dts .mp2 .mpga .spx .shn .wv1 .wv2 "
    ".wv .ape .tta .tak .mpc .dss .nsp .voc .ra",
    ".mp4 .m4v .mov .mkv .webm .avi .wmv .asf .flv .3gp .3g2 .mpg .mpeg .vob .ts .mts .m2ts .ogv "
    ".mxf .dv .rm",
)
SUFFIXES = {suffix: rank for rank, group in enumerate(_SUFFIX_GROUPS) for suffix in group.split()}

_FIRST_SAMPLES = 8192  # if these are not all 0, the rest of a recording need not be read
_KEPT_PIECES = 16  # 87 s at 48 kHz, for spans that overlap
# The energy of the channels' sum over the sum of their energies is 1 if they are unrelated.
_CANCELLING_RATIO = 0.5


class AudioInfo(NamedTuple):
    digest: str
    sample_rate: int
    num_samples: int
    num_channels: int
    default_channel: int | None  # the loudest, if the channels cancel in their mean
    is_silent: bool  # every sample is 0
    praat_clock: PraatClock | None = None  # of an MP3 file

    @property
    def duration(self) -> float:
        return self.num_samples / self.sample_rate

    @classmethod
    def from_json(cls, fields: Any) -> "AudioInfo":
        """Restore what a FileCache has turned into lists."""
        *others, clock = fields
        return cls(*others)._replace(praat_clock=clock and PraatClock(*clock))


def probe(path: str, command: str | None = None) -> AudioInfo:
    """Find what a recording holds, and raise AudioError unless it reaches its end."""
    data = None if command is None else run_command(command)
    with open_bytes(path, data) as stream:
        if sign := sign_of_truncation(stream, is_piped=data is not None):
            raise AudioError(f"it is truncated: {sign}")
    with open_sound(path, data) as (sound, mp3):
        try:
            num_samples, default_channel, is_silent = _survey(sound)
        except soundfile.LibsndfileError:
            raise AudioError("it is truncated or damaged: its end cannot be read") from None
        if num_samples < sound.frames < UNKNOWN_LENGTH:
            raise AudioError(
                f"it is truncated: {num_samples} of its {sound.frames} samples are here"
            )
        if not num_samples:
            raise AudioError("it holds no sound")
        if command is not None and data is not None:
            digest = digest_output(command, data)
        else:
            digest = digest_file(Path(path))
        clock = clock_of_mp3(mp3) if mp3 and command is None else None
        shape = sound.samplerate, num_samples, sound.channels
        return AudioInfo(digest, *shape, default_channel, is_silent, clock)


def _is_seekable(sound: Sound) -> TypeGuard[LibsndfileSound]:
    return isinstance(sound, LibsndfileSound) and sound.seeks_exactly()


def _survey(sound: Sound) -> tuple[int, int | None, bool]:
    """Count the samples that can be read, find the default channel, and tell if all are 0."""
    num_samples, is_silent = 0, True
    if _is_seekable(sound) and sound.channels == 1 and sound.frames:
        is_silent = not any(piece.any() for piece in sound.pieces(_FIRST_SAMPLES))
        num_samples = sound.seek(0 if is_silent else sound.frames - 1)
    products = np.zeros((sound.channels, sound.channels))
    with np.errstate(all="ignore"):  # samples that are not finite are reported with the features
        for piece in sound.pieces():
            num_samples += len(piece)
            is_silent = is_silent and not piece.any()
            if sound.channels > 1:
                channels = piece.T.astype(np.float64, order="C")
                channels -= channels.mean(axis=1, keepdims=True)
                products += np.einsum("as,bs->ab", channels, channels)
        cancels = products.sum() < _CANCELLING_RATIO * products.trace()
    return num_samples, int(products.diagonal().argmax()) if cancels else None, is_silent


class _ForwardDecoder:
    """A source of spans from one recording that has to be decoded from its start."""

    def __init__(self, path: str, data: bytes | None) -> None:
        self._rest = self._decode(path, data)
        self._kept: deque[tuple[int, Piece]] = deque(maxlen=_KEPT_PIECES)  # with their starts

    @staticmethod
    def _decode(path: str, data: bytes | None) -> Iterator[tuple[int, Piece]]:
        with open_sound(path, data) as (sound, _):
            position = 0
            for piece in sound.pieces():
                yield position, piece
                position += len(piece)

    def has_passed(self, sample: int) -> bool:
        return bool(self._kept) and sample < self._kept[0][0]

    def pieces(self, start: int, stop: int) -> Iterator[Piece]:
        while start < stop:
            for position, piece in self._kept:
                if start < min(stop, position + len(piece)):
                    yield piece[start - position : stop - position]
                    start = position + len(piece)
            if start < stop:
                if (following := next(self._rest, None)) is None:
                    return
                self._kept.append(following)


class AudioReader:
    """A reader of spans. It runs a command, or decodes an MP3, once for spans in a row."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._outputs: dict[str, bytes] = {}
        self._decoders: dict[str, _ForwardDecoder] = {}  # by digest; only the latest is kept
        self._verified: set[str] = set()

    def verify(self, span: AudioSpan) -> None:
        """Raise RetrellisError unless the recording is still what its digest says.

        Unlike an AudioError, that says nothing of the sound, so it must not be cached.
        """
        if span.digest in self._verified:
            return
        if span.command is None:
            is_same = digest_file(Path(span.path)) == span.digest
        else:
            try:
                is_same = is_unchanged(span.command, self._output(span) or b"", span.digest)
            except AudioError as cause:
                raise RetrellisError(f"`{span.command}`: {cause}") from None
        if not is_same:
            raise RetrellisError(f"{span.path or span.command} changed during the run; start again")
        self._verified.add(span.digest)

    def _output(self, span: AudioSpan) -> bytes | None:
        if span.command is not None and span.command not in self._outputs:
            self._outputs = {span.command: run_command(span.command)}
        return self._outputs.get(span.command or "")

    def _pieces(self, span: AudioSpan) -> Iterator[Piece]:
        decoder = self._decoders.get(span.digest)
        if decoder is None or decoder.has_passed(span.start):
            with open_sound(span.path, self._output(span)) as (sound, _):
                if _is_seekable(sound):
                    sound.seek(span.start)
                    yield from sound.pieces(span.stop - span.start)
                    return
            decoder = _ForwardDecoder(span.path, self._output(span))
        self._decoders = {}  # one that fails is not used again
        yield from decoder.pieces(span.start, span.stop)
        self._decoders = {span.digest: decoder}

    def read(self, span: AudioSpan) -> NDArray[np.float32]:
        samples = np.zeros(span.num_samples(self._sample_rate), np.float32)
        resampler = soxr.ResampleStream(span.sample_rate, self._sample_rate, 1)
        unread = span.stop - span.start
        filled = 0
        for piece in self._pieces(span):
            unread -= len(piece)
            mono = piece.mean(axis=1) if span.channel is None else piece[:, span.channel].copy()
            mono = resampler.resample_chunk(mono, last=not unread)[: len(samples) - filled]
            samples[filled : filled + len(mono)] = mono
            filled += len(mono)
        if unread:
            raise AudioError(f"it is truncated: {unread} samples are missing at its end")
        return samples


def resample(samples: NDArray[np.float32], rate: float, new_rate: int) -> NDArray[np.float32]:
    return samples if rate == new_rate else np.asarray(soxr.resample(samples, rate, new_rate))


def is_recording(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def preferred_recordings(paths: Sequence[str]) -> list[str]:
    """Keep the plainest of some files with one name, such as talk.wav before talk.mp4."""
    ranks = [SUFFIXES.get(Path(path).suffix.lower(), len(_SUFFIX_GROUPS)) for path in paths]
    return [path for path, rank in zip(paths, ranks, strict=True) if rank == min(ranks)]
