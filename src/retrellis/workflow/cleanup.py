"""Removing what an experiment no longer uses."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from retrellis.align.labelling import read_summary
from retrellis.errors import RetrellisError
from retrellis.export.names import MODEL, POSTERIORS, SUMMARY, Writer
from retrellis.files import read_tokens, sweep_partial_files, write_text
from retrellis.ownership import InputFiles, Ledger
from retrellis.training.settings import START_ITERATION, Iteration
from retrellis.workflow.config import Config
from retrellis.workflow.guard import iteration_obstacles, other_configs
from retrellis.workflow.layout import Layout
from retrellis.workflow.plan import Plan
from retrellis.workflow.stamps import stored_keys

_MOST_MAJORS = 99
_LONGEST_GAP = 10  # minor iterations that may be missing, where others were kept after them


def sweep_leftovers(plan: Plan) -> None:
    """Clear away the partial files of a killed run, and the notes of a failed one."""
    layout = plan.layout
    folders = {path.parent for path in layout.iteration_files()}
    folders |= {layout.store.folder, layout.iteration_store.folder}
    folders |= {layout.results, *layout.results.glob(f"{POSTERIORS}/*/")}
    sweep_partial_files(folders | {*layout.work.glob("**/"), *layout.shared_scratch.glob("**/")})
    for note in layout.failures.glob("*.log"):
        note.unlink()


def note_used(plan: Plan) -> None:
    """Add this plan's features and iterations to the experiment's, which others must keep."""
    layout = plan.layout
    used = {layout.used_blocks: plan.computed_blocks}
    if not plan.kept:
        used[layout.used_iterations] = stored_keys(plan)
    for record, names in used.items():
        write_text(record, "\n".join(sorted(read_tokens(record) | names)))


def remove_unused(plan: Plan) -> list[str]:
    """Remove the features and iterations that a run has outdated, and return what to report."""
    layout = plan.layout
    # A block's index goes first, since it vouches for the other files.
    _release(layout.used_blocks, plan.computed_blocks, lambda name: layout.store.files(name)[::-1])
    if plan.kept:
        return []
    keys, store = stored_keys(plan), layout.iteration_store
    _release(layout.used_iterations, keys, lambda key: [store.path(key)])
    for mark in layout.taken_marks.glob("*"):
        if mark.name not in keys:
            mark.unlink()
    for folder in layout.wholes.glob("*"):
        if not plan.share_frames or folder != layout.whole(plan.config.last_iteration):
            shutil.rmtree(folder)
    return _remove_outdated_iterations(plan.config, layout)


def _release(record: Path, used: set[str], files_of: Callable[[str], list[Path]]) -> None:
    """Remove from a store what the experiment no longer uses, unless another does."""
    unused = read_tokens(record) - used
    for other in set(record.parents[1].glob(f"*/{record.name}")) - {record}:
        unused -= read_tokens(other)
    for name in unused:
        for path in files_of(name):
            path.unlink(missing_ok=True)
    write_text(record, "\n".join(sorted(used)))


def _remove_outdated_iterations(config: Config, layout: Layout) -> list[str]:
    """Remove the iterations of a longer schedule that no longer descend from the present ones."""
    minors, others = [START_ITERATION, *config.minor_iterations()], list(other_configs(layout))
    wanted = [
        path for owner in (config, *others) for _, path in owner.input_files() if path.is_file()
    ]
    wanted += [config.basedir / path for other in others for path in other.named_files().values()]
    inputs, removed, lines = InputFiles(wanted), [], []
    for iteration in _present_iterations(layout):
        if iteration in minors or iteration in config.major_iterations():
            continue
        parent = [minor for minor in minors if minor.major <= iteration.major][-1]
        if _descends(layout.file(iteration, SUMMARY), layout.file(parent, SUMMARY)):
            continue
        if obstacles := list(iteration_obstacles(layout.files(iteration), inputs)):
            path, obstacle = obstacles[0]
            lines.append(
                f"Iteration {iteration} is out of date, but stays: {path} {obstacle.value}"
            )
            continue
        for path in layout.files(iteration).values():
            path.unlink(missing_ok=True)
            Ledger(path.parent).settle(Writer.ITERATIONS, {}, [path.name])
            with suppress(OSError):  # the folder is not empty yet
                path.parent.rmdir()
        removed.append(str(iteration))
    if removed:
        lines.append(f"Removed iterations whose parent was replaced: {', '.join(removed)}")
    return lines


def _present_iterations(layout: Layout) -> Iterator[Iteration]:
    for major in range(1, _MOST_MAJORS + 1):
        minor = last_found = 0
        while minor <= last_found + _LONGEST_GAP:
            iteration = Iteration(major, minor or None)
            if any(layout.file(iteration, name).exists() for name in (MODEL, SUMMARY)):
                last_found = minor
                yield iteration
            minor += 1


def _descends(summary: Path, ancestor: Path) -> bool:
    with suppress(OSError, RetrellisError, KeyError):
        lineage, start = (read_summary(path)["lineage"] for path in (summary, ancestor))
        return bool(lineage[: len(start)] == start)
    return False
