"""Variant rules and the setting `phones`, from a user's settings to the tables."""

import json

import in_process
import pytest
from support import (
    CORPUS,
    IDS,
    LEXICON,
    QUICK,
    copy_corpus,
    read_table,
    seconds_of,
    text_of,
    write_tiers,
)

import retrellis
from retrellis.export.settings import ExportSettings
from retrellis.settings import validate

RULES = """\
# The speech is synthetic, and has every phone of the lexicon.
final: {t d} -> 0 / C _ # C
flap: t -> dx / V _ V
"""
FIRST = CORPUS / f"{IDS[0]}.flac"  # The baker pushed a tray of warm orange buns ...


def test_the_tables_count_a_rules_tokens(tmp_path):
    (tmp_path / "rules.txt").write_text(RULES)
    corpus, out = copy_corpus(tmp_path / "corpus", IDS[:6]), tmp_path / "out"
    options = ["--set", f"variant_rules={tmp_path / 'rules.txt'}", "--set", "phones=lexicon"]
    outputs = ["--output", "phones,json"]  # the rules ask for `variants`
    in_process.retrellis("align", "base", corpus, out, "--lexicon", LEXICON, *options, *outputs)
    variants = read_table(out / "variants.tsv").fillna("")
    assert set(variants.rules) == {"final", "flap"}
    assert set(variants.variant) <= {"final", "flap", "kept"} and "kept" in set(variants.variant)
    final = variants[variants.rules == "final"]
    assert set(final.canonical) <= {"t", "d"} and "sil" not in set(final.next_phone)
    assert list(final.start == final.end) == list(final.variant == "final")

    table = read_table(out / "alignments.tsv").fillna("")
    words, phones = table[table.tier == "words"], table[table.tier == "phones"]
    assert words.rules.str.count("final").sum() == len(final)
    assert list(words.canonical != words.spoken) == list(words.variant.str.contains("final|flap"))
    assert " ".join(words.spoken) == " ".join(phones.label)
    assert list(read_table(out / "phones.tsv").fillna("").variant) == list(phones.variant)
    utterances = json.loads((out / "alignments.json").read_text())["utterances"]
    found = [v["variant"] for one in utterances for w in one["words"] for v in w["variations"]]
    assert found == list(variants.variant)


def test_the_sound_decides_and_a_dropped_phone_is_found(tmp_path):
    lexicon = tmp_path / "lexicon.txt"
    lexicon.write_text(LEXICON.read_text().replace("\nwarm\tw ", "\nwarm\ts k w "))
    rules = [{"unsaid": "s k -> 0 / # _ w"}, "said: sh -> 0 / uh _"]
    model = retrellis.load("base", lexicon=lexicon)
    alignment = model.align(FIRST, variant_rules=rules, phones="lexicon")
    varied = {word.label: word for word in alignment.words if word.variations}
    assert [one[:4] for one in varied["warm"].variations] == [(("s", "k"), (), "unsaid", "unsaid")]
    assert [one[:4] for one in varied["pushed"].variations] == [(("sh",), ("sh",), "kept", "said")]
    [row] = alignment.to_dataframe().query("tier == 'words' and variant == 'unsaid'").itertuples()
    assert row.canonical == f"s k {row.spoken}"


def test_a_run_trains_with_rules_and_its_model_aligns_without_them(tmp_path):
    corpus = copy_corpus(tmp_path / "corpus", IDS[:6])
    settings = {"corpus": corpus, "lexicon": LEXICON, "basedir": tmp_path, "schedule": QUICK}
    results = in_process.run(**settings, variant_rules="always: dh -> dx / # _ (1)")
    assert "always" in set(read_table(results / "variants.tsv").variant)
    model = retrellis.load(results / "model.safetensors")
    words = model.align(FIRST, text_of(IDS[0]), phones="lexicon").words
    assert words[0].canonical[0] == "dh" and not any(word.variations for word in words)


def test_a_wrong_rule_stops_the_alignment_and_names_its_line(tmp_path, trained):
    (rules := tmp_path / "rules.txt").write_text("t -> 0\nshh -> s\n")
    model = retrellis.load(trained / "model.safetensors")
    with pytest.raises(retrellis.RetrellisError, match=r"rules.txt, line 2.*did you mean sh\?"):
        model.align(FIRST, variant_rules=rules)
    with pytest.raises(retrellis.RetrellisError, match="lacks hv, and cannot tell it from hh"):
        model.align(FIRST, variant_rules="hh -> hv")


def test_a_word_boundary_that_yaml_takes_for_a_comment_is_refused(tmp_path):
    (config := tmp_path / "a.yaml").write_text("variant_rules:\n  - final: t -> 0 / s _ #\n")
    output = in_process.retrellis("check", config, succeeds=False)
    assert "line 2" in str(output) and "in quotes" in str(output)


def test_outputs_for_synthesis_have_the_lexicons_phones_unless_told_otherwise():
    def varies(**settings):
        return validate(ExportSettings, {"corpus": CORPUS, **settings}).varies

    assert varies() and varies(outputs="clips", phones="spoken")
    assert not (varies(phones="lexicon") or varies(outputs="clips") or varies(durations={"hop": 1}))


# Any file will do, as the settings do not read it.
@pytest.mark.parametrize("rules", [LEXICON, "t -> 0 / _ #", ["t -> 0 / _ #"]])
def test_rules_survive_the_json_in_which_a_run_hands_its_settings_to_snakemake(rules):
    settings = validate(ExportSettings, {"corpus": CORPUS, "variant_rules": rules})
    again = ExportSettings.model_validate_json(settings.model_dump_json())
    assert again.variant_rules == settings.variant_rules


@pytest.mark.parametrize("outputs", [[], "phones", ["variants"]])  # a stored config has []
def test_rules_get_their_table_whatever_the_other_outputs(outputs):
    settings = {"corpus": CORPUS, "variant_rules": "t -> 0 / _ #", "outputs": outputs}
    assert validate(ExportSettings, settings).outputs.count("variants") == 1


def test_a_word_that_only_a_correction_has_is_counted(tmp_path):
    corpus, out = copy_corpus(tmp_path / "corpus", IDS[:1]), tmp_path / "out"
    words = retrellis.load("base", lexicon=LEXICON).align(FIRST).words
    typed = [(word.start, word.end, word.label.replace("baker", "baykur")) for word in words]
    write_tiers(tmp_path / f"fixed/{IDS[0]}.TextGrid", seconds_of(IDS[0]), words=typed)
    (corpus / f"{IDS[0]}.lab").write_text(text_of(IDS[0]).replace("pushed", "took") + " (laughs)")
    options = ["--set", f"corrections={tmp_path / 'fixed'}", "--output", "phones"]
    options += ["--language", "en", "--set", "variant_rules=T -> 0 / SH _ #"]
    said = in_process.retrellis("align", "base", corpus, out, *options)
    assert "pushed" in set(read_table(out / "variants.tsv").dropna(subset="rules").word)
    assert set(read_table(out / "phones.tsv").query("guessed").word) == {"baykur"}
    assert "(1 word, used 1 time)" in said
    assert "is taken for a note" in (out / "findings.tsv").read_text()
