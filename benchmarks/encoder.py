"""Time a pretrained encoder on one core or a GPU, for short utterances and for one long recording.

Its cost does not depend on the sound or on the weights, so the sound is noise. With `--layer` and
a folder, or with no encoder at all, this needs only torch and transformers.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from retrellis.encoder.chunks import ENCODER_SAMPLE_RATE, encode_in_chunks
from retrellis.encoder.network import EncoderNetwork
from retrellis.process import tune_process

_WHISPER_BASE = {
    "d_model": 512,
    "encoder_layers": 6,
    "encoder_attention_heads": 8,
    "encoder_ffn_dim": 2048,
    "decoder_layers": 0,
}


def load(name: str | None, layer: int | None, device: str) -> EncoderNetwork:
    if name is None:
        library: Any = transformers
        with tempfile.TemporaryDirectory() as folder:
            library.WhisperModel(library.WhisperConfig(**_WHISPER_BASE)).save_pretrained(folder)
            return EncoderNetwork(Path(folder), layer or 4, device)
    if layer is not None and Path(name).is_dir():
        return EncoderNetwork(Path(name), layer, device)
    from retrellis.encoder.source import find_encoder, locate_encoder

    source = find_encoder(name, layer)
    return EncoderNetwork(locate_encoder(source), source.layer, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder", nargs="?", help="by default, whisper-base with random weights")
    parser.add_argument("--layer", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--minutes", type=float, default=5, help="of sound, for each case")
    given, random = parser.parse_args(), np.random.default_rng(0)
    tune_process()
    torch.set_num_threads(1)
    network, hours = load(given.encoder, given.layer, given.device), given.minutes / 60
    sound = random.standard_normal(int(hours * 3600 * ENCODER_SAMPLE_RATE), np.float32)
    ends = np.cumsum(random.uniform(2, 8, int(hours * 1800) + 1) * ENCODER_SAMPLE_RATE).astype(int)
    short = np.split(sound, ends[ends < len(sound)])
    encode_in_chunks(network, short[0])  # which prepares the device
    for case, utterances in (("utterances of 2 to 8 s", short), ("one recording", [sound])):
        wall, cpu = time.perf_counter(), time.process_time()
        size = sum(encode_in_chunks(network, samples).nbytes for samples in utterances)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{case}, for each hour: {wall / hours:.1f} s wall, {cpu / hours:.1f} s CPU, "
            f"{size / hours / 1e6:.0f} MB stored; peak memory {peak:.0f} MB"
        )


if __name__ == "__main__":
    main()
