"""Where a corpus's features come from: memory, a store on disk, or the user's own archive."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from retrellis import progress
from retrellis.arrays import Matrix
from retrellis.corpus.audio import AudioReader
from retrellis.corpus.decoding import AudioError
from retrellis.corpus.feature_archive import read_archive
from retrellis.corpus.utterance import AudioSpan, Utterance
from retrellis.encoder.chunks import EncodedRows
from retrellis.encoder.encoding import Encoder
from retrellis.features.cmvn import CmvnStats
from retrellis.features.frontend import DETAIL_BANDS, FrontEnd, Spectra
from retrellis.files import exclusively, replacing, write_text
from retrellis.formats.icsi.pfile import Pfile, PfileWriter
from retrellis.parallel import ordered_map

FEATURES_VERSION = 2  # raise it when a change to the code changes what is stored
ENCODED_BLOCK = "-encoded"  # ends the name of a block that has an encoder's rows
BlockUtterances = Mapping[str, Sequence[Utterance]]  # by the block's name


class BlockIndex(BaseModel):
    """What one pass over a block has found. `cmvn` is stored under the name `moments`."""

    cmvn: dict[str, CmvnStats] = Field(default={}, alias="moments")  # by id, in the rows' order
    failures: dict[str, str] = {}  # by id, why there are no features


class FeatureSource(Protocol):
    """Features before CMVN. A row is an utterance's place among those of its block's index."""

    def index(self, block: str) -> BlockIndex: ...

    def read(self, block: str, rows: Sequence[int]) -> Iterator[Matrix]: ...

    def read_detail(self, block: str, rows: Sequence[int]) -> Iterator[Matrix] | None:
        """Read the fine spectra that place boundaries, or return None if there is no audio."""

    def read_encoded(self, block: str, rows: Sequence[int]) -> Iterator[EncodedRows]:
        """Read the output of a pretrained encoder. Without an encoder, this yields nothing."""


class Extracted(NamedTuple):
    spectra: Spectra
    encoded: EncodedRows | None


class FeatureExtractor:
    """Computes the features of blocks. It checks once that each recording is as it was listed."""

    def __init__(
        self,
        frontend: FrontEnd,
        samples: NDArray[np.float32] | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        """Take `samples`, at the front end's rate, for a lone recording that has no file."""
        self.frontend, self._samples, self._verified = frontend, samples, set[str]()
        self.encoder = encoder

    def extract(self, utterances: Iterable[Utterance], index: BlockIndex) -> Iterator[Extracted]:
        """Yield the features of the usable utterances, and enter every utterance in `index`."""
        reader = AudioReader(self.frontend.sample_rate)
        spans = {one.id: one.source for one in utterances if isinstance(one.source, AudioSpan)}
        for id in sorted(spans, key=lambda id: (spans[id].recording or id, spans[id].start)):
            progress.advance(progress.FEATURES, spans[id].seconds)
            try:
                samples = self._read(reader, spans[id])
                spectra = self.frontend.compute(samples)
            except AudioError as cause:
                index.failures[id] = f"the recording cannot be used: {cause}"
                continue
            index.cmvn[id] = self.frontend.cmvn_stats(spectra.features)
            rate = self.frontend.sample_rate
            yield Extracted(spectra, self.encoder.encode(samples, rate) if self.encoder else None)

    def _read(self, reader: AudioReader, span: AudioSpan) -> NDArray[np.float32]:
        if self._samples is not None:
            return self._samples
        if span.digest not in self._verified:
            reader.verify(span)
            self._verified.add(span.digest)
        return reader.read(span)


class MemoryFeatures:
    """Features that are computed when their block is first indexed, and then kept in memory."""

    def __init__(self, extractor: FeatureExtractor, blocks: BlockUtterances) -> None:
        self._extractor, self._blocks = extractor, blocks
        self._computed: dict[str, list[Extracted]] = {}

    def index(self, block: str) -> BlockIndex:
        index = BlockIndex()
        self._computed[block] = list(self._extractor.extract(self._blocks[block], index))
        return index

    def read(self, block: str, rows: Sequence[int]) -> Iterator[Matrix]:
        return (self._computed[block][row].spectra.features for row in rows)

    def read_detail(self, block: str, rows: Sequence[int]) -> Iterator[Matrix]:
        return (self._computed[block][row].spectra.detail for row in rows)

    def read_encoded(self, block: str, rows: Sequence[int]) -> Iterator[EncodedRows]:
        found = (self._computed[block][row].encoded for row in rows)
        return (encoded for encoded in found if encoded is not None)


