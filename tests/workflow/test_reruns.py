"""What each change makes run, and what `status` says of it beforehand."""

import os
import shutil

import pytest
import soundfile
from support import (
    IDS,
    LEXICON,
    QUICK,
    command,
    contents,
    copy_corpus,
    read_tiers,
    seconds_of,
    write_config,
    write_tiers,
)

FEW = IDS[::4]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The tests change it one after another."""
    folder = tmp_path_factory.mktemp("reruns")
    copy_corpus(folder / "corpus", FEW)
    shutil.copy(LEXICON, folder / "lexicon.txt")
    write_config(folder / "c.yaml", corpus="corpus", lexicon="lexicon.txt", schedule=QUICK * 2)
    assert "has not run yet" in status(folder)
    run(folder)
    return folder


def status(project, *settings):
    return command(
        "retrellis", "status", "c.yaml", *(f"--set={one}" for one in settings), cwd=project
    )


def run(project, *settings):
    """The jobs that ran, by the names of their logs. Snakemake's own records do not help it."""
    shutil.rmtree(project / ".snakemake", ignore_errors=True)
    for log in project.glob("results/work/*/logs/*"):
        log.unlink()
    command("retrellis", "run", "c.yaml", *(f"--set={one}" for one in settings), cwd=project)
    return {log.stem for log in project.glob("results/work/*/logs/*")}


def trained(jobs):
    return sorted(
        job.removeprefix("train_")
        for job in jobs
        if job.startswith(("train", "first_model", "features"))
    )


def blocks(project):
    return {path.name: path.stat().st_mtime_ns for path in project.glob("results/features/*")}


def test_touching_files_or_changing_shards_and_hosts_runs_nothing(project):
    for path in project.glob("corpus/*/*"):
        path.touch()
    settings = "shards=2", "hosts=[[null, 3]]"
    assert "nothing would run" in status(project, *settings)
    assert run(project, *settings) == set()


def test_a_deleted_textgrid_comes_back_and_a_reference_trains_nothing(project):
    shutil.copytree(project / "results/exp/textgrids", project / "truth")
    (grid := project / f"results/exp/textgrids/{FEW[0]}.TextGrid").unlink()
    assert trained(run(project, "reference=truth")) == []
    assert grid.exists() and (project / "results/exp/agreement.tsv").exists()


def test_a_check_with_other_settings_or_a_laxer_limit_costs_no_training(project):
    command("retrellis", "check", "c.yaml", "--set=seed=1", cwd=project)
    assert trained(run(project, "max_rejected=0.5")) == []


def test_more_iterations_run_alone(project):
    said = status(project, "schedule.2.iterations=2")
    assert (
        "schedule.2.iterations was 1, and is 2" in said
        and "Done: the features, iteration 1.1, iteration 2.1" in said
    )
    assert trained(run(project, "schedule.2.iterations=2")) == ["m2.2"]


def test_corrections_leave_the_first_entry_alone(project):
    words = read_tiers(project / f"results/exp/textgrids/{FEW[0]}.TextGrid")["words"]
    write_tiers(project / f"fixed/{FEW[0]}.TextGrid", seconds_of(FEW[0]), words=words)
    assert "corrections: it is new" in status(project, "corrections=fixed")
    assert trained(run(project, "corrections=fixed")) == ["m2.1"]


def test_another_experiment_shares_the_features_and_can_be_compared_and_made_again(project):
    assert trained(
        run(project, "exp=other", "pause_weight=0.9", "schedule=[{model: gaussian, iterations: 1}]")
    ) == ["first_model", "m1.1"]
    table = command("retrellis", "compare", "results/exp", "results/other", cwd=project)
    assert ["pause_weight", "0.3", "0.9"] in map(
        str.split, table.splitlines()
    ) and "lexicon" not in table
    (elsewhere := project / "elsewhere").mkdir()
    command(
        "retrellis",
        "run",
        project / "results/other/config.yaml",
        "--basedir",
        "again",
        cwd=elsewhere,
    )
    assert contents(elsewhere / "again/other") == contents(project / "results/other")


def test_an_old_dated_transcript_or_lexicon_trains_again_but_keeps_features_and_edits(project):
    edited, before = project / f"results/exp/textgrids/{FEW[1]}.TextGrid", blocks(project)
    edited.write_text(mine := edited.read_text().replace("phones", "mine"))
    for path, text in (
        (project / f"corpus/{FEW[0]}.lab", "Zyzzyva "),
        (project / "lexicon.txt", "zyzzyva z ih\n"),
    ):
        path.write_text(text + path.read_text())
        os.utime(path, (0, 0))
    said = status(project)
    assert (
        f"transcripts have changed: {FEW[0]}" in said and "lexicon: the content has changed" in said
    )
    assert trained(run(project)) == ["first_model", "m1.1", "m2.1"]
    assert "Zyzzyva" in (project / f"results/exp/textgrids/{FEW[0]}.TextGrid").read_text()
    assert blocks(project) == before and edited.read_text() == mine
    assert not (project / "results/exp_m2.2").exists()
    assert len(list(project.glob("results/work/exp/stamps/data/*"))) == 2  # a stamp and its log


def test_a_replaced_recording_costs_its_block_and_what_is_gone_leaves_nothing(project):
    shutil.rmtree(project / "results/work/other")
    before, path = blocks(project), project / f"corpus/{FEW[3]}.flac"
    samples, rate = soundfile.read(path)
    soundfile.write(path, samples / 2, rate)
    said = status(project)
    assert f"recordings were replaced: {FEW[3]}" in said and "features for 1 of" in said
    run(project)
    assert len(blocks(project)) == len(before)
    assert len(blocks(project).items() - before.items()) == 3

    for path in (path for id in FEW[1:3] for path in project.glob(f"corpus/{id}.*")):
        path.unlink()
    run(project)
    assert [(project / f"results/exp/textgrids/{id}.TextGrid").exists() for id in FEW[1:3]] == [
        True,
        False,
    ]
    assert FEW[2] not in (project / "results/exp/alignments.tsv").read_text()
