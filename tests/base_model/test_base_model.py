"""The shipped base model, on synthetic speech that it has never heard, with known boundaries."""

import json
import random
import shutil

import in_process
import numpy as np
import pytest
import soundfile
from safetensors.numpy import load_file
from support import (
    CORPUS,
    IDS,
    LEXICON,
    QUICK,
    ROOT,
    command,
    copy_corpus,
    edge_errors,
    read_table,
    read_tiers,
    share_within,
    text_of,
)

import retrellis
from retrellis.acoustic_model.base_file import SHIPPED_BASE_MODEL
from retrellis.acoustic_model.model_file import load_model
from retrellis.base_model.inventory import Inventory
from retrellis.cli.align import align_to_folder
from retrellis.formats.ctm import read_ctm
from retrellis.phonetics.alphabets import IPA_LETTERS, read_ipa

ARPABET = "aa ae ah ao aw ax ay b ch d dh eh er ey f g hh ih iy jh k l m n ng ow oy p r s sh t th uh uw v w y z zh"  # noqa: E501
ALPHABETS = {
    "ipa": "ɑ æ ʌ ɔ aʊ ə aɪ b t͡ʃ d ð ɛ ɝ eɪ f g h ɪ iː d͡ʒ k l m n ŋ oʊ ɔɪ pʰ ɹ s ʃ t θ ʊ uː v w j z ʒ",  # noqa: E501
    "sampa": r"A { V O aU @ aI b tS d D E 3` eI f g h I i: dZ k l m n N oU OI p r\ s S t T U u: v w j z Z",  # noqa: E501
    # As an alphabet for a language without a spelling might be: j, y, x and c are not IPA's.
    "home-made": "a æ ʌ o au ə ai b c d ð e ɚ ei f g h ɪ i j k l m n ŋ ou oi p r s x t θ ʊ u v w y z ʒ",  # noqa: E501
}
TRUTH = dict(read_ctm(ROOT / "demo/reference.ctm"))
SOME = IDS[::3]


def renamed_lexicon(path, names):
    table = dict(zip(ARPABET.split(), names, strict=True))
    rows = (line.split() for line in LEXICON.read_text().splitlines())
    path.write_text("".join(f"{row[0]}\t{' '.join(map(table.get, row[1:]))}\n" for row in rows))
    return path


def accuracy(pairs):
    errors = []
    for utterance, alignment in pairs:
        errors += edge_errors(TRUTH[utterance.id], alignment.phones)
    return np.mean(np.abs(errors) <= 0.02)


def summary_of(results):
    return json.loads((results / "summary.json").read_text())


def test_it_is_small_enough_to_ship():
    assert SHIPPED_BASE_MODEL.stat().st_size < 10e6


def test_one_recording_and_its_text_give_a_textgrid(tmp_path):
    hello = ROOT / "demo/hello.wav"
    arguments = "align", "base", hello, "out", "--text", "Hello, world.", "--language", "en"
    assert "Health: ok" in command("retrellis", *arguments, cwd=tmp_path)
    tiers = read_tiers(tmp_path / "out/hello.TextGrid")
    assert [word.label for word in tiers["words"]] == ["Hello", "world"]
    assert [phone.label for phone in tiers["phones"]][-4:] == ["W", "ER1", "L", "D"]
    for model, settings in (
        (retrellis.load("base"), {"language": "en"}),
        (retrellis.load("base", language="en"), {}),
    ):
        alignment = model.align(hello, "Hello, world.", **settings)
        np.testing.assert_allclose(
            [one[:2] for one in alignment.phones], [one[:2] for one in tiers["phones"]]
        )


def test_recordings_that_are_aligned_one_by_one_keep_their_textgrids(tmp_path):
    for id in (IDS[0], IDS[1], IDS[0]):
        given = {"model": "base", "corpus": CORPUS / f"{id}.flac", "lexicon": LEXICON}
        summary, _ = align_to_folder(given, tmp_path, 1)
    assert summary["earlier_recordings"] == 1 and len(list(tmp_path.glob("*.TextGrid"))) == 2
    align_to_folder(given | {"corpus": copy_corpus(tmp_path / "corpus", IDS[2:3])}, tmp_path, 1)
    assert not list(tmp_path.glob("*.TextGrid"))


def test_codes_and_signs_that_a_language_could_read_take_no_time_from_words():
    model, recording = retrellis.load("base", language="en"), CORPUS / f"{IDS[0]}.flac"
    plain = model.align(recording, text_of(IDS[0])).words
    marked = model.align(recording, f"1. {text_of(IDS[0])} + (utt1)").words
    assert [word.label for word in marked] == [word.label for word in plain]
    np.testing.assert_allclose([one[:2] for one in marked], [one[:2] for one in plain], atol=0.02)


