from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrellis.errors import FormatError
from retrellis.formats.htk import format_htk, format_mlf, read_htk, read_mlf
from retrellis.formats.intervals import Interval


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("htk") / "a.lab"

    def save(text):
        path.write_bytes(text.encode())
        return path

    return save


def test_scores_higher_levels_and_later_alternatives_are_passed_over(save):
    text = "0 1000000 h -51.2 hi -90.5\n\n1000000 2500000.0 ay\n///\n0 2500000 other\n"
    assert read_htk(save(text)) == [(0, 0.1, "h"), (0.1, 0.25, "ay")]


@pytest.mark.parametrize(
    ("written", "label"),
    [
        ('"two words" 1.5', "two words"),
        ("""'a"b'""", 'a"b'),
        (r"\'em", "'em"),
        ("don't", "don't"),
        (r"a\ b", "a b"),
        (r"r\\", "r\\"),
        (r"\042a", '"a'),
        (r"caf\303\251", "café"),
        (r"caf\351", "café"),
        ("9", "9"),
    ],
)
def test_quotes_and_escapes(save, written, label):
    assert read_htk(save(f"0 1 {written}\n"))[0].label == label


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hello", "without both times"),
        ("100 hello", "without both times"),
        ("100 hello -3.5", "without both times"),
        ("0.1 0.25 a", "100 ns"),
        ("20 10 a", "before its start"),
        ("0 10 'em", "unmatched quote"),
        ("0 10 r\\", "backslash"),
        (r"0 10 \47", "three digits"),
    ],
)
def test_faults_name_their_line(save, line, message):
    with pytest.raises(FormatError, match=rf"a\.lab, line 2: .*{message}"):
        read_htk(save(f"0 1 a\n{line}\n"))


def test_mlf_ids(save):
    text = '#!MLF!#\n"*/anna/u.1.lab"\n0 10000000 a\n.\n#!MLF!#\n"v1.0/b"\n.\nc.rec\n.'
    assert list(read_mlf(save(text))) == [("anna/u.1", [(0, 1, "a")]), ("v1.0/b", []), ("c", [])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 a\n", "line 1: an MLF must start"),
        ('#!MLF!#\n"*/a.lab"\n0 1 a\n', "line 3: the file ends before"),
        ('#!MLF!#\n"*/a.lab"\nword\n.\n', "line 3: .*without both times"),
        ('#!MLF!#\n"*" -> "labels"\n', "line 2: .*folder"),
        ("#!MLF!#\n0 1 a\n.\n", "line 2: expected a pattern"),
    ],
)
def test_mlf_faults(save, text, message):
    with pytest.raises(FormatError, match=message):
        list(read_mlf(save(text)))


def test_an_mlf_is_not_taken_for_a_label_file(save):
    with pytest.raises(FormatError, match="is an MLF"):
        read_htk(save("#!MLF!#\n"))


def test_writing_rounds_times_and_quotes_only_where_needed():
    intervals = [Interval(0, 0.29, "a-b+c"), Interval(0.29, 0.57, "'em")]
    assert format_htk(intervals) == '0 2900000 a-b+c\n2900000 5700000 "\'em"\n'


NAMES = st.text("ab \t\n\"'\\./*07ʃé", max_size=6)


@st.composite
def utterances(draw):
    ticks = sorted(draw(st.sets(st.integers(0, 10**12), max_size=5)))
    return draw(NAMES), [Interval(a / 1e7, b / 1e7, draw(NAMES)) for a, b in pairwise(ticks)]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(utterances(), min_size=1, max_size=3))
def test_round_trip(save, entries):
    assert list(read_mlf(save("".join(format_mlf(entries))))) == entries
    assert read_htk(save(format_htk(entries[0][1]))) == entries[0][1]
