import os

import numpy as np
import pytest
import soundfile
from pympi import Eaf

from retrellis.corpus import audio, records
from retrellis.corpus.audio import AudioReader
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.findings import Severity
from retrellis.corpus.sources import CorpusOptions, list_corpus
from retrellis.corpus.utterance import Place
from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import TextGrid, Tier, format_textgrid


class Corpus:
    def __init__(self, folder):
        self.folder = folder

    def path(self, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def sound(self, *names, seconds=4, channels=1, rate=8000, subtype=None):
        tone = 0.3 * np.sin(np.arange(round(seconds * rate)) / 5)
        for name in names:
            soundfile.write(self.path(name), np.tile(tone, (channels, 1)).T, rate, subtype)

    def text(self, name, text, encoding="utf-8"):
        self.path(name).write_bytes(text.encode(encoding))

    def grid(self, name, tiers):
        made = [Tier(tier, [Interval(*one) for one in said]) for tier, said in tiers.items()]
        made.append(Tier("points", [Interval(1, 1, "H*")], is_points=True))
        self.text(name, format_textgrid(TextGrid(0, 4, made)))

    def list(self, name="", cache=None, **options):
        return list_corpus(self.folder / name, cache or FileCache(None), CorpusOptions(**options))

    def said(self, name="", **options):
        listing = self.list(name, **options)
        assert not listing.findings
        return [(one.id, one.speaker, one.text) for one in listing.utterances]

    def error(self, name="", **options):
        listing = self.list(name, **options)
        (finding,) = listing.findings
        assert finding.severity is Severity.ERROR and not listing.utterances
        return finding.problem


@pytest.fixture
def corpus(tmp_path):
    return Corpus(tmp_path / "corpus")


def test_like_names_stay_apart(corpus):
    ids = ["a/01", "b/01", "x", "x 2"]
    for id in ids:
        corpus.sound(f"{id}.WAV")
        corpus.text(f"{id}.lab", f"says {id}")
    corpus.text("._x.wav", "resource fork")
    corpus.sound("results/y.wav")
    corpus.path("a/circle").symlink_to(corpus.folder)
    said = corpus.said(passing=corpus.folder / "results")
    assert said == [(id, id.split("/")[0], f"says {id}") for id in ids]


def test_a_float_recording_reads_as_its_16_bit_copy(corpus):
    for subtype in ("FLOAT", "PCM_16"):
        corpus.sound(f"{subtype}.wav", rate=22050, subtype=subtype)
    one, other = (AudioReader(16000).read(one.source) for one in corpus.list().utterances)
    np.testing.assert_allclose(one, other, atol=1e-4)


def test_every_input_of_a_folder_is_accounted_for(corpus):
    corpus.sound("twin.wav", "twin.flac", "binary.wav", "grid.wav")
    for name in ("lone.lab", "alone.TextGrid", "video.m4a", "noise.wav", "grid.TextGrid"):
        corpus.text(name, "text")
    corpus.text("binary.lab", "\0\0\0")
    corpus.text("README.txt", "no input")
    os.mkfifo(corpus.path("pipe.wav"))
    corpus.path("link.wav").symlink_to("link.wav")
    subjects = sorted(finding.subject for finding in corpus.list().findings)
    assert subjects == ["alone", "binary", "grid", "link", "lone", "noise", "pipe", "twin", "video"]


@pytest.mark.parametrize("kind", ["kaldi", "table"])
def test_rounding_overshoot_is_clamped_and_minus_one_is_the_end(corpus, kind):
    corpus.sound("r.wav", seconds=73.365)
    rows = "a r 70 73.37\nb r 70 -1\nc r 70 80\nd r 74 -1\n"
    if kind == "kaldi":
        corpus.text("wav.scp", f"r {corpus.path('r.wav')}")
        corpus.text("segments", rows)
    else:
        corpus.text("metadata.csv", f"id audio start end text\n{rows}".replace(" ", ","))
    listing = corpus.list()
    place = None if kind == "kaldi" else Place("r", "r", 70, 73.365, 73.365)
    assert [(one.source.stop, one.place) for one in listing.utterances] == [(586920, place)] * 2
    assert [finding.subject for finding in listing.findings] == ["c", "d"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('audio,text,start,end\nana/a.wav,"é, ""b""\nc",1.5,2\n', "utf-8"),
        ('sep=;\r\nFile;Sentence;Start;End\r\nana\\a;"é, ""b""\r\nc";1,5;2\r\n', "utf-8-sig"),
        ('Corpus\t\n\n\tPath\tText\tStart (s)\tEnd time\n\t\t\n'
         '\tANA/A.WAV\t"é, ""b""\nc"\t0:00:01.5\t0:02', "utf-16"),
        ('wav, transcript, start_ms, duration_ms\n./ana/a.wav, "é, ""b""\nc", 1500, 500', "cp1252"),
    ],
    ids=range(4),
)  # fmt: skip
def test_tables_as_spreadsheets_save_them(corpus, text, encoding):
    corpus.sound("ana/a.wav")
    corpus.text("table.csv", text, encoding)
    assert corpus.said("table.csv") == [("ana/a-ana-00001500", "ana", 'é, "b"\nc')]
    assert corpus.list("table.csv").utterances[0].place == Place("ana/a", "ana", 1.5, 2, 4)


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("start_ms,end_ms", "1500,-1"),
        ("start (milliseconds),duration (milliseconds)", "1500,-1"),
        ("start,duration", "1.5,-1"),
        ("Begin Time - msec,End Time - msec", "1500,4000"),
        ("Begin Time - ss.msec,End Time - ss.msec", "1.500,4.000"),
    ],
)
def test_times_in_any_unit_may_run_to_the_end(corpus, header, times):
    corpus.sound("a.wav")
    corpus.text("t.csv", f"audio,text,{header}\na,x,{times}")
    assert [one.place for one in corpus.list("t.csv").utterances] == [Place("a", "a", 1.5, 4, 4)]


