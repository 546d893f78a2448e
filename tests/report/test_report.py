import io
import re
import shutil
import struct
from dataclasses import replace
from unittest import mock
from xml.etree import ElementTree

import in_process
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright
from support import (
    CORPUS,
    IDS,
    LEXICON,
    QUICK,
    ROOT,
    command,
    copy_corpus,
    read_table,
    read_tiers,
    seconds_of,
    text_of,
    write_tiers,
)

from retrellis.align.alignment import AlignedPhone, AlignedSentence, AlignedWord, Alignment
from retrellis.align.confidence import Verdict
from retrellis.cli.align import align_to_folder
from retrellis.corrections.read import label_settings
from retrellis.dataset.settings import DataSettings
from retrellis.errors import RetrellisError
from retrellis.eval.reference import Reference
from retrellis.eval.score import score
from retrellis.findings import Severity, note
from retrellis.formats.intervals import Interval
from retrellis.formats.textgrid import TextGrid, Tier, format_textgrid
from retrellis.report.doubts import doubts_in
from retrellis.report.page import OovRow, Report, format_report
from retrellis.report.picture import Picture
from retrellis.report.spectrogram import SPECTROGRAM_RATE, encode_mp3, spectrogram
from retrellis.report.stats import CorpusStats
from retrellis.report.survey import MOST_PICTURES, CorrectedRow, SentenceRow, UtteranceRow
from retrellis.workflow import job as workflow_job
from retrellis.workflow.show import show

MARKUP = "<img src=x onerror=alert(1)>$\\frac$&"
REFERENCE = ROOT / "demo/reference.ctm"
FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
# Notes the offset and length of what is played, and the length of all that was decoded.
LISTEN = """window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, offset, seconds) {
  played.push([offset, seconds, this.buffer.duration]);
  start.call(this, when, offset, seconds);
};"""

# Lists the phones in the frames whose labels are wider than their boxes.
CLIPPED = """[...document.querySelectorAll(".drawing")].flatMap((drawing) => {
  const frame = drawing.querySelector(".worst").getBoundingClientRect();
  return [...drawing.querySelectorAll(".phones > svg")].filter((phone) => {
    const box = phone.querySelector("rect").getBoundingClientRect();
    const label = phone.querySelector("text").getBoundingClientRect();
    return box.left >= frame.left && box.right <= frame.right && label.width > box.width + 2;
  }).map((phone) => phone.textContent);
})"""


def settings_in(folder):
    return {
        "corpus": folder / "corpus",
        "lexicon": LEXICON,
        "basedir": folder / "results",
        "schedule": QUICK,
        "max_rejected": 0.5,
        "corrections": folder / "fixed.ctm",
    }


def report(results, **changes):
    """Run the experiment again with these settings, which redoes only its checks and its report."""
    in_process.run(**settings_in(results.parents[1]) | changes)
    return (results / "report.html").read_text()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """With markup for a speaker and a word, a broken file, a long recording and a correction."""
    folder = tmp_path_factory.mktemp("report")
    corpus = copy_corpus(folder / "corpus", IDS[::8])
    (corpus / MARKUP).mkdir()
    shutil.copy(CORPUS / f"{IDS[1]}.flac", corpus / MARKUP / "1.flac")
    said = (CORPUS / f"{IDS[1]}.lab").read_text()
    (corpus / MARKUP / "1.lab").write_text(f"a<b>$\\frac$語x {said}")
    (corpus / MARKUP / "2.wav").write_text("no sound")
    (corpus / MARKUP / "2.lab").write_text("the")
    parts = [soundfile.read(CORPUS / f"{id}.flac")[0] for id in IDS[2:7]]
    soundfile.write(corpus / "talk.wav", np.concatenate([np.zeros(32000), *parts]), 16000)
    end = 2 + sum(map(len, parts)) / 16000
    words = " ".join((CORPUS / f"{id}.lab").read_text().strip() for id in IDS[2:7])
    grid = TextGrid(0, end, [Tier("Ann", [Interval(2, end, words)])])
    (corpus / "talk.TextGrid").write_text(format_textgrid(grid))
    lines = REFERENCE.read_text().splitlines(keepends=True)
    (folder / "fixed.ctm").write_text("".join(one for one in lines if one.startswith(IDS[0])))
    return in_process.run(**settings_in(folder))


