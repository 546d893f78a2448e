"""Sound and features as small grey images, and sound as MP3."""

import io
import struct
import zlib

import numpy as np
from numpy.typing import NDArray

SPECTROGRAM_RATE = 16_000  # Hz
WHITE = 15  # 16 greys are enough for the eye, and take half the bytes of 256

_ROWS = 128
_WINDOW = 112  # samples: 7 ms shows formants rather than harmonics
_RANGE_DB = 55
_LEAST_COLUMNS = 1000
_COLUMNS_A_SECOND = 140

Image = NDArray[np.uint8]  # rows from the top, from 0 to WHITE


def spectrogram(samples: NDArray[np.float32]) -> Image:
    count = max(_LEAST_COLUMNS, len(samples) * _COLUMNS_A_SECOND // SPECTROGRAM_RATE)
    return spectrogram_at(samples, ((np.arange(count) + 0.5) * len(samples) / count).astype(int))


def spectrogram_at(samples: NDArray[np.float32], middles: NDArray[np.int64]) -> Image:
    """Draw a column for the window around each of these samples."""
    padded = np.pad(samples, _WINDOW // 2 + 1)
    emphasised = padded[1:] - 0.97 * padded[:-1]
    frames = emphasised[middles[:, None] + np.arange(_WINDOW)] * np.hanning(_WINDOW)
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames, 2 * _ROWS))[:, 1:] + 1e-9)
    loudest = max(float(np.quantile(decibels, 0.999)), -80)  # digital silence stays white
    return _greys(1 + (decibels - loudest) / _RANGE_DB)


def feature_image(features: NDArray[np.float32]) -> Image:
    """Draw features, each with its own scale, and the first at the bottom."""
    frames, width = features.shape
    kept = features[:: frames // (2 * _LEAST_COLUMNS) + 1, :: (width - 1) // _ROWS + 1]
    return _greys(0.4 + (kept - kept.mean(axis=0)) / (5 * kept.std(axis=0) + 1e-9))


def _greys(darkness: NDArray[np.floating]) -> Image:
    levels = np.rint(WHITE * (1 - np.nan_to_num(darkness).clip(0, 1)))
    return np.asarray(levels.T[::-1], np.uint8)


def encode_png(image: Image) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width = image.shape
    even = np.pad(image, ((0, 0), (0, width % 2)))
    rows = np.pad(even[:, ::2] << 4 | even[:, 1::2], ((0, 0), (1, 0)))  # each after a filter's 0
    header = struct.pack(">IIB4x", width, height, 4)  # bits a pixel
    parts = (b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes(), 3), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


def encode_mp3(samples: NDArray[np.float32]) -> bytes:
    """Encode at 40 kbit/s and at one peak level, so that a quiet recording can be heard."""
    import av  # late: it takes a tenth of a second

    levelled = samples * (0.8 / max(np.abs(samples).max(initial=0), 0.01))
    frame = av.AudioFrame.from_ndarray(
        levelled.astype(np.float32)[None], format="fltp", layout="mono"
    )
    frame.sample_rate, stream = SPECTROGRAM_RATE, io.BytesIO()
    with av.open(stream, "w", format="mp3") as container:
        # This level of effort takes a quarter of the time of LAME's usual one.
        track = container.add_stream("libmp3lame", SPECTROGRAM_RATE, {"compression_level": "7"})
        assert isinstance(track, av.AudioStream)
        track.layout, track.bit_rate = "mono", 40_000
        container.mux([*track.encode(frame), *track.encode(None)])
    return stream.getvalue()
