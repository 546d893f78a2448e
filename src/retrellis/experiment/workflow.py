"""What the Snakefile needs: the plan, each job's command, and what happens around a run."""

import fcntl
import json
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

import yaml

from retrellis.errors import RetrellisError, explain
from retrellis.experiment.config import Config
from retrellis.experiment.drafting import Draft
from retrellis.experiment.job import append_to_log
from retrellis.experiment.layout import Layout
from retrellis.experiment.lineage import read_summary
from retrellis.experiment.naming import SUMMARY, collisions
from retrellis.experiment.plan import Plan
from retrellis.experiment.result_names import FINDINGS, REJECTED, TEXTGRIDS
from retrellis.experiment.stamps import make_stamps
from retrellis.experiment.validation import ALIASES, validate
from retrellis.process import ONE_THREAD_EACH

ERROR_PREFIX = "retrellis: "
_OWN_INPUTS = {"corpus", "features", "lexicon", "labels", "model"}  # with any, it is not the demo


def workflow_folder() -> Path:
    """Where the Snakefile is: inside an installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "workflow" if (package / "workflow").is_dir() else package.parents[1]


def demo_settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Refused where the demo would replace the results of another corpus."""
    folder = workflow_folder()
    settings: dict[str, Any] = yaml.safe_load((folder / "config/config.yaml").read_bytes())
    settings |= {key: str(folder / settings[key]) for key in ("corpus", "lexicon")} | dict(
        overrides
    )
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
    def __init__(self, settings: Mapping[str, Any], *, has_configfile: bool, is_main: bool) -> None:
        """A job on another host parses the Snakefile again; it takes the main process's plan."""
        self._draft: Draft | None = None
        self._python = sys.executable
        self._locks: list[TextIO] = []
        named = {ALIASES.get(key, key) for key in settings}
        with exit_on_error():
            if not has_configfile and not named & _OWN_INPUTS:
                settings = demo_settings(settings)
            config = validate(settings)
            if is_main:
                self._draft = prepare(config)
            self.plan = self._draft.plan if self._draft else Plan.load(Layout(config).plan)
        self.config, self.layout = self.plan.config, self.plan.layout
        self.stamps = make_stamps(self.plan)
        device = self.config.device  # importing torch to ask it would cost every start a second
        self.has_gpu = device != "cpu" and (device != "auto" or bool(shutil.which("nvidia-smi")))

    def command(self, script: str, *wildcards: str) -> str:
        """A rule's shell command. Snakemake's `script:` cannot start a Python below a space."""
        words = [self._python, "-P", workflow_folder() / "scripts" / script, self.layout.plan]
        start = shlex.join(map(str, words)).replace("{", "{{").replace("}", "}}")
        limits = [f"{name}={value}" for name, value in ONE_THREAD_EACH.items()]
        values = [f"{name}={{wildcards.{name}:q}}" for name in wildcards]
        return " ".join([*limits, start, "{threads} {log:q}", *values, "2> {log:q}"])

    def start(self, *, submits_jobs: bool) -> None:
        """Called once it is certain that jobs will run."""
        if submits_jobs:  # Snakemake writes this into their scripts without quotes
            sys.executable = shlex.quote(self._python)
        assert self._draft is not None
        layout = self.layout
        with exit_on_error():
            layout.stamps.mkdir(parents=True, exist_ok=True)
            self._locks = [_take_lock(layout), *self._await_features()]
            self._draft.save()
            shutil.rmtree(layout.failures, ignore_errors=True)
            for stale in set(layout.stamps.iterdir()) - set(self.stamps.values()):
                stale.unlink()
            append_to_log(layout, f"Started {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}")

    def _await_features(self) -> Iterator[TextIO]:
        """Two experiments that lack the same features take turns: one would delete the other's."""
        sources = (one for one in (self.plan.source, *self.plan.sets.values()) if not one.archive)
        for digest, source in sorted({one.digests["features"]: one for one in sources}.items()):
            if not all(self.layout.block_index(block.name).exists() for block in source.blocks):
                self.layout.store.mkdir(exist_ok=True)
                lock = (self.layout.store / f".{digest}.lock").open("w")
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield lock

    def succeed(self) -> None:
        """Say how it ended, unless only an earlier target, such as `check`, was asked for."""
        stamp = self.stamps["export"]
        with suppress(FileNotFoundError):
            made = (self.layout.published, self.layout.results / SUMMARY)
            if all(path.stat().st_mtime >= stamp.stat().st_mtime for path in made):
                self._announce(closing_lines(self.layout))

    def fail(self) -> None:
        if causes := failures(self.layout):
            self._announce(causes)

    def _announce(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)
        append_to_log(self.layout, text)


def prepare(config: Config) -> Draft:
    layout = Layout(config)
    _refuse_names_in_use(config)
    with suppress(FileNotFoundError):  # so that a published file that was deleted comes back
        published = json.loads(layout.published.read_bytes())
        names = published["written"] + published["kept"]
        if not all((layout.results / name).exists() for name in names):
            layout.published.unlink()
    return Draft(config)


def closing_lines(layout: Layout) -> str:
    results, kept = layout.results, json.loads(layout.published.read_bytes())["kept"]
    outcome = describe_outcome(read_summary(results / SUMMARY), kept, results)
    return f"{outcome}\nResults are in {results}, with the TextGrids in {results / TEXTGRIDS}"


def describe_outcome(summary: Mapping[str, Any], kept: Sequence[str], folder: Path) -> str:
    lines = []
    if unknown := summary["unknown_words"]:
        counts = f"{len(unknown)} different ones, {sum(unknown.values())} in all"
        lines.append(f"Unknown words were aligned as garbage ({counts}): see {folder / FINDINGS}")
    if kept:
        names = ", ".join(kept[:3]) + (f" and {len(kept) - 3} more" if len(kept) > 3 else "")
        lines.append(f"Kept as they are, because somebody edited them: {names}")
    reasons = f" (see {folder / REJECTED})" if summary["rejected"] else ""
    aligned = f"{summary['aligned']} of {summary['inputs']} inputs aligned"
    return "\n".join([*lines, f"{aligned}, {summary['rejected']} left out{reasons}."])


def failures(layout: Layout) -> str:
    """Why the last run's jobs failed; empty if none could say."""
    messages = (path.read_text(encoding="utf-8") for path in sorted(layout.failures.glob("*")))
    return "\n".join(dict.fromkeys(messages))


def _take_lock(layout: Layout) -> TextIO:
    """Unlike Snakemake's own lock, this one ends with the process, however that ends."""
    lock = layout.lock.open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        problem = f"another run is working on {layout.results}"
        raise RetrellisError(f"{problem}; wait for it, or give this one another exp") from None
    return lock


def _refuse_names_in_use(config: Config) -> None:
    """Two experiments in one basedir must not overwrite each other's files. A log may be shared."""

    def claims(of: Config) -> dict[str, PurePosixPath]:
        named = of.named_files().items()
        return {f"{name} of {of.exp!r}": path for name, path in named if name != "the log"}

    for path in sorted(Layout(config).work.parent.glob("*/plan.json")):
        with suppress(ValueError):  # a plan that cannot be read names no files
            other = Plan.load(path).config
            for problem in (
                collisions(claims(other) | claims(config)) if other.exp != config.exp else ()
            ):
                advice = "choose another exp or basedir, or put {exp} in mname and miname"
                raise RetrellisError(f"In {config.basedir}, {problem}; {advice}")