def rebuilt(results, threads=1):
    """Run the report's own job again."""

    def execute(script, job):
        job.threads = threads
        workflow_job.execute(script, job)

    (results / "report.html").unlink()
    with mock.patch.object(in_process, "execute", execute):
        run = in_process.prepare("all", settings_in(results.parents[1]))()
    assert "write_report" in run.rules
    return (results / "report.html").read_text()


def long_id(results):
    return read_table(results / "verdicts.tsv").set_index("recording").utterance["talk"]


def test_the_page_is_always_the_same_and_names_no_folder(results):
    page = report(results)
    assert page == rebuilt(results, threads=2)
    assert str(results.parents[1]) not in page
    ranked = read_table(results / "verdicts.tsv").doubt
    listed = re.findall(r'<td class="n">(\d+\.\d+)</td><td class="command">', page)
    assert list(map(float, listed)) == pytest.approx(ranked, abs=0.006)
    assert "of an utterance that runs from 2.00" in page


def test_the_reference_leaves_out_what_was_corrected(results, tmp_path):
    assert "1 of them were corrected" in report(results, reference=REFERENCE)
    table = read_table(results / "agreement.tsv")
    (tmp_path / "ids").write_text("\n".join(IDS[8::8]))
    wanted = score(REFERENCE, results, id_list=tmp_path / "ids").tiers["phones"]
    whole = table[table["class"] == "all"]
    assert list(whole.iteration) == [0.0, 1.1] and dict(whole.iloc[-1][3:]) == wanted

    assert "All were corrected" in report(results, reference=results.parents[1] / "fixed.ctm")
    shutil.copy(results / "textgrids/talk.TextGrid", tmp_path)
    report(results, reference=tmp_path)
    assert read_table(results / "agreement.tsv").iloc[-1].mean_ms == 0
    assert 'id="reference"' not in report(results) and not (results / "agreement.tsv").exists()


def test_a_reference_is_checked(results, tmp_path):
    settings = settings_in(results.parents[1]) | {"basedir": tmp_path / "results"}
    dataset = in_process.check(**settings).dataset()
    (folder := tmp_path / "reference").mkdir()

    def severities(path):
        reference = Reference(dataset, path, None, label_settings(dataset, DataSettings()))
        return [finding.severity for finding in reference.findings]

    assert severities(REFERENCE) == [Severity.NOTE]
    (folder / "x.ctm").write_text("nobody 1 0 0.1 a\n")
    assert severities(folder) == [Severity.ERROR]
    (folder / "talk.TextGrid").write_text("nonsense")
    assert severities(folder) == [Severity.ERROR, Severity.NOTE]
    with pytest.raises(RetrellisError, match=r"talk\.TextGrid"):
        in_process.check(**settings, reference=folder)


def test_a_recording_that_is_gone_fails_only_show(results, tmp_path):
    recording, settings = results.parents[1] / "corpus/talk.wav", settings_in(results.parents[1])

    def execute(script, job):
        recording.rename(tmp_path / "away")  # after the run has listed it
        try:
            workflow_job.execute(script, job)
        finally:
            (tmp_path / "away").rename(recording)

    report(results)
    (results / "report.html").unlink()
    pictures = results.parent / "work/exp/pictures.zip"
    pictures.unlink()  # or the last report's would serve
    with mock.patch.object(in_process, "execute", execute):
        in_process.run(**settings)
    page = (results / "report.html").read_text()
    (results / "report.html").unlink()
    assert page.count("can no longer be shown") == 1
    recording.rename(tmp_path / "away")
    try:
        with pytest.raises(RetrellisError, match="can no longer be read"):
            show(results, long_id(results), tmp_path / "a.svg")
    finally:
        (tmp_path / "away").rename(recording)


def test_ready_made_features_are_drawn(trained, tmp_path):
    names = {"features": "features.pfile", "labels": "labels.ilab", "phoneset": "phoneset.phset"}
    files = {key: trained / name for key, name in names.items()}
    results = in_process.run(**files, basedir=tmp_path, schedule=QUICK, reference=files["labels"])
    page = (results / "report.html").read_text()
    assert page.count("<image") == MOST_PICTURES and "data-mp3=" not in page
    assert "Utterances with a reference: 40" in page
    assert show(results, "3", tmp_path / "a.html").image is not None


