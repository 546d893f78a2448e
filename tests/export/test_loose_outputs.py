"""What `align` writes for a recording with typed turns: sentences, phones, clips and a report."""

import json

import in_process
import lhotse
import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from support import CORPUS, IDS, read_table, read_tiers, text_of, write_tiers

import retrellis
from retrellis.cli.model_commands import align
from retrellis.cli.result_commands import score, show
from retrellis.phonetics.phone_classes import StressReader, find_manners
from retrellis.workflow.show import find_id

RATE = 22_050
SAID = [
    ("Ana", IDS[30]),
    ("Ana", IDS[31]),
    ("Dr. Bo", IDS[20]),
    ("Ana", IDS[32]),
    ("Dr. Bo", IDS[21]),
]


def typed(id):
    """Give a sentence a quoted first word, and a tab and a line break after that."""
    first, second, rest = text_of(id).split(" ", 2)
    return f'"{first}"\t{second}\n{rest}'


def run(command, *arguments):
    outcome = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.output


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("talk")
    sound = np.concatenate([soundfile.read(CORPUS / f"{id}.flac")[0] for _, id in SAID])
    soundfile.write(folder / "talk.wav", soxr.resample(sound / 2, 16_000, RATE), RATE)
    (folder / "talk.txt").write_text("".join(f"{name}: {typed(id)}\n" for name, id in SAID))
    return folder


@pytest.fixture(scope="module")
def out(corpus, trained):
    """The results lie inside the corpus."""
    outputs = ["--output", "phones", "--output", "clips,json,lhotse"]
    run(align, trained / "model.safetensors", corpus, corpus / "out", *outputs)
    return corpus / "out"


def test_each_sentence_is_a_row_with_its_text_as_typed(out):
    table = read_table(out / "sentences.tsv")
    assert list(zip(table.speaker, table.text, strict=True)) == [(n, typed(id)) for n, id in SAID]
    assert set(table.verdict) == {"ok"} and set(table.recording) == {"talk"}
    summary = json.loads((out / "summary.json").read_text())
    assert [summary[key] for key in ("sentences", "unspoken", "untranscribed")] == [5, 0, 0]


def test_words_keep_their_offsets_and_phones_name_their_word(out, corpus):
    [utterance] = json.loads((out / "alignments.json").read_text())["utterances"]
    table = read_table(out / "alignments.tsv")
    words, phones = table[table.tier == "words"], table[table.tier == "phones"]
    assert [utterance["text"][a:b] for a, b in words[["text_start", "text_end"]].values] == list(
        words.word
    )
    assert list(words.word) == [word["text"] for word in utterance["words"]]
    assert list(phones.word_index) == [phone["word"] for phone in utterance["phones"]]
    assert list(phones.groupby("word_index").start.min()) == list(words.start)
    assert list(phones.groupby("sentence").speaker.first()) == [name for name, _ in SAID]


def test_each_speaker_has_tiers_and_supervisions(out, corpus, trained, tmp_path):
    tiers = read_tiers(out / "talk.TextGrid")
    assert list(tiers) == ["Ana - words", "Ana - phones", "Dr. Bo - words", "Dr. Bo - phones"]
    assert len(tiers["Dr. Bo - words"]) == len(f"{text_of(IDS[20])} {text_of(IDS[21])}".split())
    model = retrellis.load(trained / "model.safetensors")
    talk = retrellis.Corpus.read(corpus / "talk.wav")
    [(_, alignment)] = model.align_corpus(talk, phones="lexicon")  # as `clips` implies
    alignment.to_textgrid(tmp_path / "talk.TextGrid")
    assert read_tiers(tmp_path / "talk.TextGrid") == tiers
    assert list(alignment.to_dataframe().speaker) == list(
        read_table(out / "alignments.tsv").speaker
    )
    supervisions = lhotse.load_manifest(out / "lhotse/supervisions.jsonl")
    assert [turn.speaker for turn in supervisions] == ["Ana", "Dr. Bo", "Ana", "Dr. Bo"]
    assert supervisions[1].text == typed(IDS[20])
    figures = json.loads(run(score, tmp_path / "talk.TextGrid", out, "--json"))
    assert figures["words"]["within_20ms"] == figures["phones"]["within_20ms"] == 100


def test_the_table_of_phones_is_tidy(out):
    table = pd.read_csv(out / "phones.tsv", sep="\t")
    assert [table[name].dtype for name in ("guessed", "fragment", "doubtful")] == [bool] * 3
    assert np.allclose(table.duration, table.end - table.start, atol=1e-6)
    first = table[table.word_index == 1]
    assert list(first.next_phone[:-1]) == list(first.phone[1:])
    assert set(first.previous_word) == {text_of(IDS[30]).split()[0]}
    assert (first.position.iloc[0], first.position.iloc[-1]) == ("initial", "final")
    assert list(table["class"] == "vowel") == [phone[0] in "AEIOUaeiou" for phone in table.phone]
    opening = table[table.sentence == 2].iloc[0]
    assert pd.isna(opening.previous_word) and opening.previous_phone == "sil"


