"""A run with nothing to do starts no Snakemake, but any change of a file gets one."""

import os
import shutil
from pathlib import Path
from unittest import mock

import in_process
import pytest
from support import IDS, LEXICON, QUICK, copy_corpus, write_config

from retrellis.cli.launch import Launch
from retrellis.workflow import idle_check
from retrellis.workflow.config import Config

SETTINGS = {"corpus": "corpus", "lexicon": "lexicon", "schedule": QUICK}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(idle_check, "_SETTLING_NANOSECONDS", 0)
    copy_corpus(tmp_path / "corpus", IDS[::5])
    shutil.copy(LEXICON, "lexicon")


def edit_keeping_size_and_date(path):
    status = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_only_an_untouched_experiment_counts_as_idle(project):
    write_config(Path("c.yaml"), **SETTINGS)
    last_line = in_process.retrellis("run", "c.yaml").splitlines()[-1]
    with mock.patch.object(Launch, "make_plan", side_effect=AssertionError):
        assert in_process.retrellis("run", "c.yaml").splitlines()[-1] == last_line
        assert "is up to date" in in_process.retrellis("status", "c.yaml")
    assert "is not up to date" in in_process.retrellis("status", "c.yaml", "--set=seed=5")

    config = Config(**SETTINGS)
    changes = [
        lambda: edit_keeping_size_and_date(Path(f"corpus/{IDS[0]}.lab")),
        lambda: edit_keeping_size_and_date(Path("lexicon")),
        lambda: Path(f"corpus/{IDS[0]}.lab").rename("corpus/other.lab"),
        Path("corpus/new.wav").touch,
        Path(f"results/exp/textgrids/{IDS[0]}.TextGrid").unlink,
        Path("results/exp/labels.ilab").unlink,
        Path("results/exp_m1/labels.ilab").touch,
        Path("results/work/exp/dataset.zip").unlink,
        next(Path("results/features").glob("*.json")).unlink,
    ]
    for change in changes:
        idle_check.IdleCheck(config).record()
        assert idle_check.IdleCheck(config).is_unchanged()
        change()
        assert not idle_check.IdleCheck(config).is_unchanged()

    before = idle_check.IdleCheck(config)
    Path("lexicon").touch()  # while the run is at work
    before.record()
    assert not idle_check.IdleCheck(config).is_unchanged()

    Path("corpus/wav.scp").write_text("a elsewhere.wav\n")
    idle_check.IdleCheck(config).record()
    assert not idle_check.IdleCheck(config).is_unchanged()


def test_new_weights_in_an_encoders_folder_are_a_change(project):
    for folder in ("encoder", "results/exp", "results/work/exp"):
        Path(folder).mkdir(parents=True)
    weights, config = Path("encoder/model.safetensors"), Config(**SETTINGS, encoder="encoder")
    weights.write_bytes(b"first")
    idle_check.IdleCheck(config).record()
    assert idle_check.IdleCheck(config).is_unchanged()
    weights.write_bytes(b"second")
    assert not idle_check.IdleCheck(config).is_unchanged()
