"""With `keep_model`, a run aligns only what has changed."""

import json
import os
import shutil
from pathlib import Path

import in_process
import pytest
import soundfile
from support import (
    IDS,
    LEXICON,
    QUICK,
    contents,
    copy_corpus,
    crash_copies,
    read_tiers,
    seconds_of,
    text_of,
    write_config,
    write_tiers,
)

from retrellis.acoustic_model.witness import first_fold
from retrellis.align import dataset_aligner
from retrellis.errors import RetrellisError
from retrellis.workflow.kept_model import SNAPSHOT

FEW = IDS[::4]
SCHEDULE = [QUICK[0] | {"speaker_transform": True}]
SETTINGS = {"corpus": "corpus", "lexicon": "lexicon.txt", "schedule": SCHEDULE, "keep_model": True}
RESULTS = Path("results/exp")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    copy_corpus(folder / "corpus", FEW)
    shutil.copy(LEXICON, folder / "lexicon.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert "train" in run()  # there is nothing to keep yet
        assert run() == []
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))


@pytest.fixture
def aligned(monkeypatch):
    """The requests of the final alignments."""
    requests, force_align = [], dataset_aligner.force_align

    def watched(model, given, *arguments, **options):
        requests.extend(given)
        return force_align(model, given, *arguments, **options)

    monkeypatch.setattr(dataset_aligner, "force_align", watched)
    return requests


def run(**changes):
    return in_process.prepare("all", SETTINGS | changes)().rules


def command(name, **changes):
    return in_process.retrellis(name, write_config(Path("c.yaml"), **SETTINGS | changes))


def summary():
    return json.loads((RESULTS / "summary.json").read_text())


def reword(id):
    Path(f"corpus/{id}.lab").write_text(text_of(id).replace("baker", "bakers"))


def grids_that_differ(finished):
    old, new = contents(finished / RESULTS / "textgrids"), contents(RESULTS / "textgrids")
    return {str(path.with_suffix("")) for path in old | new if old.get(path) != new.get(path)}


def assert_the_training_stays(finished):
    for path in ("exp/model.safetensors", "exp_m1/summary.json", "exp_m1.1/alignments.zip"):
        assert Path("results", path).read_bytes() == (finished / "results" / path).read_bytes()
    old = json.loads((finished / RESULTS / "summary.json").read_text())
    assert summary()["iterations"] == old["iterations"] and summary()["start"] == old["start"]


def test_a_fixed_transcript_is_aligned_alone_and_dropping_the_setting_trains(finished, aligned):
    reword(FEW[0])
    assert "keep_model: true" in command("status", keep_model=False)
    assert "nothing would be trained" in command("status")
    assert "10 can be aligned" in command("check")
    assert run() == ["update_results", "finish"]
    assert [request.first_fold for request in aligned] == [first_fold(FEW[0])]
    assert grids_that_differ(finished) == {FEW[0]}
    assert read_tiers(RESULTS / f"textgrids/{FEW[0]}.TextGrid")["words"][1].label == "bakers"
    assert_the_training_stays(finished)
    assert summary()["health"] != "failed" and (RESULTS / "report.html").exists()
    assert "earlier inputs" in in_process.retrellis("lineage", RESULTS / "labels.ilab")
    said = command("status")
    assert "nothing would run" in said and "1 changed since and 0 are new" in said

    assert "keep_model: true" in command("run", keep_model=False)
    assert contents(RESULTS) == contents(in_process.run(**SETTINGS, basedir="fresh"))


def test_each_kind_of_change_counts_even_without_the_work_folder(finished, aligned):
    shutil.rmtree("results/work")
    samples, rate = soundfile.read(f"corpus/{FEW[1]}.flac")
    soundfile.write(f"corpus/{FEW[1]}.flac", samples[800:], rate)
    for path in Path("corpus").glob(f"{FEW[2]}.*"):
        path.unlink()
    copy_corpus(Path("new"), IDS[1:2])
    next(Path("new").iterdir()).rename("corpus/stranger")
    first, *rest = read_tiers(RESULTS / f"textgrids/{FEW[3]}.TextGrid")["words"]
    words = [first._replace(start=first.start + 0.013), *rest]
    write_tiers(Path(f"fixed/{FEW[3]}.TextGrid"), seconds_of(FEW[3]), words=words)
    others = " ".join(map(text_of, [IDS[1], *FEW[:4], *FEW[5:]])).lower()
    word = next(word for word in text_of(FEW[4]).split() if word.isalpha() and word not in others)
    Path("more.txt").write_text(f"{word} s ih s ih\n")

    assert run(corrections="fixed", extra_lexicon="more.txt") == ["update_results", "finish"]
    assert grids_that_differ(finished) == {*FEW[1:5], f"stranger/{Path(IDS[1]).name}"}
    assert len(aligned) == 4 + 1  # the report also shows the corrected one without its correction
    assert all(request.fmllr is not None for request in aligned)
    assert summary()["kept_model"] == {"changed": 3, "added": 1, "removed": 1}
    assert_the_training_stays(finished)

    run(corrections="fixed")  # the kept model's own lexicon is no reason to keep a pronunciation
    assert summary()["kept_model"]["changed"] == 2