def test_clips_are_the_sources_samples_and_read_back_as_a_corpus(out, corpus):
    clips, sources = retrellis.Corpus.read(out / "clips"), read_table(out / "clips/sources.tsv")
    assert not clips.rejected and [clip.id for clip in clips] == list(sources["clip"])
    assert (
        " ".join(clip.text for clip in clips).split()
        == " ".join(typed(id) for _, id in SAID).split()
    )
    whole = soundfile.read(corpus / "talk.wav", dtype="int16")[0]
    durations = read_table(out / "clips/durations.tsv")
    for clip, source, row in zip(clips, sources.itertuples(), durations.itertuples(), strict=True):
        samples, rate = soundfile.read(clip.source.path, dtype="int16")
        assert rate == RATE and 2 <= len(samples) / rate <= 15
        assert np.array_equal(samples, whole[round(source.start * rate) : round(source.end * rate)])
        assert sum(map(int, row.durations.split())) == row.frames == 1 + len(samples) // 256


def test_show_takes_the_folder_of_align_which_has_a_report(out, tmp_path):
    assert "talk" in (out / "report.html").read_text()
    run(show, out, "talk", tmp_path / "talk.html")
    assert "data-mp3=" in (tmp_path / "talk.html").read_text()


def test_aligning_again_leaves_nothing_stale_and_keeps_an_edited_clip(corpus, trained, tmp_path):
    out, model = tmp_path / "out", trained / "model.safetensors"
    for name in ("talk.wav", "talk.txt"):
        (tmp_path / name).symlink_to(corpus / name)
    run(align, model, tmp_path, out, "--output", "clips")
    edited = min((out / "clips/wavs").iterdir())
    edited.write_bytes(edited.read_bytes()[:-2])
    assert "1 of 1 inputs" in run(align, model, tmp_path, out, "--output", "clips")
    printed = run(align, model, tmp_path / "talk.wav", out)
    assert edited.name in printed and not (out / "report.html").exists()
    assert [path for path in (out / "clips").rglob("*") if path.is_file()] == [edited]


def test_a_correction_in_one_speakers_tiers_is_kept_by_a_run(out, corpus, trained, tmp_path):
    tiers = read_tiers(out / "talk.TextGrid")
    boundary = tiers["Dr. Bo - words"][1].end
    for name in ("Dr. Bo - words", "Dr. Bo - phones"):
        tiers[name] = [
            (*(time + 0.01 if time == boundary else time for time in interval[:2]), interval.label)
            for interval in tiers[name]
        ]
    write_tiers(
        tmp_path / "fixed/talk.TextGrid", soundfile.info(corpus / "talk.wav").duration, **tiers
    )
    results = in_process.run(
        corpus=corpus / "talk.wav",
        model=trained / "model.safetensors",
        schedule=[],
        corrections=tmp_path / "fixed",
        basedir=tmp_path,
        outputs=["phones", "clips", "srt"],
    )
    found = read_tiers(results / "textgrids/talk.TextGrid")
    assert list(found) == list(tiers)
    assert found["Dr. Bo - words"][1].end == pytest.approx(boundary + 0.01)
    assert list(read_table(results / "phones.tsv").groupby("sentence").speaker.first()) == [
        name for name, _ in SAID
    ]
    assert len(retrellis.Corpus.read(results / "clips")) == len(SAID)
    assert (results / "subtitles/talk.srt").exists()


def test_clips_have_numbers_as_spoken_and_no_markup(tmp_path):
    (tmp_path / "film.flac").symlink_to(CORPUS / "slt/u24.flac")
    said = text_of("slt/u24").replace("weekend", "weekand")
    typed = said.replace("two", "2")
    cue = typed.replace("2 brothers", "<i>2 brothers</i>")
    (tmp_path / "film.srt").write_text(f"1\n00:00:00,200 --> 00:00:05,000\n{{\\an8}}{cue}\n")
    outputs = ["--output", "clips,phones,srt,vtt"]
    run(align, "base", tmp_path / "film.flac", tmp_path / "out", "--language", "en", *outputs)
    assert (tmp_path / "out/clips/metadata.csv").read_text().split("|")[1:] == [typed, f"{said}\n"]
    assert cue in (tmp_path / "out/subtitles/film.srt").read_text()
    assert (tmp_path / "out/subtitles/film.vtt").read_text().startswith("WEBVTT")
    table = read_table(tmp_path / "out/phones.tsv")
    assert set(table.word[table.guessed]) == {"weekand"}
    assert list(table.stress[table.word == "brothers"]) == ["", "", "1", "", "0", ""]


@pytest.mark.parametrize(
    ("phones", "stress"),
    [
        ("AH0 B AW1 T EY2", ["0", "", "1", "", "2"]),
        ("ə ˈb aʊ t ˌeɪ", ["0", "", "1", "", "2"]),
        ('@ b "aU t %eI', ["0", "", "1", "", "2"]),
        ("ə b aʊ t eɪ", [""] * 5),
        ("a1 sh a3 ng a4", [""] * 5),  # tones
        ("а б о т е", [""] * 5),
    ],
)
def test_stress_and_class_in_any_alphabet(phones, stress):
    phones = phones.split()
    assert StressReader(phones).read(phones) == stress
    assert [find_manners(phones)[phone] == "vowel" for phone in phones] == [1, 0, 1, 0, 1]


def test_an_utterance_is_found_by_its_short_name_and_suggested_without_its_zeros(tmp_path):
    (tmp_path / "utterances.txt").write_text("ana/u_064\tana\nana/u_640\tana\nana/u_6\tana\n")
    (tmp_path / "rejected.tsv").write_text("id\treason\nbo/2\tit is silent\n")
    assert find_id(tmp_path, "u_064") == "ana/u_064"
    with pytest.raises(retrellis.RetrellisError, match="bo/2 was left out: it is silent"):
        find_id(tmp_path, "2")
    with pytest.raises(retrellis.RetrellisError, match="did you mean 'ana/u_064'"):
        find_id(tmp_path, "u_64")
