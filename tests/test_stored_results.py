"""What users stored with an earlier release must still open, and mean the same."""

import json
import shutil

import numpy as np
import soundfile
from support import CORPUS, GOLDEN, IDS, copy_corpus, read_table, read_tiers, text_of

import retrellis
from retrellis.acoustic_model.model_file import load_model
from retrellis.align.labelling import load_alignments
from retrellis.cli.align import align_to_folder
from retrellis.dataset.dataset import Role
from retrellis.eval.score import score
from retrellis.export.lineage import find_lineage
from retrellis.workflow.kept_model import ModelRecord
from retrellis.workflow.snapshot import Snapshot

VERSION_1, VERSION_3 = GOLDEN / "version1", GOLDEN / "version3"


def stored_alignments(folder):
    blocks = load_alignments(folder / "alignments.zip")
    return {id: alignment for block in blocks.values() for id, alignment in block.items()}


def test_a_version_1_model_still_gives_its_alignment():
    model = retrellis.load(VERSION_1 / "model.safetensors")
    stored = stored_alignments(VERSION_1)[IDS[0]]
    text = (CORPUS / f"{IDS[0]}.lab").read_text()
    found = model.align(*soundfile.read(CORPUS / f"{IDS[0]}.flac"), text)
    ends = stored.boundaries[1:][stored.phones != model.phones.index("sil")] / 16_000
    np.testing.assert_allclose([phone.end for phone in found.phones], ends, atol=0.005)


def test_version_1_labels_still_have_their_lineage():
    steps = [step["step"] for step in find_lineage(VERSION_1 / "labels.ilab")]
    assert steps[:2] == ["inputs", "flat start"] and steps[-1] == "saved model"


def test_a_version_2_model_still_gives_its_alignment():
    model = retrellis.load(GOLDEN / "version2/model.safetensors", precision="float32")
    found = model.align(*soundfile.read(CORPUS / f"{IDS[0]}.flac"), text_of(IDS[0]))
    ends = json.loads((GOLDEN / "version2/edges.json").read_text())
    np.testing.assert_allclose([phone.end for phone in found.phones], ends, atol=0.002)


def test_version_2_labels_still_have_their_corrections_and_lineage():
    stored = stored_alignments(GOLDEN / "version2")
    assert [id for id, alignment in stored.items() if alignment.pinned.any()] == [IDS[1]]
    assert "corrections" in find_lineage(GOLDEN / "version2/labels.ilab")[-1]


def test_a_results_folder_without_verdicts_or_recordings_can_be_scored(trained, tmp_path):
    for name in ("summary.json", "phoneset.phset", "utterances.txt"):
        shutil.copy(trained / name, tmp_path)
    table = read_table(trained / "alignments.tsv").drop(columns="recording")
    table.to_csv(tmp_path / "alignments.tsv", sep="\t", index=False)
    assert score(trained, tmp_path).as_json()["phones"]["within_10ms"] == 100


def test_a_version_3_model_still_gives_its_alignment_and_tells_a_wrong_text():
    model, sound = retrellis.load(VERSION_3 / "model.safetensors"), CORPUS / f"{IDS[0]}.flac"
    found = model.align(sound)
    stored = read_tiers(VERSION_3 / f"aligned/{IDS[0]}.TextGrid")
    assert [phone.label for phone in found.phones] == [phone.label for phone in stored["phones"]]
    ends = [phone.end for phone in stored["phones"]]
    np.testing.assert_allclose([phone.end for phone in found.phones], ends, atol=0.002)
    assert load_model(VERSION_3 / "model.safetensors", None).witness is not None
    assert found.verdict.name == "ok" and model.align(sound, text_of(IDS[1])).verdict.is_doubtful


def test_version_3_labels_still_have_their_support_and_lineage():
    stored = stored_alignments(VERSION_3)
    assert sorted(stored) == IDS[::4]
    for alignment in stored.values():
        assert len(alignment.support) == len(alignment.phones) and alignment.support.mean() > 0.3
    assert find_lineage(VERSION_3 / "labels.ilab")[-1]["step"] == "iteration 1.2 (gaussian)"


def test_a_version_2_snapshot_still_has_its_record_and_alignments():
    snapshot = Snapshot(VERSION_3 / "kept/.aligned.zip")
    record = ModelRecord.model_validate_json(snapshot.archive.read("record"))
    assert record.figures["lineage"][-1]["model"] == record.digest
    assert list(snapshot.entries) == IDS[::10] and snapshot.trained == snapshot.entries
    assert {entry.role for entry in snapshot.entries.values()} <= set(Role)
    alignment = snapshot.alignment(IDS[0])
    ends = [alignment.boundaries[stop] / 16_000 for _, _, stop in alignment.word_spans()]
    words = read_tiers(VERSION_3 / "kept/first.TextGrid")["words"]
    np.testing.assert_allclose(ends, [word.end for word in words], atol=1e-6)


def test_a_version_2_ledger_still_tells_our_files_from_edited_ones(tmp_path):
    out = shutil.copytree(VERSION_3 / "aligned", tmp_path / "out")
    (out / "findings.tsv").write_text("mine")
    corpus = copy_corpus(tmp_path / "corpus", IDS[4:5])
    align_to_folder({"model": VERSION_3 / "model.safetensors", "corpus": corpus}, out, 1)
    assert set(read_table(out / "alignments.tsv").utterance) == {IDS[4]}
    assert not (out / f"{IDS[0]}.TextGrid").exists()
    assert (out / "findings.tsv").read_text() == "mine"
