import shutil

import in_process
import numpy as np
import pytest
from support import (
    CORPUS,
    IDS,
    LEXICON,
    QUICK,
    copy_corpus,
    read_table,
    read_tiers,
    seconds_of,
    write_tiers,
)

from retrellis.acoustic_model.model_file import load_model
from retrellis.errors import RetrellisError
from retrellis.formats.ctm import format_ctm
from retrellis.formats.icsi.ilab import read_ilab
from retrellis.formats.icsi.phoneset import read_phoneset

FEW = IDS[:6]


@pytest.fixture
def ours(trained):
    return {id: read_tiers(trained / f"textgrids/{id}.TextGrid") for id in IDS}


@pytest.fixture
def correct(tmp_path, trained):
    """Align a few utterances with the trained model and the corrections in `fixed`."""

    def run(**settings):
        usual = {
            "model": trained / "model.safetensors",
            "schedule": [],
            "corrections": tmp_path / "fixed",
        }
        corpus = copy_corpus(tmp_path / "corpus", FEW)
        return in_process.run(corpus=corpus, basedir=tmp_path / "out", **usual | settings)

    return run


def later(intervals, seconds=0.0123456789):
    return [one._replace(start=one.start + seconds, end=one.end + seconds) for one in intervals]


def fix(tmp_path, id, **tiers):
    return write_tiers(tmp_path / f"fixed/{id}.TextGrid", seconds_of(id), **tiers)


def final(results, id):
    return read_tiers(results / f"textgrids/{id}.TextGrid")


def test_boundaries_phones_and_words_come_out_exactly_as_given(tmp_path, ours, correct):
    words, phones = later(ours[FEW[0]]["words"], 0.02), later(ours[FEW[0]]["phones"])
    words[1] = words[1]._replace(label="Bäcker, then")
    start = phones[3].start
    phones[3:4] = [
        phones[3]._replace(end=start + 0.001, label="ʔ"),
        phones[3]._replace(start=start + 0.001),
    ]
    fix(tmp_path, FEW[0], words=words, phones=phones)
    write_tiers(tmp_path / "fixed/nobody/u01.TextGrid", 1, words=[(0, 1, "a")])
    results = correct(schedule=[{"model": "gaussian", "iterations": 2, "tied_states": 200}])
    assert final(results, FEW[0]) == {"words": words, "phones": phones}
    findings = read_table(results / "findings.tsv").set_index("subject").problem
    assert "kept as given" in findings["phone 'ʔ'"]
    assert "matches no utterance" in findings[str(tmp_path / "fixed/nobody/u01.TextGrid")]
    frames = next(iter(read_ilab(results / "labels.ilab"))).to_frames()
    assert read_phoneset(results / "phoneset.phset").index("ʔ") in frames[round(start * 200) :][:2]


def test_a_words_tier_alone_leaves_the_phones_to_us(tmp_path, ours, correct):
    words = later(ours[FEW[0]]["words"])
    words[-1] = words[-1]._replace(end=words[-1].start + 0.004)  # too short for a frame
    fix(tmp_path, FEW[0], words=words)
    found = final(correct(), FEW[0])
    assert found["words"] == words
    assert [one.label for one in found["phones"]] == [one.label for one in ours[FEW[0]]["phones"]]
    assert {one.start for one in words} <= {one.start for one in found["phones"]}
    assert {one.end for one in words} <= {one.end for one in found["phones"]}


