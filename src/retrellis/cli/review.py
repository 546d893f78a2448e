"""`retrellis review`: the page on which results are heard and corrected."""

import signal
import threading
import webbrowser
from pathlib import Path

import click

from retrellis.cli.result_commands import warn_of_failure


@click.command()
@click.argument("results", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--open", "name", metavar="UTTERANCE", help="Start at this utterance.")
@click.option(
    "--corrections",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Where edits go; by default, the results' own corrections, or a new folder beside them.",
)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address, as for an ssh tunnel.")
@click.option("--allow-commands", is_flag=True, help="Run the shell commands in .scp files.")
def review(
    results: Path,
    name: str | None,
    corrections: Path | None,
    port: int,
    no_browser: bool,
    allow_commands: bool,
) -> None:
    """Hear and correct RESULTS, such as results/exp, in your browser."""
    from retrellis.review.server import ReviewServer
    from retrellis.review.session import Review
    from retrellis.workflow.show import find_id

    warn_of_failure(results)
    opened = Review(results, corrections, allow_commands=allow_commands)
    fragment = f"#{opened.sentences.worst_row(find_id(results, name))}" if name else ""
    if (earlier := opened.config.corrections) and earlier.resolve() != opened.corrections:
        click.echo(f"note: a run takes one folder of corrections; copy {earlier} into this one")
    server = ReviewServer(opened, port)
    click.echo(f"Review at {server.url}{fragment}")
    click.echo(f"Each edit is saved at once in {opened.corrections}. Ctrl-C ends the review.")
    if not no_browser:
        address = server.entrance + fragment
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    for ending in (signal.SIGINT, signal.SIGTERM):  # a job in the background ignores the first
        signal.signal(ending, signal.default_int_handler)
    server.run()
    click.echo(f"\nTo train with the edits: {opened.command()}")
