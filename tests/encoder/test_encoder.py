"""A pretrained encoder: finding it, its rows, their scorer, and models that have one."""

import json
import shutil
from dataclasses import replace

import in_process
import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
import transformers
from support import (
    CORPUS,
    IDS,
    LEXICON,
    QUICK,
    contents,
    copy_corpus,
    plan_for,
    read_tiers,
    share_within,
    text_of,
)
from toy_encoders import correlation, make_folder

import retrellis
from retrellis.acoustic_model.model_file import load_model, read_model_config, save_model
from retrellis.align import forced_aligner
from retrellis.cli.align import align_to_folder
from retrellis.encoder import encoding
from retrellis.encoder.chunks import encode_in_chunks
from retrellis.encoder.encoding import Encoder
from retrellis.encoder.network import EncoderNetwork
from retrellis.encoder.scorer import encoder_step
from retrellis.encoder.source import find_encoder, locate_encoder
from retrellis.encoder.training import train_encoder_scorer
from retrellis.errors import RetrellisError
from retrellis.inference.batcher import EncodedInput, ModelInput
from retrellis.models.config import GaussianStep
from retrellis.models.protocol import Example, Runtime, TrainingSet
from retrellis.review.server import create_app
from retrellis.review.session import Review
from retrellis.workflow.resources import Resources

WHISPER = "openai/whisper-tiny"
FEW = IDS[::2]
AUDIO = CORPUS / f"{IDS[1]}.flac"  # not among FEW
SETTINGS = {"lexicon": LEXICON, "schedule": QUICK, "encoder": WHISPER}


def speech():
    return soundfile.read(AUDIO, dtype="float32")[0]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    return in_process.run(corpus=copy_corpus(folder / "corpus", FEW), basedir=folder, **SETTINGS)


@pytest.fixture
def model_file(results):
    return results / "model.safetensors"


@pytest.fixture
def encoded(monkeypatch):
    """The lengths of the utterances that get encoded."""
    lengths = []

    def watched(network, samples):
        lengths.append(len(samples))
        return encode_in_chunks(network, samples)

    monkeypatch.setattr(encoding, "encode_in_chunks", watched)
    return lengths


def test_whisper_gives_the_layer_that_transformers_does():
    source = find_encoder(WHISPER, layer=1)
    folder, samples = locate_encoder(source), np.resize(speech(), 30 * 16000)
    spectrum = transformers.WhisperFeatureExtractor()(samples, 16000, return_tensors="pt")
    whole = transformers.WhisperModel.from_pretrained(folder, encoder_layers=2).encoder
    with torch.no_grad():
        hidden = whole(spectrum.input_features, output_hidden_states=True).hidden_states[1][0]
    expected = torch.nn.functional.layer_norm(hidden, hidden.shape[1:]).numpy()
    assert correlation(EncoderNetwork(folder, 1, "cpu")(samples / 0.06), expected) > 0.999


def test_digital_silence_and_other_sample_rates_are_encoded():
    rows = Encoder(find_encoder(WHISPER)).encode(np.zeros(8000, "f"), 8000)
    assert rows.shape == (50, 384) and np.isfinite(rows).all()


@pytest.mark.parametrize("hidden", [0, 32])
def test_the_scorer_learns_pdfs_from_rows_and_is_silent_on_unheard_ones(hidden):
    random = np.random.default_rng(0)
    means = 2 * random.normal(size=(4, 12))

    def example():
        pdfs = random.integers(4, size=100).repeat(5)
        rows = (means[pdfs] + random.normal(size=(len(pdfs), 12))).astype(np.float16)
        targets = pdfs.repeat(4)[2:]  # a row is centred on the start of its four frames
        return Example(
            ModelInput(np.zeros((len(targets), 1)), None, EncodedInput(rows, 0.25)), targets
        )

    examples = [example() for _ in range(4)]
    data = TrainingSet([lambda: examples, list], np.ones(5, int), np.arange(5), np.eye(1), seed=0)
    step = encoder_step(GaussianStep(encoder_hidden=hidden))
    scorer = train_encoder_scorer(step, data, np.array([0]), Runtime("cpu"))
    input, targets = example()
    ratios = scorer.ratios(input.encoded, np.arange(len(targets)))
    assert np.mean(ratios[:, :4].argmax(axis=1) == targets) > 0.9
    assert not ratios[:, 4].any()
    restored = type(scorer).restore(step, scorer.arrays(), Runtime("cpu"))
    part = restored.ratios(input.part(101, 300).encoded, np.arange(199))
    np.testing.assert_allclose(part, ratios[101:300], atol=0.1)