def test_quotes_of_an_unquoted_table_do_not_swallow_rows(corpus):
    corpus.sound("clips/a.wav", "clips/b.wav", "clips/c.wav")
    corpus.text("t.tsv", 'client_id\tpath\tsentence\nx\ta\t"So\nx\tb\tno"\ny\tc\t"Oh," I said')
    assert [text for *_, text in corpus.said("t.tsv")] == ['"So', 'no"', '"Oh," I said']


def test_recordings_outside_the_tables_folder_get_ids_that_name_files(corpus):
    corpus.sound("audio/ana/a.wav", "audio/bo/a.wav")
    corpus.text("lists/t.csv", f"F,Said\n../audio/ana/a.wav,x\n{corpus.path('audio/bo/a.wav')},y")
    said = corpus.said("lists/t.csv", columns={"audio": "F", "text": "said"})
    assert said == [("ana/a", "ana", "x"), ("bo/a", "bo", "y")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.wav,hello", "no row is a header"),
        ("audio,path,text\na,a,b", "'audio' and 'path'"),
        ("audio,text\n", "no rows"),
        ("audio,speaker\na,b", "as the text"),
        ("audio,text,start\na,b,1", "as the end"),
        ("audio;text;start;end\na;b;0.5;1,234", "1,234"),
        ("audio,text,channel\na,b,0", "count from 1"),
        ("a|one|ana\nb|two|ana", "speaker"),
    ],
)
def test_an_ambiguous_table_is_an_error(corpus, text, cause):
    corpus.text("t.csv", text)
    assert cause in corpus.error("t.csv")


def test_a_bad_row_costs_only_itself(corpus):
    corpus.sound("a.wav", "b.wav", "b.flac")
    rows = ["good,a,,,x", "gone,z,,,x", "either,b,,,x", "when,a,soon,2,x", "wide,a,,,x, y"]
    rows += ["half,a,1,,x", "back,a,2,1,x", "../up,a,,,x", "twice,a,,,x", "twice,a,,,y"]
    corpus.text("t.csv", "\n".join(["id,audio,start,end,text", *rows]))
    listing = corpus.list("t.csv")
    assert [one.id for one in listing.utterances] == ["good"]
    subjects = sorted(finding.subject for finding in listing.findings)
    assert subjects == sorted(row.split(",")[0] for row in rows[1:])


@pytest.mark.parametrize("name", ["", "metadata.csv"])
def test_ljspeech(corpus, name):
    corpus.sound("wavs/LJ1.1.wav", "wavs/LJ2.wav")
    corpus.text("metadata.csv", 'LJ1.1|"In 1 file, text|"In one file, text\nLJ2|sound|\n')
    expected = [("LJ1.1", "speaker", '"In one file, text'), ("LJ2", "speaker", "sound")]
    assert corpus.said(name) == expected


def test_ljspeech_with_every_cell_quoted_or_a_column_too_many(corpus):
    corpus.sound("wavs/a.wav", "wavs/b.wav")
    corpus.text("metadata.csv", '"a"|"1"|"one"\n"b"|"2"|"two"|"check this"\n')
    listing = corpus.list()
    assert [(one.id, one.text) for one in listing.utterances] == [("a", "one")]
    assert [finding.subject for finding in listing.findings] == ["b"]


def test_transcripts_beside_the_recordings_win_over_metadata(corpus):
    corpus.sound("a.wav")
    corpus.text("a.lab", "beside")
    corpus.text("metadata.csv", "speaker,age\na,30")
    assert corpus.said() == [("a", "a", "beside")]


TALK = {"Ana B/1": [(0, 2, "one"), (2, 3, " ")], "day": [(1.5, 4.001, "two")]}


