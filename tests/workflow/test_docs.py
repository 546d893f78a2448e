"""The manual's links, settings and commands. Those of the guides are run."""

import ast
import re
import shlex
import shutil

import in_process
import numpy as np
import pytest
import yaml
from support import (
    CORPUS,
    IDS,
    LEXICON,
    QUICK,
    ROOT,
    copy_corpus,
    read_table,
    read_tiers,
    seconds_of,
    share_within,
    text_of,
)

from retrellis.cli.main import cli
from retrellis.formats.icsi.ilab import read_ilab
from retrellis.formats.icsi.pfile import Pfile
from retrellis.settings import parse
from retrellis.workflow.config import Config

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "config/README.md"]
FEW = IDS[::5]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("retrellis ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", one.lower()).replace(" ", "-") for one in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_settings_and_options_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
    for block in blocks(page, "yaml"):
        parse(Config, yaml.safe_load(block))
    for name, *words in commands(page):
        own = words[: words.index("--")] if "--" in words else words
        options = {word.strip("[]").split("=")[0] for word in own if word.lstrip("[")[:2] == "--"}
        assert options <= {one for parameter in cli.commands[name].params for one in parameter.opts}


def test_the_messages_that_troubleshooting_quotes_are_in_the_source():
    strings = "\0".join(
        node.value
        for path in [*ROOT.glob("src/retrellis/**/*.py"), *ROOT.glob("scripts/*.py")]
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    page = " ".join((ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8").split())
    quoted = re.findall("“(.*?)”", page)
    assert quoted
    assert [message for message in quoted if message not in strings] == []


def follow(name, folder):
    """With one quick iteration, where the guide leaves the schedule as it is."""
    page = ROOT / "docs" / name
    shutil.copy(LEXICON, folder / "lexicon.txt")
    for block in blocks(page, "yaml"):
        quick = "" if "schedule:" in block else f"schedule: {QUICK}\n"
        (folder / block.split()[1]).write_text(block + quick)
    for words in commands(page):
        quick = [f"--set=schedule={QUICK}"] if "--corpus" in words else []
        if "--profile" not in words:  # tests/cluster has the daemons for those
            in_process.retrellis(*words, *quick, cwd=folder)
    return folder / "results"


def test_the_phoneticians_guide(tmp_path):
    copy_corpus(tmp_path / "my_corpus", FEW)
    shutil.copy(LEXICON, tmp_path / "my.dict")
    results = follow("from_mfa.md", tmp_path)
    for id in FEW:
        words = read_tiers(results / f"mine/textgrids/{id}.TextGrid")["words"]
        assert [word.label for word in words] == [w.strip(",.?!") for w in text_of(id).split()]
    assert share_within(results / "mine", 0.05) > 0.8


def test_the_guide_for_synthesis(tmp_path):
    (wavs := tmp_path / "my_voice/wavs").mkdir(parents=True)
    for number, id in enumerate(FEW):
        shutil.copy(CORPUS / f"{id}.flac", wavs / f"clip{number}.flac")
    lines = (f"clip{number}|{text_of(id)}\n" for number, id in enumerate(FEW))
    (tmp_path / "my_voice/metadata.csv").write_text("".join(lines))
    copy_corpus(tmp_path / "more_clips", IDS[1:3])
    results = follow("for_tts.md", tmp_path)
    [options] = (yaml.safe_load(block) for block in blocks(ROOT / "docs/for_tts.md", "yaml"))
    options = parse(Config, options).durations
    table = read_table(results / "voice/durations.tsv").set_index("utterance")
    for number, id in enumerate(FEW):
        row = table.loc[f"clip{number}"]
        sizes = [int(size) for size in row.durations.split()]
        frames = seconds_of(id) * (options.sample_rate or 16_000) / options.hop
        assert sum(sizes) == row.frames == pytest.approx(frames, abs=1)
        assert len(sizes) == len(row.phones.split()) > len(text_of(id).split())
    assert read_table(tmp_path / "out/durations.tsv").utterance.tolist() == IDS[1:3]


def test_the_guides_for_research(tmp_path, trained):
    names = {"features.pfile": "train.pfile", "labels.ilab": "train.ilab"}
    for ours, theirs in (names | {"phoneset.phset": "phones.phset"}).items():
        shutil.copy(trained / ours, tmp_path / theirs)
    copy_corpus(tmp_path / "my_corpus", FEW)
    (tmp_path / "test.list").write_text(FEW[0])
    (tmp_path / "checked").mkdir()
    shutil.copy(trained / f"textgrids/{IDS[1]}.TextGrid", tmp_path / "checked/1.TextGrid")
    follow("guide_relabel.md", tmp_path)
    results = follow("for_research.md", tmp_path)
    given, relabelled = (
        np.concatenate([runs.to_frames() for runs in read_ilab(folder / "labels.ilab")])
        for folder in (trained, results / "relabel")
    )
    assert 0.7 < np.mean(given == relabelled) < 1
    assert sum(Pfile(results / "relabel/posteriors/corpus/scores.pfile").lengths) == len(given)
    id, *words = (results / "tied/recognised.txt").read_text().split()
    assert id == FEW[0] and words
