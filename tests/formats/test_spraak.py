from dataclasses import fields
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrellis.corpus.readers.spraak import excerpt_ids
from retrellis.errors import FormatError, RetrellisError
from retrellis.formats.batch import Runs
from retrellis.formats.icsi.phoneset import read_phoneset
from retrellis.formats.labels import LabelledUtterance, guess_format, read_labels, write_labels
from retrellis.formats.spraak.corpus import CorEntry, entry_ids, format_cor, read_cor
from retrellis.formats.spraak.dictionary import read_dic
from retrellis.formats.spraak.header import format_header, is_spraak, read_spraak_file
from retrellis.formats.spraak.pattern import cut_phones, expand, expand_with_changes
from retrellis.formats.spraak.rules import read_rules
from retrellis.formats.spraak.segmentation import format_seg
from retrellis.formats.spraak.units import CdUnit, format_cd, read_cd, read_questions
from retrellis.formats.spraak.unwind import PROPERTIES, Unwind, parse_unwind
from retrellis.timebase import Clock

PHONES = ("n", "t", "i", "o", "o+U", "#")
CLOCK = Clock.from_shift(0.01)
SECONDS = ".spr\nTIMEBASE CONTINUOUS\n#\n"


@pytest.fixture(params=["plain", "windows", "utf-16"])
def save(request, tmp_path):
    """Every file is tried as several editors would save it."""

    def write(text, name="file"):
        if request.param != "plain":
            text = text.replace("\n", " \t\r\n") + "\r\n"
        encoding = {"plain": "utf-8", "windows": "utf-8-sig"}.get(request.param, request.param)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def segments(path, phoneset=PHONES, **options):
    return {
        id: " ".join(f"{phoneset[a]}*{n}" for a, n in zip(runs.labels, runs.lengths, strict=True))
        for id, runs, _ in read_labels(path, "seg", phoneset=phoneset, clock=CLOCK, **options)
    }


def test_header(save):
    path = save('.spr\n\n A  x # y\nB "\\t\\"\\101\\x42\\\\"\nC one \\\ntwo\nDIM1 2\n#\n#\n\na b\n')
    parsed_file = read_spraak_file(path, "UNIT")
    assert parsed_file.header == {"A": "x # y", "B": '\t"AB\\', "C": "one two", "DIM1": "2"}
    assert list(parsed_file.rows()) == [(9, ["#"]), (11, ["a", "b"])]
    assert is_spraak(path)
    assert not is_spraak(save(".sprout a\n"))


def test_header_values_survive(save):
    values = ["", " a", "a ", '"a', "a\\", "a\nb\r", "é # \\n", "\x011"]
    header = {f"K{number}": value for number, value in enumerate(values)}
    assert read_spraak_file(save(format_header(header)), None).header == header


def test_corpus(save):
    cor = read_cor(save("a/u no_tea\nb tea 0 80 bob x\n- no 95 60\n- _ 155\n"))
    assert cor.entries[:2] == [
        CorEntry("a/u", ["no", "tea"], 0, -1, [], 1),
        CorEntry("b", ["tea"], 0, 80, ["bob", "x"], 2),
    ]
    assert [cor.seconds(entry, 0.01) for entry in cor.entries[2:]] == [(0.95, 1.55), (1.55, None)]
    assert entry_ids([entry.file for entry in cor.entries]) == ["a/u", "b-1", "b-2", "b-3"]
    for text, span in [
        (".spr\nFSHIFT 0.02\n#\na b 5 10", (0.1, 0.3)),
        (SECONDS + "a b 1 2", (1, 2)),
    ]:
        cor = read_cor(save(text))
        assert cor.seconds(cor.entries[0], 0.01) == span


def test_written_corpus(save):
    cor = read_cor(save(format_cor([("a b", ["no", "tea"], "Ann Lee"), ("c", [], "")])))
    assert [entry[:5] for entry in cor.entries] == [
        ("a_b", ["no", "tea"], 0, -1, ["Ann_Lee"]),
        ("c", [], 0, -1, []),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("no+Uo", {"n o+U o": 1}),
        ("n[i/o][t/]", {"n i t": 1, "n i": 1, "n o t": 1, "n o": 1}),
        ("[ti]/[t[]o]", {"t i": 1, "t o": 1}),
        ("(.5)n[(.8)i/(.2)[o/]]/t i", {"n i": 0.4, "n o": 0.1, "n": 0.1, "t i": 1}),
        ("", {"": 1}),
    ],
)
def test_alternatives(text, expected):
    assert [(" ".join(one), weight) for one, weight in expand(text, PHONES)] == [*expected.items()]


