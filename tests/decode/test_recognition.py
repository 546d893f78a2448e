"""SPRAAK's sequence of model types on the demo corpus, judged by recognition."""

import json
import shutil

import in_process
import numpy as np
import pytest
import safetensors.numpy
import soundfile
from support import (
    CORPUS,
    IDS,
    LEXICON,
    QUICK,
    ROOT,
    copy_corpus,
    read_table,
    seconds_of,
    share_within,
    text_of,
)

import retrellis
from retrellis.acoustic_model.model_file import load_model
from retrellis.errors import RetrellisError
from retrellis.formats.ctm import read_ctm
from retrellis.formats.kaldi.ark import read_ark
from retrellis.formats.spraak.units import read_cd
from retrellis.formats.spraak.unwind import PROPERTIES
from retrellis.models.protocol import Runtime
from retrellis.workflow.config import Config

TEST = IDS[::10]
SEQUENCE = [
    {"model": "gmm", "iterations": 1, "gaussians": 300, "probabilities": True},
    {
        "model": "gmm",
        "iterations": 1,
        "gaussians": 400,
        "tied_states": 180,
        "leaf_frames": 20,
        "mida_np": 20,
        "ggi": "phone",
    },
    {"model": "gaussian", "iterations": 1, "speaker_transform": True},
    {"model": "tdnn", "iterations": 1, "hidden": 64, "max_updates": 100, "offsets": [[-2, 0, 2]]},
]


def run_sequence(folder, corpus):
    (folder / "test.list").write_text("\n".join(TEST))
    return in_process.run(
        corpus=corpus,
        lexicon=LEXICON,
        basedir=folder,
        preproc={"frame_shift": 0.01, "window": 0.025},
        schedule=SEQUENCE,
        test_list=str(folder / "test.list"),
        recognition={"lm_weight": 8, "beam": 10},
        infer={},
    )


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    return run_sequence(tmp_path_factory.mktemp("sequence"), CORPUS)


def model_of(results):
    return load_model(results / "model.safetensors", Runtime("cpu"))


def summary_of(results):
    return json.loads((results / "summary.json").read_text())


def test_each_entry_builds_on_the_last_and_is_scored(sequence):
    rates = [one["error_rate"] for one in summary_of(sequence)["recognition"]]
    # The last two models are tiny, and a seed alone moves a rate by 0.07 on these 69 words.
    assert len(rates) == 4 and max(rates[:2]) < 0.3 and max(rates) < 0.5
    assert share_within(sequence, 0.05) > 0.9
    lines = [line.split() for line in (sequence / "recognised.txt").read_text().splitlines()]
    assert [line[0] for line in lines] == TEST and "hatch" in lines[0]
    model = model_of(sequence)
    assert model.tree.num_pdfs == 180
    assert model.transform.taps.shape[1:] == (model.config.width, 20)
    assert model.uses_fmllr and model.pron_probs.pause is not None


def test_the_saved_model_adapts_to_an_unseen_speaker_and_scores_tied_states(sequence):
    model = retrellis.load(sequence / "model.safetensors")
    found = model.align(*soundfile.read(CORPUS / f"{TEST[0]}.flac"), text_of(TEST[0]))
    truth = dict(read_ctm(ROOT / "demo/reference.ctm"))[TEST[0]]
    assert (
        np.median(np.abs([a.end - b.end for a, b in zip(found.phones, truth, strict=True)])) < 0.015
    )
    columns = (sequence / "posteriors/corpus/columns.txt").read_text().split()
    scores = dict(read_ark(sequence / "posteriors/corpus/scores.ark"))[TEST[0]]
    assert len(set(columns)) == scores.shape[1] == 180
    units = read_cd(sequence / "units.cd", model.phones)
    assert {state for unit in units for state in unit.states} == set(range(180))


