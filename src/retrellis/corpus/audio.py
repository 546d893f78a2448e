"""Reading recordings."""

import io
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from retrellis.corpus.utterance import AudioSpan
from retrellis.errors import RetrellisError
from retrellis.files import digest_bytes, digest_file

SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".aif", ".aiff", ".au"}
UNREADABLE_SUFFIXES = {".m4a", ".mp4", ".aac", ".wma", ".webm", ".amr", ".mov", ".mkv"}

# libsndfile reads a WAV or AIFF file that was cut without complaint, but its log tells.
_SIZE_COMPLAINT = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_SIZE = 0x7FFF_0000  # bytes; programs that write to a pipe claim this or more
_READ_SAMPLES = 2**18


class AudioError(RetrellisError):
    """A recording cannot be used. The message does not name it."""


class AudioInfo(NamedTuple):
    digest: str
    sample_rate: int
    num_samples: int
    num_channels: int


def probe(path: str, command: str | None = None) -> AudioInfo:
    """What the header says, once the recording has been seen to reach its end."""
    data = None if command is None else _run(command)
    with _open(path, data) as sound:
        size = _SIZE_COMPLAINT.search(sound.extra_info)
        if size and data is None and int(size[2]) < int(size[1]) < _UNKNOWN_SIZE:
            raise AudioError(f"it is truncated: {size[2]} of its {size[1]} bytes of sound are here")
        if not sound.frames:
            raise AudioError("it holds no sound")
        try:
            sound.seek(sound.frames - 1)
            sound.read(1)
        except soundfile.LibsndfileError:
            raise AudioError("it is truncated or damaged: its end cannot be read") from None
        digest = digest_file(Path(path)) if data is None else digest_bytes(data)
        return AudioInfo(digest, sound.samplerate, sound.frames, sound.channels)


class AudioReader:
    """Reads spans. A command is run once for all its spans that follow one another."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._outputs: dict[str, bytes] = {}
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

    def read(self, span: AudioSpan) -> NDArray[np.float32]:
        samples = np.zeros(span.num_samples(self._sample_rate), np.float32)
        resampler = soxr.ResampleStream(span.sample_rate, self._sample_rate, 1)
        unread, filled = span.stop - span.start, 0
        with _open(span.path, self._output(span)) as sound:
            sound.seek(span.start)
            while unread:
                piece = sound.read(min(unread, _READ_SAMPLES), "float32", always_2d=True)
                if not len(piece):
                    raise AudioError(f"it is truncated: {unread} samples are missing at its end")
                unread -= len(piece)
                mono = piece.mean(axis=1) if span.channel is None else piece[:, span.channel].copy()
                mono = resampler.resample_chunk(mono, last=not unread)[: len(samples) - filled]
                samples[filled : filled + len(mono)] = mono
                filled += len(mono)
        return samples


def resample(samples: NDArray[np.float32], rate: float, new_rate: int) -> NDArray[np.float32]:
    return samples if rate == new_rate else np.asarray(soxr.resample(samples, rate, new_rate))


@contextmanager
def _open(path: str, data: bytes | None) -> Iterator[soundfile.SoundFile]:
    try:
        with (
            Path(path).open("rb") if data is None else io.BytesIO(data) as stream,
            soundfile.SoundFile(
                stream.fileno() if data is None else stream, closefd=False
            ) as sound,
        ):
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