def test_without_an_alphabet_each_character_is_a_phone():
    assert cut_phones("o+U", None) == ("o", "+", "U")
    assert expand("a[b/]", None) == [(("a", "b"), 1), (("a",), 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nix", "'x', which is left after n i"),
        ("[n", "never closed"),
        ("n]", "closes no bracket"),
        ("[n=t]", "only an assimilation rule"),
        *((text, "probability") for text in ["(2)n", "(0)n", "(nan)n", "n(.5)", "(.5n", "n)"]),
        pytest.param("[n/t]" * 10_000, "more than 4096", id="wide"),
        pytest.param("[" * 10_000, "more than 32", id="deep"),
    ],
)
def test_bad_transcriptions(text, message):
    with pytest.raises(ValueError, match=message):
        expand(text, PHONES)


@settings(derandomize=True, deadline=None)
@given(st.text("nt[]/=().5 ", max_size=12))
def test_any_pattern_is_read_or_refused(text):
    try:
        assert expand_with_changes(text, PHONES)
    except ValueError as error:
        assert ";" in str(error) or "as in" in str(error)


def test_dictionary(save):
    path = save("</s> [#/]\nno n[(.2)o/(.3)o]\nx x\ntea ti\ntea t[i/o]\nbare\nuh [o/]\n")
    dic = read_dic(path, PHONES, old_multi_pron=False)
    assert dic.rows == [("</s>", ("#",), 1), ("no", ("n", "o"), 0.5), ("tea", ("t", "i"), 1)]
    assert [line for line, _ in dic.faults] == [3, 5, 6, 7]
    assert "old_multi_pron" in dic.faults[1][1]
    assert [line for line, _ in dic.repeats] == [2]
    dic = read_dic(path, PHONES, old_multi_pron=True)
    assert dic.rows[2:] == [("tea", ("t", "i"), 1), ("tea", ("t", "o"), 1)]
    assert [line for line, _ in dic.repeats] == [2, 5]


def test_an_alphabet_is_a_phoneset(save):
    assert read_phoneset(save(".spr\nDATA UNIT\nDIM1 2\n#\nn\n#\n")) == ("n", "#")
    assert read_phoneset(save("2\n#\nn\n", "a.ci")) == ("2", "#", "n")


def test_units(save):
    assert read_cd(save("t -t- 2\nn0 [#i]-n-[o+Uo] 2 0 4\n# -#-[n] 1\n"), PHONES) == [
        CdUnit("t", "t", None, None, (5, 6)),
        CdUnit("n0", "n", {"#", "i"}, {"o+U", "o"}, (0, 4)),
        CdUnit("#", "#", None, {"n"}, (7,)),
    ]


def test_commas_are_written_only_where_needed():
    unit = CdUnit("a0", "a", frozenset({"a", "i"}), frozenset({"i", "ai"}), (0, 1))
    assert format_cd([unit], ["a", "i", "ai"]).endswith("#\na0 [a,i]-a-[iai] 2 0 1\n")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab-[],%2C=#", min_size=1, max_size=3), min_size=1, unique=True), st.data())
def test_any_units_survive(tmp_path_factory, phones, data):
    side = st.none() | st.frozensets(st.sampled_from(phones))
    units = [
        CdUnit(f"{p}_{n}", p, data.draw(side), data.draw(side), (n,)) for n, p in enumerate(phones)
    ]
    path = tmp_path_factory.mktemp("cd") / "a.cd"
    path.write_text(format_cd(units, phones))
    assert read_cd(path, phones) == units


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("u ##0 0 2\n- n#0 2 1\n- n#2 3 1\n- n#2 4 1\n- t#3 5 1", {"u": "#*2 n*2 n*1 t*1"}),
        ("u n 2 1\n- n 3 1\n- # 4 1\n- t 7 1", {"u": "#*2 n*1 n*1 #*1 #*2 t*1"}),
        ("u n 5 2\nv t 0 1\nu t 9 3\n- i 12 1", {"u-1": "n*2", "v": "t*1", "u-2": "t*3 i*1"}),
        (".spr\nFSHIFT 0.02\n#\nu n 0 3\n- t 3 1", {"u": "n*6 t*2"}),
        (SECONDS + "u n#0 0 0.051\n- n#1 0.05 0.1\n- t 0.1 0.25", {"u": "n*10 t*15"}),
        ("u n7#0 0 1\n- n7#1 1 1\n- t#9 2 1\n- t#9#0 3 1\n- t#9#1 4 1", {"u": "n*2 t*1 t*2"}),
        ("", {}),
    ],
)
def test_segmentation(save, text, expected):
    assert segments(save(text), units={"n7": "n", "t#9": "t"}) == expected


