"""What the Snakefile needs: the plan, each job's command, and what happens around a run."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from retrellis.errors import RetrellisError, explain
from retrellis.experiment.planning.drafting import Draft
from retrellis.experiment.planning.layout import Layout
from retrellis.experiment.planning.plan import Plan
from retrellis.experiment.planning.provenance import departures
from retrellis.experiment.planning.stamps import make_stamps
from retrellis.experiment.running import lifetime, submission, tidying
from retrellis.experiment.running.closing import closing_lines, failures
from retrellis.experiment.running.job import append_to_log
from retrellis.experiment.running.resources import Resources
from retrellis.experiment.settings.config import Config
from retrellis.experiment.settings.naming import SUMMARY, collisions
from retrellis.experiment.settings.result_names import REPORT
from retrellis.experiment.settings.validation import ALIASES, parse, validate
from retrellis.files import write_text
from retrellis.process import ONE_THREAD_EACH

ERROR_PREFIX = "retrellis: "
_OWN_INPUTS = {"corpus", "features", "lexicon", "labels", "model"}  # with any, it is not the demo
_PACKAGE = Path(__file__).resolve().parents[1]


def workflow_folder() -> Path:
    """Where the Snakefile is: inside an installed package, or at the top of a checkout."""
    return _PACKAGE / "workflow" if (_PACKAGE / "workflow").is_dir() else _PACKAGE.parents[1]


def demo_settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Refused where the demo would replace the results of another corpus."""
    folder = workflow_folder()
    settings: dict[str, Any] = yaml.safe_load((folder / "config/config.yaml").read_bytes())
    settings |= {key: str(folder / settings[key]) for key in ("corpus", "lexicon")}
    settings |= overrides
    config = validate(settings)
    with suppress(FileNotFoundError):
        earlier = json.loads(Layout(config).plan.read_bytes())["config"]["corpus"]
        if Path(earlier or "").parts[-2:] != Path(settings["corpus"]).parts[-2:]:
            raise RetrellisError(
                f"With no config, the demo runs, but {Layout(config).results} holds another "
                "experiment. Give that one's config, or run the demo in another folder."
            )
    return settings


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Snakemake would show an exception with its traceback."""
    try:
        yield
    except (RetrellisError, OSError) as cause:
        sys.exit(ERROR_PREFIX + explain(cause))


class Experiment:
    def __init__(self, settings: Mapping[str, Any], workflow: Any) -> None:
        """A job on another host parses the Snakefile again; it takes the main process's plan."""
        self._workflow, self._draft = workflow, None
        self._relay: submission.Relay | None = None
        is_module = not workflow.modifier.is_main_snakefile()
        has_own = {ALIASES.get(key, key) for key in settings} & _OWN_INPUTS
        with exit_on_error():
            if not has_own and (is_module or not workflow.config_settings.configfiles):
                settings = demo_settings(settings)
            if prefix := workflow.modifier.path_modifier.prefix:  # it leaves absolute paths alone
                basedir = Path(prefix, settings.get("basedir", Config().basedir))
                settings = {**settings, "basedir": basedir.absolute()}
            if workflow.is_main_process:
                lifetime.follow_launcher()
                self._draft = prepare(validate(settings))
            self.plan = self._draft.plan if self._draft else Plan.load(Layout(parse(settings)).plan)
        self.config, self.layout = self.plan.config, self.plan.layout
        if workflow.remote_exec:  # this Snakemake would delete the outputs of a later run
            lifetime.follow_run(self.layout.lock)
            submission.quote_executable()
        self.stamps = make_stamps(self.plan)
        self.resources = Resources(
            self.plan,
            lambda: not self._draft or workflow.non_local_exec,
            lambda name: workflow.resource_settings._parsed_default_resources.get(name),
        )
        methods = workflow.deployment_settings.deployment_method
        self._uses_conda = any(one.name == "CONDA" for one in methods)
        if is_module and self._draft:
            self._join_handlers()

    def command(self, script: str, *wildcards: str) -> str:
        """A rule's shell command. Snakemake's `script:` cannot start a Python below a space."""
        python = "python" if self._uses_conda else submission.EXECUTABLE
        words = [python, "-P", workflow_folder() / "scripts" / script, self.layout.plan]
        variables = dict(ONE_THREAD_EACH)
        if self._uses_conda:
            variables["PYTHONPATH"] = str(self.layout.library)
        assignments = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        start = " ".join([*assignments, shlex.join(map(str, words))])
        if self._workflow.remote_exec and "SLURM_JOB_ID" in os.environ:
            start += f" >> {shlex.quote(str(submission.reports_file(self.layout)))}"
        start = start.replace("{", "{{").replace("}", "}}")
        values = [f"{name}={{wildcards.{name}:q}}" for name in wildcards]
        return " ".join([start, "{threads} {log:q}", *values, "2> {log:q}"])

    def start(self) -> None:
        """Called once it is certain that jobs will run."""
        assert self._draft is not None
        layout = self.layout
        with exit_on_error():
            layout.stamps.mkdir(parents=True, exist_ok=True)
            lifetime.hold(layout.lock, layout.results)
            self._prepare_jobs()
            tidying.before_run(self.plan)
            self._draft.save()
            shutil.rmtree(layout.failures, ignore_errors=True)
            append_to_log(layout, f"Started {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}")
            for line in departures(self.plan):
                print(line, flush=True)
                append_to_log(layout, line)

    def _prepare_jobs(self) -> None:
        workflow, config = self._workflow, self.config
        if workflow.non_local_exec:
            submission.arrange(config, workflow)
            self._relay = submission.Relay(submission.reports_file(self.layout))
        elif config.hosts:
            print("note: hosts has no effect without --profile ssh", flush=True)
        if self._uses_conda:  # the environment has all that jobs need but this package
            link = self.layout.library / _PACKAGE.name
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(_PACKAGE)

    def succeed(self) -> None:
        """Say how it ended, unless only an earlier target, such as `check`, was asked for."""
        if self._relay:
            self._relay.catch_up()
        layout = self.layout
        made = (layout.published, layout.results / SUMMARY, layout.results / REPORT)
        with exit_on_error(), suppress(FileNotFoundError):
            if all(path.stat().st_mtime >= self.stamps["export"].stat().st_mtime for path in made):
                tidying.after_run(self.plan)
                self._announce(closing_lines(layout))

    def fail(self) -> None:
        if causes := failures(self.layout):
            self._announce(causes)

    def _announce(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)
        with suppress(OSError):  # the disk may be full
            append_to_log(self.layout, text)

    def _join_handlers(self) -> None:
        """Snakemake calls only the main Snakefile's, which may yet be set; so add ours last."""
        workflow, execute = self._workflow, self._workflow.execute

        def both(ours: Callable[[], None], theirs: Callable[[str], None], log: str) -> None:
            ours()
            theirs(log)

        def joined(*arguments: Any, **options: Any) -> Any:
            for name, ours in (
                ("_onstart", self.start),
                ("_onsuccess", self.succeed),
                ("_onerror", self.fail),
            ):
                setattr(workflow, name, partial(both, ours, getattr(workflow, name)))
            return execute(*arguments, **options)

        workflow.execute = joined


