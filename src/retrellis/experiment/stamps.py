"""Digests of all that decides each stage, as the names of empty files that its rules depend on.

Snakemake's own record of parameters lies in the working folder, and without it a changed setting
would go unnoticed. A stamp lies beside the results: a new digest is a new file, which is newer
than whatever was made before it. A run removes the stamps that it does not use.
"""

from dataclasses import asdict
from pathlib import Path

from retrellis.experiment.config import PATH_SETTINGS
from retrellis.experiment.plan import STAGE_VERSIONS, Plan
from retrellis.files import digest_value

_LISTS = {"train_list", "test_list"}
_WITHOUT_EFFECT = {"shards", "exp", "log"}
_CHECKS = {"max_rejected", "allow_commands"}  # they decide whether there is a result, not which
_TRAINING = {"seed", "device", "precision"}
_NAMES = {"mname", "miname"}
_EXPORTS = {"export_labels", "export_features"}
# Any other setting, a new one too, is taken to decide everything. Paths count by their content.
_NOT_OF_DATA = (
    PATH_SETTINGS
    | _LISTS
    | _WITHOUT_EFFECT
    | _TRAINING
    | _NAMES
    | _EXPORTS
    | _CHECKS
    | {"schedule", "infer"}
)


def data_settings(plan: Plan) -> dict[str, object]:
    return plan.config.model_dump(mode="json", exclude=_NOT_OF_DATA) | asdict(plan.clock)


def make_stamps(plan: Plan) -> dict[str, Path]:
    """By stage. Each digest covers the stages before it too."""
    config = plan.config

    def chosen(keys: set[str]) -> object:
        return config.model_dump(mode="json", include=keys)

    digests = {
        "data": [
            STAGE_VERSIONS["checks"],
            plan.source.digests,
            data_settings(plan),
            chosen(_CHECKS),
        ]
    }
    so_far = digests["start"] = [*digests["data"], STAGE_VERSIONS["training"], chosen(_TRAINING)]
    for major, step in enumerate(config.schedule, 1):
        # More iterations at the end of an entry leave its earlier ones as they are.
        so_far = [*so_far, asdict(step) | {"iterations": None}, config.miname]
        digests[f"minor{major}"] = so_far
        so_far = [*so_far, step.iterations]
        digests[f"major{major}"] = [*so_far, config.mname]
    digests["export"] = [*so_far, STAGE_VERSIONS["export"], chosen(_EXPORTS)]
    for name, source in plan.sets.items():
        assert config.infer is not None
        own = [STAGE_VERSIONS["infer"], source.digests, source.inputs.online_ivector_period]
        digests[f"set-{name}"] = [*digests["data"], *own, config.infer.format]
        options = config.infer.model_dump(mode="json", exclude={"corpus", "sets"})
        digests[f"scores-{name}"] = [*so_far, *own, options]
    return {
        stage: plan.layout.stamps / f"{stage}-{digest_value(parts)}"
        for stage, parts in digests.items()
    }
