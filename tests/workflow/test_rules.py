"""The rules declare what their scripts open, and carry fMLLR and the early stop between jobs."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import in_process
import pytest
from support import IDS, LEXICON, QUICK, ROOT, command, copy_corpus, text_of, write_config

from retrellis.align.speaker_adaptation import load_fmllr

_opened = []  # a set for each job that is being watched


def _watch(event, arguments):
    if _opened and event in ("open", "os.rename"):
        path = arguments[event == "os.rename"]
        if not isinstance(path, int):
            _opened[-1].add(Path(os.path.normpath(Path(os.fsdecode(path)).absolute())))


sys.addaudithook(_watch)


class WatchedRun(in_process.Run):
    """It notes each file in the working folder that a script opens, but its rule does not name."""

    def __init__(self, settings, ignored_input=None, target="all"):
        super().__init__(target, settings)
        self.undeclared, self._ignored_input = set(), ignored_input

    def run_job(self, rule, input, output, params, *rest):
        _opened.append(set())
        try:
            super().run_job(rule, input, output, params, *rest)
        finally:
            opened = _opened.pop()
        layout = self.plan.layout
        inputs = set(input) - {input.get(self._ignored_input)}
        declared = [*inputs, *output, layout.log, layout.benchmarks, layout.pictures]
        declared += [layout.block_texts, *layout.work.parent.glob(f"*/{layout.pictures.name}")]
        # Snakemake would delete these, so marks and receipts stand for them.
        if any(Path(path).parent == layout.receipts for path in output) or "check" in rule.name:
            declared.append(layout.results)
        if rule.name == "begin_results":  # it compares the inputs with the last run's
            declared += [layout.results, layout.finished]
        if "labels" in output.keys() or rule.name == "align_rest":  # noqa: SIM118
            declared.append(layout.iteration_store.folder)
        if rule.name in ("compute_features", "update_results", "check_kept") or input.get(
            "features"
        ):
            declared.append(layout.store.folder)
        # Experiments read each other's records, which outlast a run, to share the store.
        if rule.name in ("save_plan", "finish"):
            for record in (
                layout.used_blocks,
                layout.used_iterations,
                layout.file_cache,
                layout.plan,
            ):
                declared += layout.work.parent.glob(f"*/{record.name}")
        for path in opened:
            is_hidden = path.name.startswith(".") or ".snakemake" in path.parts
            is_watched = path.is_relative_to(Path.cwd()) and path.is_file() and not is_hidden
            if is_watched and not any(path.is_relative_to(Path(n).absolute()) for n in declared):
                self.undeclared.add((rule.name, str(path.relative_to(Path.cwd()))))


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_corpus(tmp_path / "corpus")
    Path("lexicon").write_text(LEXICON.read_text())
    return {"corpus": "corpus", "lexicon": "lexicon", "schedule": QUICK}


def test_scripts_open_only_what_their_rules_declare(settings):
    first = WatchedRun(settings, ignored_input="previous_summary")()
    summary = "results/work/exp/m0.0/summary.json"
    assert first.undeclared == {(rule, summary) for rule in ("train", "align", "merge")}

    grids = first.results / "textgrids"
    copy_corpus(Path("dev"), IDS[1:2])
    everything = settings | {
        "exp": "everything",
        "labels": grids,
        "corrections": grids,
        "reference": grids,
        "test_list": "0",
        "infer": {"sets": {"dev": "dev"}},
        "outputs": ["lhotse"],
        "schedule": [QUICK[0] | {"speaker_transform": True}, *QUICK],
    }
    adapted = settings | {"exp": "adapted", "model": first.results / "model.safetensors"}
    runs = [
        first,
        WatchedRun(everything)(),
        WatchedRun(adapted)(),
        WatchedRun(settings | {"exp": "same"})(),
        WatchedRun(settings | {"exp": "share", "schedule": [QUICK[0] | {"max_frames": 1000}]})(),
    ]
    Path(f"corpus/{IDS[0]}.lab").write_text(f"The {text_of(IDS[0])}")
    kept = settings | {"keep_model": True}
    runs += [WatchedRun(kept, target=target)() for target in ("check", "all")]
    assert set().union(*(run.undeclared for run in runs[1:])) == set()
    rules = "".join(path.read_text() for path in ROOT.glob("rules/*.smk"))
    scripted = set(re.findall(r"use rule \w+ as (\w+)", rules))
    assert {rule for run in runs for rule in run.rules} == scripted - {"local_script"}


def test_reading_the_snakefile_writes_nothing(settings):
    def state():
        paths = (path for path in Path().rglob("*") if path.parts[0] != ".snakemake")
        return {path: path.stat().st_mtime_ns for path in paths}

    def dry_run():
        before = state()
        start = ["-s", ROOT / "Snakefile", "--configfile", "c.yaml", "--dry-run"]
        assert "Iteration 1.1: training" in command("snakemake", *start, cwd=".")
        assert state() == before

    write_config(Path("c.yaml"), **settings, seed=1)
    dry_run()
    results = in_process.run(**settings)
    (results / f"textgrids/{IDS[0]}.TextGrid").unlink()
    next(Path("results/features").glob("*.json")).unlink()
    dry_run()


def test_a_run_starts_without_hooks_and_passes_on_fmllr_and_the_early_stop(settings):
    entry = {"model": "gaussian", "iterations": 2, "speaker_transform": True, "min_change": 0.9}
    write_config(Path("c.yaml"), **settings | {"schedule": [entry]})
    command("retrellis", "check", "c.yaml", "--", "--no-hooks", cwd=".")
    assert Path("results/exp.log").read_text().startswith("Started")
    said = in_process.retrellis("run", "c.yaml")
    assert "Iteration 1.2 (gaussian): skipped, as the labels have settled" in said
    for name in ("model.safetensors", "labels.ilab"):
        assert Path("results/exp_m1.1", name).read_bytes() == Path("results/exp", name).read_bytes()
    assert json.loads(Path("results/exp/summary.json").read_text())["health"] != "failed"
    trained, repeated = (Path(f"results/work/exp/fmllr/m1.{n}.safetensors") for n in (1, 2))
    assert set(load_fmllr(trained)) == {id.split("/")[0] for id in IDS}
    assert trained.read_bytes() == repeated.read_bytes()

    labels = Path("results/exp/labels.ilab").read_bytes()
    trained.unlink()  # the alignment needs it, so it is made again
    Path("results/exp_m1.1/labels.ilab").unlink()
    shutil.rmtree("results/work/.iterations")
    assert "train_m1.1" in in_process.prepare("all", settings | {"schedule": [entry]})().jobs
    assert Path("results/exp/labels.ilab").read_bytes() == labels
