"""The commands that look at alignments: drawing one, and scoring them against a reference."""

import json
from pathlib import Path
from typing import Any

import click

from retrellis.progress import stage

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)


def warn_of_failure(*paths: Path) -> None:
    """Say so if a folder of results, or of their TextGrids, is marked as failed."""
    from retrellis.export.names import FAILED, TEXTGRIDS

    for path in paths:
        mark = (path.parent if path.name == TEXTGRIDS else path) / FAILED
        if mark.is_file():
            click.echo(f"note: {path} is marked as failed; {mark} says why", err=True)


@click.command()
@click.argument("results", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("utterance")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--start", type=float, metavar="S", help="Start at this second of the TextGrid.")
@click.option("--end", type=float, metavar="S", help="By default, the worst 12 s are drawn.")
@click.option("--allow-commands", is_flag=True, help="Run the shell commands in .scp files.")
def show(results: Path, utterance: str, out: Path, **options: Any) -> None:
    """Draw an UTTERANCE of RESULTS, which a run or align wrote, as .png, .svg or .html in OUT."""
    from retrellis.workflow.show import show

    warn_of_failure(results)
    picture = show(results, utterance, out, **options)
    click.echo(f"Drew {picture.id} from {picture.start:.2f} to {picture.end:.2f} s in {out}")


@click.command()
@click.argument("reference", type=_FILE_OR_FOLDER)
@click.argument("aligned", type=_FILE_OR_FOLDER)
@click.option("--list", "id_list", type=_FILE, help="Score only these ids, one on each line.")
@click.option("--phone-map", type=_FILE, help="Each line has a label and what it counts as.")
@click.option("--classes", type=_FILE, help="Each line has a class's name and its phones.")
@click.option("--phoneset", type=_FILE, help="This phoneset names labels that are numbers.")
@click.option("--frame-shift", type=click.FloatRange(1e-4, 1), help="A frame lasts so many s.")
@click.option("--utterances", type=_FILE, help="These ids, in order, name labels that have none.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def score(reference: Path, aligned: Path, as_json: bool, **options: Any) -> None:
    """Say how near ALIGNED's boundaries lie to REFERENCE's. Each is labels or a results folder."""
    from retrellis.eval.score import format_score, score

    warn_of_failure(reference, aligned)
    with stage("Scoring boundaries"):
        result = score(reference, aligned, **options)
    if result.has_numbers and not options["phone_map"]:
        problem = "some labels are numbers, so they match no name, and silence counts as a phone"
        click.echo(f"note: {problem}; name them with --phoneset FILE", err=True)
    click.echo(json.dumps(result.as_json()) if as_json else "\n".join(format_score(result)))