@dataclass(frozen=True)
class FeatureStore:
    """A folder of pfiles, each named by the digest of its content, which experiments share."""

    folder: Path

    def files(self, block: str) -> list[Path]:
        """Name a block's features, its fine spectra, any encoder's rows, and last its index."""
        ends = [".pfile", ".detail.pfile", ".json"]
        if block.endswith(ENCODED_BLOCK):
            ends.insert(-1, ".safetensors")
        return [self.folder / f"{block}{end}" for end in ends]

    def has(self, block: str) -> bool:
        return all(path.exists() for path in self.files(block))

    def fill(self, extractor: FeatureExtractor, blocks: BlockUtterances, threads: int) -> None:
        """Compute the blocks that the store lacks."""

        def compute(block: str) -> None:
            with exclusively(self.folder / f".{block}.lock"):  # another experiment may be at it
                if not self.has(block):
                    self._write(block, extractor, blocks[block])

        self.folder.mkdir(parents=True, exist_ok=True)
        list(ordered_map(compute, blocks, threads))

    def _write(self, block: str, extractor: FeatureExtractor, members: Sequence[Utterance]) -> None:
        features_path, detail_path, *_, index_path = self.files(block)
        index, encoded_by_row = BlockIndex(), {}
        with (
            replacing(features_path) as features_stream,
            replacing(detail_path) as detail_stream,
            PfileWriter(features_stream, extractor.frontend.width) as features_writer,
            PfileWriter(detail_stream, DETAIL_BANDS) as detail_writer,
        ):
            for row, (spectra, encoded) in enumerate(extractor.extract(members, index)):
                features_writer.write(spectra.features)
                detail_writer.write(spectra.detail)
                if encoded is not None:
                    encoded_by_row[str(row)] = encoded
        if block.endswith(ENCODED_BLOCK):
            with replacing(self.files(block)[2]) as stream:
                stream.write(safetensors.numpy.save(encoded_by_row))
        write_text(index_path, index.model_dump_json(by_alias=True))

    def index(self, block: str) -> BlockIndex:
        return BlockIndex.model_validate_json(self.files(block)[-1].read_bytes())

    def read(self, block: str, rows: Sequence[int]) -> Iterator[Matrix]:
        return map(Pfile(self.files(block)[0]).features, rows)

    def read_detail(self, block: str, rows: Sequence[int]) -> Iterator[Matrix]:
        return map(Pfile(self.files(block)[1]).features, rows)

    def read_encoded(self, block: str, rows: Sequence[int]) -> Iterator[EncodedRows]:
        if block.endswith(ENCODED_BLOCK):
            with safetensors.safe_open(self.files(block)[2], "numpy") as file:
                yield from (file.get_tensor(str(row)) for row in rows)


@dataclass(frozen=True)
class ArchiveFeatures:
    """The user's own pfile, ark or scp, which is read in place."""

    path: Path
    blocks: BlockUtterances
    allow_commands: bool

    def index(self, block: str) -> BlockIndex:
        index, utterances = BlockIndex(), self.blocks[block]
        matrices = self.read(block, range(len(utterances)))
        for utterance, features in zip(utterances, matrices, strict=True):
            if problem := describe_bad_values(features):
                index.failures[utterance.id] = problem
            else:
                index.cmvn[utterance.id] = CmvnStats.of(features)
        return index

    def read(self, block: str, rows: Sequence[int]) -> Iterator[Matrix]:
        utterances = self.blocks[block]
        chosen = [utterances[row] for row in rows]
        return read_archive(self.path, chosen, allow_commands=self.allow_commands)

    def read_detail(self, block: str, rows: Sequence[int]) -> None:
        return None

    def read_encoded(self, block: str, rows: Sequence[int]) -> Iterator[EncodedRows]:
        return iter(())


def describe_bad_values(features: Matrix) -> str | None:
    """Say where a matrix first holds NaN or infinity, if it does."""
    if np.isfinite(features).all():
        return None
    frames, columns = np.nonzero(~np.isfinite(features))
    value = features[frames[0], columns[0]]
    kind = "NaN" if np.isnan(value) else f"infinite ({value})"
    more = f", and {len(frames) - 1} more values are not finite" if len(frames) > 1 else ""
    return f"frame {frames[0]}, column {columns[0]} is {kind}{more}"
