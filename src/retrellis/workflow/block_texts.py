"""Each block's table rows, TextGrids and survey for the report.

Jobs format them in shards, and they are kept so that `keep_model` formats only what changed.
"""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from retrellis.align.results import Results
from retrellis.dataset.dataset import Dataset
from retrellis.export.names import TEXTGRIDS
from retrellis.export.publish import RecordingFile, format_recording
from retrellis.export.tables import UtteranceRows, format_utterance
from retrellis.files import digest_bytes, digest_value
from retrellis.formats.block_archive import BlockArchive, write_block_archive
from retrellis.report.doubts import EarlierDoubts
from retrellis.report.survey import Survey
from retrellis.settings import Stage
from retrellis.spool import Spool
from retrellis.workflow.plan import STAGE_VERSIONS, Plan
from retrellis.workflow.snapshot import Entries


def format_blocks(
    plan: Plan,
    results: Results,
    earlier: EarlierDoubts,
    *,
    entries: Entries,
    alignments: Path,
    model_digest: str,
) -> dict[str, str]:
    """Write an archive for each block, and return the digests of all that decides their texts.

    A run that keeps its model formats only the blocks that have no archive.
    """
    dataset, archive, keys = results.dataset, BlockArchive(alignments), {}
    shared = [
        STAGE_VERSIONS["export"],
        plan.config.values(Stage.EXPORT),
        plan.config.silence_label,
        results.labelling.summary["standard"],
        results.symbols,
        model_digest,
    ]
    for block in dataset.blocks:
        cuts = dataset.cuts(block)
        parts = [
            block,
            [repr(replace(cut, position=0)) for cut in cuts],
            [repr(replace(one, position=0)) for one in dataset.utterances[block]],
            [entries[cut.id].digest for cut in cuts],
            [repr(earlier.alignments.get(cut.id)) for cut in cuts],
            digest_bytes(archive.read(block)),
        ]
        keys[block] = digest_value([shared, parts])
        path = _path(plan, keys[block])
        if not (plan.kept and path.exists()):
            _write(plan, results, earlier, block, path)
    return keys


def _path(plan: Plan, key: str) -> Path:
    return plan.layout.block_texts / f"{key}.zip"


def _write(plan: Plan, results: Results, earlier: EarlierDoubts, block: str, path: Path) -> None:
    utterances = list(results.of_block(block))
    judged = list(map(earlier.restore, utterances))
    with write_block_archive(path) as archive:
        rows = {aligned.cut.id: format_utterance(aligned) for aligned in judged}
        archive.write("rows", json.dumps(rows).encode())
        survey = Survey.of_block(block, judged, results.corrections.of(block))
        archive.write("survey", survey.to_bytes())
        # The parts of a recording may lie in several blocks, and share one TextGrid.
        if any(aligned.cut.place for aligned in utterances):
            return
        files = [
            file
            for aligned in utterances
            for file in format_recording([aligned], plan.layout.results, TEXTGRIDS, plan.config)
        ]
        archive.header["files"] = [(name, len(content)) for name, content in files]
        archive.write("files", b"".join(content for _, content in files))


class BlockTexts:
    """Reads what `format_blocks` has written for all of a dataset's blocks."""

    def __init__(self, plan: Plan, dataset: Dataset, keys: Mapping[str, str]) -> None:
        self._folder, self._dataset = plan.layout.block_texts, dataset
        self._paths = {block: _path(plan, keys[block]) for block in dataset.blocks}

    def remove_others(self) -> None:
        for path in set(self._folder.glob("*.zip")) - set(self._paths.values()):
            path.unlink()

    def files(self) -> Iterator[RecordingFile] | None:
        """Read the recordings' files, unless recordings have parts."""

        def read() -> Iterator[RecordingFile]:
            for archive in self._archives():
                contents = io.BytesIO(archive.read("files"))
                yield from ((name, contents.read(size)) for name, size in archive.header["files"])

        return read() if all("files" in archive.header for archive in self._archives()) else None

    def rows(self) -> Iterator[UtteranceRows]:
        """Read the utterances' rows, in the corpus's order."""

        def by_block() -> Iterator[tuple[int, UtteranceRows]]:
            for block, archive in zip(self._paths, self._archives(), strict=True):
                stored = json.loads(archive.read("rows"))
                for cut in self._dataset.cuts(block, stored):
                    yield cut.position, UtteranceRows(*stored[cut.id])

        return iter(Spool(by_block(), self._dataset.scratch).values())

    def survey(self) -> Survey:
        return Survey.joined(Survey.from_bytes(one.read("survey")) for one in self._archives())

    def _archives(self) -> Iterator[BlockArchive]:
        return map(BlockArchive, self._paths.values())
