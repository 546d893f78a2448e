"""Removing what an experiment no longer uses. Only files of our own names are touched."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from retrellis.experiment.planning.layout import Layout
from retrellis.experiment.planning.lineage import Lineage, read_summary
from retrellis.experiment.planning.plan import Plan
from retrellis.experiment.settings.naming import SUMMARY, Iteration
from retrellis.files import copy_file, sweep_partial_files, write_text


def other_plans(layout: Layout) -> Iterator[Plan]:
    """Those of the other experiments in the same basedir."""
    for path in sorted(set(layout.work.parent.glob("*/plan.json")) - {layout.plan}):
        with suppress(ValueError, OSError):  # a plan that cannot be read names no files
            yield Plan.load(path)


def before_run(plan: Plan) -> None:
    """Clear away what a killed run left, and note the features that this one uses."""
    layout = plan.layout
    iterations = plan.config.minor_iterations() + plan.config.major_iterations()
    folders = {path.parent for one in iterations for path in layout.files(one)}
    folders |= {layout.store, layout.results, *layout.posteriors.glob("*/")}
    sweep_partial_files(
        folders.union(*(one.glob("**/") for one in (layout.work, layout.shared_scratch)))
    )
    write_text(
        layout.used_blocks, "\n".join(sorted(_used_blocks(layout) | plan.computed_blocks.keys()))
    )


def after_run(plan: Plan) -> None:
    layout = plan.layout
    needed = set(plan.computed_blocks).union(
        *(other.computed_blocks for other in other_plans(layout))
    )
    for block in _used_blocks(layout) - needed:
        for path in reversed(
            layout.block_files(block)
        ):  # the index first, which vouches for the rest
            path.unlink(missing_ok=True)
    write_text(layout.used_blocks, "\n".join(sorted(plan.computed_blocks)))
    _remove_outdated_iterations(plan)
    for path in (layout.listing, layout.plan):  # for `status` to compare with
        copy_file(path, layout.finished / path.name)


def _used_blocks(layout: Layout) -> set[str]:
    return set(layout.used_blocks.read_text().split()) if layout.used_blocks.exists() else set()


def _remove_outdated_iterations(plan: Plan) -> None:
    """Those of a longer schedule stay for as long as their inputs are the experiment's."""
    layout, config = plan.layout, plan.config

    def exists(iteration: Iteration) -> bool:
        return layout.file(iteration, SUMMARY).exists()

    def inputs(path: Path) -> Lineage:
        steps = [step for step in read_summary(path)["lineage"] if step["step"] == "inputs"]
        return [step | {"settings": None} for step in steps]

    current, scheduled = (
        inputs(layout.results / SUMMARY),
        {*config.minor_iterations(), *config.major_iterations()},
    )
    plans = [plan, *other_plans(layout)]
    wanted = {path.resolve() for one in plans for _, path in one.config.input_files()}
    wanted |= {
        (config.basedir / path).resolve()
        for one in plans[1:]
        for path in one.config.named_files().values()
    }
    for major in takewhile(
        lambda major: exists(Iteration(major)) or exists(Iteration(major, 1)), count(1)
    ):
        minors = takewhile(exists, (Iteration(major, minor) for minor in count(1)))
        for iteration in [*minors, *filter(exists, [Iteration(major)])]:
            is_used = iteration in scheduled or wanted & {
                one.resolve() for one in layout.files(iteration)
            }
            if not is_used and inputs(layout.file(iteration, SUMMARY)) != current:
                for path in layout.files(iteration):
                    path.unlink(missing_ok=True)
                    with suppress(OSError):  # unless it is empty now
                        path.parent.rmdir()
