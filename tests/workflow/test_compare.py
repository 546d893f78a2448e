import shutil
from dataclasses import asdict

import in_process
import pytest
from support import CORPUS, IDS, LEXICON, QUICK, read_tiers, seconds_of, text_of, write_tiers

from retrellis.errors import RetrellisError
from retrellis.models.config import GaussianStep, GmmStep
from retrellis.workflow.compare import compare
from retrellis.workflow.status import differences


def against_the_first(*paths, phoneset=None, frame_shift=None):
    rows = compare(paths, phoneset, frame_shift)["Labels, against the first"]
    return {name: cells[-1] for name, *cells in rows}


def test_an_experiment_agrees_with_its_last_iteration_and_its_own_files(trained):
    for other in (trained.parent / "exp_m1.1", trained / "textgrids"):
        figures = against_the_first(trained, other)
        assert (figures["utterances in both"], figures["boundaries moved"]) == ("40", "0.0%")
    by_frame = against_the_first(trained, trained / "labels.ilab")
    assert (
        by_frame["boundaries moved over 10 ms"] < "1"
        and float(by_frame["labels changed, by time"][:-1]) < 2
    )


def test_changed_labels_and_moved_boundaries_are_counted(tmp_path):
    one = write_tiers(
        tmp_path / "one.TextGrid", 1, phones=[(0, 0.4, "a"), (0.4, 0.8, "b"), (0.8, 1, "c")]
    )
    two = write_tiers(
        tmp_path / "two.TextGrid", 1, phones=[(0, 0.43, "a"), (0.43, 0.8, "b"), (0.8, 1, "d")]
    )
    figures = against_the_first(one, two)
    assert figures["labels changed, by time"] == "23.00%" and figures["with other phones"] == "1"
    assert [figures[f"boundaries moved over {ms} ms"] for ms in (20, 50)] == ["33.3%", "0.0%"]


def test_only_what_has_settings_and_scores_gets_their_headings(trained):
    labels = trained / "labels.ilab"
    assert list(compare([labels, labels], None, None)) == ["Labels, against the first"]
    assert list(compare([trained, labels], None, None)) == ["Scores", "Labels, against the first"]
    assert compare([trained, trained], None, None)["Settings that differ"] == []


def test_labels_without_ids_need_the_same_utterances(tmp_path, trained):
    tiers = read_tiers(trained / f"textgrids/{IDS[0]}.TextGrid")
    write_tiers(tmp_path / f"{IDS[0]}.TextGrid", seconds_of(IDS[0]), **tiers)
    assert against_the_first(trained, tmp_path)["in only one"] == "39"
    with pytest.raises(RetrellisError, match="paired in order"):
        against_the_first(trained / "labels.ilab", tmp_path)


def test_an_iteration_is_paired_in_the_order_of_its_corpus_and_not_of_its_ids(tmp_path):
    rows = [
        f"{n}\t{CORPUS / id}.flac\t{text_of(id)}\n" for n, id in zip((2, 10, 1), IDS, strict=False)
    ]
    (table := tmp_path / "corpus.tsv").write_text("".join(["id\taudio\ttext\n", *rows]))
    results = in_process.run_whatever_health(
        corpus=table, lexicon=LEXICON, basedir=tmp_path, schedule=QUICK
    )
    figures = against_the_first(tmp_path / "exp_m1.1", results / "labels.ilab")
    assert figures["labels changed, by time"] == "0.00%"


@pytest.mark.parametrize("name", ["config.yaml", "summary.json", "alignments.tsv"])
def test_a_damaged_result_is_named(tmp_path, trained, name):
    copy = shutil.copytree(trained, tmp_path / "exp", ignore=shutil.ignore_patterns("*.pfile"))
    (copy / name).write_text("a: [\n1\n")
    with pytest.raises(RetrellisError, match=name):
        against_the_first(trained, copy)


def test_entries_of_two_model_types_still_differ_in_what_they_share():
    old, new = ({"schedule": [asdict(one)]} for one in (GaussianStep(), GmmStep(tied_states=300)))
    found = {path: rest for path, *rest in differences(old, new)}
    assert found["schedule.1"] == ["gaussian", "gmm"] and "schedule.1.gaussians" not in found
    assert found["schedule.1.tied_states"] == [None, 300]
