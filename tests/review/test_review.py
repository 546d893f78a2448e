import shlex
import shutil
import threading
from itertools import pairwise

import parselmouth
import pytest
from support import (
    IDS,
    LEXICON,
    copy_corpus,
    read_table,
    read_tiers,
    seconds_of,
    text_of,
    write_tiers,
)

from retrellis.cli.align import align_to_folder
from retrellis.errors import RetrellisError
from retrellis.formats.intervals import Interval
from retrellis.lexicon.readers import read_lexicon
from retrellis.review import session
from retrellis.review.draft import Draft
from retrellis.review.folder import CorrectionsFolder
from retrellis.review.server import create_app
from retrellis.review.session import Review
from retrellis.workflow.config import Config


class Page:
    """Asks a review's server what its page would."""

    def __init__(self, results, folder):
        self.review, self.folder = Review(results, folder), folder
        self.client = create_app(self.review, "token", "ticket").test_client()

    def get(self, path, **query):
        return self.client.get(f"/token/api/{path}", query_string=query)

    def find(self, search, **query):
        return self.get("rows", search=search, sort="utterance", **query).json["rows"]

    def open(self, name, at=0):
        self.row = self.find(name, field="utterance")[at]
        return self.row

    def tiers(self):
        return self.get(f"rows/{self.row['number']}/tiers", start=0, end=100).json

    def tier(self, name):
        return [Interval(one["start"], one["end"], one["label"]) for one in self.tiers()[name]]

    def send(self, kind, start, end, text="", version=None):
        edit = {"kind": kind, "start": start, "end": end, "text": text}
        edit["version"] = version or self.tiers()["version"]
        return self.client.post(f"/token/api/rows/{self.row['number']}/edits", json=edit)

    def edit(self, *arguments):
        answer = self.send(*arguments).json
        assert answer.get("warning") == "", answer
        return answer["undo"]

    def undo(self, number):
        return self.client.post(f"/token/api/undo/{number}")


@pytest.fixture
def page(aligned, tmp_path):
    return Page(aligned, tmp_path / "fixed")


def align_with(page, trained, out, **settings):
    given = {"corpus": page.review.config.corpus, "model": trained / "model.safetensors"}
    align_to_folder(given | {"corrections": page.folder, **settings}, out, 1)
    assert "corrections" not in set(read_table(out / "findings.tsv").check)
    return read_table(out / "alignments.tsv")


def intervals(table, id, tier):
    rows = table[(table.utterance == id) & (table.tier == tier)]
    return list(map(Interval, rows.start, rows.end, rows.label))


def labels(tier):
    return [interval.label for interval in tier]


def test_sentences_are_found_and_the_doubtful_come_first(page, aligned):
    assert page.get("rows").json["rows"][0]["utterance"] == IDS[0]
    assert [row["utterance"] for row in page.find("PHOTOGRAPHS", field="word")] == [IDS[0]]
    assert not page.find("photograph", field="word") and page.find("photograph")
    assert {row["speaker"] for row in page.find("bo", field="speaker")} == {"Bo"}
    table = read_table(aligned / "alignments.tsv")
    wanted = table[(table.tier == "phones") & (table.label == "sh")]
    assert (
        len(page.find("sh", field="phone"))
        == len(set(zip(wanted.utterance, wanted.sentence, strict=True)))
        > 0
    )


