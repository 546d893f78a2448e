"""How settings are read, and what their mistakes are called."""

import json
import subprocess
import sys

import in_process
import jsonschema
import pytest
import yaml
from support import CORPUS, LEXICON, QUICK, ROOT, copy_corpus

from retrellis.cli.settings import gather_settings
from retrellis.errors import RetrellisError
from retrellis.settings import validate
from retrellis.workflow.config import Config


def mistakes(**settings):
    with pytest.raises(RetrellisError) as caught:
        validate(Config, {"corpus": CORPUS} | settings)
    return str(caught.value)


def test_all_mistakes_come_together_with_suggestions():
    schedule = [{"model": "gausian"}, {"model": "tdnn", "epoch": 3, "iterations": 0}, {}]
    text = mistakes(shard=2, schedule=schedule, preproc={"windw": 1}, lexicon="no such", seed="x")
    for part in (
        "8 mistakes",
        "shard: there is no such setting; did you mean shards?",
        "schedule, entry 1: the model 'gausian'",
        "did you mean gaussian?",
        "schedule, entry 2, epoch: there is no such setting; did you mean epochs?",
        "schedule, entry 2, iterations: it should be greater than or equal to 1 (got 0)",
        "schedule, entry 3: it needs `model`",
        "did you mean window?",
        "lexicon: no such does not exist",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mname": "/m{ITER}/{name}"}, "not absolute"),
        ({"miname": "a/../../m{ITER}{iter}/{name}"}, "inside basedir"),
        ({"mname": "..{iter}/{ITER}{name}"}, "inside basedir"),
        ({"log": "../log"}, "inside basedir"),
        ({"mname": "{exp}/{name}"}, "without {ITER}"),
        ({"miname": "m{ITER}/{name}"}, "without {iter}"),
        ({"miname": "m{ITER}{iter}"}, "without {name}"),
        ({"mname": "{Iter}{ITER}/{name}"}, "{Iter} is not among its fields"),
        ({"mname": "{ITER}}/{name}"}, "braces"),
        ({"basedir": "a{b}"}, "braces"),
        ({"exp": "../up"}, "not a path"),
        ({"exp": "work"}, "collide"),
        ({"log": "{exp}"}, "collide"),
        ({"log": "exp/summary.json"}, "collide"),
        ({"mname": "{exp}_m{ITER}.1/{name}"}, "collide"),
        ({"mname": "{name}/{ITER}", "miname": "{name}/{ITER}/{iter}"}, "collide"),
        ({"mname": "{exp}/textgrids/{ITER}{name}"}, "collide"),
        ({"cor": CORPUS}, "another name for corpus"),
        ({"train_list": 90}, "put it in quotes"),
        ({"corpus": None}, "give a folder"),
        ({"corpus": "~nobody9/x"}, "does not exist"),
        ({"schedule": [], "start": "flat"}, "give model"),
        ({"provenance": {"versions": None}}, "leave provenance out"),
        ({"infer": {"sets": {"dev": {"featurs": "x"}}}}, "did you mean features?"),
        ({"infer": {"format": "lna8", "use-priors": True}}, "plain posteriors"),
        (
            {"schedule": [{"model": "lstm", "chunking": {"extra-left": 1}}]},
            "mean extra_left_context?",
        ),
        ({"preproc": {"sample_rate": 22050}}, "whole number of samples"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    assert message in mistakes(**settings)


def test_a_run_never_replaces_its_own_input(tmp_path):
    (labels := tmp_path / "exp/labels.ilab").parent.mkdir()
    labels.touch()
    assert "would overwrite" in mistakes(basedir=tmp_path, labels=labels)
    assert validate(
        Config, {"corpus": CORPUS, "basedir": tmp_path, "labels": labels, "exp": "next"}
    )


def test_a_run_never_replaces_its_own_list(tmp_path):
    (listed := tmp_path / "exp/utterances.txt").parent.mkdir()
    listed.touch()
    assert "train_list: this run would" in mistakes(basedir=tmp_path, train_list=str(listed))


@pytest.mark.parametrize(
    ("assignment", "key", "value"),
    [
        ("ph_spec=spn #", "special_phones", ("spn", "#")),
        ("special_phones=[a, b]", "special_phones", ("a", "b")),
        ("tiers=*@speech", "tiers", ("*@speech",)),
        ("tiers=010", "tiers", ("010",)),
        ("silence-label=010", "silence_label", "010"),
    ],
)
def test_names_on_the_command_line_stay_as_they_were_typed(assignment, key, value):
    config = validate(Config, gather_settings(None, {"corpus": str(CORPUS)}, [assignment]))
    assert getattr(config, key) == value


def test_options_go_over_a_file_as_notepad_saves_it(tmp_path):
    (file := tmp_path / "c.yaml").write_text("cor: old\r\nexp: né\r\n", encoding="utf-16")
    assignments = [
        "train_list=1:30",
        "preproc.window=0.02",
        "schedule.2.epochs=1",
        "mname={ITER}{name}",
    ]
    config = validate(Config, gather_settings(file, {"corpus": str(CORPUS)}, assignments))
    assert (config.corpus, config.exp, config.train_list) == (CORPUS, "né", "1:30")
    assert (config.preproc.window, config.schedule[1].epochs) == (0.02, 1)


def test_a_file_that_is_not_yaml_is_named_with_its_line(tmp_path):
    (file := tmp_path / "c.yaml").write_text("exp: a\nmname: {exp}/{name}\n")
    with pytest.raises(RetrellisError, match=r"line 2.*in quotes"):
        gather_settings(file, {}, [])


def test_the_schema_is_current_and_judges_the_example_configs():
    made = subprocess.check_output([sys.executable, ROOT / "docs/make_schema.py"], text=True)
    assert made == (ROOT / "config/schema.json").read_text(), "run `make docs`"
    validator = jsonschema.Draft202012Validator(json.loads(made))
    for path in (ROOT / "config").glob("*.yaml"):
        validator.validate(yaml.safe_load(path.read_text()))
    assert validator.is_valid({"cor": "a", "ph_spec": "# x", "host_info": [[None, 2]]})
    assert not validator.is_valid({"lexicn": "a"}) and not validator.is_valid({"shards": 0})


def test_the_page_of_settings_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "docs/make_settings.py"], text=True)
    assert made == (ROOT / "docs/settings.md").read_text(), "run `make docs`"


def test_planning_imports_nothing_slow():
    code = "import runpy, sys, retrellis.workflow.experiment, retrellis.cli.launch"
    code += f"; runpy.run_path({str(ROOT / 'scripts/merge.py')!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" in loaded and not {"torch", "numba", "pandas", "huggingface_hub"} & set(loaded)


def test_a_saved_model_that_skips_no_states_goes_on_without(tmp_path):
    def skips(**settings):
        return in_process.check(**usual, **settings).dataset().config.skip_weight is not None

    usual = {"corpus": copy_corpus(tmp_path / "c"), "basedir": tmp_path, "schedule": QUICK}
    coarse = {"lexicon": LEXICON, "preproc": {"frame_shift": 0.01}}
    saved = in_process.run(**usual, **coarse, skip_states=False, exp="saved") / "model.safetensors"
    assert skips(**coarse) and not skips(model=saved)
