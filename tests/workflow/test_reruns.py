"""What each change makes run, and what `status` says of it beforehand."""

import os
import shutil
from pathlib import Path

import in_process
import pytest
import soundfile
from support import (
    CORPUS,
    IDS,
    LEXICON,
    QUICK,
    contents,
    copy_corpus,
    read_table,
    read_tiers,
    seconds_of,
    text_of,
    write_config,
    write_tiers,
)

from retrellis.errors import RetrellisError
from retrellis.workflow.provenance import read_stored_config
from retrellis.workflow.stamps import iteration_keys

FEW = IDS[::4]
SETTINGS = {"corpus": "corpus", "lexicon": "lexicon.txt", "schedule": QUICK * 2}
GRIDS = Path("results/exp/textgrids")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reruns")
    copy_corpus(folder / "corpus", FEW)
    shutil.copy(LEXICON, folder / "lexicon.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert "has not run yet" in status()
        run()
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))
    assert trained(run()) == []  # moving a project costs no training


def status(**changes):
    write_config(Path("c.yaml"), **SETTINGS | changes)
    return in_process.retrellis("status", "c.yaml")


def run(**changes):
    """Name the jobs that ran. Snakemake's own records do not help it."""
    shutil.rmtree(".snakemake", ignore_errors=True)
    return in_process.prepare("all", SETTINGS | changes)().jobs


def trained(jobs):
    costly = ("train", "first_model", "features")
    return [job.removeprefix("train_") for job in jobs if job.startswith(costly)]


def blocks():
    return {path.name: path.stat().st_mtime_ns for path in Path("results/features").glob("*")}


def test_touching_files_or_changing_shards_and_hosts_runs_nothing():
    for path in Path("corpus").glob("*/*"):
        path.touch()
    changes = {"shards": 2, "hosts": [[None, 3]]}
    assert "nothing would run" in status(**changes)
    assert run(**changes) == []


def test_a_deleted_textgrid_comes_back_and_a_reference_trains_nothing():
    shutil.copytree(GRIDS, "truth")
    (grid := GRIDS / f"{FEW[0]}.TextGrid").unlink()
    assert trained(run(reference="truth")) == []
    assert grid.exists() and Path("results/exp/agreement.tsv").exists()


def test_a_check_with_other_settings_or_a_laxer_limit_costs_no_training():
    in_process.check(**SETTINGS, seed=1, pause_weight=0.9)
    assert trained(run(max_rejected=0.5)) == []
    with pytest.raises(RetrellisError, match="there is no phone"):
        in_process.check(**SETTINGS, special_phones="absent")
    assert trained(run()) == []


def add_unusable_recordings():
    sound, rate = soundfile.read(CORPUS / f"{IDS[1]}.flac")
    for name, samples in {"silent": 0 * sound, "short": sound[rate : rate + 2000]}.items():
        soundfile.write(f"corpus/{FEW[0]}_{name}.wav", samples, rate)
        Path(f"corpus/{FEW[0]}_{name}.lab").write_text("Zürich has unheard-of phonemes")
    shutil.copy(CORPUS / f"{IDS[1]}.flac", f"corpus/{FEW[0]}_untranscribed.flac")


def test_beside_labels_and_lists_only_a_changed_choice_costs_a_training():
    shutil.copytree(GRIDS, "given")
    Path("tested").write_text(FEW[-1])
    settings = {"labels": "given", "test_list": "tested", "max_rejected": 0.5, "schedule": QUICK}
    run(**settings)
    by_range = SETTINGS | {"test_list": "2", "max_rejected": 0.5}
    keys = iteration_keys(in_process.Run("all", by_range, is_dry=True)().plan)
    add_unusable_recordings()
    assert [job for job in run(**settings) if job.startswith(("train", "align"))] == []
    assert iteration_keys(in_process.Run("all", by_range, is_dry=True)().plan) != keys


def test_files_that_are_left_out_cost_no_training_and_change_no_byte():
    add_unusable_recordings()
    Path("corpus/orphan.lab").write_text("no recording")
    Path(f"corpus/{FEW[0]}_broken.wav").write_text("no sound")
    jobs = run(max_rejected=0.5)
    assert [job for job in trained(jobs) if not job.startswith("features")] == []
    assert len(read_table("results/exp/rejected.tsv")) == 5
    fresh = in_process.run(**SETTINGS, max_rejected=0.5, basedir="fresh")
    assert contents(Path("results/exp")) == contents(fresh)
    assert contents(Path("results/exp_m2.1")) == contents(Path("fresh/exp_m2.1"))