@pytest.mark.parametrize("keeps_the_rest", [True, False])
def test_only_what_is_checked_is_pinned(tmp_path, ours, correct, keeps_the_rest, monkeypatch):
    monkeypatch.setattr(
        "retrellis.align.forced_aligner._MAX_SHORT_FRAMES", 10**6 if keeps_the_rest else 9
    )
    given = {name: later(intervals, 0.03) for name, intervals in ours[FEW[0]].items()}
    start, end = given["words"][4].start, given["words"][7].end
    inside = {
        name: [one for one in intervals if start <= one.start < end]
        for name, intervals in given.items()
    }
    fix(tmp_path, FEW[0], **given if keeps_the_rest else inside, checked=[(start + 0.01, end, "x")])
    found = final(correct(), FEW[0])
    assert [one.label for one in found["words"]] == [one.label for one in given["words"]]
    assert found["words"][4:8] == inside["words"] and set(inside["phones"]) <= set(found["phones"])
    for at in (1, -3):
        assert found["words"][at].start == pytest.approx(ours[FEW[0]]["words"][at].start, abs=0.01)


def test_labels_in_other_formats_serve_and_get_their_words(tmp_path, ours, correct):
    (tmp_path / "fixed").mkdir()
    phones, words = later(ours[FEW[0]]["phones"], 0.015625), later(ours[FEW[1]]["words"], 0.015625)
    (tmp_path / "fixed/all.ctm").write_text(format_ctm(FEW[0], phones) + format_ctm(FEW[1], words))
    results = correct()
    assert final(results, FEW[0]) == {
        "phones": phones,
        "words": later(ours[FEW[0]]["words"], 0.015625),
    }
    assert final(results, FEW[1])["words"] == words


def test_corrections_that_cannot_be_used_stop_the_run(tmp_path, correct):
    fix(tmp_path, FEW[0], words=[(0, 60, "long")])
    fix(tmp_path, FEW[1], phones=[(0, 1, "a b")])
    fix(tmp_path, FEW[2]).write_text("not a TextGrid")
    with pytest.raises(RetrellisError) as refusal:
        correct()
    assert all(
        part in str(refusal.value) for part in ("but it lasts", "has a space", "not a TextGrid")
    )


def test_uncorrected_utterances_take_on_the_persons_conventions(tmp_path, ours, trained):
    def start_of_s(tiers):
        return [one.start for one in tiers["phones"] if one.label == "s"]

    for id in IDS[::2]:  # this person starts every s 15 ms late
        moves = {time: time + 0.015 for time in start_of_s(ours[id])}
        tiers = {
            name: [
                (moves.get(start, start), moves.get(end, end), label)
                for start, end, label in intervals
            ]
            for name, intervals in ours[id].items()
        }
        fix(tmp_path, id, **tiers)
    results = in_process.run(
        corpus=CORPUS,
        lexicon=LEXICON,
        basedir=tmp_path,
        schedule=QUICK * 2,
        corrections=tmp_path / "fixed",
    )
    moves = [np.subtract(start_of_s(final(results, id)), start_of_s(ours[id])) for id in IDS[1::2]]
    assert 0.01 < np.median(np.concatenate(moves)) < 0.02
    assert (tmp_path / "exp_m1.1/labels.ilab").read_bytes() == (
        trained / "labels.ilab"
    ).read_bytes()
    assert load_model(results / "model.safetensors", None).boundary_model is not None


def test_corrections_enter_an_experiment_on_archives(tmp_path, ours, trained):
    phones = later(ours[IDS[0]]["phones"])
    fix(tmp_path, IDS[0], phones=phones)
    names = {
        "features": "features.pfile",
        "labels": "labels.ilab",
        "phoneset": "phoneset.phset",
        "utterances": "utterances.txt",
    }
    results = in_process.run(
        **{key: trained / name for key, name in names.items()},
        frame_shift=0.005,
        basedir=tmp_path,
        schedule=QUICK,
        corrections=tmp_path / "fixed",
    )
    assert final(results, IDS[0])["phones"] == phones


