import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import in_process
import pytest
from playwright.sync_api import expect, sync_playwright
from support import (
    CORPUS,
    IDS,
    LEXICON,
    QUICK,
    copy_corpus,
    read_table,
    read_tiers,
    text_of,
)

from retrellis.cli.settings import gather_settings

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
MARKUP = "<img src=x onerror=alert(1)>"
LISTEN = """window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...given) {
  played.push(this.buffer.duration);
  start.apply(this, given);
};"""


@pytest.fixture
def results(tmp_path):
    corpus = copy_corpus(tmp_path / "corpus", IDS[:12])
    words = text_of(IDS[0]).split()
    (corpus / f"{IDS[0]}.lab").write_text(" ".join([*words[:7], "purple", *words[8:]]))
    shutil.copy(CORPUS / f"{IDS[12]}.flac", corpus / f"{MARKUP}.flac")
    (corpus / f"{MARKUP}.lab").write_text(text_of(IDS[12]))
    return in_process.run(
        corpus=corpus, lexicon=LEXICON, basedir=tmp_path / "results", schedule=QUICK
    )


@pytest.fixture
def server(results):
    arguments = [
        sys.executable,
        "-m",
        "retrellis",
        "review",
        results,
        "--no-browser",
        "--open",
        IDS[0],
    ]
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")
def test_from_an_edit_in_the_page_to_a_run_that_trains_on_it(results, server, tmp_path):
    url, trouble = server.stdout.readline().split()[-1], []
    transcript, right = (tmp_path / f"corpus/{IDS[0]}.lab").read_bytes(), text_of(IDS[0]).split()[7]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=FLAGS.split()
        )
        page = browser.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda found: trouble.append(str(found)))
        page.add_init_script(LISTEN)
        page.goto(url)
        selected, notice = page.locator("#selected"), page.locator("#notice")

        def press(*keys):
            for key in keys:
                page.keyboard.press(key)

        expect(selected).to_contain_text("confidence")
        expect(page.locator("#rows")).to_contain_text(MARKUP)
        press("0")
        page.locator("#words").get_by_text("purple").click()
        page.wait_for_function("() => played.length === 1")
        word = read_tiers(results / f"textgrids/{IDS[0]}.TextGrid")["words"][7]
        assert page.evaluate("played[0]") == pytest.approx(word.end - word.start, abs=2e-4)
        press("Enter")
        expect(page.locator("#label")).to_have_value("purple")
        page.keyboard.type(f"{right}\n")
        expect(notice).to_have_text("Saved.")
        expect(selected).to_contain_text(f"{right}:")

        # With the first word and the pause before it selected, the new word lands late in them.
        page.locator("#words").get_by_text(first := text_of(IDS[0]).split()[0]).first.click()
        press("Shift+ArrowLeft", "Enter")
        expect(page.locator("#label")).to_have_value(first)
        page.keyboard.type("a\n")
        expect(selected).to_have_text(re.compile("^a: "))
        press("u")
        expect(notice).to_have_text("Undone.")

        grip = page.locator(".boundary.of-word").nth(3)
        dragged, box = float(grip.get_attribute("data-time")), grip.bounding_box()
        page.mouse.move(box["x"], box["y"] + box["height"] - 10)
        page.mouse.down()
        page.mouse.move(box["x"] + 2, box["y"] + box["height"] - 10)
        page.mouse.up()
        expect(page.locator("#marks .checked")).to_have_count(1)
        press("a")
        expect(page.locator("#rows a", has_text=IDS[0])).to_contain_text("accepted")

        press("/")
        expect(page.get_by_role("searchbox")).to_be_focused()
        page.keyboard.type(f"{IDS[2]}\n")
        expect(page.locator("#name")).to_have_text(IDS[2])
        press("x", "u", "0", "ArrowDown")
        expect(notice).to_have_text("Undone.")
        expect(page.locator("#phones .selected")).to_have_count(1)
        phones = read_tiers(results / f"textgrids/{IDS[2]}.TextGrid")["phones"]
        [phone] = [one for one in phones if f": {one.start:.4f} to" in selected.inner_text()]
        press("r", "r", "r", "e")
        expect(notice).to_have_text("Saved.")
        press("p")
        expect(page.locator("#label")).to_be_focused()
        expect(page.locator("#label")).to_have_value(re.compile(r"\w"))
        press("Escape")
        press(*"++++++++++++")
        expect(page.locator("#times span").first).to_have_text(re.compile(r"\.\d{4}$"))

        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        retrain = shlex.split(page.locator("#command").inner_text())
        browser.close()
    assert not trouble
    server.send_signal(signal.SIGINT)
    assert shlex.join(retrain) in server.communicate(timeout=60)[0]

    assert retrain[:2] == ["retrellis", "run"] and retrain[3::2] == ["--set"]
    in_process.run(**gather_settings(Path(retrain[2]), {}, retrain[4::2]))
    tiers = read_tiers(results / f"textgrids/{IDS[0]}.TextGrid")
    assert tiers["words"][7].label == right
    starts = {word.start for word in tiers["words"]} | {word.end for word in tiers["words"]}
    assert any(
        0.005 < time - dragged < 0.02 for time in starts & {one.end for one in tiers["phones"]}
    )
    ends = [one.end for one in read_tiers(results / f"textgrids/{IDS[2]}.TextGrid")["phones"]]
    assert pytest.approx(phone.end + 0.004, abs=1e-6) in ends
    assert "corrections" in (results / "summary.json").read_text()
    assert "corrections" not in set(read_table(results / "findings.tsv").check)
    assert (tmp_path / f"corpus/{IDS[0]}.lab").read_bytes() == transcript