def test_show(results, tmp_path):
    work = results.parent / "work"
    work.rename(tmp_path / "away")
    try:
        command("retrellis", "show", results, f"{MARKUP}/1", "a.png", cwd=tmp_path)
    finally:
        (tmp_path / "away").rename(work)
    assert struct.unpack(">I", (tmp_path / "a.png").read_bytes()[16:20])[0] >= 1040
    show(results, "1", tmp_path / "a.svg")
    assert f"{MARKUP}/1" in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()

    part = show(results, long_id(results), tmp_path / "a.html", 5, 6)
    samples = soundfile.read(results.parents[1] / "corpus/talk.wav", dtype="float32")[0]
    assert np.array_equal(part.image, spectrogram(samples[80000:96000]))
    with pytest.raises(RetrellisError, match=f"did you mean '{IDS[0]}'"):
        show(results, f"{IDS[0]}x", tmp_path / "a.png")
    with pytest.raises(RetrellisError, match="was left out"):
        show(results, f"{MARKUP}/2", tmp_path / "a.png")
    with pytest.raises(RetrellisError, match=r"runs from 2\.000"):
        show(results, long_id(results), tmp_path / "a.png", 0, 1)


def test_a_doubt_outlasts_a_correction_that_did_not_touch_it(trained, tmp_path):
    corpus, id = copy_corpus(tmp_path / "corpus"), IDS[0]
    words = text_of(id).split()
    words[3] = "photographs"
    (corpus / f"{id}.lab").write_text(" ".join(words))
    settings = {"corpus": corpus, "lexicon": LEXICON, "basedir": tmp_path, "schedule": QUICK * 2}
    results = in_process.run(**settings | {"schedule": QUICK})
    tiers = read_tiers(results / f"textgrids/{id}.TextGrid")

    def corrected_section():
        write_tiers(tmp_path / f"fixed/{id}.TextGrid", seconds_of(id), **tiers)
        in_process.run(**settings, corrections=tmp_path / "fixed")
        page = (results / "report.html").read_text()
        return re.search('<section id="corrected">.*?</section>', page, re.DOTALL)[0]

    assert "its correction has the same words and phones there" in corrected_section()
    given = {"corpus": corpus, "model": trained / "model.safetensors"}
    align_to_folder(given | {"corrections": tmp_path / "fixed"}, tmp_path / "out", 1)
    assert "the same words and phones there" in (tmp_path / "out/report.html").read_text()
    for folder in (results, tmp_path / "out"):
        row = read_table(folder / "verdicts.tsv").set_index("utterance").loc[id]
        assert row.verdict == "doubtful" and "the same words and phones there" in row.reason
    tiers["words"][3] = tiers["words"][3]._replace(label=text_of(id).split()[3])
    assert "verdict ok" in corrected_section()


def test_each_doubtful_sentence_is_framed_and_its_words_are_whole():
    words = [AlignedWord(0.7 * n, 0.7 * n + 0.7, "a", 0.1 if n == 50 else 1) for n in range(90)]
    sentences = [
        AlignedSentence(0, 20, "", "One.", "doubtful", "first", doubt=3),
        AlignedSentence(7, 8, "", "", "untranscribed", "inside the first"),
        AlignedSentence(None, None, "", "Two.", "unspoken"),
        AlignedSentence(20, 63, "", "Three.", "doubtful", "third"),
    ]
    alignment = Alignment(words, [], Verdict(True, 3, "first", 7, 8), [], 0, 63, 63, sentences)
    (first, _), (third, text) = doubts_in(alignment)
    assert first == alignment.verdict and (text, third.start) == ("Three.", words[50].start)
    picture = Picture("", "", replace(alignment, verdict=third), 0, 63).around_worst()
    shown = picture.alignment.words
    assert (picture.start, picture.end) == (shown[0].start, shown[-1].end) and words[50] in shown


