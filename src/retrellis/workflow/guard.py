"""Making sure, before any job starts, that a run costs the user no file. This only reads."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from retrellis.corpus.file_cache import FileCache
from retrellis.errors import RetrellisError
from retrellis.export.adoption import unrecorded_names, vouched_digests
from retrellis.export.names import (
    AGREEMENT,
    CONFIG,
    EXPORTED,
    FINDINGS,
    MODEL,
    RECOGNISED,
    REPORT,
    SUMMARY,
    Writer,
    set_files,
)
from retrellis.export.publish import export_names
from retrellis.file_names import Spellings, refuse_shared_files
from retrellis.files import digest_file
from retrellis.ownership import (
    InputFiles,
    Ledger,
    Obstacle,
    current_path,
    obstacles_to_results,
    refuse_obstacles,
)
from retrellis.settings import validate
from retrellis.training.settings import Iteration
from retrellis.workflow.config import Config
from retrellis.workflow.kept_model import KeptModel
from retrellis.workflow.layout import Layout, collisions
from retrellis.workflow.location import workflow_folder
from retrellis.workflow.plan import Plan, make_plan
from retrellis.workflow.provenance import read_stored_config
from retrellis.workflow.stamps import iteration_keys, stored_keys
from retrellis.workflow.status import fixed_changes

_ADVICE = "Nothing was run. Move them away, or give the run another exp or basedir."
_OUR_LOG_LINE = re.compile(rb"^(Started \d{4}-\d\d-\d\d |Checked the inputs: )", re.MULTILINE)
_LOG_BYTES_READ = 2**20


def make_guarded_plan(config: Config, cache: FileCache, config_files: Iterable[str | Path]) -> Plan:
    """Make the plan, or raise if a file of the user's or of another experiment is in its way."""
    layout = Layout(config)
    _refuse_names_in_use(config)
    if _is_foreign_work(layout):
        refuse_obstacles({layout.work: Obstacle.FOREIGN}, _ADVICE)
    given = (file for file in config_files if not _is_stored_config(Path(file), layout))
    plan = make_plan(config, cache, given)
    if plan.kept:
        _refuse_new_training(plan, plan.kept)
        if _would_be_taken(plan, plan.kept):
            plan.kept = None
    refuse_shared_files(layout.results, _recording_names(plan))
    inputs = plan.input_files()
    needed = [name for name in _needed_names(plan) if name not in unrecorded_names(layout.results)]
    obstacles = obstacles_to_results(layout.results, needed, Writer.TABLES, inputs)
    if not plan.kept:
        for iteration in config.minor_iterations() + config.major_iterations():
            obstacles.update(iteration_obstacles(layout.files(iteration), inputs))
    if config.log == Config().log and _is_foreign_log(layout.log):
        obstacles[layout.log] = Obstacle.FOREIGN
    refuse_obstacles(obstacles, _ADVICE)
    return plan


def _recording_names(plan: Plan) -> list[str]:
    utterances = (utterance for block in plan.corpus.blocks.values() for utterance in block)
    return [one.place.recording if one.place else one.id for one in utterances]


def _is_stored_config(file: Path, layout: Layout) -> bool:
    """Tell whether a config is the experiment's own, as we wrote it, and so ours to update."""
    if file.resolve() != (layout.results / CONFIG).resolve():
        return False
    return Ledger(layout.results).obstacle(CONFIG, Writer.CONFIG, InputFiles()) is None


def _refuse_new_training(plan: Plan, kept: KeptModel) -> None:
    """Raise if a setting has changed that only training can follow."""
    if changes := [f"  {change}" for change in fixed_changes(plan, kept)]:
        heading = (
            f"keep_model: {kept.path} was trained with other settings, which it cannot change:"
        )
        advice = (
            "Nothing was run. Put them back, or train: without keep_model, or under another exp."
        )
        raise RetrellisError("\n".join([heading, *changes, advice]))


def _would_be_taken(plan: Plan, kept: KeptModel) -> bool:
    """Tell whether an ordinary run would train nothing, and end with this very model."""
    key, store = iteration_keys(plan)[plan.config.last_iteration], plan.layout.iteration_store
    if kept.record.key != key or not all(map(store.has, stored_keys(plan))):
        return False
    return store.model_digest(key) == kept.digest


