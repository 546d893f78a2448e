"""Reading recordings."""

import io
import subprocess
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from retrellis.corpus.truncation import sign_of_truncation
from retrellis.corpus.utterance import AudioSpan
from retrellis.errors import RetrellisError
from retrellis.files import digest_bytes, digest_file

SUFFIXES = {
    *(".wav", ".rf64", ".w64", ".flac", ".mp3", ".ogg", ".oga", ".opus"),
    *(".sph", ".aif", ".aiff", ".au"),
}
UNREADABLE_SUFFIXES = {".m4a", ".mp4", ".aac", ".wma", ".webm", ".amr", ".mov", ".mkv"}

_READ_SAMPLES = 2**18
_KEPT_PIECES = 16  # of _READ_SAMPLES: 87 s at 48 kHz, for spans that overlap
_UNKNOWN_LENGTH = 2**62  # samples; libsndfile gives more where a header does not say
# The energy of the channels' sum over the sum of their energies is 1 if they are unrelated.
_CANCELLING_RATIO = 0.5

_Piece = NDArray[np.float32]  # samples by channels


class AudioError(RetrellisError):
    """A recording cannot be used. The message does not name it."""


class AudioInfo(NamedTuple):
    digest: str
    sample_rate: int
    num_samples: int
    num_channels: int
    default_channel: int | None  # the loudest, if the channels cancel in their mean


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Or soundfile would seek after every read, which garbles the next frames of an MP3."""
        return False

    def seeks_exactly(self) -> bool:
        """In MP3 and Ogg, libsndfile's seeks give wrong samples."""
        is_lossy = self.format == "OGG" or self.subtype.startswith("MPEG")
        return super().seekable() and not is_lossy and self.frames < _UNKNOWN_LENGTH

    def pieces(self, num_samples: int = _UNKNOWN_LENGTH) -> Iterator[_Piece]:
        while len(piece := self.read(min(num_samples, _READ_SAMPLES), "float32", always_2d=True)):
            num_samples -= len(piece)
            yield piece


def probe(path: str, command: str | None = None) -> AudioInfo:
    """What a recording holds, once it has been seen to reach its end."""
    data = None if command is None else _run(command)
    with _open(path, data) as sound:
        with _stream(path, data) as stream:
            if sign := sign_of_truncation(stream, is_piped=data is not None):
                raise AudioError(f"it is truncated: {sign}")
        try:
            num_samples, default_channel = _survey(sound)
        except soundfile.LibsndfileError:
            raise AudioError("it is truncated or damaged: its end cannot be read") from None
        if num_samples < sound.frames < _UNKNOWN_LENGTH:
            raise AudioError(
                f"it is truncated: {num_samples} of its {sound.frames} samples are here"
            )
        if not num_samples:
            raise AudioError("it holds no sound")
        digest = digest_file(Path(path)) if data is None else digest_bytes(data)
        return AudioInfo(digest, sound.samplerate, num_samples, sound.channels, default_channel)


def _survey(sound: _Sound) -> tuple[int, int | None]:
    """The number of samples that can be read, and the default channel."""
    num_samples = 0
    if sound.channels == 1 and sound.frames and sound.seeks_exactly():
        num_samples = sound.seek(sound.frames - 1)
    products = np.zeros((sound.channels, sound.channels))
    with np.errstate(all="ignore"):  # samples that are not finite are reported with the features
        for piece in sound.pieces():
            num_samples += len(piece)
            if sound.channels > 1:
                channels = piece.T.astype(np.float64, order="C")
                channels -= channels.mean(axis=1, keepdims=True)
                products += np.einsum("as,bs->ab", channels, channels)
        cancels = products.sum() < _CANCELLING_RATIO * products.trace()
    return num_samples, int(products.diagonal().argmax()) if cancels else None


