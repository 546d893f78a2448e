"""Digests of all that decides each stage, as the names of empty files that its rules depend on.

Snakemake's own record of parameters lies in the working folder, and without it a changed setting
would go unnoticed. A stamp lies beside the results: a new digest is a new file, which is newer
than whatever was made before it. It replaces its stage's old one.
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from retrellis.experiment.planning.plan import STAGE_VERSIONS, Plan
from retrellis.experiment.settings.config import PATH_SETTINGS
from retrellis.experiment.settings.distribution import Distribution
from retrellis.experiment.settings.naming import START, Iteration
from retrellis.files import digest_value

WITHOUT_EFFECT = {*Distribution.model_fields, "exp", "log", "provenance"}
_BY_CONTENT = PATH_SETTINGS | {"train_list", "test_list", "suffix", "tiers", "channel", "columns"}
_CHECKS = {"max_rejected", "allow_commands"}  # they decide whether there is a result, not which
_TRAINING = {"seed", "train_on_doubtful", "device", "precision"}
_EXPORTS = {"export_labels", "export_features", "outputs", "durations"}
_EXPORTS |= {"silence_label", "utterance_tier"}
_LATER = {"mname", "miname", "schedule", "infer", "corrections_from", "recognition"}
_LATER |= {"mida_np", "mida_opt", "ggi"}
# Any other setting, a new one too, is taken to decide everything.
_NOT_OF_DATA = _BY_CONTENT | WITHOUT_EFFECT | _TRAINING | _EXPORTS | _CHECKS | _LATER


def data_settings(plan: Plan) -> dict[str, object]:
    settings = plan.config.model_dump(mode="json", exclude=_NOT_OF_DATA) | asdict(plan.clock)
    unwind = plan.config.unwound  # its file of rules counts by content
    return settings | {"unwind": unwind and asdict(unwind) | {"assimilation": None}}


def make_stamps(plan: Plan) -> dict[str, Path]:
    """By stage. Each digest covers the stages before it too."""
    config, files = plan.config, plan.digests

    def chosen(keys: set[str]) -> object:
        return config.model_dump(mode="json", include=keys)

    def corrections(iteration: Iteration) -> object:
        is_corrected = config.is_corrected(iteration)
        return [files["corrections"], config.silence_label] if is_corrected else None

    holds_out = [bool(config.schedule), bool(config.recognised_majors())]
    data = [STAGE_VERSIONS["checks"], plan.source.digests, data_settings(plan), holds_out]
    later = {key: files.get(key) for key in ("questions", "language_model")}
    scored = files.get("reference"), files.get("phone_map")
    recognition = [files.get("language_model"), chosen({"recognition"})]
    so_far = [*data, STAGE_VERSIONS["training"], chosen(_TRAINING), corrections(START)]
    stages: dict[str, Sequence[object]] = {
        "data": data,
        "corrections": [*data, files.get("corrections"), config.silence_label],
        "settings": [*data, later, scored, chosen(_CHECKS | _LATER - {"mname", "miname", "infer"})],
        "start": so_far,
        "recognise0": [*so_far, *recognition],
    }
    for major, step in enumerate(config.schedule, 1):
        so_far = [
            *so_far,
            asdict(step) | {"iterations": None},  # more of them leave the earlier ones as they are
            config.miname,
            corrections(Iteration(major)),
            config.mida_np if major == 1 else None,
            config.ggi if getattr(step, "gaussians", None) else None,
            files.get("questions") if step.tied_states else None,
        ]
        if step.mida_np or step.speaker_transform or config.mida_np or config.model:
            so_far.append(chosen({"mida_opt"}))
        stages[f"minor{major}"] = so_far
        so_far = [*so_far, step.iterations]
        stages[f"major{major}"] = [*so_far, config.mname]
        stages[f"recognise{major}"] = [*so_far, *recognition]
    where = {key: str(path.absolute()) for key, path in config.input_files()}
    stages["export"] = [
        *so_far,
        STAGE_VERSIONS["export"],
        chosen(_EXPORTS | _LATER - {"infer"}),
        files.get("annotations"),
        later,
        None if "ph_cd" in plan.source.digests else chosen({"ph_cd"}),
        *([where.get("corpus")] if "lhotse" in config.outputs else []),  # it names the recordings
    ]
    stages["report"] = [*stages["export"], scored]
    for name, source in plan.sets.items():
        assert config.infer is not None
        own = [STAGE_VERSIONS["infer"], source.digests, source.inputs.online_ivector_period]
        stages[f"set-{name}"] = [*data, *own, config.infer.format]
        options = config.infer.model_dump(mode="json", exclude={"corpus", "sets"})
        stages[f"scores-{name}"] = [*so_far, *own, options]
    stages["config"] = [sorted(map(digest_value, stages.values())), where]
    return {name: plan.layout.stamps / name / digest_value(parts) for name, parts in stages.items()}
