"""The demo, from a built wheel that is installed below a name with a space."""

import compileall
import json
import shutil

import in_process
import numpy as np
import pytest
from praatio import textgrid
from support import CORPUS, IDS, ROOT, command, read_table, share_within

from retrellis.formats.icsi.ilab import read_ilab
from retrellis.formats.icsi.pfile import Pfile
from retrellis.formats.icsi.phoneset import read_phoneset
from retrellis.formats.kaldi.ark import read_ark


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    command("hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    site = folder / "installé ici"
    shutil.unpack_archive(next(folder.glob("*.whl")), site, "zip")
    compileall.compile_dir(site, quiet=1)  # as pip does, or every job might do it again
    environment = {"PYTHONPATH": str(site)}
    where = command(
        "python", "-c", "import retrellis; print(retrellis)", cwd=folder, env=environment
    )
    assert str(site) in where
    output = command("retrellis", "demo", "là bas", cwd=folder, env=environment)
    return folder / "là bas/results", output


def test_it_shows_stages_and_ends_with_the_counts(demo):
    lines = demo[1].splitlines()
    assert [line.split(":")[0] for line in lines[1:4]] == [
        "Base model",
        "Iteration 1.1 (gaussian)",
        "Iteration 1.2 (gaussian)",
    ]
    assert lines[-3] == "40 of 40 inputs aligned, 0 left out."
    assert "là bas/results/exp" in lines[-2] and lines[-1].startswith("Health: ok.")
    assert "Job " not in demo[1]
    assert lines[1] in (demo[0] / "exp.log").read_text()


def test_boundaries_are_near_the_true_ones(demo):
    assert share_within(demo[0] / "exp", 0.02) > 0.8
    assert share_within(demo[0] / "exp", 0.05) > 0.96


def test_textgrids_mirror_the_corpus_and_hold_its_words(demo):
    for id in IDS:
        grid = textgrid.openTextgrid(demo[0] / f"exp/textgrids/{id}.TextGrid", False)
        assert grid.tierNames == ("words", "phones")
        spoken = [word.strip(",.?!") for word in (CORPUS / f"{id}.lab").read_text().split()]
        assert [entry.label for entry in grid.getTier("words").entries] == spoken
        assert "sil" not in {entry.label for entry in grid.getTier("phones").entries}


def test_every_iteration_has_its_files_and_figures(demo):
    results = demo[0]
    summary = json.loads((results / "exp/summary.json").read_text())
    iterations = summary["iterations"]
    assert [one["iteration"] for one in iterations] == ["1.1", "1.2", "2.1", "2.2", "2.3"]
    assert all(one["score_per_frame"] > 0 for one in iterations)
    changes = [one["labels_changed"] for one in iterations]
    assert 0 < changes[0] < 0.1 and 0 < changes[2] < 0.1
    assert changes[-1] == 0  # the labels had settled, so it only repeats the iteration before
    accuracies = [one["held_out_frame_accuracy"] for one in iterations]
    assert accuracies[-1] > accuracies[1] + 0.02
    for name in ("model.safetensors", "labels.ilab"):
        last = (results / "exp_m2.3" / name).read_bytes()
        assert (
            last
            == (results / "exp_m2" / name).read_bytes()
            == (results / "exp" / name).read_bytes()
        )
        assert last != (results / "exp_m1" / name).read_bytes()


def test_labels_fit_the_features_and_agree_with_the_table(demo):
    results = demo[0]
    pfiles = [Pfile(path) for path in results.glob("features/*.pfile") if "detail" not in path.name]
    labels, symbols = (
        list(read_ilab(results / "exp/labels.ilab")),
        read_phoneset(results / "exp/phoneset.phset"),
    )
    assert all(pfile.num_labels == 0 for pfile in pfiles)
    assert sorted(np.concatenate([p.lengths for p in pfiles])) == sorted(
        r.num_frames for r in labels
    )
    table = read_table(results / "exp/alignments.tsv")
    assert table.confidence.between(0, 1).all()
    for row in table[table.tier == "phones"].itertuples():
        middle = int((row.start + row.end) / 2 / 0.005)
        assert symbols[labels[IDS.index(row.utterance)].to_frames()[middle]] == row.label


def test_lineage_leads_from_the_inputs_to_each_file(demo):
    model = in_process.retrellis("lineage", "exp/model.safetensors", cwd=demo[0])
    labels = in_process.retrellis("lineage", "exp_m1/labels.ilab", cwd=demo[0]).splitlines()
    made = [line.split()[-1] for line in labels if line.startswith("  labels")][-1]
    assert model.startswith("pretraining") and model.endswith(f"trained on     {made}\n")
    assert str(ROOT) not in model
    shutil.copy(demo[0] / "exp_m1/labels.ilab", copy := demo[0].parent / "copy.ilab")
    assert "--search" in in_process.retrellis("lineage", copy, cwd=ROOT, succeeds=False)
    found = in_process.retrellis("lineage", copy, "--search", demo[0], cwd=ROOT)
    assert found.splitlines() == labels


def test_it_converts_the_labels_and_writes_posteriors_that_agree_with_them(demo):
    results = demo[0] / "exp"
    labels, scores = (
        Pfile(results / "labels.pflab"),
        dict(read_ark(results / "posteriors/corpus/scores.ark")),
    )
    assert list(scores) == IDS
    assert (results / "posteriors/corpus/columns.txt").read_text().split() == list(
        read_phoneset(results / "phoneset.phset")
    )
    shares = []
    for number, posteriors in enumerate(scores.values()):
        np.testing.assert_allclose(posteriors.sum(axis=1), 1, atol=1e-4)
        shares.append(np.mean(posteriors.argmax(axis=1) == labels.labels(number)[:, 0]))
    assert min(shares) > 0.5 and np.mean(shares) > 0.7  # the least is of held-out speech