def test_the_test_transcripts_change_no_weight_and_no_recognised_word(sequence, tmp_path):
    corpus = shutil.copytree(CORPUS, tmp_path / "corpus")
    for id, text in zip(TEST, ["zorp blick", "", "the " * 900], strict=False):
        (corpus / f"{id}.lab").write_text(text)
    (corpus / f"{TEST[3]}.lab").unlink()
    other = run_sequence(tmp_path, corpus)
    assert (other / "recognised.txt").read_text() == (sequence / "recognised.txt").read_text()
    assert read_table(other / "rejected.tsv").empty
    ours, theirs = (
        safetensors.numpy.load_file(one / "model.safetensors") for one in (sequence, other)
    )
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize("model", ["gaussian", "gmm"])
def test_adapting_on_two_utterances_keeps_what_the_saved_model_knew(sequence, tmp_path, model):
    saved = sequence.parent / "exp_m2.1/model.safetensors"
    settings = {
        "model": saved,
        "schedule": [{"model": model, "iterations": 1}],
        "train_list": "0:1",
    }
    results = in_process.run(corpus=copy_corpus(tmp_path / "c"), basedir=tmp_path, **settings)
    before, after = model_of(saved.parent), model_of(results)
    assert (
        share_within(results, 0.02) > 0.8
        and after.pron_probs.pauses.keys() >= before.pron_probs.pauses.keys()
    )


def test_fmllr_in_training_owes_nothing_to_that_speakers_test_transcripts(tmp_path):
    corpus, means = copy_corpus(tmp_path / "c", IDS[:12]), []
    for word in ("the", "orange"):
        (corpus / f"{IDS[0]}.lab").write_text(text_of(IDS[0]).replace("hatch", word))
        schedule = [{"model": "gaussian", "iterations": 1, "speaker_transform": True}]
        results = in_process.run(
            corpus=corpus,
            lexicon=LEXICON,
            basedir=tmp_path,
            schedule=schedule,
            test_list="0",
            recognition=None,
        )
        means.append(model_of(results).scorers[0].means)
    assert np.array_equal(*means)


def test_a_language_model_limits_the_words(tmp_path, trained):
    words = sorted({*text_of(IDS[0]).upper().strip(".").split(), "<s>", "</s>"} - {"HATCH"})
    unigrams = "".join(f"-1.2 {word}\n" for word in words)
    (arpa := tmp_path / "lm.arpa").write_text(
        f"\\data\\\nngram 1={len(words)}\n\n\\1-grams:\n{unigrams}\n\\end\\\n"
    )
    settings = {
        "model": trained / "model.safetensors",
        "schedule": [],
        "test_list": "0",
        "language_model": arpa,
    }
    results = in_process.run(
        corpus=copy_corpus(tmp_path / "c", IDS[:1]), basedir=tmp_path, **settings
    )
    found = (results / "recognised.txt").read_text().split()[1:]
    assert {"orange", "sugar"} <= set(found) <= {word.lower() for word in words}
    arpa.write_text("\\data\\\nngram 1=1\n\n\\1-grams:\n-1 HAUS\n\\end\\\n")
    with pytest.raises(RetrellisError, match="lacks 1 of its 1 words"):
        in_process.check(corpus=tmp_path / "c", basedir=tmp_path, **settings)


def test_without_transcripts_a_phone_loop_is_scored_against_the_labels(tmp_path, trained):
    names = {
        "features": "features.pfile",
        "labels": "labels.ilab",
        "phoneset": "phoneset.phset",
        "utterances": "utterances.txt",
    }
    inputs = {key: trained / name for key, name in names.items()}
    results = in_process.run(
        **inputs, frame_shift=0.005, basedir=tmp_path, schedule=QUICK, test_list="0:3"
    )
    [figures] = summary_of(results)["recognition"]
    assert (
        figures["unit"] == "phone"
        and 0 < figures["error_rate"] < 0.6
        and figures["reference"] > 150
    )


def spraak_file(path, kind, lines, header=""):
    path.write_text(
        f".spr\nDATA {kind}\nDIM1 {len(lines)}\n{header}#\n"
        + "".join(f"{line}\n" for line in lines)
    )
    return path