def _needed_names(plan: Plan) -> list[str]:
    """Name the files that a run must write in its results folder, but for each recording's."""
    config = plan.config
    needed = [*EXPORTED, FINDINGS, CONFIG, REPORT, *export_names(config)]
    if config.recognises:
        needed.append(RECOGNISED)
    if config.reference:
        needed.append(AGREEMENT)
    if config.infer:
        needed += [
            file for name in plan.scored_sets for file in set_files(name, config.infer.format)
        ]
    return needed


def iteration_obstacles(
    files: Mapping[str, Path], inputs: InputFiles
) -> Iterator[tuple[Path, Obstacle]]:
    """Find which of an iteration's files are not ours to replace or remove.

    Before there were ledgers in these folders, only the iteration's summary vouched for them.
    """
    for name, path in files.items():
        ledger = Ledger(path.parent)
        obstacle = ledger.claim_against(path.name, Writer.ITERATIONS, inputs)
        if obstacle is None and path.exists() and ledger.may_have_changed(path.name):
            obstacle = ledger.obstacle(path.name, Writer.ITERATIONS, inputs)
        is_unrecorded = obstacle is Obstacle.FOREIGN and path.is_file()
        if is_unrecorded and (digest := vouched_digests(files[SUMMARY]).get(name)):
            obstacle = None if digest_file(path) == digest else Obstacle.EDITED
        if obstacle:
            yield path, obstacle


def other_configs(layout: Layout) -> Iterator[Config]:
    """Read the configs of the other experiments in the same basedir."""
    for path in sorted(layout.work.parent.glob(f"*/{layout.plan.name}")):
        if path.parent.name == layout.work.name:  # on Windows, paths would compare without case
            continue
        with suppress(ValueError, KeyError, OSError):  # a plan that cannot be read names no files
            yield Config.model_validate(json.loads(path.read_bytes())["config"])


def _refuse_names_in_use(config: Config) -> None:
    """Raise if another experiment in the basedir uses one of our file names, but for the log."""

    def claims(owner: Config) -> dict[str, PurePosixPath]:
        named = owner.named_files().items()
        return {f"{name} of {owner.exp!r}": path for name, path in named if name != "the log"}

    experiments = Spellings(config.basedir, [config.exp])
    for other in other_configs(Layout(config)):
        if experiments.others(other.exp):
            raise RetrellisError(
                f"In {config.basedir}, the experiments {other.exp!r} and {config.exp!r} would be "
                "one folder, since this file system ignores case; choose another exp"
            )
        for problem in collisions(claims(other) | claims(config)):
            advice = "choose another exp or basedir, or put {exp} in mname and miname"
            raise RetrellisError(f"In {config.basedir}, {problem}; {advice}")


def _is_foreign_work(layout: Layout) -> bool:
    """Tell whether the work folder is the user's, in which case a run must not clear it."""
    if layout.stamps.is_dir() or layout.listing.exists():
        return False
    return any(
        path not in (layout.file_cache, layout.feature_marks) for path in layout.work.glob("[!.]*")
    )


def _is_foreign_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(_LOG_BYTES_READ)
    return bool(start) and not _OUR_LOG_LINE.search(start)


def demo_settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Give the demo's settings, unless it would replace the results of another corpus."""
    folder = workflow_folder()
    settings: dict[str, Any] = yaml.safe_load((folder / "config/config.yaml").read_bytes())
    settings |= {key: str(folder / settings[key]) for key in ("corpus", "lexicon")}
    settings |= overrides
    layout, corpora = Layout(validate(Config, settings)), []
    with suppress(FileNotFoundError):
        corpora.append(json.loads(layout.plan.read_bytes())["config"]["corpus"])
    with suppress(FileNotFoundError):
        corpora.append(read_stored_config(current_path(layout.results, CONFIG)).get("corpus"))
    models = (layout.results / MODEL, layout.file(Iteration(1, 1), MODEL))
    is_unknown = not corpora and any(path.exists() for path in models)
    if is_unknown or not all(
        _is_demo(Path(path or ""), Path(settings["corpus"])) for path in corpora
    ):
        raise RetrellisError(
            f"With no config, the demo runs, but {layout.results} holds another "
            "experiment. Give that one's config, or run the demo in another folder."
        )
    return settings


def _is_demo(corpus: Path, demo: Path) -> bool:
    """Tell whether a corpus is the demo's, perhaps that of an install which is gone."""
    if corpus.parts[-2:] != demo.parts[-2:]:
        return False
    names = [{path.name for path in folder.rglob("*.flac")} for folder in (corpus, demo)]
    return not corpus.exists() or names[0] == names[1]
