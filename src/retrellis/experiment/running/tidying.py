"""Removing what an experiment no longer uses. Only files of our own names are touched."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from retrellis.experiment.planning.layout import Layout
from retrellis.experiment.planning.lineage import Lineage, read_summary
from retrellis.experiment.planning.plan import Plan
from retrellis.experiment.settings.naming import SUMMARY, Iteration
from retrellis.files import copy_file, read_words, sweep_partial_files, write_text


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
    folders |= {*layout.work.glob("**/"), *layout.shared_scratch.glob("**/")}
    sweep_partial_files(folders)
    used = read_words(layout.used_blocks) | plan.computed_blocks.keys()
    write_text(layout.used_blocks, "\n".join(sorted(used)))


def after_run(plan: Plan) -> None:
    layout, others = plan.layout, list(other_plans(plan.layout))
    needed = {block for one in (plan, *others) for block in one.computed_blocks}
    for block in read_words(layout.used_blocks) - needed:
        for path in reversed(layout.block_files(block)):  # first the index, which vouches for all
            path.unlink(missing_ok=True)
    write_text(layout.used_blocks, "\n".join(sorted(plan.computed_blocks)))
    _remove_outdated_iterations(plan, others)
    for path in (layout.listing, layout.plan):  # for `status` to compare with
        copy_file(path, layout.finished / path.name)


def _remove_outdated_iterations(plan: Plan, others: Sequence[Plan]) -> None:
    """Those of a longer schedule stay for as long as their inputs are the experiment's."""
    layout, config = plan.layout, plan.config
    scheduled = {*config.minor_iterations(), *config.major_iterations()}
    current = _inputs(layout.results / SUMMARY)
    wanted = {path.resolve() for one in (plan, *others) for _, path in one.config.input_files()}
    for other in others:
        wanted |= {(config.basedir / one).resolve() for one in other.config.named_files().values()}
    for iteration in _present_iterations(layout) - scheduled:
        files = layout.files(iteration)
        is_wanted = any(path.resolve() in wanted for path in files)
        if not is_wanted and _inputs(layout.file(iteration, SUMMARY)) != current:
            for path in files:
                path.unlink(missing_ok=True)
                with suppress(OSError):  # unless it is empty now
                    path.parent.rmdir()


def _present_iterations(layout: Layout) -> set[Iteration]:
    def exists(iteration: Iteration) -> bool:
        return layout.file(iteration, SUMMARY).exists()

    present = set[Iteration]()
    for major in count(1):
        minors = takewhile(exists, (Iteration(major, minor) for minor in count(1)))
        if not (own := {*minors, *filter(exists, [Iteration(major)])}):
            break
        present |= own
    return present


def _inputs(summary: Path) -> Lineage:
    steps = [step for step in read_summary(summary)["lineage"] if step["step"] == "inputs"]
    return [step | {"settings": None} for step in steps]
