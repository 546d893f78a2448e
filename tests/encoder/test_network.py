"""The networks of encoders, and their chunks. This needs only torch and transformers."""

import numpy as np
import pytest
import torch
from toy_encoders import FAMILIES, correlation, make_folder

from retrellis.encoder.chunks import ROW_SAMPLES, encode_in_chunks
from retrellis.encoder.network import EncoderNetwork

SOUND = np.random.default_rng(0).normal(size=16000).astype("f")


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"whisper"}))
def test_each_family_gives_the_layer_that_transformers_does(family, tmp_path):
    whole = make_folder(tmp_path, family)
    with torch.no_grad():
        centred = torch.from_numpy(np.pad(SOUND, (200, 0)))[None]
        hidden = whole(centred, output_hidden_states=True).hidden_states[2][0]
    expected = torch.nn.functional.layer_norm(hidden, (16,), eps=1e-12).numpy()
    assert correlation(EncoderNetwork(tmp_path, 2, "cpu")(SOUND), expected) > 0.98


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("family", FAMILIES)
def test_a_gpu_gives_the_rows_of_the_cpu(family, tmp_path):
    make_folder(tmp_path, family)
    rows = [EncoderNetwork(tmp_path, 2, device)(SOUND) for device in ("cpu", "cuda")]
    assert correlation(*rows) > 0.98


def test_a_whisper_may_have_more_mel_bands(tmp_path):
    make_folder(tmp_path, "whisper")
    assert encode_in_chunks(EncoderNetwork(tmp_path, 2, "cpu"), SOUND).shape == (50, 24)


@pytest.mark.parametrize("num_samples", [100, 600 * ROW_SAMPLES + 1, 3_000_017])
def test_chunks_are_bounded_and_every_row_keeps_its_time(num_samples):
    samples, lengths = np.random.default_rng(0).normal(size=num_samples).astype("f"), []

    def first_samples(chunk):
        lengths.append(len(chunk))
        return chunk[::ROW_SAMPLES, None].astype(np.float16)

    expected = samples[::ROW_SAMPLES] / samples.std()
    rows = encode_in_chunks(first_samples, 1e-3 * samples + 0.01)
    np.testing.assert_allclose(rows[:, 0], expected - expected.mean(), atol=0.01)
    assert max(lengths) <= 16 * 16000
