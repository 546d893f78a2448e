"""The workflow inside other Snakefiles, and Snakemake's own views of it."""

import in_process
import yaml
from support import CORPUS, IDS, LEXICON, QUICK, ROOT, command, copy_corpus, write_config


def test_the_example_runs_two_labellings_against_two_feature_sets(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    common = {"corpus": copy_corpus(tmp_path / "corpus", IDS[::4]), "schedule": QUICK}
    in_process.Run("compare", {"common": common}, ROOT / "config/two_by_two.smk")()
    assert capsys.readouterr().out.count("10 of 10 inputs aligned") == 4
    for receipt in tmp_path.glob("results/work/*/receipts/config.json"):
        receipt.unlink()  # so that one real Snakemake finishes all four
    (tmp_path / "results/comparison.txt").unlink()
    write_config(tmp_path / "c.yaml", common=common)
    start = ["-s", ROOT / "config/two_by_two.smk", "-c", "2", "--configfile", "c.yaml"]
    output = command("snakemake", *start, cwd=tmp_path)
    assert output.count("10 of 10 inputs aligned") == 4
    comparison = (tmp_path / "results/comparison.txt").read_text()
    assert "preproc.frame_shift" in comparison and "labels changed" in comparison
    blocks = {path.read_text() for path in tmp_path.glob("results/work/*/blocks.txt")}
    assert len(blocks) == 2
    assert "Nothing to be done" in command("snakemake", *start, cwd=tmp_path)


def test_the_shipped_config_serves_in_a_folder_that_lacks_the_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shipped = yaml.safe_load((ROOT / "config/config.yaml").read_bytes())
    run = in_process.Run("check", shipped, is_dry=True)()
    assert run.plan.config.corpus == CORPUS


def test_a_module_with_a_prefix_and_handlers_of_its_own_gives_graphs_reports_and_timings(tmp_path):
    settings = {
        "corpus": str(copy_corpus(tmp_path / "corpus", IDS[::5])),
        "lexicon": str(LEXICON),
        "schedule": QUICK,
    }
    (tmp_path / "Snakefile").write_text(f"""
from retrellis import workflow_folder

module ours:
    snakefile: str(workflow_folder() / "Snakefile")
    config: {settings!r}
    prefix: "below"

use rule * from ours as ours_*

rule failing:
    input: rules.ours_all.input
    shell: "false"

onstart:
    print("their handler")
""")
    assert "ours_train" in command("snakemake", "--dag", "dot", cwd=tmp_path)
    in_process.check(**settings, basedir=tmp_path / "below/results")
    assert "their handler" in command("snakemake", "-c", "2", cwd=tmp_path)
    assert (tmp_path / "below/results/work/exp/lock").read_text()
    assert (
        (tmp_path / "below/results/work/exp/benchmarks/train_m1.1.tsv")
        .read_text()
        .startswith("s\t")
    )
    command("snakemake", "failing", "-c", "1", cwd=tmp_path, succeeds=False)
    assert not (tmp_path / "below/results/exp/FAILED.txt").exists()  # it was not our failure
    command("snakemake", "--report", "all.html", cwd=tmp_path)
    assert "report.html" in (tmp_path / "all.html").read_text()


def test_snakemake_starts_where_the_home_folder_cannot_be_written(tmp_path):
    (home := tmp_path / "home").touch()  # as a file, it stops root too
    inputs = ["--corpus", copy_corpus(tmp_path / "corpus", IDS[:1]), "--lexicon", LEXICON]
    nowhere = {"HOME": str(home), "XDG_CACHE_HOME": ""}
    assert command("retrellis", "status", *inputs, cwd=tmp_path, env=nowhere)
    assert (tmp_path / ".snakemake/cache/snakemake").is_dir()
