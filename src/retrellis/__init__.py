"""Align speech with its text, and train the acoustic model that does so.

Examples:
    >>> import retrellis
    >>> corpus = retrellis.Corpus.read("my_corpus")
    >>> model = retrellis.train(corpus, lexicon="lexicon.txt")
    >>> model.align("hello.wav", "Hello, world.").to_textgrid("hello.TextGrid")
"""

import importlib
import typing

if typing.TYPE_CHECKING:
    from retrellis.align.alignment import (
        AlignedInterval,
        AlignedPhone,
        AlignedSentence,
        AlignedWord,
        Alignment,
    )
    from retrellis.align.confidence import Verdict
    from retrellis.api.evaluation import boundary_error
    from retrellis.api.model import Model, load
    from retrellis.api.training import train
    from retrellis.corpus.corpus import Corpus
    from retrellis.corpus.utterance import Utterance
    from retrellis.errors import RetrellisError
    from retrellis.inference.chunks import plan_chunks
    from retrellis.lexicon.variation import Variation
    from retrellis.workflow.location import workflow_folder

__all__ = [
    "AlignedInterval",
    "AlignedPhone",
    "AlignedSentence",
    "AlignedWord",
    "Alignment",
    "Corpus",
    "Model",
    "RetrellisError",
    "Utterance",
    "Variation",
    "Verdict",
    "boundary_error",
    "load",
    "plan_chunks",
    "train",
    "workflow_folder",
]

_MODULES = {
    "AlignedInterval": "align.alignment",
    "AlignedPhone": "align.alignment",
    "AlignedSentence": "align.alignment",
    "AlignedWord": "align.alignment",
    "Alignment": "align.alignment",
    "Corpus": "corpus.corpus",
    "Model": "api.model",
    "RetrellisError": "errors",
    "Utterance": "corpus.utterance",
    "Variation": "lexicon.variation",
    "Verdict": "align.confidence",
    "boundary_error": "api.evaluation",
    "load": "api.model",
    "plan_chunks": "inference.chunks",
    "train": "api.training",
    "workflow_folder": "workflow.location",
}


def __getattr__(name: str) -> object:
    """Import a name on first use, so that a command or a job loads only what it needs."""
    if name not in _MODULES:
        raise AttributeError(f"module 'retrellis' has no attribute {name!r}")
    return getattr(importlib.import_module(f"retrellis.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
