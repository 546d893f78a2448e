"""Corrected words stay in their sentences, with their speakers and their cues."""

import numpy as np
import pytest
import soundfile
from support import (
    CORPUS,
    IDS,
    copy_corpus,
    read_table,
    read_tiers,
    seconds_of,
    text_of,
    write_tiers,
)

from retrellis.cli.align import align_to_folder
from retrellis.corpus.sentences import Sentence
from retrellis.corrections.constraints import ManualTiers, make_correction
from retrellis.corrections.text import corrected_text, replacements
from retrellis.formats.intervals import Interval
from retrellis.formats.subtitles import find_cues

TEXT = ["a", "b", "c", "d", "e", "f"]


def correct(labels, sentences=(), **marks):
    words = [Interval(at, at + 1, label) for at, label in enumerate(labels)]
    tiers = {name: [Interval(*span, "x")] for name, span in marks.items()}
    given = ManualTiers(words, [], **{"checked": []} | tiers)
    return make_correction(given, TEXT, len(words), None, lambda _: 0, sentences)


@pytest.mark.parametrize("mark", ["checked", "retyped"])
@pytest.mark.parametrize(
    ("labels", "origins"),
    [("abcdef", [2, 3]), ("abXYef", [2, 3]), ("abcXdef", [2, None, 3]), ("abXYZef", [2, 3, None])],
)
def test_words_take_the_origins_of_those_that_they_replace(mark, labels, origins):
    correction = correct(labels, **{mark: (2, len(labels) - 2)})
    assert correction.words == list(labels)
    assert correction.origins == [0, 1, *origins, 4, 5]
    assert correction.retyped == (list(range(2, len(labels) - 2)) if mark == "retyped" else [])


def test_an_unspoken_sentence_is_neither_left_out_nor_retyped_with_its_neighbour():
    sentences = [Sentence(at, at + 2, (0, 0)) for at in (0, 2, 4)]
    left_out = correct("abef", sentences, left_out=(0, 2))
    assert left_out.words == list("cdef") and left_out.left_out_words == {0: (0, 1), 1: (1, 2)}
    assert correct("abXf", sentences, retyped=(2, 4)).origins == [0, 1, 4, 5]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("abXdef", "a b, X d e f."),
        ("abcdefX", "a b, c d e f X."),
        ("Xabcdef", "X a b, c d e f."),
        ("bcdf", "b, c d f."),
    ],
)
def test_corrected_text_keeps_its_punctuation(labels, expected):
    sentence = Sentence(0, 6, (0, 13), word_offsets=[(at, at + 1) for at in (0, 2, 5, 7, 9, 11)])
    replaced = replacements(correct(labels, retyped=(0, len(labels))), TEXT)
    assert corrected_text("a b, c d e f.", sentence, TEXT, replaced) == expected


def test_a_word_beside_one_that_is_left_out_keeps_its_origin():
    assert correct("abcXef", left_out=(2, 3), retyped=(3, 4)).origins == [0, 1, 3, 4, 5]


@pytest.mark.parametrize("mark", ["checked", "retyped"])
def test_a_cue_whose_words_were_all_changed_keeps_its_speaker_and_its_time(tmp_path, trained, mark):
    (corpus := tmp_path / "corpus").mkdir()
    ids, speakers = IDS[5:8], ["Ann", "Bo", "Ann"]
    sound = np.concatenate([soundfile.read(CORPUS / f"{id}.flac")[0] for id in ids])
    soundfile.write(corpus / "talk.wav", sound, 16000)
    times = np.cumsum([0, *map(seconds_of, ids)])

    def align(name, texts, **settings):
        cues = [
            f"00:{times[at]:06.3f} --> 00:{times[at + 1]:06.3f}\n<v {speakers[at]}>{texts[at]}\n"
            for at in range(3)
        ]
        (corpus / "talk.vtt").write_text("\n".join(["WEBVTT\n", *cues]))
        given = {"corpus": corpus, "model": trained / "model.safetensors", "outputs": ["vtt"]}
        align_to_folder(given | settings, tmp_path / name, 1)
        return read_table(tmp_path / name / "sentences.tsv")

    right = align("right", list(map(text_of, ids)))
    words = read_table(tmp_path / "right/alignments.tsv").query("tier == 'words'")
    tiers = {"checked": [], mark: [(right.start[1], right.end[1], "x")]}
    said = zip(words.start, words.end, words.label, strict=True)
    write_tiers(tmp_path / "fixed/talk.TextGrid", times[-1], words=said, **tiers)
    texts = [text_of(ids[0]), "photographs", text_of(ids[2])]
    fixed = align("out", texts, corrections=tmp_path / "fixed")

    assert list(fixed.speaker) == speakers and fixed.verdict[1] == "ok"
    assert list(fixed.start) == pytest.approx(list(right.start), abs=0.05)
    new = read_table(tmp_path / "out/alignments.tsv").query("tier == 'words'")
    assert list(new.speaker) == list(words.speaker)
    [path] = (tmp_path / "out").rglob("*.vtt")
    assert fixed.text[1].endswith(" ".join(words.query("sentence == 1").label))
    assert "photographs" not in path.read_text()
    assert path.read_text().count("<00:") == len(words) - 3
    ends = [cue.end for cue in find_cues(path.read_text())]
    assert ends == pytest.approx(list(right.end), abs=0.05)


