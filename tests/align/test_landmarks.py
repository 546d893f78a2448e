from collections import defaultdict

import in_process
import numpy as np
import pytest
from support import IDS, QUICK, ROOT, copy_corpus, phones_by_utterance, read_ctm

from retrellis.align.landmarks import anchor_states, find_glottal_onsets, place_at_landmarks
from retrellis.features.frontend import DetailFeatures
from retrellis.phonetics.manners import Manner, PhoneSounds
from retrellis.timebase import Clock

PHONES = ("sil", "a", "i", "t", "k", "s", "w", "n")
SOUNDS = PhoneSounds.read(PHONES, 0)
FRAMES_A_SECOND = 400


def placed(names, seconds, decibels):
    """Apply the rules to a sound whose bands have these levels, given as a function of time."""
    times = (np.arange(round(seconds[-1] * FRAMES_A_SECOND)) + 0.5) / FRAMES_A_SECOND
    levels = np.broadcast_to(decibels(times[:, None]), (len(times), 20)) * np.log(10) / 10
    detail = DetailFeatures(levels.astype(np.float32), Clock(16_000, 40), is_log_energy=True)
    phones = np.array([PHONES.index(name) for name in names.split()])
    samples = np.array(seconds, float) * 16_000
    moved = place_at_landmarks(samples, phones, SOUNDS.manners_of(phones), detail) / 16_000
    assert (moved[0], moved[-1]) == pytest.approx((seconds[0], seconds[-1]))
    return moved[1]


def test_a_vowel_lasts_until_its_tail_has_faded_or_sunk_into_the_noise():
    def decaying(noise):
        return lambda times: np.clip((0.2 - times) * 200, noise, 0)  # 20 dB in 0.1 s

    assert placed("a sil", [0, 0.21, 1], decaying(-60)) == pytest.approx(0.29, abs=0.006)
    assert placed("a sil", [0, 0.21, 1], decaying(-15)) == pytest.approx(0.24, abs=0.006)
    assert placed("s sil", [0, 0.21, 1], decaying(-60)) == pytest.approx(0.21, abs=0.002)


def test_a_vowel_that_stops_sharply_gets_no_tail():
    end = placed("a sil", [0, 0.2, 1], lambda times: np.where(times < 0.2, 0, -60))
    assert end == pytest.approx(0.2, abs=0.002)


def test_two_stops_share_one_closure_unless_the_first_is_released():
    def closure(times):
        return np.where(times < 0.18, -40, -5)

    def released(times):
        return np.where(np.abs(times - 0.03) < 0.01, -10, closure(times))

    assert placed("k t", [0, 0.04, 0.2], closure) == pytest.approx(0.12)
    assert placed("k t", [0, 0.04, 0.2], released) == pytest.approx(0.04, abs=0.002)


def test_only_identical_consonants_split_their_time_equally():
    assert placed("s s", [0, 0.02, 0.2], np.zeros_like) == pytest.approx(0.1)
    assert placed("n s", [0, 0.02, 0.2], np.zeros_like) == pytest.approx(0.02, abs=0.004)


@pytest.mark.parametrize("aligned", [0.18, 0.22])
def test_a_boundary_between_vowels_moves_towards_the_middle_of_the_formants_movement(aligned):
    def gliding(times):
        return np.clip((times - 0.2) / 0.02, -1, 1) * np.linspace(-10, 10, 20)

    moved = placed("a i", [0, aligned, 0.4], gliding)
    assert 0.01 < (moved - 0.2) * np.sign(aligned - 0.2) < 0.017


def test_outer_states_are_brief_unless_the_phone_is():
    durations = anchor_states(np.array([0.125, 0.02]), 4)
    np.testing.assert_allclose(durations, [[0.0125, 0.05, 0.05, 0.0125], [0.005] * 4])


def test_only_a_brief_pause_between_speech_and_a_vowel_is_a_glottal_onset():
    names = ["sil", "a", "sil", "a", "sil", "i", "sil", "t", "sil"]
    seconds = np.cumsum([0, 0.05, 0.1, 0.05, 0.1, 0.3, 0.1, 0.05, 0.1, 0.05])
    manners = SOUNDS.manners_of(np.array([PHONES.index(name) for name in names]))
    assert find_glottal_onsets(seconds, manners).tolist() == [2]


@pytest.mark.parametrize("names", ["AH0 IY1 T W N S", "ə iː tʰ w n s", "@ i: t_h w n S"])
def test_manners_are_read_in_any_alphabet(names):
    manners = PhoneSounds.read(["sil", *names.split(), "spn"], 0).manners.tolist()
    expected = "PAUSE VOWEL VOWEL STOP APPROXIMANT NASAL FRICATIVE OTHER OTHER"
    assert manners == [Manner[name] for name in expected.split()]


def test_numbered_phones_are_not_taken_for_stops():
    sounds = PhoneSounds.read(["sil", *(f"p{number}" for number in range(12))], 0)
    assert set(sounds.manners[1:]) == {Manner.OTHER}


def test_given_labels_keep_a_brief_pause_before_a_vowel(tmp_path):
    lines, given = [], defaultdict(list)
    for id, phones in read_ctm(ROOT / "demo/reference.ctm"):
        for start, end, label in phones if id in IDS[::10] else ():
            parts = [(start, end, label)]
            if label in ("iy", "ey", "ay") and given[id][-1] != "sil":
                parts = [(start, start + 0.02, "sil"), (start + 0.02, end, label)]
            for first, last, name in parts:
                lines.append(f"{id} 1 {first:.3f} {last - first:.3f} {name}\n")
                given[id].append(name)
    (tmp_path / "labels.ctm").write_text("".join(lines))
    copy_corpus(tmp_path / "corpus", IDS[::10])
    results = in_process.run_whatever_health(
        corpus=tmp_path / "corpus",
        labels=tmp_path / "labels.ctm",
        labels_weight=0,
        schedule=QUICK,
        basedir=tmp_path / "results",
    )
    aligned = phones_by_utterance(results)
    assert aligned.keys() == given.keys()
    for id, rows in aligned.items():
        pauses = rows.start.values[1:] - rows.end.values[:-1]
        assert np.count_nonzero(pauses) >= given[id].count("sil") > 0