def test_an_unspoken_title_above_the_turns_adds_no_speaker():
    sound = np.concatenate([soundfile.read(CORPUS / f"{id}.flac")[0] for id in IDS[8:12]])
    turns = (
        f"{name}: {text_of(id)}\n" for name, id in zip(["Ana", "Bo"] * 2, IDS[8:12], strict=True)
    )
    text = "This conversation was written down from a cassette many years later.\n" + "".join(turns)
    alignment = retrellis.load("base", language="en").align(sound, 16_000, text)
    assert alignment.speakers == ["Ana", "Bo"]
    assert (alignment.sentences[0].speaker, alignment.sentences[0].verdict) == ("", "unspoken")


def test_another_text_for_one_recording_fails(tmp_path):
    recording = CORPUS / f"{IDS[0]}.flac"
    arguments = "align", "base", recording, "out", "--text", text_of(IDS[5]), "--language", "en"
    assert "Health: failed" in command("retrellis", *arguments, cwd=tmp_path, succeeds=False)


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_any_alphabet_aligns_and_keeps_its_labels(tmp_path, alphabet):
    names = ALPHABETS[alphabet].split()
    model = retrellis.load("base", lexicon=renamed_lexicon(tmp_path / "lexicon.txt", names))
    pairs = list(model.align_corpus(copy_corpus(tmp_path / "corpus", SOME)))
    assert accuracy(pairs) > 0.75
    assert {phone.label for _, alignment in pairs for phone in alignment.phones} <= set(names)


def test_the_speech_corrects_misleading_symbols_and_a_setting_overrides_it(tmp_path):
    lexicon = renamed_lexicon(tmp_path / "lexicon.txt", ALPHABETS["home-made"].split())
    results = in_process.run(
        corpus=CORPUS, lexicon=lexicon, basedir=tmp_path, model="base", schedule=[],
        base_phones={"c": "tɕ"},
    )  # fmt: skip
    table = read_table(results / "base_phones.tsv").set_index("phone").replace("ɕ", "ʃ")
    assert table.loc[["j", "x", "y", "c", "s"], ["ipa", "source"]].values.tolist() == [
        ["dʒ", "speech"], ["ʃ", "speech"], ["j", "speech"], ["tɕ", "setting"], ["s", "symbol"],
    ]  # fmt: skip


def test_every_ipa_letter_is_made_of_phones_like_it():
    base = load_model(SHIPPED_BASE_MODEL, None)
    inventory = Inventory(base)
    for letter in IPA_LETTERS:
        mixing = inventory.mixing(inventory.blend((letter,)))
        np.testing.assert_allclose(mixing.sum(axis=0), 1, rtol=1e-5)
    stop, fricative = inventory.describe(inventory.blend(read_ipa("k͡x'ʷ"))).split(", then ")
    assert stop == "k" and "x" in fricative


@pytest.mark.parametrize("kind", ["numbered", "shuffled", "partly shuffled"])
def test_symbols_that_say_nothing_true_end_no_worse_than_a_flat_start(tmp_path, kind):
    names = ARPABET.split()
    if kind == "numbered":
        names = [f"p{number}" for number in range(len(names))]
    elif kind == "shuffled":
        random.Random(0).shuffle(names)
    else:
        swaps = {"s": "m", "m": "s", "iy": "k", "k": "iy", "ae": "t", "t": "ae"}
        names = [swaps.get(name, name) for name in names]
    lexicon = renamed_lexicon(tmp_path / "lexicon.txt", names)
    results = in_process.run(corpus=CORPUS, lexicon=lexicon, basedir=tmp_path, schedule=QUICK)
    assert share_within(results, 0.02) > 0.78
    if kind == "numbered":
        assert summary_of(results)["start"]["model"] == "flat start"
        assert "cannot tell how phones such as" in (results / "findings.tsv").read_text()


def test_training_starts_from_it_unless_told_not_to(tmp_path):
    settings = {"corpus": copy_corpus(tmp_path / "corpus", IDS[::2]), "lexicon": LEXICON}
    settings |= {"basedir": tmp_path / "results", "schedule": QUICK}
    assert summary_of(in_process.run(**settings))["start"]["model"] == "base model"
    results = in_process.run(**settings, start="flat")
    assert summary_of(results)["start"]["model"] == "flat start"
    assert not (results / "base_phones.tsv").exists()
    results = in_process.run(**settings, preproc={"frame_shift": 0.01})
    assert summary_of(results)["start"]["model"] == "flat start"
    assert "its own front end" in (results / "findings.tsv").read_text()


