from xml.etree import ElementTree

import pytest
from pympi import Eaf

from retrellis.errors import FormatError
from retrellis.formats.eaf import add_tiers, read_eaf
from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import Tier

WORDS = Tier(
    "Ana - words",
    [Interval(0, 1, ""), Interval(1, 1.0004, "a"), Interval(1.0004, 2.0006, "<é> & \x01")],
)


@pytest.fixture
def path(tmp_path):
    eaf = Eaf()
    eaf.remove_tier("default")
    eaf.add_linked_file("file:///a.wav", "./a.wav", "audio/x-wav")
    eaf.add_linguistic_type("parts", "Symbolic_Subdivision", timealignable=False)
    eaf.add_linguistic_type("timed", "Time_Subdivision")
    eaf.add_tier("Ana")
    eaf.add_annotation("Ana", 1000, 4000, "ŋa bo")
    eaf.add_tier("gloss", "parts", "Ana")
    eaf.add_ref_annotation("gloss", "Ana", 2000, "first")
    eaf.add_ref_annotation("gloss", "Ana", 2000, "second", next(iter(eaf.tiers["gloss"][1])))
    eaf.add_tier("syllables", "timed", "Ana")
    first, last = next(iter(eaf.tiers["Ana"][0].values()))[:2]
    slots = [first, eaf.generate_ts_id(), eaf.generate_ts_id(), last]
    for index, label in enumerate("xyz"):
        eaf.tiers["syllables"][0][eaf.generate_annotation_id()] = (
            *slots[index : index + 2],
            label,
            None,
        )
    eaf.to_file(str(tmp_path / "a.eaf"))
    return tmp_path / "a.eaf"


def test_annotations_without_times_share_their_stretch(path):
    assert read_eaf(path) == [
        ("Ana", None, [(1, 4, "ŋa bo")]),
        ("gloss", "Ana", [(1, 2.5, "first"), (2.5, 4, "second")]),
        ("syllables", "Ana", [(1, 2, "x"), (2, 3, "y"), (3, 4, "z")]),
    ]


def test_added_tiers_leave_the_rest_and_replace_their_like(path):
    before = read_eaf(path)
    data = add_tiers(path.read_bytes(), [WORDS], audio_url="../corpus/a.wav")
    assert add_tiers(data, [WORDS]) == data
    path.write_bytes(data)
    assert read_eaf(path)[:-1] == before
    eaf = Eaf(str(path))
    assert eaf.get_annotation_data_for_tier(WORDS.name) == [
        (1000, 1001, "a"),
        (1001, 2001, "<é> & "),
    ]
    assert eaf.media_descriptors[0]["RELATIVE_MEDIA_URL"] == "../corpus/a.wav"
    tags = [one.tag for one in ElementTree.fromstring(data)]
    order = ["HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "CONSTRAINT"]
    assert tags == sorted(tags, key=order.index)


def test_a_tier_that_others_depend_on_is_renamed(path):
    path.write_bytes(add_tiers(path.read_bytes(), [Tier("Ana", WORDS.intervals)]))
    parents = {tier.name: tier.parent for tier in read_eaf(path)}
    assert parents == {"Ana (1)": None, "gloss": "Ana (1)", "syllables": "Ana (1)", "Ana": None}


def test_the_offset_of_the_audio_counts_both_ways(path):
    data = path.read_bytes().replace(b"MIME_TYPE", b'TIME_ORIGIN="500" MIME_TYPE')
    path.write_bytes(add_tiers(data, [Tier("new", [Interval(2, 3, "a")])]))
    tiers = read_eaf(path)
    assert (tiers[0].intervals, tiers[-1].intervals) == ([(1.5, 4.5, "ŋa bo")], [(2, 3, "a")])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (b"<ANNOTATION_DOC", b'<!DOCTYPE a [<!ENTITY b "c">]><ANNOTATION_DOC', "DOCTYPE"),
        (b"</ANNOTATION_DOCUMENT>", b"", "cut short"),
        (b'TIME_VALUE="1000"', b'TIME_VALUE="soon"', "milliseconds"),
        (b'TIME_SLOT_REF1="', b'TIME_SLOT_REF1="x', "missing"),
        (b"<TIME_ORDER>", b"<a>" * 2000 + b"</a>" * 2000 + b"<TIME_ORDER>", "not an annotation"),
    ],
    ids=range(5),
)
def test_broken_files_are_refused(path, old, new, problem):
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(FormatError, match=problem):
        read_eaf(path)
