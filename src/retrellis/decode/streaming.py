"""The inputs of `retrellis infer`, one at a time. Unlike a `Dataset`, they may come from a pipe."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.model import AcousticModel
from retrellis.arrays import Matrix
from retrellis.corpus.audio import AudioReader
from retrellis.corpus.corpus import feature_archive, read_corpus
from retrellis.corpus.decoding import AudioError
from retrellis.corpus.feature_archive import is_pfile
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.id_tables import read_id_table, speakers_in
from retrellis.corpus.readers import is_corpus
from retrellis.corpus.settings import CorpusSettings
from retrellis.corpus.utterance import AudioSpan, Utterance
from retrellis.dataset.features import describe_bad_values
from retrellis.dataset.input_files import files_of_corpus, files_of_utterances
from retrellis.dataset.ivectors import IvectorTable
from retrellis.encoder.chunks import EncodedRows
from retrellis.encoder.encoding import Encoder
from retrellis.encoder.source import NEEDS_RECORDINGS
from retrellis.errors import FormatError, RetrellisError
from retrellis.features.cmvn import CmvnStats
from retrellis.findings import CheckError, Finding, count_errors, rejections
from retrellis.formats.icsi.pfile import Pfile
from retrellis.formats.kaldi.ark import read_ark
from retrellis.formats.kaldi.scp import Location, load, read_scp
from retrellis.formats.label_folders import suffix_of
from retrellis.formats.streams import is_stream
from retrellis.inference.batcher import ModelInput
from retrellis.parallel import ordered_map


class _Raw(NamedTuple):
    id: str
    features: Matrix | str  # or the reason why it has none
    encoded: EncodedRows | None = None


class InputStream:
    """Recordings or an archive as a model's inputs. CMVN by speaker reads them twice.

    The `settings` give the i-vectors, the speakers, and the ids of a pfile.
    """

    def __init__(
        self,
        path: Path,
        model: AcousticModel,
        settings: CorpusSettings,
        is_scp: bool,
        threads: int,
        device: str = "auto",
    ) -> None:
        self._path, self._config = path, model.config
        self._settings, self._threads = settings, threads
        self._encoder = Encoder(model.config.encoder, device) if model.config.encoder else None
        self.rejected: dict[str, str] = {}  # the reason, by id
        self._ivectors = IvectorTable.open(settings, model.config)
        self._listed = self._read_table(settings.utterances)
        self._utterances: Sequence[Utterance] = []
        self._located: list[tuple[str, Location]] | None = None
        self.archive = None if is_corpus(path) else path
        if path.is_dir():
            wants_audio = model.config.frontend is not None
            self.archive = feature_archive(CorpusSettings(corpus=path), wants_audio=wants_audio)
        if self.archive is None:
            self._utterances = self._list_audio()
        elif self._encoder is not None:
            raise FormatError(path, None, NEEDS_RECORDINGS)
        elif is_scp or suffix_of(self.archive) == ".scp":
            self._located = read_scp(self.archive)
        self._speakers = {utterance.id: utterance.speaker for utterance in self._utterances}
        if self.archive and (path / "utt2spk").exists():
            self._speakers = self._read_table(path / "utt2spk")
        self._speakers |= speakers_in(self._listed)
        self._speakers |= speakers_in(self._read_table(settings.utt2spk))
        self._shares_speakers = len(set(self._speakers.values())) < len(self._speakers)
        needs_speakers = model.config.cmvn_per_speaker or model.uses_fmllr
        self._needs_two_passes = needs_speakers and self._shares_speakers

    @property
    def num_listed(self) -> int | None:
        """The number of inputs, if it is known before they are read."""
        return len(self._utterances or self._located or self._listed) or None

    def __iter__(self) -> Iterator[tuple[str, str, ModelInput]]:
        """Yield each input with its id, and with its speaker if any speaker has several."""
        config, table, cmvn = self._config, self._ivectors, self._speaker_cmvn
        for id, features, encoded in self._usable(self._encoder):
            speaker, ivectors = self._speakers.get(id, ""), None
            if table is not None:
                [rows] = table.rows([(id, speaker)])
                if rows is None:
                    self.rejected[id] = table.lacking
                    continue
                try:
                    ivectors = table.checked(rows, len(features), config.ivector_width)
                except RetrellisError as cause:
                    raise FormatError(table.path, f"utterance {id}", str(cause)) from None
            input = config.make_input(features, cmvn.get(speaker), ivectors, encoded_rows=encoded)
            yield id, speaker if self._shares_speakers else "", input

    @cached_property
    def _speaker_cmvn(self) -> dict[str, CmvnStats]:
        cmvn: dict[str, CmvnStats] = {}
        if self._needs_two_passes:
            for id, features, _ in self._usable(None):
                if speaker := self._speakers.get(id):
                    cmvn[speaker] = self._config.cmvn_stats(features).plus(cmvn.get(speaker))
        return cmvn

    def by_speaker(self) -> Iterator[tuple[str, ModelInput]]:
        """Yield each input with its speaker, for fMLLR, unless no speaker has several."""
        if self._shares_speakers:
            yield from ((speaker, input) for _, speaker, input in self)

    def files(self) -> Iterator[str | Path]:
        """Yield the files that are read, and the rest of the corpus that they belong to."""
        if self._ivectors:
            yield from self._ivectors.files()
        yield from files_of_utterances(self._utterances)
        yield from (location.path for _, location in self._located or () if location.path)
        yield from files_of_corpus(self._path) if self._path.is_dir() else [self._path]

    def _usable(self, encoder: Encoder | None) -> Iterator[tuple[str, Matrix, EncodedRows | None]]:
        raw = self._read_archive(self.archive) if self.archive else self._compute(encoder)
        for id, features, encoded in raw:
            if isinstance(features, str):
                self.rejected[id] = features
            else:
                yield id, features, encoded

    def _list_audio(self) -> Sequence[Utterance]:
        if self._config.frontend is None:
            problem = "the model is for ready-made features, not recordings"
            raise FormatError(self._path, None, problem)
        settings = CorpusSettings(corpus=self._path, allow_commands=self._settings.allow_commands)
        corpus = read_corpus(settings, FileCache(None), wants_audio=True, with_text=False)
        usable = {utterance.id for utterance in corpus}
        self._note([finding for finding in corpus.findings if finding.subject not in usable])
        return corpus.utterances

    def _read_table(self, path: Path | None) -> dict[str, str]:
        table, repeats = read_id_table(path) if path else ({}, [])
        self._note(repeats)
        return table

    def _note(self, findings: Sequence[Finding]) -> None:
        if count_errors(findings):
            raise CheckError(findings)
        self.rejected |= rejections(findings)

    def _compute(self, encoder: Encoder | None) -> Iterator[_Raw]:
        frontend = self._config.frontend
        assert frontend is not None

        def compute(utterances: list[Utterance]) -> list[_Raw]:
            reader, results = AudioReader(frontend.sample_rate), list[_Raw]()
            for utterance in utterances:
                try:
                    samples = reader.read(_span(utterance))
                    features = frontend.features(samples)
                except AudioError as cause:
                    results.append(_Raw(utterance.id, str(cause)))
                    continue
                encoded = encoder.encode(samples, frontend.sample_rate) if encoder else None
                results.append(_Raw(utterance.id, features, encoded))
            return results

        # The segments of one command's output go together, so that it runs once.
        groups = groupby(self._utterances, lambda part: _span(part).command or part.id)
        for results in ordered_map(compute, (list(group) for _, group in groups), self._threads):
            yield from results

    def _read_archive(self, path: Path) -> Iterator[_Raw]:
        width, seen = self._config.width, set()
        for id, matrix in self._archive_entries(path):
            if id in seen:
                raise FormatError(path, f"utterance {id}", "its id repeats")
            if matrix.size and matrix.shape[1:] != (width,):
                problem = f"its shape is {matrix.shape}, but the model takes width {width}"
                raise FormatError(path, f"utterance {id}", problem)
            seen.add(id)
            features = matrix.astype(np.float32, copy=False)
            fault = describe_bad_values(features) if len(features) else "it has no frames"
            yield _Raw(id, fault or features)

    def _archive_entries(self, path: Path) -> Iterable[tuple[str, NDArray[Any]]]:
        allowed, names = self._settings.allow_commands, self._settings.utterances
        if self._located is not None:
            return ((id, load(place, allow_commands=allowed)) for id, place in self._located)
        if is_stream(path) and self._needs_two_passes:
            raise RetrellisError("CMVN by speaker needs a first pass, so give a file, not a pipe")
        if is_stream(path) or not is_pfile(path):
            return read_ark(path)
        pfile = Pfile(path)
        if names and len(self._listed) != len(pfile):
            counts = f"{len(self._listed)} ids, but {path} has {len(pfile)} utterances"
            raise FormatError(names, None, f"it has {counts}")
        ids = self._listed if names else map(str, range(len(pfile)))
        return zip(ids, map(pfile.features, range(len(pfile))), strict=True)


def _span(utterance: Utterance) -> AudioSpan:
    assert isinstance(utterance.source, AudioSpan)
    return utterance.source
