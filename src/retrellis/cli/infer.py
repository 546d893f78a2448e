"""`retrellis infer`: a saved model's frame scores, from recordings or an archive to an archive."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from retrellis.acoustic_model.model_file import load_model
from retrellis.corpus.settings import CorpusSettings
from retrellis.dataset.settings import refuse_too_many
from retrellis.decode.posteriors import PosteriorComputer, format_side_files
from retrellis.decode.settings import ScoreOptions
from retrellis.decode.streaming import InputStream
from retrellis.errors import RetrellisError, counted
from retrellis.files import write_text
from retrellis.formats.kaldi.scp import index_ark
from retrellis.formats.label_folders import suffix_of
from retrellis.formats.scores import SCORE_FORMATS, ScoredUtterance
from retrellis.formats.streams import STANDARD_INPUT, STANDARD_STREAM, Outputs, is_stream
from retrellis.models.protocol import Runtime
from retrellis.ownership import InputFiles, Publisher
from retrellis.progress import advance, stage
from retrellis.settings import describe_mistakes, refuse_mistakes

_SPECIFIER = re.compile(r"((?:ark|scp)(?:,[a-z]+)*):(.+)")  # as Kaldi's programs take them
_SCORING = "Scoring frames"
_WRITER = "infer"
_SIDE_SUFFIXES = ("priors", "columns", "ids", "rejected.tsv")  # added to the output's name


def infer(
    model: Path,
    input: str,
    output: str,
    given: dict[str, Any],
    *,
    encoder: str | None,
    device: str,
    cores: int,
    allow_commands: bool,
) -> None:
    """Score `input`. `given` has the options that were set, of scores and of a corpus."""
    input_kind, source = _split_specifier(input)
    if source == STANDARD_STREAM:
        source = STANDARD_INPUT
    kind, target = _split_specifier(output)
    scp = None
    if "scp" in kind:
        ark, _, listing = str(target).partition(",")
        if "ark" not in kind or not listing or is_stream(Path(ark)):
            problem = "an scp needs an ark file, as in ark,scp:out.ark,out.scp"
            raise RetrellisError(f"{output}: {problem}")
        target, scp = Path(ark), Path(listing)
    paths = {key: value for key, value in given.items() if key in CorpusSettings.model_fields}
    chosen = {key: value for key, value in given.items() if key not in paths}
    chosen["format"] = chosen.get("format") or _format_of(kind, target)
    try:
        options = ScoreOptions.model_validate(chosen)
        inputs = CorpusSettings.model_validate(paths | {"allow_commands": allow_commands})
    except ValidationError as cause:
        refuse_mistakes(describe_mistakes(ScoreOptions, cause))
    if mistake := next(inputs.ivector_mistakes(), None):
        raise RetrellisError(mistake)

    saved = load_model(model, Runtime(device, options.precision), with_lexicon=False)
    saved = saved.with_encoder_at(encoder)
    computer, format = PosteriorComputer(saved, options), SCORE_FORMATS[options.format]
    stream = InputStream(source, saved, inputs, "scp" in input_kind, cores, device)
    side_files = [Path(f"{target}.{suffix}") for suffix in _SIDE_SUFFIXES]
    priors_file, columns_file, ids_file, rejected_file = side_files
    named = [target, scp] if scp else [target]
    tables = (path for _, path in inputs.input_files())
    read = InputFiles(chain([model], tables, stream.files()))
    read.refuse(*named, *side_files)
    ids: list[str] = []

    def scored() -> Iterator[ScoredUtterance]:
        for utterance in computer.stream(stream, computer.adapt(stream.by_speaker()), cores):
            ids.append(utterance.id)
            advance(_SCORING, 1)
            yield utterance
        for id, reason in stream.rejected.items():
            click.echo(f"left out: {id}: {reason}", err=True)
        if not ids:
            raise RetrellisError(f"{input} holds nothing that can be scored")
        if stream.rejected and stream.archive and not format.has_ids:
            problem = f"{options.format} has no ids, so the later utterances would shift"
            raise RetrellisError(f"{problem}; fix those left out, or write an ark or npz")

    has_side_files = not is_stream(target)
    with stage(_SCORING, stream.num_listed), Outputs(_WRITER, read, named) as outputs:
        if has_side_files:  # first, so that a file in their way shows before the work is done
            priors, columns, _, _ = format_side_files(computer.priors, computer.columns, (), {})
            outputs.write_text(priors_file, priors)
            outputs.write_text(columns_file, columns)
        with outputs.open(target, seekable=format.seeks) as file:
            format.write(file, scored(), len(computer.columns))
        if has_side_files:
            _, _, listed, rejected = format_side_files(computer.priors, (), ids, stream.rejected)
            outputs.write_text(ids_file, listed)
            if stream.rejected:
                outputs.write_text(rejected_file, rejected)
    if scp is not None:
        write_text(scp, "".join(f"{id} {place}\n" for id, place in index_ark(target)))
    if has_side_files and not stream.rejected and rejected_file.exists():
        with Publisher(target.parent, _WRITER, read) as publisher:
            publisher.withdraw(rejected_file.name)
        if not publisher.receipt.removed:
            click.echo(f"note: {rejected_file} is kept, but is not this run's", err=True)
    summary = f"{counted(len(ids), 'utterance')} scored, {len(stream.rejected)} left out."
    click.echo(summary, err=True)
    refuse_too_many(len(stream.rejected), len(ids) + len(stream.rejected))


def _split_specifier(name: str) -> tuple[str, Path]:
    """Split a name such as `ark,t:out.txt` into what precedes its colon, and its path."""
    kind, path = match.groups() if (match := _SPECIFIER.fullmatch(name)) else ("", name)
    if "|" in (path.strip()[:1], path.strip()[-1:]):
        raise RetrellisError(f"{name}: commands are not run; give - and use the shell's own pipe")
    return kind, Path(path)


def _format_of(kind: str, target: Path) -> str:
    if kind or target == STANDARD_STREAM:
        return "ark-text" if "t" in kind.split(",") else "ark"
    for name, format in SCORE_FORMATS.items():
        if suffix_of(target) in format.suffixes:
            return name
    choices = ", ".join(SCORE_FORMATS)
    raise RetrellisError(f"cannot tell a format from the name {target}; give --format: {choices}")