def test_ten_seconds_of_speech_do_no_damage(tmp_path):
    little = copy_corpus(tmp_path / "little", IDS[1:3])
    others = copy_corpus(tmp_path / "others", IDS[10::4])
    base, trained = retrellis.load("base", lexicon=LEXICON), retrellis.train(little, LEXICON)
    assert trained.summary["health"] == "ok"
    for corpus in (little, others):
        assert accuracy(trained.align_corpus(corpus)) > accuracy(base.align_corpus(corpus)) - 0.03


def test_adapting_to_a_little_speech_keeps_what_a_model_learnt_from_more(trained, tmp_path):
    def weights(path):
        return [step.weight for step in load_model(path, None).steps]

    little, path = copy_corpus(tmp_path / "little", IDS[1:3]), trained / "model.safetensors"
    retrellis.train(little, model=path, schedule=QUICK).save(tmp_path / "adapted.safetensors")
    assert weights(tmp_path / "adapted.safetensors") == pytest.approx(weights(path), abs=0.005)


def test_words_that_only_the_test_set_has_never_reach_the_model(tmp_path):
    corpus, files = copy_corpus(tmp_path / "corpus", IDS[:4]), []
    (tests := tmp_path / "test.list").write_text(IDS[0])
    for text in (text_of(IDS[0]), "beige zebra"):
        (corpus / f"{IDS[0]}.lab").write_text(text)
        model = retrellis.train(corpus, language="en", test_list=tests, schedule=QUICK)
        model.save(tmp_path / "model.safetensors")
        files.append(load_file(tmp_path / "model.safetensors"))
    np.testing.assert_equal(*files)


def test_a_letter_without_a_sound_does_not_stop_one_word():
    alignment = retrellis.load("base").align(ROOT / "demo/hello.wav", "хэлоу ворльд")
    assert "".join(phone.label for phone in alignment.phones) == "хэлоуворльд"


def test_a_long_recording_has_its_symbols_checked_too(tmp_path):
    sound = np.concatenate([soundfile.read(CORPUS / f"{id}.flac")[0] for id in IDS[:16]])
    soundfile.write(tmp_path / "long.wav", sound, 16_000)
    (tmp_path / "long.txt").write_text(" ".join(map(text_of, IDS[:16])))
    lexicon = renamed_lexicon(tmp_path / "lexicon.dict", ALPHABETS["home-made"].split())
    command("retrellis", "align", "base", "long.wav", "out", "--lexicon", lexicon, cwd=tmp_path)
    assert read_table(tmp_path / "out/base_phones.tsv").set_index("phone").ipa["x"] in "ʃɕ"


def test_one_recording_takes_the_settings_that_read_a_corpus(tmp_path):
    sound, rate = soundfile.read(ROOT / "demo/hello.wav")
    channels = np.column_stack([np.pad(sound, (0, rate)), np.pad(sound, (rate, 0))])
    soundfile.write(tmp_path / "both.wav", channels, rate)
    model = retrellis.load("base", language="en")
    left, right = (
        model.align(tmp_path / "both.wav", "hello world", channel=side).words[1].start
        for side in ("left", "right")
    )
    assert right - left == pytest.approx(1, abs=0.02)


def test_it_gives_frame_scores_for_its_own_phones():
    model, (samples, rate) = retrellis.load("base"), soundfile.read(CORPUS / f"{IDS[0]}.flac")
    best = np.array(model.phones)[model.log_posteriors(samples, rate).argmax(axis=1)]
    middles = [(start + end) / 2 for start, end, label in TRUTH[IDS[0]] if label in ("s", "z")]
    assert middles and {best[int(time / model.frame_shift)][0] for time in middles} <= set("szt")


def test_the_recipe_makes_a_base_model_that_works(tmp_path):
    corpora = {
        "large": {"corpus": str(CORPUS), "bootstrap": True, "copies": 1, "schedule": QUICK},
        "other": {"corpus": str(copy_corpus(tmp_path / "other", IDS[:6])), "copies": 2},
    }
    corpora = {name: settings | {"lexicon": str(LEXICON)} for name, settings in corpora.items()}
    network = {
        "hidden": 64,
        "dilations": [1],
        "updates": 400,
        "batch_frames": 800,
        "fewest_tokens": 10,
    }
    (tmp_path / "recipe.json").write_text(json.dumps({"corpora": corpora, "network": network}))
    arguments = "--snakefile", ROOT / "config/base_model.smk", "--configfile", "recipe.json"
    command("snakemake", *arguments, "--cores", 1, cwd=tmp_path)
    shutil.move(tmp_path / "base_model/base.safetensors", tmp_path / "mine.safetensors")
    model = retrellis.load(tmp_path / "mine.safetensors", lexicon=LEXICON)
    assert "aɪ" in model.phones
    assert accuracy(model.align_corpus(copy_corpus(tmp_path / "corpus", SOME))) > 0.7
