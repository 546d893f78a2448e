"""Encoding utterances with a network that is loaded once, when it is first needed."""

import threading
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from retrellis.corpus.audio import resample
from retrellis.encoder.chunks import (
    ENCODER_SAMPLE_RATE,
    ChunkEncoder,
    EncodedRows,
    encode_in_chunks,
)
from retrellis.encoder.source import EncoderSource, locate_encoder
from retrellis.errors import RetrellisError

_LOADING = threading.Lock()


@dataclass(frozen=True)
class Encoder:
    """A pretrained encoder, and the device that it is to run on."""

    source: EncoderSource
    device: str = "auto"

    def encode(self, samples: NDArray[np.float32], sample_rate: int) -> EncodedRows:
        """Encode an utterance. This is thread-safe."""
        with _LOADING:
            network = _load_network(self)
        rows = encode_in_chunks(network, resample(samples, sample_rate, ENCODER_SAMPLE_RATE))
        if not np.isfinite(rows).all():
            raise RetrellisError(f"the encoder {self.source.name} gives NaN or infinity")
        return rows


@lru_cache(maxsize=1)
def _load_network(encoder: Encoder) -> ChunkEncoder:
    folder = locate_encoder(encoder.source)
    from retrellis.encoder.network import EncoderNetwork  # late: it needs the extra

    return EncoderNetwork(folder, encoder.source.layer, encoder.device)
