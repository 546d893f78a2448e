"""What has changed since an experiment last ran, in the user's terms."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, NamedTuple

from retrellis.align.labelling import read_summary
from retrellis.corpus.utterance import AudioSpan, Utterance
from retrellis.errors import RetrellisError, name_some
from retrellis.export.summary import describe_health
from retrellis.models.config import Step
from retrellis.settings import Stage
from retrellis.training.settings import START_ITERATION, Iteration
from retrellis.workflow.config import PATH_SETTINGS, Config
from retrellis.workflow.kept_model import KeptModel, find_kept_model
from retrellis.workflow.layout import Layout
from retrellis.workflow.plan import STAGE_VERSIONS, Plan
from retrellis.workflow.stamps import iteration_keys

_BOOKKEEPING_RULES = {"note_settings", "save_plan", "begin_results", "finish", "all"}
_COMMON_STEP_KEYS = [key.name for key in fields(Step) if key.name not in ("model", "chunking")]
_SMALL_SHARE = 0.2  # of the utterances
_CORPUS_DIGESTS = {"features", "transcripts", "faults"}


class PendingJob(NamedTuple):
    """A job that Snakemake would run."""

    rule: str
    wildcards: Mapping[str, str]
    message: str  # for people

    @property
    def iteration(self) -> Iteration | None:
        if "minor" not in self.wildcards or self.rule.endswith("_rest"):
            return None
        return Iteration(int(self.wildcards["major"]), int(self.wildcards["minor"]))


def describe_status(plan: Plan, pending: Sequence[PendingJob]) -> Iterator[str]:
    """Say what is done, what would run, and why."""
    layout = plan.layout
    jobs = [job for job in pending if job.rule not in _BOOKKEEPING_RULES]
    if not jobs:
        yield from describe_up_to_date(layout)
        return
    yield f"{layout.results} is not up to date, because:"
    yield from (f"  {reason}" for reason in _reasons(plan))

    if plan.kept:
        yield "The model is kept, so nothing would be trained."
        with suppress(OSError, RetrellisError):
            yield from describe_kept(read_summary(layout.summary))
        yield "Would run:"
        yield from dict.fromkeys(f"  {job.message}" for job in jobs)
        return

    missing = sum(not layout.store.has(block) for block in plan.computed_blocks)
    waiting = {job.iteration for job in jobs}
    done = [] if missing else ["the features"]
    done += [f"iteration {at}" for at in plan.config.minor_iterations() if at not in waiting]
    yield f"Done: {', '.join(done) or 'nothing'}"

    def stage_of(job: PendingJob) -> str:
        if job.rule == "compute_features":
            return f"Computing features for {missing} of {len(plan.computed_blocks)} blocks"
        if job.iteration == START_ITERATION:
            return "Aligning with the first model"
        return f"Iteration {job.iteration}: training and aligning" if job.iteration else job.message

    yield "Would run:"
    yield from dict.fromkeys(f"  {stage_of(job)}" for job in jobs if job.rule != "keep_major")
    yield from advise_keeping(plan)


def describe_up_to_date(layout: Layout) -> Iterator[str]:
    yield f"{layout.results} is up to date: nothing would run."
    summary = read_summary(layout.summary)
    yield from describe_kept(summary)
    yield from describe_health(summary)


def describe_kept(summary: Mapping[str, Any]) -> Iterator[str]:
    """Say how far the results' inputs are from those that a kept model was trained on."""
    counts = summary.get("kept_model")
    if counts and counts["changed"] is None:
        yield "The model comes from an earlier release, which did not record its utterances."
    elif counts:
        yield (
            f"The model comes from earlier inputs: of the {summary['aligned']} utterances aligned, "
            "{changed} changed since and {added} are new; {removed} are gone.".format(**counts)
        )


def advise_keeping(plan: Plan) -> Iterator[str]:
    """Name `keep_model`, if a run is about to train again for a small change."""
    layout = plan.layout
    last_key = iteration_keys(plan)[plan.config.last_iteration]
    if plan.config.keep_model or not plan.config.trains or layout.iteration_store.has(last_key):
        return
    try:
        kept = find_kept_model(plan.config)
        old = Plan.load(layout.finished / layout.plan.name, layout.finished / layout.listing.name)
    except (OSError, ValueError, RetrellisError):
        return
    if kept is None or kept.record.key == last_key or any(fixed_changes(plan, kept)):
        return
    utterances = plan.corpus.utterances()
    changed = set[str]().union(*_corpus_changes(old.corpus.utterances(), utterances).values())
    if old.versions == STAGE_VERSIONS and len(changed) <= max(_SMALL_SHARE * len(utterances), 1):
        yield (
            "note: this run trains the model again, which may move any boundary. "
            "With `keep_model: true`, only what has changed is aligned."
        )