def test_a_files_only_entry_counts_from_its_offset_in_a_segmentation(save):
    excerpts = excerpt_ids(save("late no 95 5\nlocal no 95 5\nwhole no 0 -1", "a.cor"))
    path = save("late n 95 2\n- o 97 3\nlocal n 0 5\nwhole n 2 3")
    assert segments(path, excerpts=excerpts) == {
        "late": "n*2 o*3",
        "local": "n*5",
        "whole": "#*2 n*3",
    }


def test_written_segmentation(save):
    parts = format_seg([("a b", [("##0", 0, 2), ("n#0", 2, 1), ("n#1", 3, 4)]), ("c", [])], 0.01)
    text = "".join(parts)
    assert text == (
        ".spr\nDATA SEG\nDIM1 3\nDIM2 1\nSEGTYPE VITERBI\nTIMEBASE DISCRETE\nFSHIFT 0.01\n#\n"
        "a_b ##0 0 2\n- n#0 2 1\n- n#1 3 4\n"
    )
    path = save(text, "a.seg")
    assert guess_format(path) == "seg"
    assert segments(path) == {"a_b": "#*2 n*5"}
    assert segments(path, ["##0", "n#0", "n#1"]) == {"a_b": "##0*2 n#0*1 n#1*4"}


@pytest.mark.parametrize(("id", "frames"), [("a b", [0]), ("-", [0]), ("a", [])])
def test_what_a_segmentation_cannot_hold(tmp_path, id, frames):
    utterances = [LabelledUtterance(id, Runs.from_frames(frames))]
    with pytest.raises(RetrellisError, match="cannot"):
        write_labels(tmp_path / "a.seg", "seg", utterances, phoneset=PHONES, clock=CLOCK)


def test_unwind():
    assert parse_unwind("") == parse_unwind("=") == Unwind()
    assert parse_unwind("xO=1;add_between=[#/];S;cross_word=no;apply_Arules=;RExO=1;") == Unwind(
        xO=1,
        add_between="[#/]",
        flag="S",
        cross_word=False,
        apply_Arules="",
        RExO=True,
        without_effect=("xO", "RExO"),
    )
    assert [field.name for field in fields(Unwind)] == [*PROPERTIES, "flag", "without_effect"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S; xO=1", "white space"),
        ("crossword=no", "did you mean cross_word"),
        ("flag=S", "the properties are"),
        ("xO=1;xO=1", "twice"),
        ("S;s", "twice"),
        ("no_wsep", "needs a value"),
        ("lc_weight=1025", "-1024 to 1024"),
        ("print_info=yes", "all, some or none"),
        ("cross_word=maybe", "yes or no"),
        ("assimilation=", "a name"),
    ],
)
def test_bad_unwind(text, message):
    with pytest.raises(ValueError, match=message):
        parse_unwind(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[i/o][t=n]i", [("i", "t", "i", {"n": 1}), ("o", "t", "i", {"n": 1})]),
        ("n[[]=t]i", [("n", "", "i", {"t": 1})]),
        ("n[t=[(.6)t/(.4)[]]]i", [("n", "t", "i", {"t": 0.6, "": 0.4})]),
        ("=4[0/1/n][1/2/t=(.6)t][1/2/t=(.4)[]][2/3/i]", [("n", "t", "i", {"t": 0.6, "": 0.4})]),
        ("=4[0/2/n][2/1/[]=t][1/3/i]", [("n", "", "i", {"t": 1})]),
        ("n[t/t=[]]", [("n", "t", "", {"t": 1, "": 1})]),
        ("#[n=t]i[t=]#", [("#", "nit", "#", {"ti": 1})]),
        ("[n=t]i/n[i=o]", [("", "ni", "", {"ti": 1, "no": 1})]),
        ("[t=n/o]i", [("", "t", "i", {"n": 1})]),
    ],
)
def test_rules(save, text, expected):
    rules = read_rules(save(f".spr\nDIM1 1\n#\n;; a comment\n{text} wx ;; another\n"), PHONES)
    spelt = [(*map("".join, r[:3]), {"".join(new): w for new, w in r.new}) for r in rules]
    assert spelt == expected
    assert {rule.flags for rule in rules} == {"wx"}


