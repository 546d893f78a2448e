"""What the Snakefile sees: the plan, each job's command and files, and a run's start and end.

Reading the Snakefile writes nothing.
"""

import itertools
import json
import logging
import os
import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from retrellis.corpus.file_cache import FileCache
from retrellis.decode.settings import CORPUS_SET
from retrellis.errors import RetrellisError, explain
from retrellis.export.adoption import adopt_results
from retrellis.export.names import FAILED, REPORT, Writer
from retrellis.export.receipts import lacks_files, read_receipts
from retrellis.export.summary import mark_stopped
from retrellis.file_names import ON_WINDOWS
from retrellis.files import digest_value, write_text
from retrellis.ownership import Publisher
from retrellis.process import ONE_THREAD_EACH
from retrellis.settings import parse, validate
from retrellis.training.settings import Iteration
from retrellis.workflow import windows_shell
from retrellis.workflow.cleanup import note_used, sweep_leftovers
from retrellis.workflow.config import Config
from retrellis.workflow.events import RelayHandler, RunHandler, exit_on_error, report_failure
from retrellis.workflow.fork_server import CLIENT, announce_server
from retrellis.workflow.guard import demo_settings, make_guarded_plan
from retrellis.workflow.job import HEALTH_NOTE, append_to_log, describe_failures, report
from retrellis.workflow.layout import Layout
from retrellis.workflow.location import workflow_folder
from retrellis.workflow.lock import follow_launcher, follow_run, hold_lock
from retrellis.workflow.plan import Plan, open_file_cache
from retrellis.workflow.provenance import provenance_notes
from retrellis.workflow.resources import Resources
from retrellis.workflow.sharing import iterations_to_take, scorers_to_run, take_iteration
from retrellis.workflow.stamps import make_stamps
from retrellis.workflow.submission import EXECUTABLE, arrange_jobs, quote_executable

PLAN_FOLDER = "RETRELLIS_PLAN"  # in the environment: where the launcher has saved the plan
CONFIG_FILE = "RETRELLIS_CONFIG"  # in the environment: the file that the launcher was given
_USER_INPUTS = {"corpus", "features", "lexicon", "labels", "model"}  # with any, it is not the demo
_DEMO = {"corpus": "demo/corpus", "lexicon": "demo/lexicon.txt"}  # as config/config.yaml has them
_ONLY_FOR_SNAKEMAKE = ("stamps", "features", "user_files", "after")  # inputs that no script opens


def _names_absent_demo(settings: Mapping[str, Any]) -> bool:
    """Tell whether these are the shipped settings, deployed to a folder that lacks the demo."""
    return _DEMO.items() <= settings.items() and not Path(_DEMO["corpus"]).exists()