def test_a_run_records_its_encoder_and_keeps_sharp_boundaries(results, model_file):
    source = read_model_config(model_file).encoder
    assert (source.name, len(source.revision), source.layer) == (WHISPER, 40, 3)
    assert find_encoder(f"{WHISPER}@{source.revision}") == source
    assert json.loads((results / "summary.json").read_text())["health"] != "failed"
    assert share_within(results, 0.02) > 0.8


def test_experiments_share_the_rows_and_a_kept_model_encodes_only_new_audio(
    results, tmp_path, encoded
):
    folder = shutil.copytree(results.parent, tmp_path / "copy")
    settings = SETTINGS | {"corpus": folder / "corpus", "basedir": folder, "exp": "other"}
    other = in_process.run(**settings)
    assert not encoded and contents(other / "textgrids") == contents(results / "textgrids")
    copy_corpus(folder / "corpus", [IDS[1]])
    assert "train" not in in_process.prepare("all", settings | {"keep_model": True})().rules
    assert len(speech()) in encoded and (other / f"textgrids/{IDS[1]}.TextGrid").exists()
    with pytest.raises(RetrellisError, match="encoder"):
        in_process.run(**settings | {"keep_model": True, "encoder": None})


def test_the_encoder_chooses_the_path_whatever_the_length(model_file, tmp_path, monkeypatch):
    expected = retrellis.load(model_file).align(AUDIO).words
    model = load_model(model_file, Runtime())
    deaf = [replace(step, weight=1e-6, refinement=0) for step in model.steps]
    save_model(replace(model, steps=deaf), tmp_path / "deaf.safetensors")
    monkeypatch.setattr(forced_aligner, "_MAX_SHORT_FRAMES", 10)
    words = retrellis.load(tmp_path / "deaf.safetensors").align(AUDIO).words
    assert [word.label for word in words] == [word.label for word in expected]
    assert np.median([abs(a.start - b.start) for a, b in zip(words, expected, strict=True)]) < 0.03


def test_the_commands_and_the_api_agree(model_file, tmp_path):
    model = retrellis.load(model_file)
    align_to_folder({"corpus": AUDIO, "model": model_file}, tmp_path / "out", 1)
    [grid] = tmp_path.rglob("*.TextGrid")
    words = model.align(speech(), 16000, text_of(IDS[1])).words
    assert [word.start for word in read_tiers(grid)["words"]] == [word.start for word in words]

    in_process.retrellis("infer", model_file, AUDIO, tmp_path / "scores.npz", "--level", "phones")
    [scores] = np.load(tmp_path / "scores.npz").values()
    np.testing.assert_allclose(model.log_posteriors(AUDIO), scores, atol=1e-3)
    np.testing.assert_allclose(np.exp(scores).sum(axis=1), 1, atol=1e-3)
    alone = replace(load_model(model_file, Runtime()), encoder_scorer=None)
    assert np.abs(retrellis.Model(alone).log_posteriors(AUDIO) - scores).mean() > 0.1


def test_a_review_realigns_with_the_encoder(results, tmp_path, encoded):
    client = create_app(Review(results, tmp_path), "token", "ticket").test_client()
    tiers = client.get("/token/api/rows/0/tiers?start=0&end=100").json
    end = tiers["words"][1]["end"]
    edit = {"kind": "move", "start": end, "end": end + 0.01, "text": ""}
    answer = client.post("/token/api/rows/0/edits", json=edit | {"version": tiers["version"]})
    assert answer.json["warning"] == "" and encoded