def test_every_kind_of_edit_comes_out_of_the_next_alignment(page, trained, tmp_path):
    page.open(IDS[0])
    page.edit("words", *page.tier("words")[3][:2], text_of(IDS[0]).split()[3])
    assert page.tiers()["marks"]["checked"] == []
    retyped = labels(page.tier("words"))

    page.open(IDS[1])
    words = page.tier("words")
    page.edit("words", *words[1][:2], "")
    undo = page.edit("words", *page.tier("words")[-1][:2], f"{words[-1].label} hot, day")
    assert labels(page.tier("words"))[-3:] == [words[-1].label, "hot", "day"]
    page.undo(undo)
    page.edit("phones", *page.tier("phones")[0][:2], "s t")
    changed = labels(page.tier("words"))
    assert changed == [words[0].label, *labels(words[2:])]

    row = page.open(IDS[2])
    page.edit("leave out", row["start"], row["end"])

    row = page.open("chapter", 7)
    before = page.tier("words")
    word = next(word for word in before if word.start >= row["start"])
    page.edit("move", word.end, word.end + 0.011)
    moved, after = word._replace(end=round(word.end + 0.011, 7)), page.tier("words")
    assert moved in after and moved.end in [phone.end for phone in page.tier("phones")]
    assert after[:20] == before[:20] and labels(after) == labels(before)
    row = page.open("chapter", 2)
    page.edit("leave out", row["start"], row["end"])
    kept = [word for word in before if not row["start"] <= word.start < row["end"]]

    accepted = {}
    for at in range(3):  # they share a file, which is in Praat's time
        row = page.open("talk", at)
        page.edit("move", page.tier("words")[0].end, page.tier("words")[0].end - 0.01)
        page.edit("accept", row["start"], row["end"])
        accepted[row["utterance"]] = page.tier("phones")

    table = align_with(page, trained, tmp_path / "out")
    assert labels(intervals(table, IDS[0], "words")) == retyped and "photographs" not in retyped
    assert labels(intervals(table, IDS[1], "words")) == changed
    assert labels(intervals(table, IDS[1], "phones"))[:2] == ["s", "t"]
    assert labels(intervals(table, IDS[2], "phones")) == ["spn"]
    assert moved in intervals(table, "chapter", "words")
    assert labels(intervals(table, "chapter", "words")) == labels(kept)
    assert {id: intervals(table, id, "phones") for id in accepted} == accepted

    again = Page(tmp_path / "out", page.folder)
    statuses = [row["status"] for row in again.find("talk", field="utterance")]
    assert statuses == ["accepted"] * 3 and again.open(IDS[2])["status"] == "left out"
    left_out = again.open("chapter", 2)
    assert left_out["verdict"] == left_out["status"] == "left out"
    assert left_out not in again.find("chapter", verdict="not ok")
    assert "photographs" not in again.open(IDS[0])["text"]


def test_a_pronunciation_alone_reaches_the_next_alignment(page, trained, tmp_path):
    page.open(IDS[1])
    page.edit("pronounce", *page.tier("words")[1][:2], "s s s")
    assert page.review.command().endswith(f"--set extra_lexicon={page.folder}/lexicon.txt")
    table = align_with(page, trained, tmp_path / "out", extra_lexicon=page.folder / "lexicon.txt")
    assert "s s s" in " ".join(labels(intervals(table, IDS[1], "phones")))


def test_undo_takes_back_edits_and_pronunciations(page):
    page.open(IDS[1])
    before = page.tiers()
    word = page.tier("words")[1]
    assert "no phone 'qq'" in page.send("pronounce", *word[:2], "qq").json["error"]
    first = page.edit("pronounce", *word[:2], "s s s")
    assert (page.folder / "lexicon.txt").read_text() == f"{word.label}\ts s s\n"
    assert "s s s" in " ".join(labels(page.tier("phones")))
    second = page.edit("pause", page.tier("words")[2].end, page.tier("words")[2].end - 0.02)
    assert page.tier("words")[3].start - page.tier("words")[2].end > 0.019
    assert page.undo(first).status_code == 400
    assert page.undo(second).status_code == page.undo(first).status_code == 200
    assert page.tiers() == before and not list(page.folder.rglob("*.*"))


