"""The checks of features and i-vectors, and the CMVN statistics that are gathered on the way."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from retrellis.acoustic_model.config import ModelConfig
from retrellis.corpus.settings import CorpusSettings
from retrellis.corpus.utterance import MAX_HOURS, ArchiveEntry, Utterance
from retrellis.dataset.dataset import Cut, CutBlock
from retrellis.dataset.features import FeatureSource
from retrellis.dataset.index import CorpusIndex
from retrellis.dataset.ivectors import IvectorTable
from retrellis.errors import RetrellisError
from retrellis.features.cmvn import CmvnStats
from retrellis.findings import Finding, error, file_error, rejection, rejections
from retrellis.parallel import ordered_map


def check_features(
    index: CorpusIndex, settings: CorpusSettings, saved: ModelConfig | None
) -> tuple[list[Finding], CmvnStats | None]:
    """Check shapes and i-vectors, without reading features. Also return the i-vectors' CMVN."""
    utterances = index.utterances()
    frames = {one.id: index.clock.num_frames(index.num_samples(one)) for one in utterances}
    findings = [*index.findings, *_check_widths(index.archive, utterances, saved)]
    most = int(index.clock.seconds_to_frames(MAX_HOURS * 3600))
    for id, count in frames.items():
        if not count:
            findings.append(rejection("length", id, "it has no frames"))
        elif count > most:
            problem = f"it has {count} frames, and the limit is {most} ({MAX_HOURS} hours)"
            findings.append(rejection("length", id, problem))

    total, width = None, saved.ivector_width if saved else 0
    try:
        if table := IvectorTable.open(settings, saved):
            unusable = set(index.unusable)
            keys = [(one.id, one.speaker) for one in utterances if one.id not in unusable]
            for (id, _), rows in zip(keys, table.rows(keys), strict=True):
                if rows is None:
                    findings.append(rejection("i-vectors", id, table.lacking))
                    continue
                width = width or rows.shape[1]
                try:
                    total = CmvnStats.of(table.checked(rows, frames[id], width).rows).plus(total)
                except RetrellisError as cause:
                    findings.append(error("i-vectors", f"utterance {id}", str(cause)))
    except (RetrellisError, OSError) as cause:
        findings.append(file_error("i-vectors", "i-vectors", cause))
    return findings, total


def _check_widths(
    archive: Path | None, utterances: Sequence[Utterance], saved: ModelConfig | None
) -> Iterator[Finding]:
    widths = {
        utterance.id: entry.width
        for utterance in utterances
        if isinstance(entry := utterance.source, ArchiveEntry) and entry.num_frames
    }
    if not widths:
        return
    [(usual, _)] = Counter(widths.values()).most_common(1)
    if saved is not None and usual != saved.width:
        problem = f"its features have width {usual}, but the model takes width {saved.width}"
        yield error("width", archive, problem)
    for id, width in widths.items():
        if width != usual:
            problem = f"its features have width {width}, but most have width {usual}"
            yield error("width", f"utterance {id}", problem)


class FeatureSurvey:
    """One pass over a corpus's features, which gives each speaker's CMVN and finds bad values.

    A speaker's statistics come from their `training` utterances, or if they have none, from all.
    """

    def __init__(
        self,
        index: CorpusIndex,
        features: FeatureSource,
        findings: Sequence[Finding],
        training: Collection[str],
        threads: int,
    ) -> None:
        self._index, self._rows = index, dict[str, int]()
        self.findings = list(findings)
        rejected = rejections(findings)
        speakers = {utterance.id: utterance.speaker for utterance in index.utterances()}
        has_one_width = all(finding.check != "width" for finding in findings)
        trained, others = dict[str, CmvnStats](), dict[str, CmvnStats]()
        for block in ordered_map(features.index, index.blocks, threads):
            for id, problem in block.failures.items():
                if index.archive is not None:
                    self.findings.append(error("values", f"utterance {id}", problem))
                elif rejected.get(id) != problem:  # silence may have been found already
                    self.findings.append(rejection("audio", id, problem))
            for row, (id, stats) in enumerate(block.cmvn.items()):
                self._rows[id] = row
                if id not in rejected and has_one_width:
                    sums = trained if id in training else others
                    sums[speakers[id]] = stats.plus(sums.get(speakers[id]))
        self.speaker_cmvn = others | trained
        self.global_cmvn: CmvnStats | None = None
        for stats in trained.values():
            self.global_cmvn = stats.plus(self.global_cmvn)

    def make_cut(self, utterance: Utterance, position: int, **details: Any) -> Cut:
        return Cut(
            utterance.id,
            position,
            self._rows[utterance.id],
            utterance.speaker,
            self._index.num_samples(utterance),
            utterance.seconds(self._index.clock),
            place=utterance.place,
            **details,
        )

    def make_blocks(self, cuts: Mapping[str, Cut]) -> Mapping[str, CutBlock]:
        blocks = {}
        for name, utterances in self._index.blocks.items():
            members = [cuts[utterance.id] for utterance in utterances if utterance.id in cuts]
            cmvn = {cut.speaker: self.speaker_cmvn[cut.speaker] for cut in members}
            blocks[name] = CutBlock(cuts=members, cmvn=cmvn)
        return blocks
