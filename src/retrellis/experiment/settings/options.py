"""Settings that come in groups."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, model_validator

from retrellis.experiment.settings.inputs import setting


class _Group(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MidaOptions(_Group):
    decorrelation: Literal["mllt", "none"] = setting(
        "mllt", "What follows the LDA: `mllt` or `none`."
    )
    iterations: int = setting(20, "Of the MLLT.", ge=1, le=200)
    special_weight: float = setting(
        0.1, "Of silence and `special_phones`, here and in speakers' maps.", gt=0, le=1
    )

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return dict(part.partition("=")[::2] for part in value.replace(";", " ").split())


class Recognition(_Group):
    lm_weight: float | None = setting(
        None, "By default, tuned on held-out speakers.", gt=0, le=1000
    )
    insertion_penalty: float | None = setting(
        None, "Likewise; in nats of the language model.", ge=-100, le=100
    )
    beam: float = setting(13.0, "In nats of the language model.", gt=0)
    max_active: int = setting(3000, "The most paths that are followed.", ge=10, le=1_000_000)


class Durations(_Group):
    hop: int = setting(256, "Samples from one of your frames to the next.", ge=1)
    sample_rate: int | None = setting(None, "In Hz. By default, each recording's own.", ge=1000)
    frames: Literal["centred", "floor", "ceil"] = setting(
        "centred",
        "`centred` is 1 + samples // hop, as from librosa; the others round samples / hop.",
    )