def test_a_few_checked_words_find_their_place_in_the_transcript(tmp_path, ours, correct):
    words = ours[FEW[0]]["words"]
    labels = [one.label for one in words]
    changed, second = [*words[4:6], words[6]._replace(label="hot")], labels.index("the")
    for given, wanted in ((changed, [*labels[:6], "hot", *labels[7:]]), ([words[second]], labels)):
        fix(tmp_path, FEW[0], words=given, checked=[(given[0].start, given[-1].end, "x")])
        assert [one.label for one in final(correct(), FEW[0])["words"]] == wanted
    fix(tmp_path, FEW[0], words=changed[2:], checked=changed[2:])
    with pytest.raises(RetrellisError, match="place there is unknown"):
        correct()


def test_our_own_output_comes_back_unchanged_and_no_file_is_passed_over(tmp_path, correct):
    shutil.copytree(
        correct(corrections=None, silence_label="<p:>") / "textgrids", fixed := tmp_path / "fixed"
    )
    (fixed / "u.TextGrid.txt").write_text("")
    results = correct(silence_label="<p:>")
    assert final(results, FEW[0]) == read_tiers(fixed / f"{FEW[0]}.TextGrid")
    assert read_table(results / "findings.tsv").subject.tolist() == [str(fixed / "u.TextGrid.txt")]
    (fixed / f"{FEW[0]}.eaf").write_text("")
    with pytest.raises(RetrellisError, match="keep only the one"):
        correct()


def test_a_file_in_another_speakers_folder_corrects_nothing(tmp_path, ours, correct):
    words = later(ours[FEW[0]]["words"])
    name = FEW[0].partition("/")[2]
    write_tiers(tmp_path / f"fixed/other/{name}.TextGrid", seconds_of(FEW[0]), words=words)
    assert final(correct(), FEW[0])["words"] != words
    (tmp_path / f"fixed/other/{name}.TextGrid").rename(tmp_path / f"fixed/{name}.TextGrid")
    assert final(correct(), FEW[0])["words"] == words


def test_words_are_retyped_or_left_out_without_pinning_the_rest(tmp_path, ours, correct):
    words = later(ours[FEW[0]]["words"], 0.04)
    retyped = [*words[:2], words[2]._replace(label="the hot"), *words[4:]]
    fix(tmp_path, FEW[0], words=retyped, checked=[], retyped=[(words[1].start, words[4].end, "x")])
    other = ours[FEW[1]]["words"]
    marks = {"checked": [], "left out": [(other[2].start, other[4].end, "x")]}
    fix(tmp_path, FEW[1], **ours[FEW[1]], **marks)
    fix(tmp_path, FEW[2], **{"left out": [(0, seconds_of(FEW[2]), "x")]})
    results = correct(schedule=QUICK)
    found = final(results, FEW[0])["words"]
    assert [one.label for one in found] == " ".join(one.label for one in retyped).split()
    assert found[-2].start == pytest.approx(ours[FEW[0]]["words"][-2].start, abs=0.02)
    found = final(results, FEW[1])
    assert [one.label for one in found["words"]] == [one.label for one in other[:2] + other[5:]]
    assert (other[2].start, other[4].end, "spn") in found["phones"]
    assert final(results, FEW[2]) == {"words": [], "phones": [(0, seconds_of(FEW[2]), "spn")]}


def test_a_boundary_that_was_moved_in_one_tier_alone_gets_a_note(tmp_path, ours, correct):
    words = list(ours[FEW[0]]["words"])
    words[-1] = words[-1]._replace(end=words[-1].end + 0.02)
    fix(tmp_path, FEW[0], words=words, phones=ours[FEW[0]]["phones"])
    fix(tmp_path, FEW[1], **ours[FEW[1]])
    [problem] = read_table(correct() / "findings.tsv").problem
    assert f"{words[-1].label!r} ends at {words[-1].end:.3f} s in `words`" in problem


def test_the_tiers_of_speakers_who_take_turns_count_as_one(tmp_path, ours, correct):
    words = later(ours[FEW[0]]["words"])
    fix(tmp_path, FEW[0], **{"Ann - words": words[:2] + words[5:], "Bo - words": words[2:5]})
    assert final(correct(), FEW[0])["words"] == words