def test_an_experiment_in_spraaks_files_and_names_runs_to_the_end(tmp_path):
    """Each phone gets a dot, so that a transcription without spaces can be cut in one way."""
    ids, truth = IDS[::2], dict(read_ctm(ROOT / "demo/reference.ctm"))
    spelt = {}
    for word, *phones in map(str.split, LEXICON.read_text().splitlines()):
        spelt.setdefault(word, []).append("".join(f"{phone}." for phone in phones))
    phones = [
        "#",
        *sorted(
            {
                f"{p}."
                for variants in spelt.values()
                for one in variants
                for p in one.split(".")
                if p
            }
        ),
    ]
    segments = []
    for id in ids:
        boundaries = [
            0,
            *(round(100 * one.start) for one in truth[id]),
            round(100 * truth[id][-1].end),
            int(100 * seconds_of(id)),
        ]
        labels = ["#", *(f"{one.label}." for one in truth[id]), "#"]
        rows = [
            f"{label}#0 {a} {b - a}"
            for label, a, b in zip(labels, boundaries, boundaries[1:], strict=False)
            if b > a
        ]
        segments += [f"{'-' if at else id} {row}" for at, row in enumerate(rows)]
    (tmp_path / "questions").write_text("nasal: m. n. ng.\nfront: iy. ih. ey.\npause: #\n")
    sentences = [f"{id} {'_'.join(text_of(id).split())} 0 -1 {id[:3]}" for id in ids]
    settings = {
        "cor": spraak_file(tmp_path / "train.cor", "CORPUS", sentences),
        "dic": spraak_file(
            tmp_path / "words.dic",
            "DICTIONARY",
            ["<sil> #", *(f"{w} [{'/'.join(variants)}]" for w, variants in spelt.items())],
        ),
        "ph_ci": spraak_file(tmp_path / "phones.ci", "UNIT", phones),
        "seg": spraak_file(tmp_path / "first.seg", "SEG", segments, "FSHIFT 0.01\n"),
        "ph_cd": tmp_path / "units.cd",
        "ph_arcd": "old.arcd",
        "ph_spec": "# s.",
        "obsdir": CORPUS,
        "suffix": "flac",
        "unwind": "add_in_front=[#/];add_between=[#/];add_at_rear=[#/];sent_context=#;xO=2",
        "questions": tmp_path / "questions",
        "mida_np": 20,
        "mida_opt": "decorrelation=mllt;iterations=5",
        "ggi": "pool",
        "pass_split_cnt": 2,
        "basedir": tmp_path,
        "export_labels": "seg",
        "schedule": [
            {
                "model": "gmm",
                "iterations": 1,
                "gaussians": 300,
                "tied_states": 200,
                "leaf_frames": 20,
            }
        ],
    }
    results = in_process.run(**settings)
    assert summary_of(results)["aligned"] == len(ids)
    findings = read_table(results / "findings.tsv").set_index("subject").problem
    assert "no effect" in findings["ph_arcd"] and "no effect" in findings["unwind, xO"]
    units = read_cd(tmp_path / "units.cd", [*phones, "spn"])
    assert [sum(unit.phone == phone for unit in units) > 1 for phone in ("#", "s.", "ax.")] == [
        0,
        0,
        1,
    ]
    assert "ph_cd" not in in_process.check(**settings).plan.corpus.digests

    given = {
        "exp": "given",
        "seg": results / "labels.seg",
        "schedule": QUICK,
        "ph_ci": results / "phoneset.phset",
    }
    first, second = model_of(results).tree, model_of(in_process.run(**settings | given)).tree
    everyone = np.arange(len(phones))
    triples = everyone[:, None, None], everyone[:, None], everyone
    assert np.array_equal(first.pdfs(*triples), second.pdfs(*triples))


ATTRIBUTES = """basedir exp log mname miname ldir sdir preproc mida_np mida_opt ph_ci ph_cd ph_arcd
ph_spec ggi questions seg cor dic unwind obsdir suffix pass_split_cnt local_paths remote_env_script
host_info metadir split_entries_func"""


def test_each_of_spraaks_names_is_a_setting_that_the_manual_explains():
    rows = [line.split("|") for line in (ROOT / "docs/spraak.md").read_text().splitlines()]
    explained = {
        name.strip(" `")
        for row in rows
        if len(row) > 3 and row[2].strip()
        for name in row[1].split(",")
    }
    assert {*ATTRIBUTES.split(), *PROPERTIES, "S", "s", "="} <= explained
    assert set(ATTRIBUTES.split()) <= {*Config.model_fields, *Config.aliases()}


@pytest.mark.parametrize(
    ("name", "value", "setting"),
    [
        ("cor", str(CORPUS), "corpus"),
        ("dic", str(LEXICON), "lexicon"),
        ("ph_ci", str(LEXICON), "phoneset"),
        ("seg", str(LEXICON), "labels"),
        ("ph_spec", "spn nsn", "special_phones"),
        ("pass_split_cnt", 3, "shards"),
    ],
)
def test_spraaks_names_set_what_ours_do(name, value, setting):
    theirs, ours = (Config.model_validate({key: value}) for key in (name, setting))
    assert theirs == ours and getattr(theirs, setting) != Config.model_fields[setting].default
