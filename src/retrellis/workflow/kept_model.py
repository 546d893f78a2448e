"""Finding the model that `keep_model` keeps, and the record of how it was trained."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from retrellis.align.labelling import read_summary
from retrellis.dataset.settings import SET_BY_MODEL
from retrellis.errors import RetrellisError
from retrellis.export.names import CONFIG, MODEL, SUMMARY
from retrellis.files import digest_file
from retrellis.formats.block_archive import BlockArchive
from retrellis.ownership import current_path
from retrellis.settings import Stage, parse
from retrellis.workflow.config import Config
from retrellis.workflow.layout import Layout
from retrellis.workflow.provenance import read_stored_config

SNAPSHOT = ".aligned.zip"  # in the results folder
TRAINING_FIGURES = ("start", "iterations", "recognition", "lineage")  # of a run's summary

_FIXED_SETTINGS = {
    *SET_BY_MODEL,
    *Config.keys(Stage.TRAINING),
    *Config.keys(Stage.SCHEDULE),
    *("model", "ph_cd", "skip_states", "unwind", "train_list", "held_out"),
    *("encoder", "encoder_layer"),
} - {"device", "precision"}


class ModelRecord(BaseModel):
    """What is known of the training of the model in a results folder."""

    digest: str  # of the model
    settings: dict[str, Any]  # those that a kept model cannot follow
    figures: dict[str, Any]
    key: str | None = None  # in the store of iterations, as long as the results are that run's
    standard: dict[str, Any] | None = None  # the thresholds of the verdicts


class KeptModel(BaseModel):
    path: Path
    record: ModelRecord
    snapshot: Path | None  # releases before 0.3 wrote none

    @property
    def digest(self) -> str:
        return self.record.digest


def fixed_settings(config: Config, digests: Mapping[str, str]) -> dict[str, Any]:
    """Give the settings that only training can follow, with digests in place of files."""
    settings = config.model_dump(mode="json", include=_FIXED_SETTINGS)
    for key in _FIXED_SETTINGS.intersection(Config.keys(counts_by="content")):
        settings[key] = digests.get(key) if settings[key] else None
    if config.rules_file:
        rules = f"[{digests.get('assimilation')}]"
        settings["unwind"] = settings["unwind"].replace(str(config.rules_file), rules)
    return settings


def find_kept_model(config: Config) -> KeptModel | None:
    """Find the experiment's model, if it has one. Raise if nothing says how it was trained."""
    results = Layout(config).results
    path, snapshot = current_path(results, MODEL), current_path(results, SNAPSHOT)
    if not path.is_file():
        return None
    digest = digest_file(path)
    if snapshot.exists():
        try:
            record = ModelRecord.model_validate_json(BlockArchive(snapshot).read("record"))
        except (RetrellisError, ValueError) as cause:
            advice = "Without that file, a run keeps the model, but aligns every utterance again."
            raise RetrellisError(f"keep_model cannot read {snapshot}: {cause}\n{advice}") from None
        if record.digest == digest:
            return KeptModel(path=path, record=record, snapshot=snapshot)
    with suppress(OSError, RetrellisError, KeyError):
        record = _record_from_tables(results, config)
        if record.digest == digest:
            return KeptModel(path=path, record=record, snapshot=None)
    raise RetrellisError(
        f"keep_model: {path} is not the model that the results beside it describe. To align with "
        "it, give it as `model` with `schedule: []` under another exp; to train, move it away."
    )


def _record_from_tables(results: Path, config: Config) -> ModelRecord:
    summary = read_summary(current_path(results, SUMMARY))
    summary = summary.get("earlier", summary)
    trained = parse(Config, read_stored_config(current_path(results, CONFIG)))
    settings = fixed_settings(trained, (trained.provenance or {}).get("inputs", {}))
    return ModelRecord(
        digest=summary["files"][MODEL],
        # A default may have changed with the release, which is nothing that the user asked for.
        settings={key: value for key, value in settings.items() if key in config.model_fields_set},
        figures={key: summary[key] for key in TRAINING_FIGURES if key in summary},
    )
