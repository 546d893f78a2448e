"""The `retrellis` command."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from retrellis import process
from retrellis.cli.help import GroupedCommands
from retrellis.cli.kaldi_command import export_kaldi
from retrellis.cli.model_commands import align, export_quicknet, import_quicknet, infer
from retrellis.cli.options import output_option
from retrellis.cli.progress_display import showing_progress
from retrellis.cli.result_commands import score, show, warn_of_failure
from retrellis.cli.review import review
from retrellis.errors import RetrellisError, explain, is_out_of_memory
from retrellis.progress import stage

if TYPE_CHECKING:
    from retrellis.cli.launch import Launch


class _TakesSnakemakeOptions(click.Command):
    """A command that gives Snakemake all that follows `--`, even where CONFIG was left out."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["options"] = args[end + 1 :]
        return rest


def _check_cores(_: click.Context, __: click.Parameter, cores: str) -> str:
    if cores != "all" and not (cores.isdecimal() and int(cores)):
        raise click.BadParameter(f"{cores!r} is neither a number from 1 nor 'all'")
    return cores


_cores_option = click.option(
    "--cores",
    default="all",
    metavar="N",
    callback=_check_cores,
    help="The cores to use; by default, all.",
)


def _experiment_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(
        [
            click.argument("config", required=False, type=click.Path(exists=True, path_type=Path)),
            click.option("--corpus", metavar="DIR", help="Recordings and their transcripts."),
            click.option("--lexicon", metavar="FILE", help="A file of words and their phones."),
            click.option("--language", metavar="CODE", help="The text's language, such as en."),
            output_option,
            click.option("--basedir", metavar="DIR", help="Where results go; by default, results."),
            _cores_option,
            click.option("--profile", metavar="NAME", help="slurm, ssh, or a Snakemake profile."),
            click.option(
                "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Set any setting."
            ),
        ]
    ):
        command = option(command)
    return command


def _launch(
    config: Path | None,
    assignments: tuple[str, ...],
    cores: str,
    profile: str | None,
    options: list[str],
    **named: object,
) -> "Launch":
    from retrellis.cli.launch import Launch
    from retrellis.cli.settings import gather_settings

    return Launch(gather_settings(config, named, assignments), cores, profile, options, config)


@click.group(cls=GroupedCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="retrellis")
def cli() -> None:
    """Align speech with its text, and train an acoustic model on it."""


@cli.command(cls=_TakesSnakemakeOptions)
@_experiment_options
def run(**arguments: Any) -> None:
    """Check, train, align and export. Options after -- go to Snakemake."""
    _launch(**arguments).run("all")


@cli.command(cls=_TakesSnakemakeOptions)
@_experiment_options
def check(**arguments: Any) -> None:
    """Run every check, and train nothing."""
    _launch(**arguments).run("check")


@cli.command(cls=_TakesSnakemakeOptions)
@_experiment_options
def status(**arguments: Any) -> None:
    """Say what is done, what would run, and why."""
    click.echo("\n".join(_launch(**arguments).status()))


@cli.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--phoneset",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The phone set that names labels which are numbers.",
)
@click.option(
    "--frame-shift",
    type=click.FloatRange(1e-4, 1),
    help="The seconds between frames, for labels by frame; by default, 0.01.",
)
def compare(paths: tuple[Path, ...], phoneset: Path | None, frame_shift: float | None) -> None:
    """Set experiments' folders, iterations' folders or label files side by side."""
    from retrellis.workflow.compare import compare, format_comparison

    if len(paths) < 2:
        raise click.UsageError("give two or more")
    warn_of_failure(*paths)
    with stage("Comparing"):
        comparison = compare(paths, phoneset, frame_shift)
    click.echo(format_comparison(paths, comparison))


@cli.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False))
@_cores_option
def demo(folder: str, cores: str) -> None:
    """Train on a small synthetic corpus. Results go to DIR/results."""
    from retrellis.cli.launch import Launch
    from retrellis.workflow.guard import demo_settings

    Launch(demo_settings({"basedir": str(Path(folder, "results"))}), cores).run("all")


@cli.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--search",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The results in which to look for labels that were copied elsewhere.",
)
def lineage(file: Path, search: Path | None) -> None:
    """Print the digests of all that made a model or a label file."""
    from retrellis.export.lineage import describe_lineage, find_lineage

    click.echo("\n".join(describe_lineage(find_lineage(file, search))))


@cli.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def labcat(arguments: tuple[str, ...]) -> None:
    """Convert and edit label files, as ICSI's labcat does."""
    from retrellis.cli.labcat import main

    main(list(arguments))


for _command in (align, infer, import_quicknet, export_quicknet, export_kaldi, show, review, score):
    cli.add_command(_command)


def main() -> None:
    process.tune_process()
    try:
        with showing_progress():
            cli()
    except SystemExit as ending:
        if ending.code:
            raise
        process.exit_quickly()
    except Exception as cause:
        if not (isinstance(cause, RetrellisError | OSError) or is_out_of_memory(cause)):
            raise
        click.echo(explain(cause), err=True)
        sys.exit(1)