def test_questions(save):
    path = save(";; classes\nstop: n t\nvowel i o+U ;; not o\npause : #\n")
    assert read_questions(path, PHONES) == [{"n", "t"}, {"i", "o+U"}, {"#"}]


READERS = {
    "cor": read_cor,
    "ci": lambda path: read_phoneset(path.rename(path.with_suffix(".ci"))),
    "cd": partial(read_cd, phones=PHONES),
    "seg": segments,
    "rules": partial(read_rules, phones=PHONES),
    "questions": partial(read_questions, phones=PHONES),
}


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("cor", ".spr\nDATA SEG\n#\n", "line 2: DATA is 'SEG', but CORPUS"),
        ("cor", ".spr\nDIM1 2\n#\na b\n", "line 2: DIM1 is '2'.* number 1"),
        ("cor", ".spr\nDIM1 1\nDIM1 2\n#\n", "line 3: .* on line 2"),
        ("cor", ".spr\nDIM1 1\na b\\", "never ends"),
        ("cor", '.spr\nA "b\n#\n', "line 2: the value of A"),
        ("cor", ".spr\nFSHIFT 10\n#\n", "line 2: .*in seconds"),
        ("cor", ".spr\nTIMEBASE x\n#\n", "line 2: .*DISCRETE"),
        ("cor", "DATA CORPUS\n#\na b\n", "line 1: .*belongs in a header"),
        ("cor", ".key\n", "older"),
        ("cor", "- a\n", "line 1: .*name the file"),
        ("cor", "a no tea\n", "join words with _"),
        ("cor", "a b 0.5 1.5\n", "TIMEBASE CONTINUOUS"),
        ("cor", "a b 0 0\n", "no length"),
        ("cor", SECONDS + "a b 2 1\n", "line 4: .*backwards"),
        ("cor", "a b 0 80\nc d\na b 79 5\n", "line 3: .*line 1 ends at 80"),
        ("cor", "a b\n- b 90 5\n", "line 2: .*runs to the file's end"),
        ("cor", "a b 0 1\n- b 1 1\na-2 b\n", "line 3: .*both be called a-2"),
        ("ci", "n\nn\n", "line 2: .*line 1"),
        ("ci", "n -n- 3\n", r"\.cd file"),
        ("ci", "", "no phones"),
        ("cd", "n\n", "line 1: expected a name"),
        ("cd", "n [t][i]-n- 3\n", "quinphones"),
        ("cd", "n -n- 3 0 1\n", "all or none"),
        ("cd", "n -n- 0\n", "1 to 1000"),
        ("cd", "n -x- 1\n", "'x' is not a phone"),
        ("cd", "n -n-[t,x] 1\n", "'x' is not a phone"),
        ("cd", "n -n- 1\nn -t- 1\n", "line 2: .*line 1"),
        ("seg", "- n 0 1\n", "line 1: .*name the file"),
        ("seg", "u n 0\n", "found 3 fields"),
        ("seg", "u n 0 -1\n", "replace -1"),
        ("seg", "u n#0 0 5\n- n#1 4 5\n", "line 2: .*overlap"),
        ("seg", "u n7#0 0 5\n", r"line 1: 'n7' is not in the phoneset.*\.cd"),
        ("seg", "u n 0 1e300\n", "too late"),
        ("rules", "nti\n", "changes nothing"),
        ("rules", "n [t=n] i\n", "without spaces"),
        ("rules", "[t=[n=i]]\n", "another ="),
        ("rules", "[[]=t]\n", "needs a phone beside it"),
        ("rules", "=2[0/1]\n", "is a graph"),
        ("rules", "=2[0/2/t=n]\n", "0 to 1"),
        ("rules", "=2[0/1/t=n][1/0/t]\n", "loop"),
        ("rules", "=3[0/1/t=n]\n", "node 1 is on no path"),
        ("rules", "=99" + "".join(f"[{n}/{n + 1}/t=n]" * 2 for n in range(98)), "more than 4096"),
        ("questions", "a: n\nb: n x\n", "line 2: the alphabet has no 'x'"),
        ("questions", "a:\n", "no phones"),
        ("questions", ";;\n", "no questions"),
    ],
    ids=lambda value: value[:30],
)
def test_faults(tmp_path, kind, text, message):
    (tmp_path / "file").write_text(text)
    with pytest.raises(FormatError, match=message):
        READERS[kind](tmp_path / "file")