def test_no_edit_is_lost_to_another_tab_or_process_or_to_praat(page, aligned, trained, tmp_path):
    page.open(IDS[1])
    words, stale = page.tier("words"), page.tiers()["version"]
    page.edit("accept", *words[0][:2])
    assert page.send("accept", *words[2][:2], version=stale).status_code == 409
    other = Page(aligned, page.folder)
    assert other.open(IDS[1])["status"] == "edited"
    other.edit("accept", *words[2][:2])

    path = page.folder / f"{IDS[1]}.TextGrid"
    grid = parselmouth.read(str(path))
    at = parselmouth.praat.call(grid, "Get interval at time", 1, sum(words[2][:2]) / 2)
    parselmouth.praat.call(grid, "Set interval text", 1, at, "naïve")
    parselmouth.praat.call(grid, "Insert point tier", 6, "notes")
    parselmouth.praat.call(grid, "Insert point", 6, 0.5, "creak")
    grid.save(str(path))
    page.edit("accept", *words[4][:2])
    saved = read_tiers(path)
    assert [span[:2] for span in saved["checked"]] == [word[:2] for word in words[:5:2]]
    assert labels(saved["notes"]) == ["creak"]
    table = align_with(page, trained, tmp_path / "out")
    assert words[2]._replace(label="naïve") in intervals(table, IDS[1], "words")


def test_a_correction_of_another_kind_is_never_overridden(aligned, tmp_path):
    (folder := tmp_path / "fixed").mkdir()
    (folder / "all.ctm").write_text(f"{IDS[1]} 1 0.2 0.1 the\n")
    shutil.copy(aligned / f"{IDS[2]}.TextGrid", folder)
    page = Page(aligned, folder)
    page.open(IDS[1])
    assert "all.ctm corrects it" in page.send("accept", 0, 1).json["error"]
    assert page.open(IDS[2])["status"] == "accepted"
    page.edit("clear", *page.tier("words")[1][:2])
    [path] = folder.glob("*.TextGrid")
    assert len(read_tiers(path)["checked"]) == 2


def test_edits_go_nowhere_near_the_results_or_the_corpus(aligned, tmp_path):
    assert Review(aligned).folder.path == aligned.with_name("corrections_out")
    with pytest.raises(RetrellisError, match="must not lie in one another"):
        Review(aligned, aligned / "fixed")
    with pytest.raises(RetrellisError, match="holds files of the corpus"):
        Review(aligned, aligned.with_name("corpus"))
    with pytest.raises(RetrellisError, match="not the folder of a finished"):
        Review(tmp_path)


@pytest.mark.parametrize("words", [{"language": "en"}, {"lexicon": LEXICON}])
def test_the_base_model_aligns_a_word_that_was_typed(tmp_path, words):
    corpus = copy_corpus(tmp_path / "corpus", IDS[:2])
    align_to_folder({"corpus": corpus, **words}, tmp_path / "out", 1)
    page = Page(tmp_path / "out", tmp_path / "fixed")
    page.open(IDS[0])
    before = page.tier("words")
    page.edit("words", *before[1][:2], "water")
    after = page.tier("words")
    assert after[1].label == "water" and "spn" not in labels(page.tier("phones"))
    assert after[-1].start == pytest.approx(before[-1].start, abs=0.01)


def test_only_its_own_page_is_answered(page):
    def status(path, **headers):
        return page.client.get(path, headers=headers).status_code

    assert status("/token/") == status("/token/api/rows", Host="localhost:9999") == 200
    assert status("/token/api/rows", Host="localhost:9", Origin="http://localhost:9") == 200
    for path in ("/", "/api/rows", "/other/api/rows", "/tökén/", "/static/main.js", "/open/other"):
        assert status(path) == 403
    for host in ("example.invalid", "localhost.example.invalid", ""):
        assert status("/token/api/rows", Host=host) == 403
    for origin in ("http://example.invalid", "http://localhost:1", "null"):
        assert status("/token/api/rows", Origin=origin) == 403
    assert status("/token/static/../session.py") == status("/token/shared/report.js") == 404
    assert [status("/open/ticket"), status("/open/ticket")] == [302, 403]