def test_a_retyped_word_is_never_skipped_as_unspoken(tmp_path, trained):
    id, unspoken = IDS[5], " ".join(text_of(IDS[20]).split()[:5])
    corpus = copy_corpus(tmp_path / "corpus", [id])
    (corpus / f"{id}.lab").write_text(f"{text_of(id).rstrip('.')}. {unspoken}.")

    def align(name, **settings):
        given = {"corpus": corpus, "model": trained / "model.safetensors"}
        align_to_folder(given | settings, tmp_path / name, 1)
        return read_tiers(tmp_path / name / f"{id}.TextGrid")["words"]

    words = align("plain")
    assert len(words) == len(text_of(id).split())
    typed = Interval(words[-1].end, seconds_of(id), unspoken)
    tiers = {"words": [*words, typed], "checked": [], "retyped": [typed]}
    write_tiers(tmp_path / f"fixed/{id}.TextGrid", seconds_of(id), **tiers)
    kept = align("out", corrections=tmp_path / "fixed")[len(words) :]
    assert [word.label for word in kept] == unspoken.split()


@pytest.mark.parametrize("mark", ["checked", "retyped"])
@pytest.mark.parametrize(
    ("span", "pause_at", "anchor"),
    [((3, 6), None, 3), ((1, 4), None, 2), ((0, 7), 3, 3), ((0, 7), 4, 2), ((3, 4), 3, 3)],
)
def test_an_added_word_goes_with_the_neighbour_in_its_mark_or_on_its_side_of_a_pause(
    mark, span, pause_at, anchor
):
    words = [Interval(at + (at == pause_at) / 4, at + 1, one) for at, one in enumerate("abcXdef")]
    given = ManualTiers(words, [], **{"checked": [], mark: [Interval(*span, "x")]})
    correction = make_correction(given, TEXT, 7, None, lambda _: 0)
    assert correction.anchors() == [0, 1, 2, anchor, 3, 4, 5]


@pytest.mark.parametrize("is_heard", [True, False])
def test_a_retyped_word_stays_though_the_text_is_too_long(tmp_path, trained, is_heard):
    id, surplus = IDS[5], " ".join(list(map(text_of, IDS[10:40])) * 2)
    corpus = copy_corpus(tmp_path / "corpus", [id])
    said = text_of(id) if is_heard else ""
    (corpus / f"{id}.lab").write_text(f"{said} {surplus}")
    first = f"{said} {surplus}".split()[:3]
    words = [Interval(at / 2, at / 2 + 0.5, word) for at, word in enumerate(first)]
    words[1] = words[1]._replace(label="purple")
    tiers = {"words": words, "checked": [], "retyped": [words[1]]}
    write_tiers(tmp_path / f"fixed/{id}.TextGrid", seconds_of(id), **tiers)
    given = {"corpus": corpus, "model": trained / "model.safetensors"}
    align_to_folder(given | {"corrections": tmp_path / "fixed"}, tmp_path / "out", 1)
    aligned = read_tiers(tmp_path / f"out/{id}.TextGrid")["words"]
    assert "purple" in [word.label for word in aligned] and len(aligned) < 30
    assert (read_table(tmp_path / "out/sentences.tsv").verdict == "unspoken").sum() > 50