class Experiment:
    def __init__(
        self, settings: Mapping[str, Any], workflow: Any, logger: logging.Logger, prefix: Path
    ) -> None:
        """Plan a run. `prefix` is the module's, if another workflow uses this one as a module."""
        self._workflow = workflow
        self._cache: FileCache | None = None
        is_module = Path(workflow.main_snakefile).resolve() != workflow_folder() / "Snakefile"
        keys = {Config.aliases().get(key, key) for key in settings}
        with exit_on_error():
            if not keys & _USER_INPUTS and (is_module or not workflow.configfiles):
                settings = demo_settings(settings)
            elif _names_absent_demo(settings):
                settings = demo_settings({k: v for k, v in settings.items() if k not in _DEMO})
            if prefix != Path():  # Snakemake leaves absolute paths alone
                basedir = prefix / settings.get("basedir", Config().basedir)
                settings = {**settings, "basedir": basedir.absolute()}
            self.plan = self._obtain_plan(settings)
        self.config, self.layout = self.plan.config, self.plan.layout
        self._deployments = workflow.deployment_settings.deployment_method
        self._uses_conda = any(method.name == "CONDA" for method in self._deployments)
        self.stamps = make_stamps(self.plan, uses_conda=self._uses_conda)
        self.resources = Resources(
            self.plan,
            submits_jobs=lambda: workflow.remote_exec or workflow.non_local_exec,
            defaults=workflow.resource_settings.default_resources or {},
        )
        self._settings = self.config.model_dump(mode="json", include=self.config.model_fields_set)
        logger.addHandler(RunHandler(self._start, self._end))
        if not is_module:
            logger.addHandler(RelayHandler())

    def _obtain_plan(self, settings: Mapping[str, Any]) -> Plan:
        if self._workflow.remote_exec:  # a submitted job reads the Snakefile again
            layout = Layout(config := parse(Config, settings))
            follow_run(layout.lock)  # or this Snakemake would delete the outputs of a later run
            quote_executable()
            return Plan.load(layout.plan, layout.listing, config)
        follow_launcher()
        layout = Layout(config := validate(Config, settings))
        if folder := os.environ.pop(PLAN_FOLDER, None):
            return Plan.load(
                Path(folder, layout.plan.name), Path(folder, layout.listing.name), config
            )
        self._cache = open_file_cache(layout)
        files = [*self._workflow.configfiles, *filter(None, [os.environ.get(CONFIG_FILE)])]
        return make_guarded_plan(config, self._cache, files)

    @property
    def command(self) -> str:
        """Give the rules' shell command. `script:` cannot start a Python whose path has a space."""
        if ON_WINDOWS:
            return windows_shell.JOB_COMMAND
        python, variables = EXECUTABLE, dict(ONE_THREAD_EACH)
        if self._uses_conda:
            python, variables["PYTHONPATH"] = "python", str(self.layout.library)
        words = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        words.append(shlex.join([python, "-P"]))
        words.append(f'${{{CLIENT}:+-S "${CLIENT}"}}')
        words.append(shlex.quote(str(workflow_folder() / "scripts")))
        start = " ".join(words).replace("{", "{{").replace("}", "}}")
        return f"printf %s {{params.job:q}} | {start}/{{params.script}} {{log:q}} 2> {{log:q}}"

    @property
    def stamp_command(self) -> str:
        """Give the shell command that puts a new stamp in the place of its stage's old one."""
        if ON_WINDOWS:
            return windows_shell.STAMP_COMMAND
        return 'rm -f "$(dirname -- {output:q})"/* && touch -- {output:q} 2> {log:q}'

    def describe_job(self, wildcards: Any, input: Any, output: Any, threads: int) -> str:
        """Tell a script, as JSON, the settings and the files that its rule declares."""

        def named(files: Any) -> dict[str, list[str]]:
            return {
                name: [str(paths)] if isinstance(paths, str) else list(map(str, paths))
                for name, paths in files.items()
                if name not in _ONLY_FOR_SNAKEMAKE
            }

        description = {
            "settings": self._settings,
            "input": named(input),
            "output": named(output),
            "wildcards": dict(wildcards.items()),
            "blocks": self.resources.blocks(wildcards),
            "threads": threads,
        }
        return windows_shell.JobDescription(json.dumps(description))

    def feature_files(self, name: str, blocks: Collection[str] | None = None) -> list[Path]:
        """List the files that stand for a set's features, or for those of some blocks.

        Experiments share the store, so Snakemake must never delete a block: no rule has one as its
        output. The job that fills in a group of blocks leaves a mark, which stands for them.
        """
        if (archive := self.plan.indexes[name].archive) is not None:
            return [archive.absolute()]
        files = self._block_files[name]
        return list(dict.fromkeys(files[block] for block in blocks or files))

    @cached_property
    def _block_files(self) -> dict[str, dict[str, Path]]:
        return {
            name: {block: file for item in groups.items() for block, file in self._files_of(*item)}
            for name, groups in self.plan.feature_groups.items()
        }

    def _files_of(self, group: str, blocks: list[str]) -> list[tuple[str, Path]]:
        """Pair a group's blocks with files that stay the same from one run to the next."""
        store, marks = self.layout.store, self.layout.feature_marks
        number = next(n for n in itertools.count() if not (marks / f"{group}-{n}").exists())
        if all(map(store.has, blocks)):  # or else a new mark, since features may have been deleted
            if number == 0:  # another experiment has computed them
                return [(block, store.files(block)[-1]) for block in blocks]
            number -= 1
        return [(block, marks / f"{group}-{number}") for block in blocks]

    def user_files(self, *keys: str) -> list[Path]:
        """List the files that these settings name, or that all do. Their digests decide reruns.

        Snakemake would take braces for wildcards. It would also try to make a file of a longer
        schedule again, fail to plan that, and silently keep all that depends on it.
        """
        files = (
            path.absolute()
            for place, path in self.config.input_files()  # such as "infer, sets, dev, corpus"
            if not keys or place.rpartition(", ")[2] in keys
        )
        return [
            path
            for path in files
            if not re.search("[{}]", str(path)) and not self.layout.looks_like_iteration_file(path)
        ]

    def republish_stamps(self, *writers: str) -> list[Path]:
        """Name a new stamp for each writer whose files were deleted, to bring them back."""
        stamps = self._republish.items()
        return [stamp for writer, stamp in stamps if not writers or writer in writers]

    @cached_property
    def _republish(self) -> dict[str, Path]:
        if self._workflow.remote_exec:
            return {}
        stamps = {}
        for path in self.layout.receipts.glob("*.json"):
            if lacks_files(read_receipts([path]), self.layout.results):
                digest = digest_value(path.stat().st_mtime_ns)
                stamps[f"run/{path.stem}"] = self.layout.stamps / f"republish-{path.stem}" / digest
        return stamps

    @cached_property
    def taken_iterations(self) -> dict[Iteration, Path]:
        """The iterations that come from the store, each with its mark."""
        if self._workflow.remote_exec:
            return {}
        return iterations_to_take(self.plan, self.stamps, self.feature_files(CORPUS_SET))

    def take_iteration(self, iteration: Iteration, output: Any) -> None:
        files = {name: Path(path) for name, path in output.items() if name != "mark"}
        try:
            take_iteration(self.plan, iteration, files)
        except (RetrellisError, OSError) as cause:
            write_text(self.layout.failures / "take_iteration.log", explain(cause))
            raise

    def save_plan(self, path: str, listing: str) -> None:
        """Save the plan for the jobs."""
        if self._cache is not None:
            self._cache.save()
        note_used(self.plan)
        if self._uses_conda:  # the environment has all that jobs need but this package
            link = self.layout.library / "retrellis"
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(Path(__file__).resolve().parents[1])
        # Last: if a killed job has left all its outputs, Snakemake redoes that job alone, and
        # passes over those that take them as `ancient`.
        self.plan.save(Path(path), Path(listing))

    def _start(self) -> None:
        """Take the lock, and clear away what a killed run left, once jobs are about to run."""
        if self._workflow.dryrun:
            return
        layout = self.layout
        with exit_on_error():
            layout.stamps.mkdir(parents=True, exist_ok=True)
            hold_lock(layout.lock, layout.results)
            notes = [*provenance_notes(self.plan), *arrange_jobs(self.config, self._workflow)]
            if self._workflow.non_local_exec or self._deployments:
                os.environ.pop(CLIENT, None)
            else:
                announce_server(scorers_to_run(self.plan))
            sweep_leftovers(self.plan)
            append_to_log(layout, f"Started {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}")
            for note in notes:
                report(layout, note)

    def _end(self) -> None:
        """Say why any job failed, and mark the results if the run has left them unfinished."""
        if self._workflow.dryrun:
            return
        layout, causes = self.layout, describe_failures(self.layout)
        with suppress(OSError):  # the disk may be full
            if self._is_unfinished():
                layout.receipt(Writer.TABLES).unlink(missing_ok=True)  # so the next run lifts it
                adopt_results(layout.results)
                with Publisher(layout.results, Writer.TABLES, self.plan.input_files()) as publisher:
                    publisher.withdraw(REPORT)
                    mark_stopped(publisher, causes or None)
                if causes:
                    causes += f"\nThe files in {layout.results} are marked as failed; see {FAILED}."
            if causes:
                append_to_log(layout, causes)
        if causes:
            report_failure(causes)

    def _is_unfinished(self) -> bool:
        """Tell whether a whole run with these settings has begun, but has written no results."""
        stamp, receipt = self.stamps["config"], self.layout.receipt(Writer.CONFIG)
        if not stamp.exists() or (self.layout.failures / HEALTH_NOTE).exists():
            return False
        return not receipt.exists() or receipt.stat().st_mtime_ns < stamp.stat().st_mtime_ns
