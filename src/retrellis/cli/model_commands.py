"""The commands that use a saved model, and those that exchange one with QuickNet."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from retrellis.cli.options import output_option
from retrellis.errors import RetrellisError
from retrellis.ownership import InputFiles
from retrellis.process import available_cores

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_PRECISIONS = click.Choice(["auto", "float32", "bfloat16"])
_USE_GPU = {"yes": "cuda", "no": "cpu", "optional": "auto"}
_SWITCHES = ("--use-priors", "--apply-exp", "--ensure-exact-final-context")


class _ModelPath(click.ParamType[Path]):
    """A model's file, or the name `base`."""

    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        from retrellis.acoustic_model.base_file import find_model

        return Path(str(_FILE.convert(find_model(str(value)), param, ctx))).absolute()


def _table(name: str, help: str) -> Any:
    """An option for a file, which may have Kaldi's `ark:` or `scp:` before it."""

    def plain(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
        return value and re.sub(r"^(ark|scp)(,[a-z]+)*:", "", value)

    return click.option(name, metavar="FILE", callback=plain, help=help)


def _shared_options(command: Any) -> Any:
    for option in (
        click.option(
            "--allow-commands", is_flag=True, help="Run the shell commands in .scp files."
        ),
        click.option("--device", default="auto", help="auto, cpu, cuda or cuda:N."),
        click.option(
            "--cores",
            type=click.IntRange(1),
            default=available_cores,
            help="The number of cores; by default, all.",
        ),
        click.option(
            "--online-ivector-period", type=int, help="The frames to one online i-vector."
        ),
        _table("--online-ivectors", "An ark or scp of online i-vectors."),
        _table("--utt2spk", "A table of each utterance's speaker."),
        _table("--ivectors", "An ark or scp with an i-vector for each utterance or speaker."),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("model", type=_ModelPath())
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--lexicon", type=_FILE, help="Words to add to the model's own, or to replace them.")
@click.option(
    "--language", metavar="CODE", help="Pronounces words that no lexicon has, as en or de."
)
@click.option("--text", help="What is said, if CORPUS is one recording.")
@output_option
@click.option("--precision", type=_PRECISIONS, default="auto", help="The precision of networks.")
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Any other setting, such as tiers=Ana.",
)
@_shared_options
def align(out: Path, cores: int, assignments: tuple[str, ...], **options: Any) -> None:
    """Align CORPUS, or one recording, and put TextGrids below OUT. Nothing is trained.

    MODEL is `base`, which serves any language, or a model.safetensors from a run.
    """
    from retrellis.cli.align import align_to_folder
    from retrellis.cli.settings import gather_settings
    from retrellis.dataset.settings import refuse_too_many
    from retrellis.export.receipts import describe_align
    from retrellis.export.summary import has_failed

    summary, receipt = align_to_folder(gather_settings(None, options, assignments), out, cores)
    click.echo(describe_align(summary, receipt, out))
    if has_failed(summary):
        sys.exit(1)
    refuse_too_many(summary["rejected"], summary["inputs"])


class _KaldiSwitches(click.Command):
    """A command whose switches may stand alone or take true or false, as Kaldi's do."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [f"{one}=true" if one in _SWITCHES else one for one in args])


@click.command(cls=_KaldiSwitches)
@click.argument("model", type=_ModelPath())
@click.argument("input")
@click.argument("output")
@click.option("--format", help="ark, ark-text, pfile, lna8 or npz. By default, OUTPUT's suffix.")
@click.option("--scores", help="log-posteriors (the default), posteriors or scaled-likelihoods.")
@click.option("--level", help="states (the default), or phones for the sum of each one's states.")
@click.option("--use-priors", type=bool, help="Subtract the log priors, before scaling.")
@click.option("--acoustic-scale", type=float, help="Multiply the log scores by this.")
@click.option("--apply-exp", type=bool, help="Exponentiate the scores, after scaling.")
@click.option("--frames-per-chunk", type=int, help="The input frames in a chunk.")
@click.option("--frame-subsampling-factor", type=int, help="The input frames for each output.")
@click.option("--extra-left-context", type=int, help="Further frames before a chunk.")
@click.option("--extra-right-context", type=int, help="Further frames after a chunk.")
@click.option(
    "--extra-left-context-initial", type=int, help="Further frames before the first chunk."
)
@click.option("--extra-right-context-final", type=int, help="Further frames after the last chunk.")
@click.option(
    "--ensure-exact-final-context",
    type=bool,
    help="Give a short utterance a chunk of its own size.",
)
@click.option("--minibatch-size", type=int, help="The chunks in a minibatch.")
@click.option(
    "--edge-minibatch-size", type=int, help="The minibatch size for first and last chunks."
)
@click.option("--precision", type=_PRECISIONS, help="By default, float32.")
@click.option(
    "--use-gpu",
    help="Kaldi's way to say --device: yes, no or optional.",
    type=click.Choice(list(_USE_GPU)),
)
@click.option("--utterances", metavar="FILE", help="A pfile's ids, and perhaps speakers.")
@click.option("--encoder", metavar="FOLDER", help="Where the model's pretrained encoder lies now.")
@_shared_options
def infer(
    model: Path,
    input: str,
    output: str,
    encoder: str | None,
    device: str,
    cores: int,
    allow_commands: bool,
    **options: Any,
) -> None:
    """Write MODEL's frame scores for INPUT: a recording, a folder, a pfile, an ark or an scp.

    The options for chunks are Kaldi's, and default to what suits the model.
    """
    from retrellis.cli.infer import infer

    device = _USE_GPU.get(options.pop("use_gpu"), device)
    given = {name: value for name, value in options.items() if value is not None}
    infer(
        model,
        input,
        output,
        given,
        encoder=encoder,
        device=device,
        cores=cores,
        allow_commands=allow_commands,
    )


@click.command("import-quicknet")
@click.argument("weights", type=_FILE)
@click.argument("norms", type=_FILE)
@click.argument("model", type=_NEW_FILE)
@click.option("--phoneset", type=_FILE, help="By default, the outputs are named by number.")
@click.option("--priors", type=_FILE, help="By default, all are equal.")
@click.option("--label-offset", type=click.IntRange(0), help="By default, the window's middle.")
@click.option("--frame-shift", type=click.FloatRange(1e-4, 1), help="Seconds; by default 0.01.")
def import_quicknet(
    model: Path, label_offset: int | None, frame_shift: float | None, **files: Path | None
) -> None:
    """Make a MODEL from QuickNet's WEIGHTS (rap3, or MATLAB if named .mat) and NORMS."""
    from retrellis.acoustic_model.model_file import save_model
    from retrellis.dataset.settings import DEFAULT_FRAME_SHIFT, DataSettings
    from retrellis.interop.quicknet import import_net

    given = {name: path for name, path in files.items() if path is not None}
    InputFiles(given.values()).refuse(model)
    shift = frame_shift or DEFAULT_FRAME_SHIFT
    save_model(import_net(given, label_offset, shift, DataSettings().pause_weight), model)
    if "priors" not in given:
        click.echo("Without --priors, all phones are taken to be equally likely.", err=True)


@click.command("export-quicknet")
@click.argument("model", type=_FILE)
@click.argument("weights", type=_NEW_FILE)
@click.argument("norms", type=_NEW_FILE)
@click.option("--priors", type=_NEW_FILE, help="Write the priors too.")
def export_quicknet(model: Path, weights: Path, norms: Path, priors: Path | None) -> None:
    """Write an mlp MODEL as QuickNet's WEIGHTS (rap3, or MATLAB if named .mat) and NORMS."""
    import numpy as np

    from retrellis.acoustic_model.model_file import load_model
    from retrellis.files import write_text
    from retrellis.formats.icsi.quicknet import format_priors, write_norms, write_weights
    from retrellis.interop.quicknet import export_net
    from retrellis.models.protocol import Runtime

    outputs = [weights, norms, *filter(None, [priors])]
    _refuse_repeats(model, *outputs)
    InputFiles([model]).refuse(*outputs)
    aligner = load_model(model, Runtime("cpu"))
    net, scaling = export_net(aligner)
    write_weights(weights, net)
    write_norms(norms, scaling)
    if priors is not None:
        write_text(priors, format_priors(np.exp(aligner.scorers[0].log_priors)))
    (hidden, inputs), width = net.hidden.shape, len(scaling.means)
    click.echo(
        f"ftr1_ftr_count={width} window_extent={inputs // width} ftr1_window_len={inputs // width} "
        f"hardtarget_window_offset={aligner.scorers[0].context[0]} mlp3_input_size={inputs} "
        f"mlp3_hidden_size={hidden} mlp3_output_size={len(net.output)}"
    )


def _refuse_repeats(*paths: Path) -> None:
    if len({path.resolve() for path in paths}) < len(paths):
        raise RetrellisError("one file is named twice, so it would be overwritten")
