"""Digests of all that decides each stage, as the names of empty files that its rules depend on.

Snakemake's own record of parameters lies in the working folder, and without it a changed setting
would go unnoticed. A stamp lies beside the results: a new digest is a new file, which is newer
than whatever was made before it. It replaces its stage's old one.
"""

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
_TRAINING = {"seed", "device", "precision"}
_EXPORTS = {
    "export_labels",
    "export_features",
    "outputs",
    "durations",
    "silence_label",
    "utterance_tier",
}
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
        return (
            [files["corrections"], config.silence_label] if config.is_corrected(iteration) else None
        )

    digests: dict[str, list[object]] = {
        "data": [
            STAGE_VERSIONS["checks"],
            plan.source.digests,
            data_settings(plan),
            # These decide what is held out.
            [bool(config.schedule), bool(config.recognised_majors())],
        ]
    }
    digests["corrections"] = [*digests["data"], files.get("corrections"), config.silence_label]
    later = {key: files.get(key) for key in ("questions", "language_model")}
    scored = files.get("reference"), files.get("phone_map")
    digests["settings"] = [
        *digests["data"],
        later,
        scored,
        chosen(_CHECKS | _LATER - {"mname", "miname", "infer"}),
    ]
    so_far = digests["start"] = [
        *digests["data"],
        STAGE_VERSIONS["training"],
        chosen(_TRAINING),
        corrections(START),
    ]
    for major, step in enumerate(config.schedule, 1):
        # More iterations at the end of an entry leave its earlier ones as they are.
        so_far = [
            *so_far,
            asdict(step) | {"iterations": None},
            config.miname,
            corrections(Iteration(major)),
        ]
        so_far += [
            config.mida_np if major == 1 else None,
            config.ggi if getattr(step, "gaussians", None) else None,
        ]
        so_far += [files.get("questions") if step.tied_states else None]
        if step.mida_np or step.speaker_transform or config.mida_np or config.model:
            so_far.append(chosen({"mida_opt"}))
        digests[f"minor{major}"] = so_far
        so_far = [*so_far, step.iterations]
        digests[f"major{major}"] = [*so_far, config.mname]
        digests[f"recognise{major}"] = [
            *so_far,
            files.get("language_model"),
            chosen({"recognition"}),
        ]
    digests["recognise0"] = [
        *digests["start"],
        files.get("language_model"),
        chosen({"recognition"}),
    ]
    digests["export"] = [
        *so_far,
        STAGE_VERSIONS["export"],
        chosen(_EXPORTS | _LATER - {"infer"}),
        files.get("annotations"),
    ]
    digests["export"] += [later, None if "ph_cd" in plan.source.digests else chosen({"ph_cd"})]
    where = {key: str(path.absolute()) for key, path in config.input_files()}
    digests["export"] += [where.get("corpus")] * ("lhotse" in config.outputs)
    digests["report"] = [*digests["export"], scored]
    for name, source in plan.sets.items():
        assert config.infer is not None
        own = [STAGE_VERSIONS["infer"], source.digests, source.inputs.online_ivector_period]
        digests[f"set-{name}"] = [*digests["data"], *own, config.infer.format]
        options = config.infer.model_dump(mode="json", exclude={"corpus", "sets"})
        digests[f"scores-{name}"] = [*so_far, *own, options]
    digests["config"] = [sorted(map(digest_value, digests.values())), where]
    return {
        stage: plan.layout.stamps / stage / digest_value(parts) for stage, parts in digests.items()
    }