def fixed_changes(plan: Plan, kept: KeptModel) -> Iterator[str]:
    """Describe the changed settings that a kept model cannot follow."""
    was, now = kept.record.settings, plan.fixed_settings
    shared = sorted(was.keys() & now.keys())
    files = [key for key in shared if key in Config.keys(counts_by="content")]
    yield from (f"{key} has changed" for key in files if was[key] != now[key])
    values = [key for key in shared if key not in files]
    yield from _describe_differences(*({key: one[key] for key in values} for one in (was, now)))


def _reasons(plan: Plan) -> list[str]:
    layout = plan.layout
    folder = layout.finished if (layout.finished / layout.plan.name).exists() else layout.work
    try:
        old = Plan.load(folder / layout.plan.name, folder / layout.listing.name)
        reasons = list(_changes(old, plan))
    except OSError:
        return ["it has not run yet"]
    except (ValueError, RetrellisError):
        return ["it was made by another version of retrellis"]
    return reasons or ["a run did not finish, a check had other settings, or files were deleted"]


def differences(old: Any, new: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield where two plain settings differ, as a path like `schedule.2.epochs` and both values."""

    def kind(value: Any) -> Any:
        return value.get("model", value) if isinstance(value, Mapping) else value

    if path == "schedule":
        old, new = ({str(n): step for n, step in enumerate(steps or (), 1)} for steps in (old, new))
    are_mappings = isinstance(old, Mapping) and isinstance(new, Mapping)
    if are_mappings and (not path or old.get("model") == new.get("model")):
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif old != new:
        yield path, kind(old), kind(new)
        if are_mappings:  # two model types, which have some settings in common
            for key in _COMMON_STEP_KEYS:
                yield from differences(old.get(key), new.get(key), f"{path}.{key}")


def _changes(old: Plan, new: Plan) -> Iterator[str]:
    if old.versions != STAGE_VERSIONS:
        yield "it was made by another version of retrellis"
        return
    for what, ids in _corpus_changes(old.corpus.utterances(), new.corpus.utterances()).items():
        if ids:
            yield f"{what}: {name_some(sorted(ids))}"
    if old.kept and not new.kept:
        yield "the model is no longer kept"
    if old.corpus.digests["faults"] != new.corpus.digests["faults"]:
        yield "other inputs are left out"
    was, now = (plan.corpus.digests | plan.digests for plan in (old, new))
    if new.corpus.archive and was["features"] != now["features"]:
        yield "features: the content has changed"
    for key in sorted((was.keys() | now.keys()) - _CORPUS_DIGESTS):
        if was.get(key) != now.get(key):
            change = "the content has changed" if key in was else "it is new"
            name = "tiers of the transcripts" if key == "annotations" else key
            yield f"{name}: {change if key in now else 'it is no longer given'}"
    for name in new.config.further_sets:
        if name in old.indexes and old.indexes[name].digests != new.indexes[name].digests:
            yield f"the set {name} has changed"
    ignored = {*Config.keys(Stage.NONE), *Config.keys(counts_by="content"), *PATH_SETTINGS}
    was, now = (plan.config.model_dump(mode="json", exclude=ignored) for plan in (old, new))
    yield from _describe_differences(was, now)


def _describe_differences(was: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    for path, first, second in differences(was, now):
        shown = ("not set" if one is None else one for one in (first, second))
        yield "{} was {}, and is {}".format(path, *shown)


def _corpus_changes(before: Sequence[Utterance], after: Sequence[Utterance]) -> dict[str, set[str]]:
    def sound(utterance: Utterance) -> object:
        source = utterance.source
        return replace(source, path="") if isinstance(source, AudioSpan) else None

    old, new = ({one.id: one for one in utterances} for utterances in (before, after))
    both = old.keys() & new.keys()
    return {
        "recordings were added": new.keys() - both,
        "recordings were removed": old.keys() - both,
        "recordings were replaced": {id for id in both if sound(old[id]) != sound(new[id])},
        "transcripts have changed": {id for id in both if old[id].text != new[id].text},
        "speakers have changed": {id for id in both if old[id].speaker != new[id].speaker},
    }
