import json
import shutil

import pytest
from click.testing import CliRunner
from support import IDS, ROOT

from retrellis.cli.main import cli
from retrellis.errors import RetrellisError
from retrellis.eval.label_set import pair_ids
from retrellis.eval.score import score
from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import TextGrid, Tier, format_textgrid
from retrellis.phonetics.phone_classes import classify

SAID = [(0.0, 0.05, "sil"), (0.05, 0.2, "K"), (0.2, 0.3, "AE1"), (0.3, 0.4, "T")]
FOUND = [(0.07, 0.205, "k"), (0.205, 0.34, "ae")]  # errors of 20, 5, 5 and 40 ms, and T is lost


def grid(path, **tiers):
    path.parent.mkdir(parents=True, exist_ok=True)
    listed = [Tier(name, [Interval(*one) for one in rows]) for name, rows in tiers.items()]
    path.write_text(format_textgrid(TextGrid(0, 1, listed)))
    return path


def text(path, content):
    path.write_text(content)
    return path


@pytest.fixture
def sides(tmp_path):
    for id in ("a/01", "b/01"):
        grid(tmp_path / f"ref/{id}.TextGrid", phones=SAID, words=[(0.05, 0.4, "Cat")])
    grid(
        tmp_path / "out/a/01.TextGrid", **{"A - phones": FOUND, "A - words": [(0.07, 0.34, "cat")]}
    )
    return tmp_path / "ref", tmp_path / "out"


def test_figures_are_those_worked_out_on_paper(sides):
    printed = json.loads(CliRunner().invoke(cli, ["score", *map(str, sides), "--json"]).output)
    assert (printed["files"], printed["missing"], printed["missing_ids"]) == (2, 1, ["b/01"])
    assert printed["phones"] == {
        "edges": 12,
        "paired": 33.3,
        "within_10ms": 16.7,
        "within_20ms": 25.0,
        "within_25ms": 25.0,
        "within_50ms": 33.3,
        "mean_ms": 17.5,
        "bias_ms": 12.5,
    }
    assert list(printed["words"].values()) == [4, 50, 0, 25, 25, 25, 40, -20]
    assert {k: v["edges"] for k, v in printed["classes"].items()} == {"vowel": 4, "stop": 8}
    lines = CliRunner().invoke(cli, ["score", *map(str, sides)]).output.splitlines()
    assert "  b/01" in lines
    rows = [" ".join(line.split()) for line in lines]
    assert "words 4 50.0 0.0 25.0 25.0 25.0 40.0 -20.0" in rows
    assert "vowel 4 50.0 25.0 25.0 25.0 50.0 22.5 22.5" in rows


def test_a_table_has_blanks_where_nothing_is_paired(sides, tmp_path):
    (nothing := tmp_path / "nothing").mkdir()
    lines = CliRunner().invoke(cli, ["score", str(sides[0]), str(nothing)]).output.splitlines()
    assert ["phones", "12", "0.0", "0.0", "0.0", "0.0", "0.0"] in map(str.split, lines)


def test_a_list_a_phone_map_and_classes(sides, tmp_path):
    found = score(
        *sides,
        id_list=text(tmp_path / "ids", "a/01\n"),
        phone_map=text(tmp_path / "map", "t -\nae EH\ncat\n"),
        classes=text(tmp_path / "classes", "front: eh iy\n"),
    )
    assert (found.files, found.tiers["phones"]["paired"], found.tiers["words"]["edges"]) == (
        1,
        100,
        2,
    )
    assert {k: v["mean_ms"] for k, v in found.classes.items()} == {"front": 22.5, "other": 12.5}
    with pytest.raises(RetrellisError, match="line 2"):
        score(*sides, phone_map=text(tmp_path / "map", "t\naa aa aa\n"))


def test_files_without_tiers_and_files_that_are_broken(sides, tmp_path):
    ctm = text(tmp_path / "x.ctm", "a/01 1 0.05 0.35 cat\n")
    assert list(score(ctm, sides[1]).tiers) == ["words"]
    phn = text(tmp_path / "y.phn", "800 3200 k\n3200 4800 ae\n")
    assert score(phn, sides[1] / "a/01.TextGrid").tiers["phones"]["mean_ms"] == 17.5
    text(sides[1] / "a/01.TextGrid", "nonsense")
    with pytest.raises(RetrellisError, match=r"01\.TextGrid"):
        score(*sides)