def test_a_copy_in_a_folder_stands_in_for_the_hub_and_other_weights_do_not(model_file, tmp_path):
    copy = tmp_path / "copy"
    copy.symlink_to(locate_encoder(read_model_config(model_file).encoder))
    retrellis.load(model_file, encoder=copy).save(moved := tmp_path / "moved.safetensors")
    assert retrellis.load(moved).align(AUDIO).words == retrellis.load(model_file).align(AUDIO).words
    copy.unlink()
    with pytest.raises(RetrellisError, match="no longer in this folder"):
        locate_encoder(read_model_config(moved).encoder)
    make_folder(copy)
    with pytest.raises(RetrellisError, match="which the model was trained on"):
        retrellis.load(model_file, encoder=copy)


def test_a_downloaded_encoder_is_found_without_the_hub(model_file, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.snapshot_download", unreachable)
    assert (locate_encoder(read_model_config(model_file).encoder) / "config.json").exists()
    with pytest.raises(RetrellisError, match="Hub did not give it: no route"):
        find_encoder(WHISPER)


def test_adapting_to_a_little_speech_keeps_the_saved_scorer(model_file, tmp_path):
    corpus = copy_corpus(tmp_path / "corpus", IDS[1:4:2])
    adapted = in_process.run_whatever_health(
        corpus=corpus, model=model_file, schedule=QUICK, basedir=tmp_path
    )
    old, new = (load_model(path, Runtime()) for path in (model_file, adapted / model_file.name))
    assert np.array_equal(old.encoder_scorer.projection, new.encoder_scorer.projection)


def test_only_the_job_that_encodes_asks_for_a_gpu(tmp_path):
    plan = plan_for(corpus=CORPUS, basedir=tmp_path, device="cuda", **SETTINGS)
    needs = Resources(plan, lambda: True, {})
    assert needs.of("features")["gpu"]({}) == 1 and needs.of("align")["gpu"]({"major": "1"}) == 0


def test_what_cannot_use_an_encoder_says_so(model_file, trained, tmp_path):
    with pytest.raises(RetrellisError, match="trained without one"):
        align_to_folder({"corpus": AUDIO, "model": "base", "encoder": WHISPER}, tmp_path, 1)
    with pytest.raises(RetrellisError, match="trained without one"):
        retrellis.load(trained / "model.safetensors").align(AUDIO, encoder=WHISPER)
    [archive] = trained.glob("features.pfile")
    assert "needs recordings" in in_process.retrellis(
        "infer", model_file, archive, tmp_path / "scores.ark", succeeds=False
    )


def test_folders_that_cannot_serve_are_refused_with_the_cause(tmp_path):
    def refused(cause, name=tmp_path, **options):
        with pytest.raises(RetrellisError, match=cause):
            Encoder(find_encoder(str(name), **options)).encode(speech(), 16000)

    refused("neither a folder nor a name", tmp_path / "missing")
    refused("no config.json")
    make_folder(tmp_path)
    assert find_encoder(str(tmp_path)).layer == 2
    refused("has 3 layers", layer=4)
    weights, config = tmp_path / "model.safetensors", tmp_path / "config.json"
    tensors = safetensors.torch.load(weights.read_bytes())
    del tensors["encoder.layers.0.attention.k_proj.weight"]
    safetensors.torch.save_file(tensors, weights)
    refused("lacks weights")
    weights.write_bytes(b"cut short")
    refused("cannot be loaded")
    weights.rename(tmp_path / "pytorch_model.bin")
    refused("no model.safetensors")
    config.write_text(json.dumps({"model_type": "bert"}))
    refused("it is a bert model")


def test_code_in_a_folder_never_runs(tmp_path):
    make_folder(tmp_path)
    (tmp_path / "custom.py").write_text("raise SystemExit")
    config = json.loads((tmp_path / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert Encoder(find_encoder(str(tmp_path))).encode(speech(), 16000).shape[1] == 16


def test_without_the_extra_the_error_gives_the_command(monkeypatch, model_file):
    monkeypatch.setattr("retrellis.encoder.source.find_spec", lambda _: None)
    encoding._load_network.cache_clear()
    with pytest.raises(RetrellisError, match=r"pip install 'retrellis\[encoder\]'"):
        retrellis.train(CORPUS, **SETTINGS)
    with pytest.raises(RetrellisError, match=r"pip install 'retrellis\[encoder\]'"):
        retrellis.load(model_file).align(AUDIO)