def test_each_speakers_tier_gives_utterances(corpus):
    corpus.sound("day/r.wav", channels=2)
    corpus.grid("day/r.TextGrid", TALK | {"empty": [], "day - words": [(2, 3, "two")]})
    assert corpus.said() == [
        ("day/r-Ana_B_1-00000000", "day/Ana B/1", "one"),
        ("day/r-day-00001500", "day", "two"),
    ]
    ana, day = corpus.list(channel={"Ana B/1": 1}).utterances
    assert day.place == Place("day/r", "day", 1.5, 4, 4, str(corpus.path("day/r.TextGrid")))
    assert (ana.source.channel, day.source.channel, day.source.recording) == (1, None, "day/r")
    assert "channel 3, but" in corpus.list(channel=2).findings[0].problem
    assert corpus.list(channel={"Anna": 1}).findings[0].severity is Severity.ERROR


def test_a_mono_recording_serves_for_any_channel(corpus):
    corpus.sound("a.wav")
    assert corpus.list(channel=1) == corpus.list()


@pytest.mark.parametrize(
    ("name", "interval"),
    [("Bo", (0.02, 2.05, "uno")), ("Bo", (0.5, 1, "uno")), ("A_FreeTranslation", (3, 4, "uno"))],
)
def test_a_tier_unlike_a_speaker_stops_the_listing_once(corpus, name, interval):
    for id in "ab":
        corpus.sound(f"{id}.wav")
        corpus.grid(f"{id}.TextGrid", {"Ana": [(0, 2, "one")], name: [interval]})
    assert all(part in corpus.error() for part in ("'Ana' (one)", f"'{name}' (uno)", "`tiers`"))
    assert [speaker for _, speaker, _ in corpus.said(tiers=("An*",))] == ["Ana", "Ana"]
    assert "'Ana' (one)" in corpus.error(tiers=("Ana", "Cy"))


def test_a_lab_wins_unless_tiers_are_set(corpus):
    corpus.sound("a.wav", "b.wav")
    corpus.grid("a.TextGrid", TALK)
    corpus.grid("b.TextGrid", {"other": [(0, 1, "x")]})
    corpus.text("a.lab", "plain")
    assert [text for *_, text in corpus.said()] == ["plain", "x"]
    listing = corpus.list(tiers=("day",))
    assert [one.text for one in listing.utterances] == ["two"]
    assert [(one.severity, one.subject) for one in listing.findings] == [(Severity.REJECTED, "b")]


def test_speech_may_depend_on_reference_ids_but_not_on_speech(corpus):
    corpus.sound("a.wav")
    eaf = Eaf()
    eaf.add_linguistic_type("same", "Symbolic_Association", timealignable=False)
    eaf.add_tier("ref@A")
    eaf.add_annotation("ref@A", 1000, 2000, "story.001")
    for tier, parent, text in (("tx@A", "ref@A", "ŋa bo"), ("ft@A", "tx@A", "I go")):
        eaf.add_tier(tier, "same", parent)
        eaf.add_ref_annotation(tier, parent, 1500, text)
    eaf.to_file(str(corpus.path("a.eaf")))
    assert corpus.said() == [("a-tx@A-00001000", "tx@A", "ŋa bo")]


def test_audio_is_read_once_for_all_links_and_experiments(corpus, tmp_path, monkeypatch):
    corpus.sound("a.wav")
    corpus.grid("a.TextGrid", TALK)
    corpus.path("b.wav").hardlink_to(corpus.path("a.wav"))
    corpus.path("c.wav").symlink_to("a.wav")
    readings, probe = [], audio.probe
    monkeypatch.setattr(audio, "probe", lambda path: readings.append(path) or probe(path))
    monkeypatch.setattr("time.time_ns", lambda: 2**63)
    first = corpus.list(cache=(cache := FileCache(tmp_path / "first.json")))
    cache.save()
    monkeypatch.setattr("retrellis.corpus.folder.read_tiers", None)
    cache = FileCache(tmp_path / "second.json", [tmp_path / "absent", tmp_path / "first.json"])
    assert corpus.list(cache=cache) == first
    cache.save()
    assert corpus.list(cache=FileCache(tmp_path / "second.json")) == first
    assert len(readings) == 1


def test_what_is_past_a_limit_is_refused_unread(corpus, monkeypatch):
    monkeypatch.setattr(records, "MAX_UTTERANCES", 1)
    monkeypatch.setattr(audio, "probe", None)
    corpus.sound("a.wav", "b.wav")
    corpus.text("t.csv", "audio,text\na,x\nb,y")
    assert "limit" in corpus.error() and "limit" in corpus.error("t.csv")
    os.truncate(corpus.path("t.csv"), records.MAX_TABLE_BYTES + 1)
    assert "bytes" in corpus.error("t.csv")
