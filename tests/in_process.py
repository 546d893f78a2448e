"""Run the real Snakefile in this process, which saves each job its interpreter's start.

Snakemake chooses and orders the jobs, so a repeated run does only what is outdated.
"""

import io
import json
import logging
import os
import runpy
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from unittest import mock

import snakemake.api
import snakemake.executors.local
import snakemake.workflow
from snakemake.logging import logger
from snakemake.scheduling import greedy
from snakemake.settings import types
from snakemake_interface_common.exceptions import WorkflowError
from support import ROOT

from retrellis.cli import launch
from retrellis.cli.main import cli
from retrellis.errors import RetrellisError, explain
from retrellis.files import write_text
from retrellis.workflow import events, experiment
from retrellis.workflow.job import HEALTH_NOTE, HealthError, Job, execute

_parse, _parsed = snakemake.workflow.parse, {}
_run_wrapper = snakemake.executors.local.run_wrapper


class Run:
    """One call of Snakemake. `rules` and `jobs` name each script that ran, by rule and by log."""

    def __init__(self, target, settings, snakefile=ROOT / "Snakefile", *, is_dry=False):
        self.rules, self.jobs, self.events, self._errors = [], [], [], []
        self._snakefile, self._executor = snakefile, "dryrun" if is_dry else "local"
        self._target, self._settings = target, json.loads(json.dumps(settings, default=str))

    def __call__(self):
        def start(started):
            self.plan, self.results = started.plan, started.layout.results

        def send(event, **fields):
            self.events.append({"event": event, **fields})

        with (
            mock.patch.object(events, "_send", send),
            mock.patch.object(snakemake.workflow, "parse", _parse_once),
            mock.patch.object(snakemake.executors.local, "run_wrapper", self.run_job),
            mock.patch.object(experiment, "exit_on_error", self._keep_error),
            mock.patch.object(experiment, "hold_lock"),  # it would last as long as the process
            mock.patch.object(experiment, "announce_server"),
            mock.patch.object(experiment, "Experiment", _reporting_to(start)),
        ):
            try:
                self._call_snakemake()
            except Exception:
                if not self._errors:
                    raise
        if self._errors:
            raise self._errors[0]
        return self

    def dataset(self):
        """Open the checked dataset, as a job does."""
        layout = self.plan.layout
        files = {"plan": layout.plan, "listing": layout.listing, "dataset": layout.dataset}
        if layout.given_labels.exists():
            files["given_labels"] = layout.given_labels
        description = {"settings": self._settings, "output": {}, "wildcards": {}}
        inputs = {name: [path] for name, path in files.items()}
        return Job(description | {"input": inputs, "blocks": [], "threads": 1}).dataset()

    def _call_snakemake(self):
        output = types.OutputSettings(enable_file_logging=False)
        with snakemake.api.SnakemakeApi(output) as snakemake_api:
            logger.handlers[0].setLevel(logging.ERROR)  # the one that prints
            workflow = snakemake_api.workflow(
                types.ResourceSettings(cores=1),
                types.ConfigSettings(config=self._settings),
                snakefile=self._snakefile,
            )
            dag = types.DAGSettings(
                targets={self._target},
                rerun_triggers={types.RerunTrigger.MTIME},
                force_incomplete=True,
            )
            workflow.dag(dag).execute_workflow(
                executor=self._executor,
                execution_settings=types.ExecutionSettings(lock=False, use_threads=True),
                scheduling_settings=types.SchedulingSettings(scheduler="greedy"),
                scheduler_settings=greedy.SchedulerSettings(),
            )

    @contextmanager
    def _keep_error(self, kind=RetrellisError):
        try:
            yield
        except kind as cause:
            self._errors.append(cause)
            raise WorkflowError("failed") from None

    def run_job(self, rule, input, output, params, *rest):
        if "job" not in params.keys():  # noqa: SIM118
            _run_wrapper(rule, input, output, params, *rest)
            return
        self.rules.append(rule.name)
        _, _, _, [log], benchmark, *_ = rest
        self.jobs.append(Path(log).stem)
        if benchmark:
            Path(benchmark).touch()
        script = _load_script(params.script)
        job = Job(json.loads(params.job))
        with self._keep_error(Exception):
            try:
                execute(script, job)
            except HealthError as cause:  # as `run_job` does, or the run would seem unfinished
                write_text(job.layout.failures / HEALTH_NOTE, str(cause))
                raise


def _reporting_to(callback):
    class Reporting(experiment.Experiment):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            callback(self)

    return Reporting


def _parse_once(path, workflow, linemap, *arguments, **options):
    """Keep the translation of each Snakefile to Python, which is most of Snakemake's start."""
    key = path.get_path_or_uri(secret_free=True)
    if key not in _parsed:
        _parsed[key] = _parse(path, workflow, linemap, *arguments, **options), dict(linemap)
    linemap.update(_parsed[key][1])
    return _parsed[key][0]


@cache
def _load_script(name):
    return runpy.run_path(str(ROOT / "scripts" / name))["main"]


def retrellis(*arguments, cwd=".", succeeds=True):
    """Run a command with its jobs in this process, and return all that it printed."""
    printed, has_succeeded = io.StringIO(), True

    def follow(launched, _, words, console):
        start = printed.tell()
        with (
            redirect_stdout(io.StringIO() if "--dry-run" in words else printed),
            mock.patch.dict(os.environ, {experiment.CONFIG_FILE: str(launched.config_file or "")}),
        ):
            run = Run(words[0], launched.settings, is_dry="--dry-run" in words)()
        outcome = launch._show_progress(run.events, (), console)
        outcome.has_reported = printed.tell() > start
        return outcome

    with (
        chdir(cwd),
        redirect_stdout(printed),
        redirect_stderr(printed),
        mock.patch.object(launch.Launch, "_follow", follow),
    ):
        try:
            cli(list(map(str, arguments)), standalone_mode=False)
        except RetrellisError as cause:
            print(explain(cause))
            has_succeeded = False
        except SystemExit as ending:
            has_succeeded = not ending.code
    assert has_succeeded == succeeds, printed.getvalue()
    return printed.getvalue()


def prepare(target, settings):
    return Run(target, settings)


def check(**settings):
    """Run the checks, and return the `Run`. Errors raise RetrellisError with the findings."""
    return prepare("check", settings)()


def run(**settings):
    """Run everything, and return the results folder. A failed health raises HealthError."""
    return prepare("all", settings)().results


def run_whatever_health(**settings):
    """Like `run`, but also return the results of a run whose health fails."""
    prepared = prepare("all", settings)
    with suppress(HealthError):
        prepared()
    return prepared.results
