"""Telling from the files' sizes and times alone that nothing has changed since a run finished.

That spares reading the corpus and starting Snakemake. Any difference, and Snakemake decides.
"""

import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from retrellis.corpus.file_cache import fresh_status
from retrellis.corpus.readers import is_plain_folder
from retrellis.dataset.input_files import files_of_inputs
from retrellis.errors import RetrellisError
from retrellis.files import digest_value, read_tokens, write_text
from retrellis.workflow.config import Config
from retrellis.workflow.layout import Layout
from retrellis.workflow.plan import STAGE_VERSIONS

_SETTLING_NANOSECONDS = 2 * 10**9  # a second edit within a coarse clock's tick would not show

_State = tuple[str, int, int, int, int]  # a path, with its inode, size and two times


class IdleCheck:
    """The state of a run's inputs, taken before the run reads them."""

    def __init__(self, config: Config) -> None:
        self._layout, self._inputs = Layout(config), None
        with suppress(OSError, RetrellisError):  # the run says what is wrong
            if _names_all_inputs(config):
                self._inputs = _digest_inputs(config)

    def is_unchanged(self) -> bool:
        with suppress(OSError):
            recorded = read_tokens(self._layout.idle_record)
            return self._inputs in recorded and _digest_outputs(self._layout) in recorded
        return False

    def record(self) -> None:
        """Note that a whole run has just succeeded with these inputs."""
        if self._inputs is not None:
            with suppress(OSError):
                write_text(
                    self._layout.idle_record, f"{self._inputs}\n{_digest_outputs(self._layout)}\n"
                )


def _names_all_inputs(config: Config) -> bool:
    """Tell whether a run reads only what its settings name, as a manifest names further files."""
    for settings in (config, *config.further_sets.values()):
        if settings.features is not None or settings.corpus is None:
            return False
        if not is_plain_folder(settings.corpus, settings.reader_options(with_text=True)):
            return False
    # A .phn file has its words beside it.
    return not any(path and path.is_file() for path in (config.corrections, config.reference))


def _digest_inputs(config: Config) -> str | None:
    """Digest the settings and the inputs' states, unless a file has only just been changed."""
    paths = {*map(Path, files_of_inputs(config, [])), *(path for _, path in config.input_files())}
    if config.wants_base_model:
        paths.add(config.base_model_file)
    if config.encoder is not None:  # a name on the Hub is no file, and so counts as unchanged
        paths.add(Path(config.encoder))
    settled = time.time_ns() - _SETTLING_NANOSECONDS
    passing = os.path.realpath(config.basedir)  # results may lie inside the corpus
    digest = hashlib.sha256()
    for states in _walk(sorted(paths), passing):
        if any(max(state[3:]) > settled for state in states):
            return None
        digest.update(ascii(states).encode())
    code = [version("retrellis"), STAGE_VERSIONS]
    return digest_value([digest.hexdigest(), config.model_dump_json(), str(Path.cwd()), code])


def _digest_outputs(layout: Layout) -> str:
    """Digest the states of an experiment's files. Of those for each recording, names suffice."""
    paths = {*layout.results.iterdir(), *layout.work.iterdir(), *layout.iteration_files()}
    folders = {path for path in layout.results.iterdir() if path.is_dir()} | {layout.store.folder}
    paths -= {*folders, layout.idle_record, layout.file_cache}
    digest = hashlib.sha256()
    for states in _walk(sorted(paths)):
        digest.update(ascii(states).encode())
    for folder in sorted(folders):
        for listing in os.walk(folder):
            digest.update(ascii(listing).encode())
    return digest.hexdigest()


def _walk(
    paths: Iterable[Path | os.DirEntry[str]], passing: str = "", ancestors: tuple[str, ...] = ()
) -> Iterator[list[_State]]:
    """Yield the states of files, and of all below folders. Links may lead in a circle."""
    states, folders = [], []
    for path in paths:
        try:
            status = fresh_status(path)
        except FileNotFoundError:
            states.append((os.fspath(path), 0, 0, 0, 0))
            continue
        if stat.S_ISDIR(status.st_mode):
            folders.append(path)
        else:
            times = status.st_mtime_ns, status.st_ctime_ns
            states.append((os.fspath(path), status.st_ino, status.st_size, *times))
    yield states
    for folder in folders:
        real = os.path.realpath(folder)
        if real not in ancestors and not (ancestors and real == passing):
            with os.scandir(folder) as entries:
                visible = [entry for entry in entries if not entry.name.startswith(".")]
            yield from _walk(visible, passing, (*ancestors, real))
