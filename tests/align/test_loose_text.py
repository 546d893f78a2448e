import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from support import CORPUS, IDS

import retrellis
from retrellis.api.model import AlignSettings
from retrellis.api.pipeline import align_untrained, index_inputs, prepare
from retrellis.corpus.utterance import Turn

RATE = 16_000
LEXICON = CORPUS.parent / "lexicon.txt"
SOUNDS = [soundfile.read(CORPUS / f"{id}.flac")[0] for id in IDS]
TEXTS = [(CORPUS / f"{id}.lab").read_text().strip() for id in IDS]


@pytest.fixture(scope="module")
def align(tmp_path_factory):
    def align(sounds, texts, turns=None):
        """Give the results of a recording, and its alignment. Numbers stand for the demo's."""
        folder = tmp_path_factory.mktemp("loose")
        sound = np.concatenate([SOUNDS[one] if isinstance(one, int) else one for one in sounds])
        soundfile.write(folder / "a.wav", sound, RATE)
        texts = [TEXTS[one] if isinstance(one, int) else one for one in texts]
        (folder / "a.txt").write_text(" ".join(texts))
        corpus = retrellis.Corpus.read(folder)
        if turns:
            firsts = np.cumsum([0, *(len(text) + 1 for text in texts)]).tolist()
            typed = (Turn(firsts[at], firsts[at + 1] - 1, **turn) for at, turn in enumerate(turns))
            corpus = replace(corpus, utterances=[replace(corpus.utterances[0], turns=tuple(typed))])
        settings = AlignSettings(corpus=folder, lexicon=LEXICON)
        prepared = prepare(index_inputs(corpus, settings, None), settings, None, 1)
        results = align_untrained(prepared, settings, None, 1)
        [aligned] = results.by_block()
        return results, aligned.alignment

    return align


def verdicts(alignment):
    return [sentence.verdict for sentence in alignment.sentences]


def seconds(*numbers):
    return sum(len(SOUNDS[number]) for number in numbers) / RATE


def times(alignment, text):
    [number] = [at for at, row in enumerate(alignment.sentences) if row.text == text]
    return np.array([word[:2] for word in alignment.words if word.sentence == number])


@pytest.mark.parametrize("tail", [[], list(range(8, 20))], ids=["exact search", "banded search"])
def test_unread_and_untyped_sentences_are_listed_and_move_no_neighbour(align, tail):
    read = [0, 1, 2, 3, 4, 5, 6, *tail]
    results, loose = align(read, [30, 1, 2, 31, 32, 3, 33, 5, 6, *tail, 34])
    assert verdicts(loose) == [
        *("unspoken", "untranscribed", "ok", "ok", "unspoken", "unspoken", "ok"),
        *("unspoken", "untranscribed", "ok", "ok", *["ok"] * len(tail), "unspoken"),
    ]
    replacement = loose.sentences[8]
    assert seconds(0, 1, 2, 3) < replacement.start < replacement.end < seconds(0, 1, 2, 3, 4)
    _, exact = align(read, read)
    assert set(verdicts(exact)) == {"ok"} and exact.verdict.name == "ok"
    for number in (1, 2, 3, 5, 6):
        found, expected = (times(side, TEXTS[number]) for side in (loose, exact))
        np.testing.assert_allclose(found, expected, atol=0.02)
    summary = results.labelling.summary
    assert loose.verdict.name == summary["health"] == "doubtful"
    assert loose.verdict.reason.count("...") == 1 and "3 more passages" in loose.verdict.reason
    assert "not found" in summary["health_reason"] and bool(summary["banded"]) == bool(tail)


def test_a_run_of_words_is_skipped_inside_a_sentence(align):
    words, extra = TEXTS[1].split(), re.findall(r"\w+", TEXTS[30])[2:9]
    _, alignment = align([0, 1, 2], [0, " ".join([*words[:6], *extra, *words[6:]]), 2])
    assert verdicts(alignment) == ["ok", "doubtful", "ok"]
    assert "not spoken" in alignment.sentences[1].reason
    assert len(alignment.words) == len(" ".join(TEXTS[:3]).split())