def test_bad_requests_get_a_reason_and_change_nothing(page):
    page.open(IDS[1])
    answers = [
        page.get("rows/99999"),
        page.get("rows", sort="colour"),
        page.get("rows/0/audio", start=0, end=1e9),
        page.get("rows/0/peaks", start="nan", end=1),
        page.send("move", 0.123456, 0.2),
        page.send("accept", 50, 60),
        page.send("words", 0, 60, ""),
        page.send("words", 0, 1, "a\0b"),
        page.send("rename", 0, 1),
    ]
    assert all(answer.status_code == 400 and answer.json["error"] for answer in answers)
    assert not page.folder.exists()


def test_a_boundary_stops_where_there_is_no_more_room():
    words = Interval(1, 2, "ab"), Interval(2, 3, "c"), Interval(4, 5, "d")
    phones = Interval(1, 1.5, "a"), Interval(1.5, 2, "b"), *words[1:]
    draft = Draft((0, 6), words, phones)
    inside = draft.move(1.5, 9)
    assert inside.phones[1][:2] == (1.998, 2) and inside.marks.checked == ((1, 2),)
    assert draft.move(3, 9).words[1].end == 4 and draft.move(1, -9).words[0].start == 0
    past_a_phone = draft.move(2, 1.2)
    assert past_a_phone.words[1].start == 1.2 and past_a_phone.phones == phones[3:]
    assert draft.relabel((1.5, 2), "").phones[0] == Interval(1, 2, "a")


def test_a_realigned_stretch_meets_its_neighbours_exactly(page, monkeypatch):
    page.open("chapter")
    before = page.tier("words")
    pairs = [(word, after) for word, after in pairwise(before) if word.end == after.start]
    word, after = pairs[10]
    cut = word.end + 0.00004  # between two samples
    page.edit("move", word.end, cut)
    monkeypatch.setattr("retrellis.review.realign._stretch_around", lambda *_: (0, round(cut, 7)))
    page.edit("clear", word.start, after.end)
    assert all(one.end <= other.start for one, other in pairwise(page.tier("words")))
    assert round(cut, 7) in [one.end for one in page.tier("words")]


def test_a_long_recording_saves_few_phones_and_comes_back_whole(page, aligned, monkeypatch):
    monkeypatch.setattr("retrellis.review.storage._MOST_PHONES", 100)
    page.open("chapter")
    word = page.tier("words")[3]
    page.edit("move", word.end, word.end - 0.01)
    words, phones = page.tier("words"), page.tier("phones")
    assert len(read_tiers(page.folder / "chapter.TextGrid")["phones"]) < len(phones) / 2
    again = Page(aligned, page.folder)
    again.open("chapter")
    assert again.tier("words") == words and labels(again.tier("phones")) == labels(phones)


def test_the_command_trains_though_the_run_kept_its_model(page):
    assert "keep_model" not in page.review.command()
    page.review.config = page.review.config.model_copy(update={"keep_model": True})
    assert shlex.split(page.get("progress").json["command"])[-2:] == ["--set", "keep_model=false"]


def test_a_file_from_praat_is_copied_before_it_is_cleared(page, aligned, trained, tmp_path):
    path = page.folder / f"{IDS[1]}.TextGrid"
    path.parent.mkdir(parents=True)
    parselmouth.read(str(aligned / f"{IDS[1]}.TextGrid")).save(str(path))
    original = path.read_bytes()
    page.open(IDS[1])
    page.edit("clear", 0, 100)
    assert not path.exists()
    [copy] = (page.folder / ".originals").rglob("*.TextGrid")
    assert copy.read_bytes() == original
    page.edit("accept", *page.tier("words")[0][:2])
    page.edit("accept", *page.tier("words")[2][:2])
    assert list((page.folder / ".originals").rglob("*.TextGrid")) == [copy]
    align_with(page, trained, tmp_path / "out")  # two files for one utterance would be an error


