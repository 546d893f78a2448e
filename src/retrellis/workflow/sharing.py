"""Choosing the iterations that a run takes from the store, in place of computing them."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path

from retrellis.align.labelling import read_summary
from retrellis.export.names import SUMMARY, Writer
from retrellis.export.summary import describe_iteration
from retrellis.models.registry import MODEL_TYPES
from retrellis.ownership import recording
from retrellis.training.settings import START_ITERATION, Iteration
from retrellis.workflow.job import report
from retrellis.workflow.plan import Plan
from retrellis.workflow.stamps import iteration_keys, make_stamps


def iterations_to_take(
    plan: Plan, stamps: Mapping[str, Path], features: Iterable[Path]
) -> dict[Iteration, Path]:
    """Find the iterations to take, each with the file that marks it as taken.

    One that is up to date stays with the rule that made it. A change of rule would run it again
    wherever Snakemake has its default triggers.
    """
    config, layout, taken = plan.config, plan.layout, {}
    # Snakemake would train again after making any of these, though their ages count for nothing.
    inputs = [layout.plan, layout.listing, layout.dataset, layout.findings, *features]
    if config.labels:
        inputs.append(layout.given_labels)
    if config.corrections:
        inputs.append(layout.corrections)
    is_current = all(path.exists() for path in inputs)
    keys = iteration_keys(plan).items()
    for iteration, key in takewhile(lambda pair: layout.iteration_store.has(pair[1]), keys):
        mark = layout.taken_marks / key
        stamp = stamps[f"minor{iteration.major}" if iteration.major else "start"]
        files = [*layout.files(iteration).values(), layout.fmllr(iteration)]
        is_current = is_current and _are_newer(files, stamp)
        if mark.exists() or not is_current:
            taken[iteration] = mark
    return taken


def scorers_to_run(plan: Plan) -> list[str]:
    """Name the modules of the schedule's models that a run is likely to train or align with."""
    schedule = plan.config.schedule
    if plan.kept:
        steps = [] if make_stamps(plan)["export"].exists() else list(schedule[-1:])
    else:
        keys, store = iteration_keys(plan), plan.layout.iteration_store
        majors = {iteration.major for iteration, key in keys.items() if not store.has(key)}
        steps = [step for major, step in enumerate(schedule, 1) if major in majors]
    return [MODEL_TYPES[member.model].module for step in steps for member in step.members()]


def _are_newer(files: list[Path], stamp: Path) -> bool:
    try:
        return min(path.stat().st_mtime_ns for path in files) >= stamp.stat().st_mtime_ns
    except FileNotFoundError:
        return False


def take_iteration(plan: Plan, iteration: Iteration, files: Mapping[str, Path]) -> None:
    """Copy an iteration's files from the store, and say what its figures were."""
    layout = plan.layout
    recorded = [] if iteration == START_ITERATION else layout.files(iteration).values()
    with recording(recorded, Writer.ITERATIONS):
        layout.iteration_store.take(iteration_keys(plan)[iteration], files)
    summary = read_summary(layout.file(iteration, SUMMARY))
    report(layout, f"{describe_iteration(summary)} (from an earlier run)")