def test_what_the_last_run_formatted_changes_no_byte():
    path = Path(f"corpus/{FEW[1]}.lab")
    path.write_text(path.read_text().replace(".", "!"))  # the words are the same
    reword(FEW[0])
    formatted = set(Path("results/work/exp/texts").iterdir())
    run()
    assert len(formatted - set(Path("results/work/exp/texts").iterdir())) <= 2 < len(formatted)
    assert "splashed her!" in (RESULTS / "sentences.tsv").read_text()
    expected = contents(RESULTS)
    shutil.rmtree("results/work")
    run()
    assert contents(RESULTS) == expected


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"schedule": QUICK}, "schedule.1.speaker_transform was True, and is not set"),
        ({"preproc": {"window": 0.03}}, "preproc.window was"),
        ({"seed": 1}, "seed was 0, and is 1"),
        ({"test_list": "0:2"}, "test_list has utterances that training used"),
    ],
)
def test_a_setting_that_the_model_cannot_follow_is_refused(finished, changes, said):
    with pytest.raises(RetrellisError, match=f"(?s)keep_model: .*{said}"):
        run(**changes)
    assert grids_that_differ(finished) == set()


def test_a_run_that_fails_loses_no_model_and_the_health_is_judged_again(finished):
    Path("lexicon.txt").write_text(LEXICON.read_text() + "the\n")
    with pytest.raises(RetrellisError, match="has no phones"):
        run()
    assert summary()["finished"] is False
    shutil.copy(LEXICON, "lexicon.txt")
    for id, other in zip(FEW, FEW[1:] + FEW[:1], strict=True):
        Path(f"corpus/{id}.lab").write_text(text_of(other))
    in_process.run_whatever_health(**SETTINGS)
    assert summary()["health"] == "failed" and summary()["kept_model"]["changed"] == 10
    assert_the_training_stays(finished)


def test_results_without_a_snapshot_are_kept_but_an_unknown_model_is_not(finished, trained):
    (RESULTS / SNAPSHOT).write_text("damaged")
    with pytest.raises(RetrellisError, match="keep_model cannot read"):
        run()
    (RESULTS / SNAPSHOT).unlink()
    with pytest.raises(RetrellisError, match="seed was 0"):
        run(seed=1)
    assert "aligned 10 utterances of 10" in command("run")
    assert_the_training_stays(finished)
    reword(FEW[0])
    assert "aligned 1 utterance of 10" in command("run", infer={"format": "npz"})
    assert (RESULTS / "posteriors/corpus/scores.npz").exists()
    shutil.copy(trained / "model.safetensors", RESULTS)
    with pytest.raises(RetrellisError, match="is not the model that the results"):
        run()


def test_the_stored_config_takes_up_new_settings_and_dropping_them_is_noted():
    Path("more.txt").write_text("baker b ey k ah\n")
    options = ["--basedir=results", "--set=extra_lexicon=more.txt"]  # the project was copied
    in_process.retrellis("run", RESULTS / "config.yaml", *options)
    assert "more.txt" in (RESULTS / "config.yaml").read_text()
    assert not (RESULTS / "config.new.yaml").exists()
    assert "the last run had extra_lexicon" in command("run")


def test_a_killed_run_resumes_with_its_model_and_gives_the_same_bytes(finished, tmp_path):
    reword(FEW[0])
    with crash_copies(Path.cwd(), tmp_path / "killed") as copies:
        run()
    expected = contents(RESULTS)
    assert len(copies) > 10
    for copy in copies[2::15]:  # as the plan is saved, as the results are, and at the end
        shutil.rmtree(tmp_path / "copy")
        os.chdir(copy.rename(tmp_path / "copy"))
        assert "train" not in run()
        assert contents(RESULTS) == expected, copy.name
        assert_the_training_stays(finished)


def test_new_corrections_are_expected_but_other_new_inputs_are_noted():
    words = read_tiers(RESULTS / f"textgrids/{FEW[0]}.TextGrid")["words"]
    write_tiers(Path(f"fixed/{FEW[0]}.TextGrid"), seconds_of(FEW[0]), words=words)
    reword(FEW[1])
    options = ["--basedir=results", "--set=corrections=fixed", "--set=keep_model=true"]
    said = in_process.retrellis("run", RESULTS / "config.yaml", *options, "--corpus=corpus")
    assert "takes up your latest corrections" in said and "`corrections` has changed" not in said
    assert "the input `transcripts` has changed" in said