def test_the_page_stays_under_20_mb():
    text, stats = '"' * 2000, CorpusStats()
    noise = np.random.default_rng(0).normal(size=12 * SPECTROGRAM_RATE).astype(np.float32)
    words, phones = (
        [kind(n / rate, (n + 1) / rate, text, 0.5) for n in range(99 * rate)]
        for kind, rate in ((AlignedWord, 10), (AlignedPhone, 30))
    )
    verdict = Verdict(True, 9, text, 6, 7)
    alignment = Alignment(words, phones, verdict, [], 0, 99, 99)
    picture = Picture(text, text, alignment, 0, 99, spectrogram(noise), text, encode_mp3(noise))
    for n in range(1000):
        phone = AlignedPhone(0, 1, f"{n}{text}", 1)
        stats.add(text, f"{n}{text}", Alignment([], [phone], verdict, [], 0, 1, 1))
    iteration = {"iteration": "1.1", "model": "gaussian", "labels_changed": 0.5}
    summary = dict.fromkeys(("inputs", "aligned", "rejected", "doubtful", "corrected"), 10**6)
    summary |= {"start": iteration, "iterations": [iteration] * 5000}
    summary |= {"recognition": [{"iteration": "1", "error_rate": 0.25}]}
    findings = [note(str(n), text, text) for n in range(1000)]
    unknown = [OovRow(text, 1, text)] * 1000
    pictures = [picture.around_worst()] * MOST_PICTURES
    whole = Report(
        text,
        summary,
        [(text, text)] * 1000,
        findings,
        unknown,
        stats,
        pictures,
        None,
        utterances=[UtteranceRow(text, text, verdict)] * 9000,
        sentences=[SentenceRow(text, AlignedSentence(0, 1, text, text, "doubtful", text))] * 1000,
        corrected=[CorrectedRow(text, "1 word pinned", verdict)] * 1000,
    )
    page = format_report(whole)
    assert len(pictures[0].alignment.phones) == 360 and len(page.encode()) < 20e6
    assert page.count("has them all") == 10 and "Error rate, %" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")
def test_in_a_browser(results):
    report(results, reference=REFERENCE)
    url, trouble = (results / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=FLAGS.split()
        )
        page = browser.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda one: trouble.append(str(one)))
        page.on(
            "request", lambda one: one.url.startswith((url, "data:")) or trouble.append(one.url)
        )
        page.add_init_script(LISTEN)
        page.goto(url)
        assert not page.locator("img, .drawing b").count()
        for part in ("#left-out", "#speakers", "#utterances"):
            assert MARKUP in page.inner_text(part)

        def heard(count):
            page.wait_for_function(f"() => played.length === {count}")
            return page.evaluate("played.at(-1)")

        table = read_table(results / "alignments.tsv").query("tier == 'words'")
        word = table[table.utterance == IDS[8]].iloc[2]
        whole = soundfile.info(CORPUS / f"{IDS[8]}.flac").duration
        wanted = pytest.approx([word.start, word.end - word.start, whole], abs=2e-4)
        card = page.locator("article", has_text=IDS[8])
        card.locator(".words > svg").nth(2).click()
        assert heard(1) == wanted
        for key in ("ArrowLeft", "ArrowRight", "ArrowDown", "ArrowUp", "Enter"):
            page.keyboard.press(key)
        assert heard(2) == wanted
        assert f"{word.label}: {word.start:.3f} to" in card.locator("output").inner_text()
        card.get_by_text("Play all").click()
        assert heard(3) == pytest.approx([0, whole, whole], abs=2e-4)
        card.get_by_text("Stop").click()
        expect(card.locator(".cursor")).to_have_attribute("visibility", "hidden", timeout=1000)

        page.reload()
        page.locator(".skip").press("Enter")
        expect(page.locator("article").first.locator("[data-start][tabindex]")).to_be_focused()
        assert page.evaluate(CLIPPED) == []

        def column(section, number):
            return page.locator(f"{section} tr:visible td:nth-child({number})").all_inner_texts()

        assert column("#phones", 2) == sorted(column("#phones", 2))
        page.locator("#phones").get_by_role("button", name="count").click()
        assert column("#phones", 3) == sorted(column("#phones", 3), key=int)
        page.locator("#speakers").get_by_text("Ann").click()
        assert column("#utterances", 1) == [long_id(results)]
        page.locator("#utterances input").fill(IDS[8])
        assert column("#utterances", 5) == [f"retrellis review . --open={IDS[8]}"]

        page.set_viewport_size({"width": 380, "height": 700})
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        expect(page.locator("body")).to_have_css("background-color", "rgb(21, 25, 29)")
        browser.close()
    assert not trouble


@pytest.mark.parametrize("size", [3, 16_000])
def test_a_pictures_sound_keeps_its_place_in_time(size):
    sound = np.zeros(size, np.float32)
    sound[size // 2] = 0.5
    decoded, rate = soundfile.read(io.BytesIO(encode_mp3(sound)))
    assert rate == SPECTROGRAM_RATE and np.abs(decoded).argmax() == size // 2