def test_results_score_as_their_textgrids_do(trained):
    reference = ROOT / "demo/reference.ctm"
    assert score(reference, trained) == score(reference, trained / "textgrids")
    assert score(trained / "labels.ilab", trained).tiers["phones"]["within_10ms"] > 99


def test_a_reference_of_some_utterances_scores_labels_that_are_given_ids(tmp_path, trained):
    (checked := tmp_path / f"checked/{IDS[-1]}.TextGrid").parent.mkdir(parents=True)
    shutil.copy(trained / f"textgrids/{IDS[-1]}.TextGrid", checked)
    sides = tmp_path / "checked", trained / "labels.ilab"
    with pytest.raises(RetrellisError, match="--utterances FILE"):
        score(*sides)
    words = ["score", *map(str, sides), "--json", "--utterances", str(trained / "utterances.txt")]
    printed = json.loads(CliRunner().invoke(cli, words).output)
    assert (printed["files"], printed["missing"]) == (1, 0)
    assert printed["phones"]["within_10ms"] == 100
    for ids, problem in [("a\n", "has 40 utterances, but"), ("", "empty"), ("a\na\n", "earlier")]:
        with pytest.raises(RetrellisError, match=problem):
            score(*sides, utterances=text(tmp_path / "ids", ids))


def test_labels_that_no_phoneset_names_get_a_note_and_no_classes(tmp_path, trained):
    labels = str(shutil.copy(trained / "labels.ilab", tmp_path / "old.ilab"))
    bare = CliRunner().invoke(cli, ["score", labels, labels])
    assert "--phoneset" in bare.stderr and "phones" in bare.stdout and "vowel" not in bare.stdout
    phoneset = str(trained / "phoneset.phset")
    named = CliRunner().invoke(cli, ["score", labels, labels, "--phoneset", phoneset])
    assert "--phoneset" not in named.stderr and "vowel" in named.stdout


@pytest.mark.parametrize("name", ["exp_m1.1", "exp_m1.1/labels.ilab", "exp/labels.ilab"])
def test_our_frame_labels_are_read_with_their_models_phones_and_frame_shift(trained, name):
    reference = ROOT / "demo/reference.ctm"
    framed, exact = (score(reference, side) for side in (trained.parent / name, trained))
    assert framed.tiers["phones"] == pytest.approx(exact.tiers["phones"], abs=3)


@pytest.mark.parametrize(
    ("ids", "others", "pairs"),
    [
        ("a/01 b/01", "x/b/01 x/a/01", {"a/01": "x/a/01", "b/01": "x/b/01"}),
        ("01 02", "a/01 a/02 b/02", {"01": "a/01"}),
        ("a/01", "b/01 a/02", {}),
        ("a/01 b/01", "01", {}),
        ("a/01 b/02", "b/01", {}),
        ("a/01 01", "a/01", {"a/01": "a/01"}),
        ("*/u1 /data/bo/u2", "ana/u1 ana/u2 bo/u2", {"*/u1": "ana/u1", "/data/bo/u2": "bo/u2"}),
        ("dr1/01", "speaker/01", {"dr1/01": "speaker/01"}),
    ],
)
def test_pairing(ids, others, pairs):
    assert pair_ids(ids.split(), others.split()) == pairs


@pytest.mark.parametrize(
    "classes",
    [
        ("AH0 IY1", "T", "JH", "V HH", "NG", "Y R", "spn"),
        ("y ˈaɪ ãː", "tʰ ɡ", "t͡ʃ dz", "ç ʃ", "ŋ n̩", "j ɹ", "spn ǃ"),
        ("V @ {", "t_h J\\", "tS d_Z", "D j\\", "N J", "r\\ 5", "O\\"),
    ],
)
def test_phone_classes(classes):
    assert list(classify(" ".join(classes).split()).values()) == [one.split() for one in classes]
