"""Options that several commands share."""

import click


def _unless_empty(
    _: click.Context, __: click.Parameter, names: tuple[str, ...]
) -> list[str] | None:
    return [name.strip() for listed in names for name in listed.split(",")] or None


output_option = click.option(
    "--output",
    "outputs",
    multiple=True,
    metavar="NAME",
    callback=_unless_empty,
    help="Write phones, variants, clips, srt, vtt, ctm, json, lhotse or durations too. It may be "
    "repeated.",
)
