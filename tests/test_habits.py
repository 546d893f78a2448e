"""The help, and the display of progress."""

import io
import shlex
import sys
import time

import click
import pytest
from click.testing import CliRunner
from support import IDS, LEXICON, copy_corpus

from retrellis import progress
from retrellis.cli import progress_display
from retrellis.cli.align import align_to_folder
from retrellis.cli.main import cli


def test_the_help_groups_every_command_with_an_example_that_it_accepts(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)  # nothing need exist
    text = CliRunner().invoke(cli, ["--help"]).output
    assert text.index("Main commands:\n  align") < text.index("check") < text.index("labcat")
    examples = [line.partition("$ ")[2] for line in text.splitlines() if "$ " in line]
    assert sorted(example.split()[1] for example in examples) == sorted(cli.commands)
    assert max(map(len, text.splitlines())) <= 80
    for example in examples:
        _, name, *arguments = shlex.split(example)
        context = cli.commands[name].make_context(name, arguments)
        assert example in context.get_help()


def test_the_time_left_follows_the_pace_of_the_work_that_counts(monkeypatch):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    stage = progress.Stage("Training", 10)
    now = 5
    stage.advance(4, sets_pace=False)
    assert progress_display.describe(stage) == "40%, 5 s so far"
    now = 65
    stage.advance(1)
    assert progress_display.describe(stage) == "50%, about 5 min left"
    now = 345
    assert progress_display.describe(stage) == "50%, about 20 s left"
    now = 600
    assert progress_display.describe(stage) == "50%, 10 min so far"


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_terminal_gets_a_bar_and_anything_else_plain_lines(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    for name in ("_DELAY", "_BAR_PAUSE", "_LINE_PAUSE"):
        monkeypatch.setattr(progress_display, name, 0.01)
    with progress_display.showing_progress(), progress.stage("Aligning [a]", 4) as stage:
        stage.advance()
        deadline = time.monotonic() + 60
        while "25%" not in screen.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    shown = screen.getvalue()
    assert "Aligning [a]" in shown and "25%, " in shown
    assert ("\r" in shown) == is_terminal


def test_align_counts_each_second_of_speech_once_in_each_stage(tmp_path, monkeypatch):
    stages, begin = [], progress.Stage

    def noted(*arguments):
        stages.append(begin(*arguments))
        return stages[-1]

    monkeypatch.setattr(progress, "Stage", noted)
    corpus = copy_corpus(tmp_path / "corpus", IDS[:2])
    align_to_folder({"corpus": corpus, "lexicon": LEXICON}, tmp_path / "out", 2)
    shares = {stage.name: stage.done / stage.total for stage in stages if stage.total}
    assert shares == pytest.approx({progress.FEATURES: 1, progress.ALIGNING: 1}, abs=0.01)
