"""Iterations that align only the training share of a corpus, and the pass over the rest."""

import json
import shutil

import in_process
import pytest
from support import CORPUS, IDS, LEXICON, contents

import retrellis
from retrellis.align.labelling import load_alignments
from retrellis.workflow import plan

ENTRY = {"model": "gaussian", "iterations": 2, "max_frames": 3000, "min_change": 0.9}
SETTINGS = {"corpus": CORPUS, "lexicon": LEXICON, "schedule": [ENTRY]}


def aligned_ids(path):
    return {id for block in load_alignments(path).values() for id in block}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return in_process.run(**SETTINGS, basedir=tmp_path_factory.mktemp("share"), shards=3)


def test_iterations_align_one_share_and_the_results_have_everything(results):
    shares = [aligned_ids(results.parent / f"exp_m1.{n}/alignments.zip") for n in (1, 2)]
    assert shares[0] == shares[1]
    assert 0 < len(shares[0]) < len(IDS) / 2
    assert len(list(results.glob("textgrids/*/*.TextGrid"))) == len(IDS)
    summary = json.loads((results / "summary.json").read_text())
    assert [one.get("share") for one in summary["iterations"]] == [True, None]
    assert summary["health"] == "ok"

    model = retrellis.train(CORPUS, LEXICON, schedule=[ENTRY])
    assert model.summary["lineage"] == summary["lineage"]  # it has the model's and labels' digests


def test_another_experiment_takes_the_rest_too_and_a_shorter_schedule_trains_nothing(
    results, capsys, monkeypatch
):
    monkeypatch.setattr(plan, "_FORMATTED_SECONDS", 40)
    run = in_process.prepare("all", SETTINGS | {"basedir": results.parent, "exp": "other"})()
    assert "the rest of the corpus (from an earlier run)" in capsys.readouterr().out
    assert run.rules.count("format_shard") > 1
    other = run.results
    first, second = contents(results), contents(other)
    assert [str(name) for name in first if second[name] != first[name]] == ["report.html"]

    shorter = SETTINGS | {"schedule": [ENTRY | {"iterations": 1}], "basedir": results.parent}
    run = in_process.prepare("all", shorter | {"exp": "other"})()
    assert "align_rest" in run.rules and "train" not in run.rules
    assert contents(other / "textgrids") == contents(results / "textgrids")  # 1.2 only copied
    assert [path.name for path in run.plan.layout.wholes.iterdir()] == ["m1.1"]


def test_a_corrected_utterance_joins_the_share(results, tmp_path):
    id = min(set(IDS) - aligned_ids(results.parent / "exp_m1.1/alignments.zip"))
    grid = tmp_path / f"{id}.TextGrid"
    grid.parent.mkdir()
    shutil.copy(results / f"textgrids/{id}.TextGrid", grid)
    settings = SETTINGS | {"schedule": [ENTRY, ENTRY | {"iterations": 1}], "corrections": tmp_path}
    in_process.run(**settings, basedir=results.parent, exp="fixed")
    assert id in aligned_ids(results.parent / "fixed_m2/alignments.zip")


@pytest.mark.parametrize(
    ("settings", "has_share"),
    [
        ({"align_all": True}, False),
        ({"labels": CORPUS}, False),
        ({"labels": CORPUS, "align_all": False}, True),
        ({"schedule": [ENTRY | {"speaker_transform": True}], "align_all": False}, False),
        ({"schedule": [ENTRY, {"model": "gmm"}]}, False),
    ],
)
def test_when_every_iteration_aligns_everything(settings, has_share, tmp_path):
    run = in_process.Run("all", SETTINGS | settings | {"basedir": tmp_path}, is_dry=True)()
    assert any(event.get("rule_name") == "align_rest" for event in run.events) == has_share