def test_three_faults_give_three_verdicts(align):
    texts = [text.split() for text in TEXTS[:7]]
    texts[1][4] = "photograph"
    texts[3].insert(4, "television")
    texts[5].remove(max(texts[5][1:-1], key=len))
    _, alignment = align(range(7), [" ".join(words) for words in texts])
    typed = [row for row in alignment.sentences if row.verdict != "untranscribed"]
    assert [row.verdict for row in typed] == [*["ok", "doubtful"] * 3, "ok"]
    assert [row.doubt > 1 for row in typed] == [*[False, True] * 3, False]


def test_a_text_too_long_for_its_frames_is_aligned_where_it_was_read_but_fails(align):
    results, alignment = align([10, 11], range(30))
    assert [row.text for row in alignment.sentences if row.start is not None] == TEXTS[10:12]
    assert results.labelling.summary["health"] == alignment.verdict.name == "failed"


@pytest.mark.parametrize("texts", [[30, 31], range(10, 40)], ids=["fitting", "too long"])
def test_skipping_does_not_excuse_a_wrong_text(align, texts):
    results, alignment = align([0, 1], texts)
    assert results.labelling.summary["health"] == "failed" and "ok" not in verdicts(alignment)


@pytest.mark.parametrize("kind", ["hiss", "tone", "click"])
def test_a_noise_between_sentences_is_not_speech(align, kind):
    noise = np.random.default_rng(0).normal(0, 0.05, RATE)
    noises = {"hiss": noise, "tone": 0.1 * np.sin(np.arange(RATE) / 6), "click": 5 * noise[:200]}
    _, alignment = align([0, noises[kind], 1, 2], [0, 1, 2])
    assert verdicts(alignment) == ["ok"] * 3 and alignment.verdict.name == "ok"


@pytest.mark.parametrize("take", [0, 1])
def test_a_hint_chooses_between_two_takes(align, take):
    hints = [0, seconds(0, 1) if take else seconds(0), seconds(0, 1, 1)]
    _, alignment = align([0, 1, 1, 2], [0, 1, 2], [{"start": hint + 0.4} for hint in hints])
    assert verdicts(alignment).index("untranscribed") == 2 - take


def test_wrong_hints_are_no_limits(align):
    _, hinted = align([0, 1, 2], [0, 1, 30, 2], [{"start": start} for start in (9, 500, 0, 1)])
    assert verdicts(hinted) == ["ok", "ok", "unspoken", "ok"]


def test_each_speaker_of_typed_turns_gets_their_own_cmvn(align):
    numbers = [0, 30, 1, 31]
    results, alignment = align(numbers, numbers, [{"speaker": name} for name in "ABAB"])
    assert [row.speaker for row in alignment.sentences] == list("ABAB")
    [(block, cut)] = dataset = results.dataset
    frames = slice(0, int(seconds(0) * 200))
    pooled, apart = (
        np.abs(next(dataset.inputs(block, [cut], located)).features[frames].mean(axis=0)).mean()
        for located in (None, results.labelling.alignments[block])
    )
    assert apart < pooled / 2


def test_a_thump_before_the_speech_does_not_take_the_first_word(align):
    quiet = np.random.default_rng(0).normal(0, 1e-4, 2 * RATE)
    steps = np.arange(1000)
    quiet[8000:9000] += 0.3 * np.random.default_rng(1).normal(size=1000) * np.exp(-steps / 400)
    for number in (0, 3, 7):
        _, alignment = align([quiet, number], [number])
        assert alignment.words[0].start > 2


def test_one_word_on_noise_is_doubtful_and_too_little_to_fail(align):
    results, alignment = align([np.random.default_rng(0).normal(0, 0.1, RATE)], ["long"])
    assert results.labelling.summary["health"] == alignment.verdict.name == "doubtful"