@pytest.mark.parametrize("has_run_since", [False, True])
def test_words_from_praat_outlast_their_pins(page, aligned, trained, tmp_path, has_run_since):
    words = read_tiers(aligned / f"{IDS[1]}.TextGrid")["words"]
    words[1] = words[1]._replace(label="water")
    del words[-2]
    write_tiers(page.folder / f"{IDS[1]}.TextGrid", seconds_of(IDS[1]), words=words)
    if has_run_since:
        align_with(page, trained, tmp_path / "first")
        page = Page(tmp_path / "first", page.folder)
    page.open(IDS[1])
    page.edit("clear", 0, 100)
    marks = page.tiers()["marks"]
    assert marks["checked"] == [] and len(marks["retyped"]) == 2
    table = align_with(page, trained, tmp_path / "out")
    assert labels(intervals(table, IDS[1], "words")) == labels(page.tier("words")) == labels(words)


def test_undo_keeps_a_pronunciation_that_was_changed_since(page):
    page.open(IDS[1])
    word = page.tier("words")[1]
    undo = page.edit("pronounce", *word[:2], "s s s")
    tiers, later = page.tiers(), f"{word.label}\tt t\n"
    (page.folder / "lexicon.txt").write_text(later)
    assert "changed since" in page.undo(undo).json["error"]
    assert (page.folder / "lexicon.txt").read_text() == later and page.tiers() == tiers


def test_the_copy_of_the_extra_lexicon_keeps_its_probabilities_and_cases(tmp_path):
    extra = tmp_path / "extra.txt"
    extra.write_text("read 0.25 r eh d\nread 1.0 r iy d\nUS 0.5 y uw eh s\nus 1.0 ah s\n")
    folder = CorrectionsFolder(
        tmp_path / "fixed", {}, Config(corpus=tmp_path, extra_lexicon=extra), ()
    )
    folder.replace_entries("cat", ["cat\tk ae t"])
    (copy, findings), (original, _) = read_lexicon(folder.lexicon), read_lexicon(extra)
    assert not findings and copy.case_pairs == original.case_pairs != {}
    assert copy.entries == original.entries | {"cat": copy.entries["cat"]}
    assert sorted(probability for _, probability in copy.entries["read"]) == [0.25, 1]


def test_retyping_a_sentences_last_word_leaves_the_next_unreviewed(page):
    row = page.open("chapter", 2)
    word = next(word for word in page.tier("words") if word.end == row["end"])
    page.edit("words", *word[:2], "water")
    statuses = [row["status"] for row in page.find("chapter", field="utterance")]
    assert statuses[1:4] == ["", "edited", ""]


def test_a_word_added_at_a_sentences_start_belongs_to_it(page, trained, tmp_path):
    before, row = page.open("chapter", 1), page.open("chapter", 2)
    word = next(word for word in page.tier("words") if word.start == row["start"])
    page.edit("words", *word[:2], f"and {word.label}")
    align_with(page, trained, tmp_path / "out")
    texts = read_table(tmp_path / "out/sentences.tsv").query("utterance == 'chapter'").text
    assert list(texts[1:3]) == [before["text"], f"and {row['text']}"]


def test_a_large_review_lists_its_sentences_before_its_recordings(aligned, tmp_path, monkeypatch):
    earlier = Page(aligned, tmp_path)
    row = earlier.open(IDS[1])
    earlier.edit("accept", row["start"], row["end"])
    may_list, read = threading.Event(), session.read_results_corpus
    monkeypatch.setattr(session, "_MOST_AWAITED", 0)
    monkeypatch.setattr(session, "read_results_corpus", lambda *a: may_list.wait() and read(*a))
    page = Page(aligned, tmp_path)
    assert not page.get("progress").json["is_ready"] and page.find("sh", field="phone")
    may_list.set()
    page.open(IDS[1])
    assert page.tier("words") == earlier.tier("words")
    page.review.wait()
    assert page.get("progress").json["reviewed"] == 1
