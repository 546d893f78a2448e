import pytest

from retrellis.corpus.lexicon import read_lexicon
from retrellis.corpus.lists import read_id_table
from retrellis.corpus.text import letters, lookup_key, split_words

KNOWN = {"don't", "'em", "well", "known", "x-ray", "a.m.", "café", "<unk>", "strasse"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t, “X‐ray”!", ["Don’t", "X‐ray"]),
        ("get 'em, 'well'", ["get", "'em", "well"]),
        ("well-known -- foo-bar", ["well", "known", "foo-bar"]),
        ("at 9 a.m., well…known", ["at", "9", "a.m.", "well", "known"]),
        ("[laugh], <UNK>\u00a0Cafe\u0301.", ["[laugh]", "<UNK>", "Café"]),
        ("\ufeff ... ", []),
        ("well [door slams], [well-known]", ["well", "[door slams]", "[well-known]"]),
    ],
)
def test_words_keep_their_spelling_and_lose_their_punctuation(text, words):
    assert split_words(text, KNOWN) == words


def test_spellings_of_one_word_share_a_key():
    assert {lookup_key(word) for word in ("Don’t", "CAFE\u0301", "Straße", "<UNK>")} <= KNOWN


def test_letters_keep_their_marks():
    assert letters("L’ɛ̃t") == ["l", "ɛ̃", "t"]
    assert letters("4th") == letters("[noise]") == []


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "lexicon.txt").write_text(text, encoding=encoding)
    lexicon, findings = read_lexicon(path)
    return {k: [(" ".join(p), w) for p, w in v] for k, v in lexicon.entries.items()}, findings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "entries"),
    [
        (";;; note\r\nA  EY1\r\nA(2)  AH0 # unstressed\r\n", {"a": [("AH0", 1), ("EY1", 1)]}),
        (
            "a\t0.5\t0.1\t1.0\t0.9\tə ʃ\nb\t1\tb\nc\tk\n",
            {"a": [("ə ʃ", 0.5)], "b": [("b", 1)], "c": [("k", 1)]},
        ),
        (
            "eux 2\noeuf 9 f\ny 1 k_h #\n",
            {"eux": [("2", 1)], "oeuf": [("9 f", 1)], "y": [("1 k_h #", 1)]},
        ),
        ("new york\tn y\n", {"new york": [("n y", 1)]}),
        ("a 0.0 x\na 0.0 x\n", {"a": [("x", 1e-4)]}),
    ],
)
def test_lexicon_styles(tmp_path, text, entries, encoding):
    assert read(tmp_path, text, encoding) == (entries, [])


def test_each_bad_line_is_an_error(tmp_path):
    _, findings = read(tmp_path, "a\n" + "".join(f"b p{number}\n" for number in range(51)))
    assert [finding.subject.rpartition(", ")[2] for finding in findings] == ["line 1", "line 52"]


def test_a_stray_tab_does_not_move_the_end_of_an_id(tmp_path):
    (path := tmp_path / "text").write_text("u1 a b\t\nu2 a\tb\nu 3\ta b\n")
    assert read_id_table(path, {"u1", "u2"})[0] == {"u1": "a b", "u2": "a\tb", "u 3": "a b"}
