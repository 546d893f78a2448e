"""What several test modules need: small corpora, running the commands, and scoring boundaries."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import soundfile
from rapidfuzz.distance import Levenshtein

from retrellis.corpus.file_cache import FileCache
from retrellis.formats.ctm import read_ctm
from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import TextGrid, Tier, format_textgrid, read_textgrid
from retrellis.settings import validate
from retrellis.workflow.config import Config
from retrellis.workflow.plan import make_plan

ROOT = Path(__file__).parents[1]
CORPUS = ROOT / "demo/corpus"
LEXICON = ROOT / "demo/lexicon.txt"
GOLDEN = ROOT / "tests/golden"
IDS = sorted(path.relative_to(CORPUS).with_suffix("").as_posix() for path in CORPUS.rglob("*.flac"))
QUICK = [{"model": "gaussian", "iterations": 1}]


def copy_corpus(folder, ids=IDS[::4]):
    for id in ids:
        (folder / id).parent.mkdir(parents=True, exist_ok=True)
        for suffix in (".flac", ".lab"):
            shutil.copy(CORPUS / f"{id}{suffix}", folder / f"{id}{suffix}")
    return folder


def command(program, *arguments, cwd, succeeds=True, env=None):
    """Returns all that was printed, which must hold no traceback."""
    finished = subprocess.run(
        [Path(sys.executable).with_name(program), *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (finished.returncode == 0) == succeeds, finished.stdout
    assert "Traceback" not in finished.stdout, finished.stdout
    return finished.stdout


def write_config(path, **settings):
    path.write_text(json.dumps(settings, default=str, ensure_ascii=False))
    return path


def read_table(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False, dtype={"utterance": str, "id": str})


def phones_by_utterance(results):
    table = read_table(results / "alignments.tsv")
    return dict(list(table[table.tier == "phones"].groupby("utterance")))


def edge_errors(truth, found):
    """Pair two lists of (start, end, label), and give each true edge's error in seconds."""
    wanted, times = (np.array([one[:2] for one in side], float) for side in (truth, found))
    if len(times) == len(wanted):
        return np.ravel(times - wanted).tolist()
    errors, labels = [], ([one[2] for one in side] for side in (truth, found))
    for kind, first, stop, start, end in Levenshtein.opcodes(*labels):
        if kind in ("equal", "replace"):
            errors += np.ravel(times[start:end] - wanted[first:stop]).tolist()
        else:  # a true phone that was dropped is a miss
            errors += [np.inf] * 2 * (stop - first)
    return errors


def share_within(results, seconds):
    """Of the phone edges, against the times that the synthesiser printed."""
    truth, errors = dict(read_ctm(ROOT / "demo/reference.ctm")), []
    for id, rows in phones_by_utterance(results).items():
        errors += edge_errors(truth[id], rows[["start", "end", "label"]].values)
    return np.mean(np.abs(errors) <= seconds)


def read_tiers(path):
    """By name, the intervals that have a label."""
    return {
        tier.name: [one for one in tier.intervals if one.label]
        for tier in read_textgrid(path).tiers
    }


def write_tiers(path, duration, **tiers):
    path.parent.mkdir(parents=True, exist_ok=True)
    listed = [Tier(name, [Interval(*one) for one in own]) for name, own in tiers.items()]
    path.write_text(format_textgrid(TextGrid(0, duration, listed)))
    return path


def seconds_of(id):
    return soundfile.info(CORPUS / f"{id}.flac").duration


def text_of(id):
    return (CORPUS / f"{id}.lab").read_text().strip()


@contextmanager
def crash_copies(folder, copies):
    """Collect the folder as a kill would leave it, just before each file in it is replaced."""
    made, replace = [], os.replace

    def copy_and_replace(source, target, **options):
        if Path(target).resolve().is_relative_to(folder.resolve()):
            made.append(shutil.copytree(folder, copies / str(len(made))))
            for path in made[-1].rglob(".*.partial"):  # a run spares those that were just written
                os.utime(path, (0, 0))
        replace(source, target, **options)

    with mock.patch.multiple(os, replace=copy_and_replace, rename=copy_and_replace):
        yield made


def contents(folder):
    """All but the stored config, which names the folders and hosts, and the ledger's digests."""
    varying = ("config.yaml", ".published")
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in varying)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def plan_for(**settings):
    """Make an experiment's plan, and write nothing."""
    return make_plan(validate(Config, settings), FileCache(None))
