"""Keeping a report's spectrograms and sounds for the next report, which shows mostly the same."""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from retrellis.corpus.audio import AudioReader
from retrellis.corpus.utterance import AudioSpan, Utterance
from retrellis.errors import FormatError
from retrellis.files import digest_value
from retrellis.formats.block_archive import BlockArchive, write_block_archive
from retrellis.report.picture import Picture
from retrellis.workflow.plan import STAGE_VERSIONS

Illustrate = Callable[[Picture, Utterance, AudioReader], Picture]


class PictureCache:
    """Illustrates pictures, but takes from a file those that the last report had.

    An experiment's first report takes them from the latest of another in its basedir.
    """

    def __init__(self, path: Path, illustrate: Illustrate) -> None:
        self._path, self._illustrate = path, illustrate
        self._used: dict[str, Picture] = {}
        self._stored = None
        with suppress(OSError, FormatError):
            others = path.parents[1].glob(f"*/{path.name}")
            latest = max(others, key=lambda other: other.stat().st_mtime, default=path)
            self._stored = BlockArchive(path if path.exists() else latest)

    def illustrate(self, picture: Picture, utterance: Utterance, reader: AudioReader) -> Picture:
        if not isinstance(span := utterance.source, AudioSpan):
            return self._illustrate(picture, utterance, reader)
        sound = [span.digest, span.start, span.stop, span.channel]
        shown = [picture.whole, picture.start, picture.end]
        key = digest_value([STAGE_VERSIONS["export"], sound, shown])
        if self._stored is not None and key in self._stored.header:
            image = np.load(io.BytesIO(self._stored.read(f"{key}.npy")))
            mp3, caption = self._stored.read(f"{key}.mp3"), self._stored.header[key]
            self._used[key] = illustrated = replace(picture, image=image, caption=caption, mp3=mp3)
        else:
            self._used[key] = illustrated = self._illustrate(picture, utterance, reader)
        return illustrated

    def save(self) -> None:
        """Replace the file's pictures by those that were asked for."""
        if self._stored is not None:
            self._stored.close()
        with write_block_archive(self._path) as archive:
            for key, picture in self._used.items():
                assert picture.image is not None
                np.save(image := io.BytesIO(), picture.image)
                archive.write(f"{key}.npy", image.getvalue())
                archive.write(f"{key}.mp3", picture.mp3)
                archive.header[key] = picture.caption
