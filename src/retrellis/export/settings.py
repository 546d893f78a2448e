"""The settings that say which files are written from the final alignments."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import model_validator

from retrellis.acoustic_model.config import ModelConfig
from retrellis.dataset.settings import DataSettings
from retrellis.export.names import OUTPUT_NAMES
from retrellis.formats.labels import OUTPUT_FORMATS
from retrellis.settings import Listed, Options, Stage, option, setting

_ONE_WORD_IDS = {"ark", "ark-text", "ctm", "seg"}

if TYPE_CHECKING:
    _LabelFormatName = str
    _OutputName = str
else:
    _LabelFormatName = Literal[OUTPUT_FORMATS]
    _OutputName = Literal[tuple(OUTPUT_NAMES)]


class ClipOptions(Options):
    min_seconds: float = option(2.0, "The shortest that a clip may be, in seconds.", ge=0)
    max_seconds: float = option(15.0, "The longest that a clip may be, in seconds.", gt=0, le=600)
    max_doubt: float = option(
        0.6,
        "The highest `doubt` that a clip's sentences may have. A lower value drops more wrong "
        "words, but also more good speech.",
        ge=0,
        le=1,
    )

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.min_seconds >= self.max_seconds:
            lengths = f"{self.min_seconds:g} and {self.max_seconds:g}"
            raise ValueError(f"min_seconds must be less than max_seconds, but they are {lengths}")
        return self


class DurationOptions(Options):
    hop: int = option(256, "The number of samples from one frame of `durations` to the next.", ge=1)
    sample_rate: int | None = option(
        None,
        "The sample rate in Hz at which `hop` counts; by default, each recording's own.",
        ge=1000,
    )
    frames: Literal["centred", "floor", "ceil"] = option(
        "centred",
        "How frames are counted: `centred` is 1 + samples // hop, as in librosa, and `floor` and "
        "`ceil` round samples / hop.",
    )


class ExportSettings(DataSettings):
    outputs: Annotated[tuple[_OutputName, ...], Listed] = setting(
        (),
        Stage.EXPORT,
        "The outputs to write beside the TextGrids and the usual tables: any of `phones`, "
        "`variants`, `clips`, `srt`, `vtt`, `ctm`, `json`, `lhotse` and `durations`.",
    )
    durations: DurationOptions = setting(
        DurationOptions(),
        Stage.EXPORT,
        "The hop size and frame count that the outputs `durations` and `clips` use.",
    )
    clips: ClipOptions = setting(
        ClipOptions(),
        Stage.EXPORT,
        "How long the clips of the output `clips` may be, and how well their text must fit.",
    )
    export_labels: Annotated[tuple[_LabelFormatName, ...], Listed] = setting(
        (), Stage.EXPORT, "Further formats in which to write the final frame labels."
    )
    export_features: bool = setting(
        False, Stage.EXPORT, "Whether to write one `features.pfile` that the frame labels fit."
    )
    utterance_tier: bool = setting(
        False, Stage.EXPORT, "Whether TextGrids get a tier with each transcript as it was typed."
    )

    @model_validator(mode="before")
    @classmethod
    def _infer_outputs(cls, settings: Any) -> Any:
        """Without `outputs`, the options of an output ask for it. Rules always get their table."""
        if not isinstance(settings, dict):
            return settings
        implied = [name for name in ("durations", "clips") if name in settings]
        wanted = settings.get("outputs", implied)
        if isinstance(wanted, str):
            wanted = [wanted]
        if not isinstance(wanted, list | tuple):  # the field reports this mistake
            return settings
        if settings.get("variant_rules") and "variants" not in wanted:
            wanted = [*wanted, "variants"]
        return settings | {"outputs": wanted} if wanted else settings

    @property
    def one_word_id_formats(self) -> list[str]:
        return sorted(_ONE_WORD_IDS.intersection(self.export_labels))

    @property
    def varies(self) -> bool:
        """A synthesiser speaks from the lexicon, so its outputs have those phones by default."""
        if self.phones is None and {"durations", "clips"}.intersection(self.outputs):
            return False
        return super().varies

    def name_silence(self, config: ModelConfig) -> str:
        """Give the label of silence in a table where it cannot be empty."""
        return self.silence_label or config.silence_phone or "sil"

    def mistakes(self, given: set[str]) -> Iterator[str]:
        yield from super().mistakes(given)
        if "features" in given:
            for name in sorted({"lhotse", "durations", "clips"}.intersection(self.outputs)):
                yield f"outputs: {name} needs recordings, not ready-made features"
        if "clips" in self.outputs and not self.aligns_words:
            yield "outputs: clips needs transcripts, but only the phones of `labels` are aligned"
