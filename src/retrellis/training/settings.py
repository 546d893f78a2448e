"""The settings of training, and the iterations that a schedule gives."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import Field, model_validator

from retrellis.acoustic_model.model import BASE_MODEL, Lineage
from retrellis.dataset.settings import DataSettings
from retrellis.models.config import GaussianStep, GmmStep, Sharing, Step, TdnnStep
from retrellis.models.registry import MODEL_TYPES
from retrellis.settings import Options, Stage, UserPath, option, setting

if TYPE_CHECKING:
    _AnyStep = Step
else:
    _STEPS = reduce(or_, (kind.step for kind in MODEL_TYPES.values()))
    _AnyStep = Annotated[_STEPS, Field(discriminator="model")]


class Iteration(NamedTuple):
    """A major iteration is an entry of the schedule. Both numbers count from 1."""

    major: int
    minor: int | None = None  # None for the outcome of the major iteration

    def __str__(self) -> str:
        return f"{self.major}" if self.minor is None else f"{self.major}.{self.minor}"


# From the base model, a first iteration mostly changes less than this, and a second gains nothing.
_SETTLED = 0.04
START_ITERATION = Iteration(0, 0)  # the flat start, the saved model, or the given labels


class MidaOptions(Options):
    decorrelation: Literal["mllt", "none"] = option(
        "mllt", "The transform that follows the LDA: `mllt` or `none`."
    )
    iterations: int = option(20, "The number of iterations that estimate the MLLT.", ge=1, le=200)
    special_weight: float = option(
        0.1, "The weight of silence and `special_phones` in LDA, MLLT and fMLLR.", gt=0, le=1
    )

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return dict(part.partition("=")[::2] for part in value.replace(";", " ").split())


class TrainingSettings(DataSettings):
    schedule: tuple[_AnyStep, ...] = setting(
        (GaussianStep(base_min_change=_SETTLED), TdnnStep(base_min_change=_SETTLED)),
        Stage.SCHEDULE,
        "The models to train in turn; each entry is a major iteration. The default is `gaussian` "
        "and then `tdnn`, each with `base_min_change: 0.04`.",
        max_length=99,
    )
    mida_np: int | None = setting(
        None,
        Stage.SCHEDULE,
        "The number of dimensions to which LDA+MLLT projects the features, from the schedule's "
        "first entry on; 0 turns this off.",
        ge=0,
        le=500,
    )
    mida_opt: MidaOptions = setting(
        MidaOptions(), Stage.SCHEDULE, "The options of LDA, MLLT and fMLLR."
    )
    ggi: Sharing = setting(
        "untied",
        Stage.SCHEDULE,
        "Whether a `gmm`'s Gaussians are `untied`, shared within a `phone`, or from one `pool`.",
    )
    questions: UserPath | None = setting(
        None,
        Stage.SCHEDULE,
        "A file with the sets of phones that triphone trees may ask about. By default, the sets "
        "are found by clustering.",
        counts_by="content",
    )
    corrections_from: int | None = setting(
        None,
        Stage.SCHEDULE,
        "The first entry of the schedule that uses `corrections`, counted from 1. By default, it "
        "is the second, or the only one.",
        ge=1,
    )
    align_all: bool | None = setting(
        None,
        Stage.SCHEDULE,
        "Whether every iteration aligns all of a large corpus, and not just the sample that it "
        "trains on. By default, it does so only with `labels` or ready-made features.",
    )
    train_on_doubtful: bool = setting(
        False,
        Stage.TRAINING,
        "Whether to train on doubtful stretches too, for transcripts that are known to be right.",
    )

    @property
    def trains(self) -> bool:
        return bool(self.schedule)

    def entry(self, major: int) -> Step:
        return self.schedule[major - 1]

    def with_sharing(self, step: Step) -> Step:
        """Give a GMM the experiment's sharing of Gaussians, unless its entry has its own."""
        return replace(step, ggi=step.ggi or self.ggi) if isinstance(step, GmmStep) else step

    def minor_iterations(self) -> list[Iteration]:
        return [
            Iteration(major, minor + 1)
            for major, step in enumerate(self.schedule, 1)
            for minor in range(step.iterations)
        ]

    def major_iterations(self) -> list[Iteration]:
        return [Iteration(major + 1) for major in range(len(self.schedule))]

    def last_of(self, major: int) -> Iteration:
        return Iteration(major, self.entry(major).iterations) if major else START_ITERATION

    @property
    def last_iteration(self) -> Iteration:
        return self.last_of(len(self.schedule))

    def previous(self, iteration: Iteration) -> Iteration:
        """Give the minor iteration whose labels this one trains on."""
        order = [START_ITERATION, *self.minor_iterations()]
        return order[order.index(iteration) - 1]

    def is_corrected(self, iteration: Iteration) -> bool:
        first = min(self.corrections_from or 2, len(self.schedule))
        return self.corrections is not None and iteration.major >= first

    def model_name(self, iteration: Iteration, lineage: Lineage) -> str:
        """Name what makes an iteration's labels, as its summary does."""
        if iteration == START_ITERATION:
            return str(lineage[-1]["step"])
        return self.entry(iteration.major).model

    def has_settled(self, iteration: Iteration, previous_summary: Mapping[str, Any]) -> bool:
        """Tell whether the labels changed so little that this iteration only repeats the last."""
        if iteration.minor is None or iteration.minor < 2:
            return False
        changed: float | None = previous_summary["labels_changed"]
        entry = self.entry(iteration.major)
        least = entry.change_threshold(iteration.minor)
        if entry.base_min_change is not None and not self.is_corrected(iteration):
            steps = {step["step"] for step in previous_summary["lineage"]}
            least = entry.base_min_change if BASE_MODEL in steps else least
        return changed is not None and changed < least

    def mistakes(self, given: set[str]) -> Iterator[str]:
        yield from super().mistakes(given)
        if not (self.schedule or self.model or self.wants_base_model):
            yield "schedule: it is empty, so there would be no model; add an entry, or give model"
        if (self.corrections_from or 0) > max(len(self.schedule), 1):
            yield f"corrections_from: the schedule has only {len(self.schedule)} entries"