def test_experiments_share_iterations_which_no_edit_or_tidying_takes_from_another():
    def stored():
        return {path.name for path in Path("results/work/.iterations").glob("*.zip")}

    first, expected = stored(), contents(Path("results/exp_m1.1"))
    Path("results/exp_m1.1/labels.ilab").write_text("mine")
    assert trained(run(exp="same")) == []
    same, original = contents(Path("results/same")), contents(Path("results/exp"))
    assert [str(name) for name in original if same[name] != original[name]] == ["report.html"]
    assert contents(Path("results/same_m1.1")) == expected
    assert run(exp="same") == []

    other = {"schedule": [*QUICK, QUICK[0] | {"weight": 0.11}]}
    assert trained(run(exp="same", **other)) == ["m2.1"]
    assert first < stored()
    fresh = in_process.run(**SETTINGS | other, basedir="fresh", exp="same")
    assert contents(Path("results/same")) == contents(fresh)
    assert trained(run(exp="same")) == [] and stored() == first


def test_more_iterations_run_alone():
    schedule = [*QUICK, QUICK[0] | {"iterations": 2}]
    assert status(schedule=schedule).splitlines()[1:] == [
        "  schedule.2.iterations was 1, and is 2",
        "Done: the features, iteration 1.1, iteration 2.1",
        "Would run:",
        "  Checking the settings against the corpus",
        "  Iteration 2.2: training and aligning",
        "  Writing the results",
        "  Writing the report",
    ]
    assert trained(run(schedule=schedule)) == ["m2.2"]


def test_corrections_leave_the_first_entry_alone():
    words = read_tiers(GRIDS / f"{FEW[0]}.TextGrid")["words"]
    write_tiers(Path(f"fixed/{FEW[0]}.TextGrid"), seconds_of(FEW[0]), words=words)
    assert "corrections: it is new" in status(corrections="fixed")
    assert trained(run(corrections="fixed")) == ["m2.1"]


def test_another_experiment_shares_the_features_and_can_be_compared_and_made_again(monkeypatch):
    assert trained(run(exp="other", pause_weight=0.9, schedule=QUICK)) == ["first_model", "m1.1"]
    table = in_process.retrellis("compare", "results/exp", "results/other")
    assert ["pause_weight", "0.3", "0.9"] in map(str.split, table.splitlines())
    assert "lexicon" not in table
    other = Path("results/other").absolute()
    monkeypatch.chdir("..")
    again = in_process.run(**read_stored_config(other / "config.yaml") | {"basedir": "again"})
    assert contents(again) == contents(other)


def test_an_old_dated_transcript_or_lexicon_trains_again_but_keeps_features_and_edits():
    run(schedule=[*QUICK, QUICK[0] | {"iterations": 2}])
    edited, before = GRIDS / f"{FEW[1]}.TextGrid", blocks()
    edited.write_text(mine := edited.read_text().replace("phones", "mine"))
    texts = {
        f"corpus/{FEW[0]}.lab": text_of(FEW[0]).replace("baker", "Zyzzyva"),
        "lexicon.txt": "zyzzyva b ey k er\n" + LEXICON.read_text(),
    }
    for path, text in texts.items():
        Path(path).write_text(text)
        os.utime(path, (0, 0))
    said = status()
    assert f"transcripts have changed: {FEW[0]}" in said
    assert "lexicon: the content has changed" in said
    assert trained(run()) == ["first_model", "m1.1", "m2.1"]
    assert "Zyzzyva" in (GRIDS / f"{FEW[0]}.TextGrid").read_text()
    assert blocks() == before and edited.read_text() == mine
    assert not Path("results/exp_m2.2").exists()
    assert len([*Path("results/work/exp/stamps/data").iterdir()]) == 2  # a stamp and its log


def test_a_replaced_recording_costs_its_block():
    before, path = blocks(), f"corpus/{FEW[3]}.flac"
    samples, rate = soundfile.read(path)
    soundfile.write(path, samples / 2, rate)
    said = status()
    assert f"recordings were replaced: {FEW[3]}" in said and "features for 1 of" in said
    run()
    assert len(blocks()) == len(before) and len(blocks().items() - before.items()) == 3


def test_a_removed_recording_leaves_nothing_but_an_edited_textgrid():
    edited, untouched = (GRIDS / f"{id}.TextGrid" for id in FEW[1:3])
    edited.write_text(edited.read_text().replace("phones", "mine"))
    for id in FEW[1:3]:
        for path in Path("corpus").glob(f"{id}.*"):
            path.unlink()
    run()
    assert edited.exists() and not untouched.exists()
    assert FEW[2] not in Path("results/exp/alignments.tsv").read_text()
