"""Inputs that a review changed after a run had digested them, and before a job read them.

What that run makes bears a digest of other content. If the edit were undone, a later run would take
it for up to date. So the digest is retired, and later runs use one that follows from it.
"""

from collections.abc import Mapping
from pathlib import Path

from retrellis.corpus.file_cache import FileCache
from retrellis.dataset.index import digest_inputs
from retrellis.files import digest_value, write_text
from retrellis.settings import Stage
from retrellis.workflow.config import Config
from retrellis.workflow.layout import Layout

_STAGES = {"corrections": Stage.CORRECTIONS, "extra_lexicon": Stage.DATA}  # by setting


def without_retired(digests: Mapping[str, str], config: Config) -> dict[str, str]:
    """Replace each retired digest by its first successor that is not."""
    renewed = dict(digests)
    for key in _STAGES.keys() & digests.keys():
        while _mark(config, renewed[key]).exists():
            renewed[key] = digest_value([renewed[key]])
    return renewed


def retire_if_edited(key: str, planned: Mapping[str, str], config: Config) -> None:
    """Retire a setting's planned digest if its files, which have just been read, now differ."""
    if key not in planned:
        return
    only = Config.model_construct(**{key: getattr(config, key)})
    present = digest_inputs(only, _STAGES[key], FileCache(None))
    if without_retired(present, config).get(key) != planned[key]:
        write_text(_mark(config, planned[key]), "")


def _mark(config: Config, digest: str) -> Path:
    return Layout(config).retired_digests / digest
