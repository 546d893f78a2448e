"""The settings of the base model's recipe."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, PositiveInt

from retrellis.settings import Options, Settings, Stage, UserPath, option, setting

_FIRST_UPDATES = 0.15  # the share of the updates that the first network gets


class CorpusRecipe(Options):
    """One corpus. Any other key is a setting of its run, such as `lexicon` or `language`."""

    model_config = ConfigDict(extra="allow")

    corpus: UserPath = option(..., "The corpus, of any kind.")
    bootstrap: bool = option(False, "Whether it is labelled first, from a flat start.")
    copies: int = option(3, "How many augmented copies of it are made.", ge=1)


class NetworkRecipe(Options):
    hidden: int = option(160, "The units of each hidden layer.", ge=1)
    dilations: tuple[PositiveInt, ...] = option(
        (1, 1, 2, 4), "For each residual layer, how many steps of 15 ms it looks to each side."
    )
    bottleneck: int = option(128, "The units of the layer below the outputs.", ge=1)
    dropout: float = option(0.1, "The dropout of the residual layers.", ge=0, lt=1)
    weight_decay: float = option(0.05, "AdamW's weight decay.", ge=0)
    updates: int = option(
        20_000, "The number of minibatches on which the network is trained.", ge=1
    )
    batch_frames: int = option(8000, "The number of labelled frames in a minibatch.", ge=1)
    learning_rate: float = option(0.002, "AdamW's learning rate, at its highest.", gt=0)
    fewest_tokens: int = option(
        40, "A phone that occurs fewer times than this is left out of the model.", ge=1
    )
    device: str = option("auto", "Where the network is trained: `auto`, `cpu`, `cuda` or `cuda:N`.")
    seed: int = option(0, "The seed of everything that is random.", ge=0)


class Recipe(Settings):
    corpora: dict[str, CorpusRecipe] = setting({}, Stage.DATA, "The corpora, by name.")
    network: NetworkRecipe = setting(
        NetworkRecipe(), Stage.TRAINING, "The network's size and training."
    )
    out: UserPath = setting(Path("base_model"), Stage.NAMES, "The folder for all that is made.")

    @property
    def first_corpora(self) -> list[str]:
        return [name for name, corpus in self.corpora.items() if corpus.bootstrap]

    def mistakes(self, given: set[str]) -> Iterator[str]:
        if not self.first_corpora:
            yield "corpora: at least one needs `bootstrap: true`"

    def input_files_of(self, name: str) -> list[Path]:
        """List a corpus's folder or table, and its lexicon."""
        given = self.corpora[name].model_dump()
        return [Path(given[key]) for key in ("corpus", "lexicon", "spelling") if key in given]

    def job_settings(self, wildcards: Mapping[str, str]) -> dict[str, Any]:
        """Give those settings that a job reads."""
        if name := wildcards.get("corpus"):
            return {"seed": self.network.seed} | self.corpora[name].model_dump(mode="json")
        settings = self.network.model_dump(mode="json")
        if wildcards["model"] == "first":
            settings["updates"] = max(round(_FIRST_UPDATES * self.network.updates), 1)
        return settings
