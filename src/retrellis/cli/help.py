"""The help of `retrellis`: its commands in groups, the main ones first, each with an example."""

from typing import NamedTuple

import click


class Entry(NamedTuple):
    purpose: str
    example: str  # what follows the command's name


GROUPS = {
    "Main commands": {
        "align": Entry(
            "Align recordings with their text, without training.",
            "base my_corpus out --language en",
        ),
        "run": Entry(
            "Train a model on your speech, and align with it.", "--corpus my_corpus --language en"
        ),
        "review": Entry("Hear and correct alignments in your browser.", "results/exp"),
        "demo": Entry("Try a run on a small corpus that comes with retrellis.", "try_it"),
    },
    "Before and after a run": {
        "check": Entry("Check the inputs, and train nothing.", "--corpus my_corpus --language en"),
        "status": Entry("Say what is done, what would run, and why.", "config.yaml"),
        "show": Entry("Draw one utterance.", "results/exp anna/u01 u01.png"),
        "score": Entry("Measure boundaries against a reference.", "by_hand results/exp"),
        "compare": Entry("Set experiments or label files side by side.", "results/a results/b"),
        "lineage": Entry("Say what a model or labels were made from.", "model.safetensors"),
    },
    "For other toolkits": {
        "infer": Entry("Write a model's frame scores.", "model.safetensors my_corpus scores.ark"),
        "labcat": Entry("Convert and edit label files.", "-opf ascii labels.ilab"),
        "export-kaldi": Entry("Write what Kaldi's decoders need.", "model.safetensors graph"),
        "import-quicknet": Entry(
            "Make a model from QuickNet's weights.", "net.wts train.norms net.safetensors"
        ),
        "export-quicknet": Entry(
            "Write an mlp as QuickNet's weights.", "model.safetensors net.wts train.norms"
        ),
    },
}
_ENTRIES = {name: entry for group in GROUPS.values() for name, entry in group.items()}


class GroupedCommands(click.Group):
    """A group that lists its commands as `GROUPS` does, and ends each one's help in its example."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        cmd.epilog = f"\b\nExample:\n  {_example(str(cmd.name))}"  # \b keeps click from wrapping
        super().add_command(cmd, name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _ENTRIES))
        for heading, entries in GROUPS.items():
            with formatter.section(heading):
                for name, entry in entries.items():
                    formatter.write(f"  {name:{width}}  {entry.purpose}\n")
                    formatter.write(f"      $ {_example(name)}\n")
        formatter.write_paragraph()
        formatter.write_text("`retrellis COMMAND --help` lists a command's options.")


def _example(name: str) -> str:
    return f"retrellis {name} {_ENTRIES[name].example}"
