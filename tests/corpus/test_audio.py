import io
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from retrellis.corpus import audio
from retrellis.corpus.audio import AudioError, AudioReader, probe
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.folder import whole_recording
from retrellis.corpus.utterance import AudioSpan

RATE = 16000
TIMES = np.arange(6 * RATE) / RATE
NOISE = np.random.default_rng(0).standard_normal(len(TIMES)) * (TIMES % 1 < 0.5)
SOUND = 0.3 * np.sin(2 * np.pi * (200 + 100 * TIMES) * TIMES) + 0.05 * NOISE
KINDS = [
    *(("WAV", depth) for depth in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
    *((kind, None) for kind in ("WAVEX", "RF64", "W64", "FLAC", "MP3", "NIST", "AIFF", "AU")),
    *(("OGG", "VORBIS"), ("OGG", "OPUS"), ("NIST", "ULAW"), ("WAV", "GSM610")),
]
ID3 = b"ID3\3\0\0\0\0\1\0" + bytes(128)


def encode(kind, subtype=None, sound=SOUND):
    soundfile.write(stream := io.BytesIO(), sound, RATE, subtype, format=kind)
    return stream.getvalue()


@pytest.fixture
def save(tmp_path):
    def write(data):
        (tmp_path / "sound").write_bytes(data)
        return str(tmp_path / "sound")

    return write


@pytest.mark.parametrize(("kind", "subtype"), KINDS)
def test_a_whole_file_is_accepted_and_a_cut_one_is_not(save, kind, subtype):
    data = encode(kind, subtype)
    assert probe(save(data))[1:] == (RATE, len(SOUND), 1, None)
    for size in (len(data) * 2 // 3, len(data) - 7):
        with pytest.raises(AudioError, match="truncated"):
            probe(save(data[:size]))


@pytest.mark.parametrize(("kind", "subtype"), [("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS")])
def test_spans_of_lossy_files_are_exact_in_any_order(save, monkeypatch, capfd, kind, subtype):
    monkeypatch.setattr(audio, "_READ_SAMPLES", 1000)
    path = save(encode(kind, subtype))
    whole, reader = soundfile.read(path, dtype="float32")[0], AudioReader(RATE)
    for start in (1, 777, 12345, 12000, 90000, 93500, 500, 70000):
        span = AudioSpan(path, None, "digest", RATE, start, start + 2500)
        np.testing.assert_allclose(reader.read(span), whole[start : start + 2500], atol=1e-6)
    assert not capfd.readouterr().err


def test_a_cut_mp3_is_noticed_quietly_even_between_frames(save, capfd):
    data = encode("MP3")
    with pytest.raises(AudioError, match="truncated"):
        probe(save(data[: data.index(b"\xff\xf3", len(data) // 2)]))
    assert not capfd.readouterr().err


@pytest.mark.parametrize("loud_first", [True, False])
def test_an_mp3_with_tags_and_no_xing_header_is_read_to_its_end(save, loud_first):
    parts = [0.3 * NOISE[:4000], np.zeros(3 * RATE)]
    data = encode("MP3", sound=np.concatenate(parts if loud_first else parts[::-1]))
    data = ID3 + data[data.index(b"\xff\xf3", 4) :]
    info = probe(path := save(data + b"TAG" + bytes(125)))
    assert 0 <= info.num_samples - (3 * RATE + 4000) < 2400  # the coder's delay and padding
    assert len(AudioReader(RATE).read(AudioSpan(path, None, "", RATE, 0, info.num_samples)))
    with pytest.raises(AudioError, match="truncated"):
        probe(save(data[:-7]))


@pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")
@pytest.mark.parametrize("kind", ["wav", "flac", "ogg", "sph", "au", "aiff"])
def test_headers_written_to_a_pipe_are_not_taken_for_truncation(save, kind):
    command = f"sox -t s16 -r {RATE} -c 1 - -t {kind} -".split()
    raw = (SOUND * 32767).astype("int16").tobytes()
    path = save(subprocess.run(command, input=raw, capture_output=True, check=True).stdout)
    assert probe(path).num_samples == len(SOUND)
    samples = AudioReader(RATE).read(AudioSpan(path, None, "", RATE, 50000, len(SOUND)))
    assert np.std(samples - SOUND[50000:]) < 0.03


def test_shorten_is_named_whatever_the_suffix(tmp_path):
    header = b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    (path := tmp_path / "SA1.WAV").write_bytes(header.ljust(1024) + b"ajkg")
    with pytest.raises(AudioError, match=r"shorten.*sph2pipe"):
        probe(str(path))


@pytest.mark.parametrize(("gain", "channel"), [(-0.9, 1), (-0.5, 1), (1, None), (0, None)])
def test_channels_that_cancel_give_way_to_the_loudest(tmp_path, gain, channel):
    soundfile.write(path := tmp_path / "a.wav", np.stack([gain * SOUND, SOUND], axis=1), RATE)
    span = whole_recording(path, FileCache(None))
    assert span.channel == channel
    assert np.std(AudioReader(RATE).read(span)) > 0.1