class _ForwardDecoder:
    """Spans of one recording that has to be decoded from its start."""

    def __init__(self, path: str, data: bytes | None) -> None:
        self._rest = self._decode(path, data)
        self._kept: deque[tuple[int, _Piece]] = deque(maxlen=_KEPT_PIECES)  # with their starts

    @staticmethod
    def _decode(path: str, data: bytes | None) -> Iterator[tuple[int, _Piece]]:
        with _open(path, data) as sound:
            position = 0
            for piece in sound.pieces():
                yield position, piece
                position += len(piece)

    def has_passed(self, sample: int) -> bool:
        return bool(self._kept) and sample < self._kept[0][0]

    def pieces(self, start: int, stop: int) -> Iterator[_Piece]:
        while start < stop:
            position, piece = next(
                (one for one in self._kept if start < one[0] + len(one[1])), (0, None)
            )
            if piece is not None:
                yield piece[start - position : stop - position]
                start = position + len(piece)
            elif following := next(self._rest, None):
                self._kept.append(following)
            else:
                return


class AudioReader:
    """Reads spans. A command is run, or an MP3 decoded, once for spans that follow one another."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._outputs: dict[str, bytes] = {}
        self._decoders: dict[str, _ForwardDecoder] = {}  # by digest; only the latest is kept
        self._verified: set[str] = set()

    def verify(self, span: AudioSpan) -> None:
        """Raises unless the recording is still what its digest says. Unlike an AudioError, that
        says nothing of the sound, so it must not be stored under the digest.
        """
        if span.digest not in self._verified:
            try:
                data = self._output(span)
            except AudioError as cause:
                raise RetrellisError(f"`{span.command}`: {cause}") from None
            if (
                digest_file(Path(span.path)) if data is None else digest_bytes(data)
            ) != span.digest:
                raise RetrellisError(
                    f"{span.path or span.command} changed during the run; start again"
                )
            self._verified.add(span.digest)

    def _output(self, span: AudioSpan) -> bytes | None:
        if span.command is not None and span.command not in self._outputs:
            self._outputs = {span.command: _run(span.command)}
        return self._outputs.get(span.command or "")

    def _pieces(self, span: AudioSpan) -> Iterator[_Piece]:
        decoder = self._decoders.get(span.digest)
        if decoder is None or decoder.has_passed(span.start):
            with _open(span.path, self._output(span)) as sound:
                if sound.seeks_exactly():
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
        unread, filled = span.stop - span.start, 0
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


class _Mp3Stream:
    """Hides the file's size from the MP3 decoder, which asks once libsndfile has begun to read.

    The decoder then counts the frames of a file without a Xing header. Otherwise it guesses
    their number from the first one's bit rate, and libsndfile reads no further than the guess.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._is_begun = stream, False
        self.tell = stream.tell

    def read(self, size: int) -> bytes:
        self._is_begun = True
        return self._stream.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if self._is_begun and whence == io.SEEK_END:
            return self._stream.seek(0)
        return self._stream.seek(offset, whence)


def _stream(path: str, data: bytes | None) -> BinaryIO:
    return Path(path).open("rb", buffering=0) if data is None else io.BytesIO(data)


@contextmanager
def _open(path: str, data: bytes | None) -> Iterator[_Sound]:
    try:
        with _stream(path, data) as stream:
            header = stream.read(1024)
            stream.seek(0)
            if not header:
                raise AudioError("the file is empty")
            if header.startswith(b"NIST") and b"embedded-" in header:
                raise AudioError(
                    "it is SPHERE compressed with shorten or the like, which cannot be read; "
                    "convert it with `sph2pipe -f wav`"
                )
            source: object = stream.fileno() if data is None else stream
            if header.startswith((b"ID3", b"\xff")):
                source = _Mp3Stream(stream)
            with _Sound(source, closefd=False) as sound:
                yield sound
    except OSError as cause:
        raise AudioError(f"it cannot be read: {cause.strerror}") from None
    except soundfile.LibsndfileError as cause:
        reason = cause.error_string.strip(" .") or "the decoder failed"
        raise AudioError(f"it is damaged, or no audio that can be read ({reason})") from None


def _run(command: str) -> bytes:
    finished = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
    if finished.returncode:
        complaint = " ".join(finished.stderr.decode(errors="replace").split())[-300:]
        raise AudioError(f"it failed with status {finished.returncode}: {complaint}")
    return finished.stdout
