"""Each setting reruns the stage that its field states, and no earlier one."""

from dataclasses import replace

import pytest
from pydantic import BaseModel
from support import IDS, LEXICON, copy_corpus, plan_for

from retrellis.corpus.file_cache import FileCache
from retrellis.settings import Stage
from retrellis.workflow.config import Config
from retrellis.workflow.plan import make_plan
from retrellis.workflow.stamps import make_stamps

BEFORE_RESULTS = {"data", "start", "minor1", "minor2"}
# For each stage: the stamps of which one must change, and those that must not.
EXPECTED = {
    Stage.DATA: ({"data"}, set()),
    Stage.CHECKS: ({"settings"}, BEFORE_RESULTS | {"export"}),
    Stage.TRAINING: ({"start"}, {"data"}),
    Stage.SCHEDULE: ({"minor1", "minor2"}, {"data", "start"}),
    Stage.CORRECTIONS: ({"corrections"}, {"data", "start", "minor1"}),
    Stage.RECOGNITION: ({"recognise2"}, BEFORE_RESULTS),
    Stage.INFER: ({"scores-corpus"}, BEFORE_RESULTS | {"export"}),
    Stage.EXPORT: ({"export"}, BEFORE_RESULTS),
    Stage.REPORT: ({"report"}, BEFORE_RESULTS | {"export"}),
    Stage.NAMES: ({"major1"}, {"data", "start"}),
}
# These decide the corpus's listing, of which the last test changes each part.
LISTING = Config.keys(counts_by="listing")


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """An experiment in which every setting has something to affect."""
    folder = tmp_path_factory.mktemp("stamps")
    (folder / "fixed").mkdir()
    return plan_for(
        corpus=copy_corpus(folder / "corpus", IDS[:2]),
        lexicon=LEXICON,
        basedir=folder,
        schedule=[
            {"model": "gaussian"},
            {"model": "gmm", "tied_states": 200, "speaker_transform": True},
        ],
        corrections=folder / "fixed",
        test_list="0",
        recognition={},
        infer={},
    )


def changed_stamps(plan, **changes):
    other = make_plan(plan.config.model_copy(update=changes), FileCache(None))
    old, new = make_stamps(plan), make_stamps(other)
    return {name for name in old if old[name].name != new[name].name}


def other_value(key, config, folder, trained):
    chosen = {
        "corrections_from": 1,
        "encoder": "openai/whisper-tiny",
        "encoding": "cp1252",
        "preproc": config.preproc.model_copy(update={"window": 0.03}),
        "schedule": (replace(config.schedule[0], weight=0.2), config.schedule[1]),
        "infer": config.infer.model_copy(update={"level": "phones"}),
        "outputs": ("ctm",),
        "export_labels": ("ctm",),
        "unwind": "add_between=[/sil]",
        "hosts": (("node", 1),),
        "local_paths": (folder,),
        "provenance": {},
        "precision": "float32",
        "phones": "lexicon",
    }
    if key in chosen:
        return chosen[key]
    if "Path" in str(Config.model_fields[key].annotation) and key != "local_paths":
        (file := folder / "file").write_text("other")
        return trained / "model.safetensors" if key.endswith("model") else file
    return _other(getattr(config, key), Config.model_fields[key].annotation)


def _other(value, annotation):
    if isinstance(value, BaseModel):
        name, field = next(iter(type(value).model_fields.items()))
        return value.model_copy(update={name: _other(getattr(value, name), field.annotation)})
    if isinstance(value, tuple):
        return () if value else ("other",)
    if "bool" in str(annotation):
        return not value
    if isinstance(value, int | float) or "int" in str(annotation) or "float" in str(annotation):
        return (value or 0) + 1
    return f"{value or ''}1"


@pytest.mark.filterwarnings("ignore:Pydantic serializer")  # not every value is a valid one
@pytest.mark.parametrize(
    ("stage", "key"),
    [(stage, key) for stage in Stage for key in Config.keys(stage) if key not in LISTING],
)
def test_a_setting_changes_its_stage_and_no_earlier_one(plan, tmp_path, trained, stage, key):
    if key == "frame_shift":  # only ready-made features take it
        plan = plan_for(
            features=trained / "features.pfile", labels=trained / "labels.ilab", infer={}
        )
    if key == "align_all":  # it decides the first labels too, but only of a large corpus
        small = (replace(plan.config.schedule[0], max_frames=100),) * 2
        plan = make_plan(plan.config.model_copy(update={"schedule": small}), FileCache(None))
        stage = Stage.TRAINING
    changed = changed_stamps(plan, **{key: other_value(key, plan.config, tmp_path, trained)})
    if stage is Stage.NONE:
        assert changed <= {"plan", "config"}
        return
    wanted, earlier = EXPECTED[stage]
    assert changed & wanted and not changed & earlier
    assert "config" in changed


def test_the_listing_counts_by_its_recordings_transcripts_and_speakers(plan, tmp_path):
    assert set(LISTING) <= set(Config.keys(Stage.DATA))
    corpus = copy_corpus(tmp_path / "moved", IDS[:2])
    assert changed_stamps(plan, corpus=corpus) == {"plan", "config"}
    (table := tmp_path / "utt2spk").write_text(f"{IDS[0]} anna\n{IDS[1]} ben\n")
    assert "data" in changed_stamps(plan, utt2spk=table)
    assert "data" in changed_stamps(plan, corpus=copy_corpus(tmp_path / "more", IDS[:3]))
    (corpus / f"{IDS[0]}.lab").write_text("other words")
    assert "data" in changed_stamps(plan, corpus=corpus)
