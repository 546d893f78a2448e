"""`infer`, `align`, and the exchange with QuickNet."""

import shutil
import subprocess
import sys
from pathlib import Path

import in_process
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from support import (
    CORPUS,
    GOLDEN,
    IDS,
    LEXICON,
    QUICK,
    copy_corpus,
    phones_by_utterance,
    read_table,
    read_tiers,
    share_within,
)

import retrellis
from retrellis.acoustic_model.base_file import find_model
from retrellis.acoustic_model.model_file import load_model
from retrellis.cli.main import cli
from retrellis.errors import RetrellisError
from retrellis.formats.icsi.ilab import read_ilab
from retrellis.formats.icsi.pfile import Pfile
from retrellis.formats.icsi.quicknet import read_norms, read_weights
from retrellis.formats.kaldi.ark import ArkWriter, read_ark
from retrellis.formats.kaldi.scp import index_ark, read_scp
from retrellis.models.protocol import Runtime

MLP, TRAIN = GOLDEN / "icsi/mlp", GOLDEN / "icsi/train"
ARCHIVES = {"features": TRAIN / "train.pfile", "labels": TRAIN / "train.ilab"}
TINY = {"iterations": 1, "hidden": 16, "min_updates": 40, "learning_rate": 0.02}


def call(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def matrices(path):
    pfile = Pfile(path)
    return [pfile.features(number) for number in range(len(pfile))]


def write_ark(path, values):
    with path.open("wb") as stream:
        for key, value in values.items():
            ArkWriter(stream).write(str(key), np.asarray(value, np.float32))
    return path


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    model = tmp_path_factory.mktemp("imported") / "net.safetensors"
    call("import-quicknet", MLP / "net.wts", MLP / "train.norms", model)
    return model


def test_an_imported_net_gives_quicknets_posteriors(imported, tmp_path):
    for name in ("p.pfile", "p.lna"):
        call(
            "infer",
            imported,
            MLP / "test.pfile",
            tmp_path / name,
            "--apply-exp",
            "--frames-per-chunk=4",
        )
    ours, theirs = matrices(tmp_path / "p.pfile"), matrices(MLP / "post.pfile")
    for padded, plain in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(padded[1:-1], plain, atol=1e-5)  # QuickNet pads no window
    rows = np.fromfile(tmp_path / "p.lna", np.uint8).reshape(-1, 6)
    ends = np.cumsum([len(one) for one in ours])
    assert np.flatnonzero(rows[:, 0] == 0x80).tolist() == (ends - 1).tolist()
    inner = np.concatenate([part[1:-1, 1:] for part in np.split(rows, ends[:-1])])
    assert np.array_equal(inner, np.fromfile(MLP / "post.lna", np.uint8).reshape(-1, 6)[:, 1:])


def test_quicknets_files_come_back_byte_for_byte(imported, tmp_path):
    for name in ("net.wts", "net.mat"):
        assert "mlp3_input_size=12" in call(
            "export-quicknet", imported, tmp_path / name, tmp_path / "train.norms"
        )
        for file in (name, "train.norms"):
            assert (tmp_path / file).read_bytes() == (MLP / file).read_bytes()
    assert all(map(np.array_equal, read_weights(MLP / "net.mat"), read_weights(MLP / "net.wts")))


@pytest.mark.parametrize("name", ["net.wts", "net.mat", "train.norms"])
def test_cut_quicknet_files_are_refused(tmp_path, name):
    data = (MLP / name).read_bytes()
    for size in range(0, len(data) - 12, 7):
        (tmp_path / name).write_bytes(data[:size])
        with pytest.raises(RetrellisError, match=name):
            (read_norms if "norms" in name else read_weights)(tmp_path / name)


def test_a_trained_mlp_survives_the_way_through_quicknets_files(tmp_path):
    schedule = [
        {"model": "mlp", "window": 4, "label_offset": 1, "learning_schedule": "newbob", **TINY}
    ]
    model = in_process.run(**ARCHIVES, basedir=tmp_path, schedule=schedule) / "model.safetensors"
    files = [tmp_path / name for name in ("w.mat", "norms", "priors", "back")]
    call("export-quicknet", model, *files[:2], "--priors", files[2])
    call("import-quicknet", *files[:2], files[3], "--priors", files[2], "--label-offset=1")
    for one in (model, files[3]):
        call("infer", one, MLP / "test.pfile", f"{one}.pfile", "--use-priors")
    np.testing.assert_allclose(
        *(np.vstack(matrices(Path(f"{one}.pfile"))) for one in (model, files[3])), atol=1e-3
    )


def test_an_imported_net_relabels_an_archive(imported, tmp_path):
    results = in_process.run(**ARCHIVES, model=imported, schedule=[], basedir=tmp_path)
    new, old = (
        np.concatenate([r.to_frames() for r in read_ilab(p)])
        for p in (results / "labels.ilab", ARCHIVES["labels"])
    )
    assert 0.9 < np.mean(new == old) < 1


def test_kinds_of_score_agree_with_each_other_and_with_the_priors(trained, tmp_path):
    def infer(name, *options):
        call(
            "infer",
            trained / "model.safetensors",
            CORPUS / f"{IDS[0]}.flac",
            tmp_path / name,
            *options,
        )
        [scores] = np.load(tmp_path / name).values()
        beside = [
            (tmp_path / f"{name}.{part}").read_text().split() for part in ("priors", "columns")
        ]
        return scores, np.array(beside[0], float), beside[1]

    logs, priors, states = infer("a.npz")
    phones, phone_priors, names = infer("b.npz", "--scores=posteriors", "--level=phones")
    scaled = infer(
        "c.npz",
        "--scores=scaled-likelihoods",
        "--acoustic-scale=0.1",
        "--frame-subsampling-factor=3",
    )[0]
    assert states[4:6] == [f"{names[1]}#0", f"{names[1]}#1"] and names[0] == "sil"
    np.testing.assert_allclose(
        phones, np.exp(logs).reshape(len(logs), -1, 4).sum(axis=2), atol=1e-5
    )
    np.testing.assert_allclose(phone_priors, priors.reshape(-1, 4).sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(scaled, 0.1 * (logs - np.log(priors))[::3], atol=1e-4)
    assert phones.sum(axis=1) == pytest.approx(1, abs=1e-4) and priors.sum() == pytest.approx(
        1, abs=1e-4
    )


def test_audio_archives_and_the_workflow_give_the_same_scores(trained, tmp_path):
    model = trained / "model.safetensors"
    call("infer", model, CORPUS, f"ark,scp:{tmp_path}/audio,{tmp_path}/scp", "--use-gpu=no")
    assert read_scp(tmp_path / "scp") == index_ark(tmp_path / "audio")
    call(
        "infer",
        model,
        trained / "features.pfile",
        tmp_path / "p.ark",
        "--utterances",
        trained / "utterances.txt",
    )
    results = in_process.run(
        corpus=CORPUS, model=model, schedule=[], basedir=tmp_path, infer={}, shards=3
    )
    assert (tmp_path / "audio").read_bytes() == (tmp_path / "p.ark").read_bytes()
    pairs = zip(
        read_ark(tmp_path / "audio"),
        read_ark(results / "posteriors/corpus/scores.ark"),
        strict=True,
    )
    for (id, scores), (other_id, others) in pairs:
        assert id == other_id
        np.testing.assert_allclose(scores, others, atol=1e-3)


def test_a_network_scores_an_archive_without_pytorch_or_numba(imported, tmp_path):
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("retrellis")]
    command += ["infer", imported, MLP / "test.pfile", tmp_path / "out.ark", "--device", "cpu"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in imported_modules and not imported_modules & {"torch", "numba"}


@pytest.mark.parametrize(("name", "tolerance"), [("base", 1e-4), ("mlp", 0)])
def test_scores_do_not_depend_on_the_utterance_before(imported, tmp_path, name, tolerance):
    model = find_model("base") if name == "base" else imported
    features = np.random.default_rng(0).standard_normal((300, load_model(model, None).config.width))
    found = []
    for values in ({"b": features}, {"a": features[:100], "b": features}):
        output = tmp_path / f"{len(values)}.ark"
        call("infer", model, write_ark(tmp_path / "in.ark", values), output, "--device", "cpu")
        found.append(dict(read_ark(output))["b"])
    np.testing.assert_allclose(*found, atol=tolerance, rtol=0)


def test_it_streams_between_pipes(imported, tmp_path):
    data = write_ark(tmp_path / "f.ark", dict(enumerate(matrices(MLP / "test.pfile")))).read_bytes()
    command = [Path(sys.executable).with_name("retrellis"), "infer", imported, "ark:-", "ark,t:-"]
    (tmp_path / "out").write_bytes(
        subprocess.run(command, input=data, capture_output=True, check=True).stdout
    )
    for (_, logs), plain in zip(
        read_ark(tmp_path / "out"), matrices(MLP / "post.pfile"), strict=True
    ):
        np.testing.assert_allclose(np.exp(logs[1:-1]), plain, atol=1e-5)


def test_bad_input_is_listed_or_refused_and_leaves_no_partial_output(imported, tmp_path):
    good = {number: np.ones((5, 4)) for number in range(20)}
    ark = write_ark(
        tmp_path / "f.ark", good | {"nan": np.full((2, 4), np.nan), "none": np.ones((0, 4))}
    )
    assert "20 utterances scored, 2 left out" in call("infer", imported, ark, tmp_path / "s.ark")
    assert read_table(tmp_path / "s.ark.rejected.tsv").id.tolist() == ["nan", "none"]
    (listed := tmp_path / "list").write_text(f"0 {ark}:2\n")
    wide = write_ark(tmp_path / "w.ark", good | {"wide": np.ones((5, 6))})
    for arguments, message in (
        ((ark, tmp_path / "x.pfile"), "would shift"),
        ((wide, tmp_path / "x.ark"), r"wide: its shape is \(5, 6\), but the model takes width 4"),
        ((ark, ark), "would replace"),
        ((f"scp:{listed}", ark), "would replace"),
        ((ark, f"scp:{tmp_path}/x.scp"), "needs an ark"),
        ((CORPUS, tmp_path / "x.ark"), "not recordings"),
        ((ark, tmp_path / "x.out"), "--format"),
        ((ark, tmp_path / "x.ark", "--frames-per-chunk=0"), "frames_per_chunk"),
        ((ark, tmp_path / "x.ark", "--ivectors", ark), "without i-vectors"),
    ):
        with pytest.raises(RetrellisError, match=message):
            call("infer", imported, *arguments)
    assert not list(tmp_path.glob("x.*"))


@pytest.mark.parametrize("model", ["tdnn", "mlp", "lstm"])
def test_subsampling_and_ivectors_work_in_training_and_inference(tmp_path, model):
    lengths, random = Pfile(ARCHIVES["features"]).lengths.tolist(), np.random.default_rng(0)
    online = {n: random.standard_normal((-(-size // 10), 3)) for n, size in enumerate(lengths)}
    ivectors = {
        "online_ivectors": write_ark(tmp_path / "i.ark", online),
        "online_ivector_period": 10,
    }
    step = {
        "model": model,
        "chunking": {"frame-subsampling-factor": 3, "frames-per-chunk": 10},
        **TINY,
    }
    results = in_process.run(**ARCHIVES, **ivectors, schedule=[step], basedir=tmp_path, infer={})
    new, old = (
        [r.to_frames() for r in read_ilab(p)] for p in (results / "labels.ilab", ARCHIVES["labels"])
    )
    assert (
        list(map(len, new)) == lengths and np.mean(np.concatenate(new) == np.concatenate(old)) > 0.8
    )

    arguments = ["infer", results / "model.safetensors", ARCHIVES["features"], tmp_path / "s.ark"]
    call(*arguments, "--online-ivectors", tmp_path / "i.ark", "--online-ivector-period=10")
    both = (
        dict(read_ark(path))
        for path in (tmp_path / "s.ark", results / "posteriors/corpus/scores.ark")
    )
    for size, ours, workflows in zip(lengths, *(one.values() for one in both), strict=True):
        assert len(ours) == -(-size // 3)
        np.testing.assert_allclose(ours, workflows, atol=1e-4)
    with pytest.raises(RetrellisError, match="takes i-vectors"):
        call(*arguments)
    with pytest.raises(RetrellisError, match="is online_ivector_period right"):
        in_process.check(**ARCHIVES, **ivectors | {"online_ivector_period": 1}, basedir=tmp_path)


def test_ivectors_by_speaker_are_found_and_a_missing_one_is_listed(tmp_path):
    (tmp_path / "utt2spk").write_text("".join(f"{n} s{n % 2 if n else 9}\n" for n in range(40)))
    ivectors = write_ark(tmp_path / "i.ark", {"s0": [1, 0], "s1": [0, 1]})
    settings = {
        "ivectors": ivectors,
        "utt2spk": tmp_path / "utt2spk",
        "schedule": [{"model": "mlp", **TINY}],
    }
    results = in_process.run(**ARCHIVES, **settings, basedir=tmp_path)
    [(id, reason)] = read_table(results / "rejected.tsv").values
    assert id == "0" and "no i-vector" in reason


def test_align_needs_nothing_but_the_model_and_keeps_what_is_there(trained, tmp_path):
    corpus, out = copy_corpus(tmp_path / "corpus", IDS[:12]), tmp_path / "out{1}"
    (corpus / f"{IDS[0]}.lab").write_text("Zyzzyva " + (CORPUS / f"{IDS[0]}.lab").read_text())
    (corpus / f"{IDS[1]}.lab").unlink()
    shutil.copy(trained / "model.safetensors", model := tmp_path / "m")
    assert "11 of 12 inputs aligned, 1 left out" in call("align", model, corpus, out)
    assert share_within(out, 0.02) > 0.7 and "yzzyva" in (out / "unknown_words.txt").read_text()
    (edited := out / f"{IDS[2]}.TextGrid").write_text("mine")
    (tmp_path / "more").write_text("zyzzyva z ih z\n")
    shutil.rmtree(corpus / IDS[11].split("/")[0])
    with pytest.raises(RetrellisError, match="More than 10%"):
        (corpus / f"{IDS[3]}.lab").unlink()
        call("align", model, corpus, out, "--lexicon", tmp_path / "more")
    assert [one.label for one in read_tiers(out / f"{IDS[0]}.TextGrid")["phones"][:3]] == [
        "z",
        "ih",
        "z",
    ]
    assert not (out / f"{IDS[3]}.TextGrid").exists()
    assert edited.read_text() == "mine" and not (out / f"{IDS[11]}.TextGrid").exists()
    assert [path.name for path in out.glob(".*")] == [".published"]


def test_adapting_to_one_utterance_keeps_the_phones_that_it_lacks(trained, tmp_path):
    settings = {"corpus": copy_corpus(tmp_path / "corpus", IDS[:1]), "schedule": QUICK}
    results = in_process.run(**settings, model=trained / "model.safetensors", basedir=tmp_path)
    files = results / "model.safetensors", trained / "model.safetensors"
    adapted, saved = (load_model(file, Runtime("cpu")) for file in files)
    assert not np.array_equal(adapted.scorers[0].means, saved.scorers[0].means)
    assert adapted.lineage[: len(saved.lineage)] == saved.lineage
    found = retrellis.load(files[0]).align(CORPUS / f"{IDS[-1]}.flac")
    moves = [phone.end for phone in found.phones] - phones_by_utterance(trained)[IDS[-1]].end
    assert np.mean(np.abs(moves) < 0.02) > 0.85


def test_a_lexicon_with_other_phones_than_the_models_is_refused(trained, tmp_path):
    (tmp_path / "words").write_text(LEXICON.read_text().upper())
    with pytest.raises(RetrellisError, match="name the phones alike"):
        call(
            "align",
            trained / "model.safetensors",
            CORPUS,
            tmp_path,
            "--lexicon",
            tmp_path / "words",
        )


def test_a_recording_past_the_limit_is_refused_by_its_header(trained, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    soundfile.write(corpus / "day.wav", np.zeros(9 * 3600 * 10), 10)
    (corpus / "day.lab").write_text("the")
    with pytest.raises(RetrellisError, match=r"9\.0 hours, and the limit is 8"):
        call("align", trained / "model.safetensors", corpus, tmp_path / "out")


@pytest.mark.parametrize("with_speakers", [False, True])
def test_the_command_and_a_set_agree_on_who_speaks(trained, tmp_path, with_speakers):
    ark = write_ark(tmp_path / "f.ark", dict(enumerate(matrices(trained / "features.pfile")[8:12])))
    (table := tmp_path / "utt2spk").write_text("0 a\n1 a\n2 b\n3 b\n")
    model, options = trained / "model.safetensors", ["--utt2spk", f"ark:{table}"] * with_speakers
    call("infer", model, ark, tmp_path / "s.ark", *options)
    sets = {"x": {"features": ark, "utt2spk": table if with_speakers else None}}
    corpus, infer = copy_corpus(tmp_path / "corpus", IDS[:1]), {"corpus": False, "sets": sets}
    results = in_process.run(corpus=corpus, model=model, schedule=[], basedir=tmp_path, infer=infer)
    both = (
        dict(read_ark(path)) for path in (tmp_path / "s.ark", results / "posteriors/x/scores.ark")
    )
    np.testing.assert_allclose(*(np.vstack(list(one.values())) for one in both), atol=1e-3)


def test_a_folder_is_whole_from_inside_and_a_command_runs_once_for_its_segments(
    trained, tmp_path, monkeypatch
):
    model = trained / "model.safetensors"
    monkeypatch.chdir(copy_corpus(tmp_path / "corpus") / "awb")
    assert "10 utterances scored" in call("infer", model, "..", tmp_path / "s.ark")
    (tmp_path / "wav.scp").write_text(f"r echo >> {tmp_path}/runs; cat {CORPUS / IDS[0]}.flac |\n")
    (tmp_path / "segments").write_text(
        "".join(f"u{n} r {n / 5} {n / 5 + 0.5}\n" for n in range(10))
    )
    assert "10 utterances scored" in call(
        "infer", model, tmp_path, tmp_path / "s.ark", "--allow-commands"
    )
    assert (tmp_path / "runs").read_text().count("\n") == 3  # to probe it, and in two passes
