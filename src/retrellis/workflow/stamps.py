"""Digests of all that decides each stage, as the names of empty files that its rules depend on.

Snakemake's own record of parameters lies in the working folder, and without it a changed setting
would go unnoticed. A stamp lies beside the results. A new digest is a new file, which is newer than
whatever was made before it, and it replaces its stage's old one.
"""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from retrellis.dataset.index import data_settings
from retrellis.files import digest_value
from retrellis.settings import Stage
from retrellis.training.settings import START_ITERATION, Iteration
from retrellis.workflow.config import Config
from retrellis.workflow.plan import STAGE_VERSIONS, Plan

_START_KEYS = ("start", "base_model", "base_phones")  # the checks read these too


def _values(plan: Plan, stage: Stage) -> dict[str, Any]:
    """Give a stage's settings, with digests in place of the files that they name."""
    files = {key: plan.digests.get(key) for key in plan.config.keys(stage, "content")}
    return plan.config.values(stage) | files


def _training_data(plan: Plan) -> list[object]:
    """List all that decides the utterances of a dataset. What is left out does not."""
    config = plan.config
    digests = {key: digest for key, digest in plan.corpus.digests.items() if key != "faults"}
    held_out = [config.trains, config.recognises]
    return [STAGE_VERSIONS["checks"], digests, data_settings(config, plan.corpus), held_out]


def _training(plan: Plan) -> list[list[object]]:
    """List all that decides the first model, and then each entry of the schedule."""
    config, of = plan.config, partial(_values, plan)

    def corrections(iteration: Iteration) -> object:
        return of(Stage.CORRECTIONS) if config.is_corrected(iteration) else None

    model = [*_training_data(plan), STAGE_VERSIONS["training"], of(Stage.TRAINING)]
    model += [corrections(START_ITERATION), plan.share_frames]
    entries = [model]
    for major, step in enumerate(config.schedule, 1):
        unused = _unused_by_entry(config, major)
        shared = {key: value for key, value in of(Stage.SCHEDULE).items() if key not in unused}
        entry = asdict(step) | {"iterations": None}  # more of them leave the earlier as they are
        entries.append([*model, entry, shared, corrections(Iteration(major))])
        model = [*entries[-1], step.iterations]
    return entries


def iteration_keys(plan: Plan) -> dict[Iteration, str]:
    """Give, in order, the digest of all that decides each iteration that has a model."""
    entries, iterations = _training(plan), plan.config.minor_iterations()
    if not plan.config.starts_from_labels:
        iterations.insert(0, START_ITERATION)
    return {at: digest_value([entries[at.major], at.minor]) for at in iterations}


def whole_key(plan: Plan) -> str:
    """Give the digest of all that decides the last model's alignment of the rest of the corpus."""
    return digest_value([iteration_keys(plan)[plan.config.last_iteration], "whole"])


def stored_keys(plan: Plan) -> set[str]:
    """Name all that a run which trains puts in the store of iterations."""
    keys = set(iteration_keys(plan).values())
    return keys | {whole_key(plan)} if plan.share_frames else keys


def make_stamps(plan: Plan, *, uses_conda: bool = False) -> dict[str, Path]:
    """Name each stage's stamp. Its digest covers the stages before it too."""
    config, of = plan.config, partial(_values, plan)
    data = [*_training_data(plan), plan.corpus.digests["faults"], plan.kept and plan.kept.digest]
    start = {key: value for key, value in of(Stage.TRAINING).items() if key in _START_KEYS}
    checked = (Stage.CHECKS, Stage.SCHEDULE, Stage.CORRECTIONS, Stage.RECOGNITION, Stage.REPORT)
    stages: dict[str, list[object]] = {
        "data": data,
        "corrections": [*data, of(Stage.CORRECTIONS)],
        "settings": [*data, *map(of, checked), start],
    }
    if plan.kept:  # the stamps of training stay as they are, with its iterations
        model = [*data, STAGE_VERSIONS["training"], of(Stage.TRAINING)]
    else:
        model, *entries = _training(plan)
        stages |= {"start": model, "recognise0": [*model, of(Stage.RECOGNITION)]}
        for major, entry in enumerate(entries, 1):
            stages[f"minor{major}"] = [*entry, config.miname]
            model = [*entry, config.entry(major).iterations]
            stages[f"major{major}"] = [*model, of(Stage.NAMES)]
            stages[f"recognise{major}"] = [*model, of(Stage.RECOGNITION)]

    paths = {key: str(path.absolute()) for key, path in config.input_files() if key != "ph_cd"}
    exported = (Stage.EXPORT, Stage.SCHEDULE, Stage.CORRECTIONS, Stage.RECOGNITION, Stage.NAMES)
    stages["export"] = [
        *model,
        *data,
        STAGE_VERSIONS["export"],
        *map(of, exported),
        plan.digests["annotations"],
        str(config.ph_cd) if plan.receives_units else None,
        paths.get("corpus") if "lhotse" in config.outputs else None,  # it names the recordings
    ]
    stages["report"] = [*stages["export"], of(Stage.REPORT)]
    for name in plan.scored_sets:
        options = {k: v for k, v in of(Stage.INFER)["infer"].items() if k not in ("corpus", "sets")}
        period = plan.set_settings(name).online_ivector_period
        speech = [STAGE_VERSIONS["infer"], plan.indexes[name].digests, period]
        stages[f"set-{name}"] = [*data, *speech, options["format"]]
        stages[f"scores-{name}"] = [*model, *speech, options]
    # The plan is saved for the jobs, and the config in the results, whenever anything has changed.
    everything = [sorted(map(digest_value, stages.values())), paths, plan.locations, uses_conda]
    stages["plan"] = stages["config"] = everything
    return {name: plan.layout.stamps / name / digest_value(parts) for name, parts in stages.items()}


def _unused_by_entry(config: Config, major: int) -> set[str]:
    """Name the settings of the schedule's stage that cannot affect one of its entries."""
    step = config.entry(major)
    unused = {"schedule", "corrections_from", "align_all"}  # these count otherwise
    if major > 1:
        unused.add("mida_np")
    if not getattr(step, "gaussians", None):
        unused.add("ggi")
    if not step.tied_states:
        unused.add("questions")
    if not (step.mida_np or step.speaker_transform or config.mida_np or config.model):
        unused.add("mida_opt")
    return unused