def prepare(config: Config) -> Draft:
    """The draft, with the marks brought up to date that stand for files which are no rule's."""
    layout = Layout(config)
    _refuse_names_in_use(config)
    with suppress(FileNotFoundError):  # so that a published file that was deleted comes back
        published = json.loads(layout.published.read_bytes())
        names = published["written"] + published["kept"]
        if not all(os.path.exists(f"{layout.results}/{name}") for name in names):  # noqa: PTH110
            layout.published.unlink()
    draft = Draft(config)
    for group, blocks in draft.plan.feature_groups.items():
        mark = layout.feature_mark(group)
        if not all(path.exists() for block in blocks for path in layout.block_files(block.name)):
            mark.unlink(missing_ok=True)
        elif not mark.exists():
            write_text(mark, "")
    return draft


def _refuse_names_in_use(config: Config) -> None:
    """Two experiments in one basedir must not overwrite each other's files. A log may be shared."""

    def claims(of: Config) -> dict[str, PurePosixPath]:
        named = of.named_files().items()
        return {f"{name} of {of.exp!r}": path for name, path in named if name != "the log"}

    for other in tidying.other_plans(Layout(config)):
        for problem in collisions(claims(other.config) | claims(config)):
            advice = "choose another exp or basedir, or put {exp} in mname and miname"
            raise RetrellisError(f"In {config.basedir}, {problem}; {advice}")
