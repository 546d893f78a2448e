"""Dividing a corpus's blocks among jobs: evenly, or as the user's function says."""

import sys
import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from retrellis.corpus.blocks import make_shards
from retrellis.corpus.utterance import Utterance
from retrellis.errors import RetrellisError
from retrellis.experiment.settings.config import Config
from retrellis.formats.spraak.corpus import format_cor


def choose_shards(
    config: Config, blocks: Sequence[Sequence[Utterance]], seconds: Sequence[float]
) -> list[list[int]]:
    even = make_shards(seconds, config.shards)
    if config.shards is None and config.hosts:
        even = make_shards(seconds, max(len(even), sum(slots for _, slots in config.hosts)))
    if config.split_entries_func is None or not blocks:
        return even
    ends = np.cumsum([len(block) for block in blocks])
    entries = [one for block in blocks for one in block]
    cuts = _ask(config.split_entries_func, entries, config.shards or len(even))
    homes = np.searchsorted(cuts, ends - np.diff(ends, prepend=0) / 2)  # by each block's middle
    return [np.flatnonzero(homes == shard).tolist() for shard in np.unique(homes)]


def _ask(name: str, entries: Sequence[Utterance], count: int) -> list[int]:
    """The entry after each part's last."""
    module, _, function = name.rpartition(".")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corpus.cor")
        rows = ((one.id, (one.text or "").split(), one.speaker) for one in entries)
        path.write_text(format_cor(rows), "utf-8")
        sys.path.append(str(Path.cwd()))
        try:
            split = getattr(import_module(module), function)
            ranges = [(int(begin), int(end)) for begin, end in split(str(path), "corpus", count)]
        except Exception as cause:
            raise RetrellisError(f"split_entries_func: {name} failed: {cause!r}") from None
        finally:
            sys.path.pop()
    begins, ends = [begin for begin, _ in ranges], [end for _, end in ranges]
    if len(ranges) != count or [0, *ends] != [*begins, len(entries)] or ends != sorted(ends):
        wanted = f"{count} ranges that follow one another from 0 to {len(entries)}"
        problem = f"{name} must give {wanted}, but gave {ranges!r:.200}"
        raise RetrellisError(f"split_entries_func: {problem}")
    return ends
