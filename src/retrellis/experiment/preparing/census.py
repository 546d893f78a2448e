"""The checks of features and i-vectors, which the corpus and every further set go through."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from retrellis.alignment.spec import Spec
from retrellis.corpus.findings import Finding, Severity, error, file_error, rejection
from retrellis.corpus.utterance import MAX_HOURS, ArchiveEntry, Utterance
from retrellis.errors import RetrellisError
from retrellis.experiment.planning.plan import Plan
from retrellis.experiment.preparing.dataset import BlockItems, Item
from retrellis.experiment.preparing.side_inputs import (
    checked_ivectors,
    open_ivectors,
    require_ivectors,
)
from retrellis.experiment.preparing.store import read_index
from retrellis.features.normalise import Moments
from retrellis.parallel import ordered_map


class Census:
    """`spec` is that of a model which the features must fit, if there is one already."""

    def __init__(self, plan: Plan, spec: Spec | None) -> None:
        self.plan, self.findings = plan, plan.listing_findings()
        listed = (one for block in plan.blocks for one in plan.utterances(block.name))
        self.utterances = sorted(listed, key=lambda one: one.position)
        self.frames = {u.id: plan.clock.num_frames(plan.num_samples(u)) for u in self.utterances}
        self.rows: dict[str, int] = {}  # by id; these three are filled by `read_moments`
        self.speakers: dict[str, Moments] = {}
        self.moments: Moments | None = None
        self._check_shapes(spec)
        self.ivector_moments = None
        try:
            self.ivector_moments = self._check_ivectors(spec)
        except (RetrellisError, OSError) as cause:
            self.findings.append(file_error("i-vectors", "i-vectors", cause))

    def rejected(self) -> dict[str, str]:
        """By id, with all its reasons."""
        reasons: dict[str, list[str]] = {}
        for finding in self.findings:
            if finding.severity is Severity.REJECTED:
                reasons.setdefault(finding.subject, []).append(finding.problem)
        return {id: "; ".join(problems) for id, problems in sorted(reasons.items())}

    def num_inputs(self) -> int:
        return len(self.frames.keys() | self.rejected().keys())

    def read_moments(self, training: Collection[str], threads: int) -> None:
        """Of each speaker and of the `training` ids. Others count only for speakers without any."""
        plan, rejected = self.plan, self.rejected()
        speaker_of = {one.id: one.speaker for one in self.utterances}
        trained: dict[str, Moments] = {}
        has_one_width = not any(finding.check == "width" for finding in self.findings)
        for index in ordered_map(lambda block: read_index(plan, block.name), plan.blocks, threads):
            for id, problem in index.failures.items():
                if plan.archive is None:
                    self.findings.append(rejection("audio", id, problem))
                else:
                    self.findings.append(error("values", f"utterance {id}", problem))
            for row, (id, moments) in enumerate(index.moments.items()):
                self.rows[id] = row
                if id not in rejected and has_one_width:
                    sums = trained if id in training else self.speakers
                    sums[speaker_of[id]] = moments.plus(sums.get(speaker_of[id]))
        self.speakers |= trained
        for moments in trained.values():
            self.moments = moments.plus(self.moments)

    def item(self, utterance: Utterance, position: int) -> Item:
        size, seconds = self.plan.num_samples(utterance), utterance.seconds(self.plan.clock)
        id, speaker, place = utterance.id, utterance.speaker, utterance.place
        return Item(id, position, self.rows[id], speaker, size, seconds, place=place)

    def block_items(self, block: str, items: Mapping[str, Item]) -> BlockItems:
        own = [items[one.id] for one in self.plan.utterances(block) if one.id in items]
        speakers = {one.speaker: self.speakers[one.speaker] for one in own}
        return BlockItems(items=own, speakers=speakers)

    def _check_shapes(self, spec: Spec | None) -> None:
        entries = {u.id: u.source for u in self.utterances if isinstance(u.source, ArchiveEntry)}
        widths = Counter(entry.width for entry in entries.values() if entry.num_frames)
        usual = widths.most_common(1)[0][0] if widths else None
        if spec is not None and usual not in (None, spec.width):
            problem = f"its features have width {usual}, but the model takes width {spec.width}"
            self.findings.append(error("width", self.plan.archive, problem))
        for id, entry in entries.items():
            if entry.num_frames and entry.width != usual:
                problem = f"its features have width {entry.width}, but most have width {usual}"
                self.findings.append(error("width", f"utterance {id}", problem))
        most = int(self.plan.clock.seconds_to_frames(MAX_HOURS * 3600))
        for id, frames in self.frames.items():
            if not 0 < frames <= most:
                limit = f", and the limit is {most} ({MAX_HOURS} hours)" if frames else ""
                problem = f"it has {frames or 'no'} frames{limit}"
                self.findings.append(rejection("length", id, problem))

    def _check_ivectors(self, spec: Spec | None) -> Moments | None:
        inputs, total = self.plan.source.inputs, None
        width = spec.ivector_width if spec else 0
        if spec is not None:
            require_ivectors(inputs, width)
        table = open_ivectors(inputs, self.plan.config.allow_commands)
        if table is None:
            return None
        found = table.rows([(one.id, one.speaker) for one in self.utterances])
        for one, rows in zip(self.utterances, found, strict=True):
            if rows is None:
                self.findings.append(rejection("i-vectors", one.id, no_ivector(table.path)))
                continue
            try:
                width = width or rows.shape[1]
                checked_ivectors(rows, inputs.online_ivector_period, self.frames[one.id], width)
                total = Moments.of(rows).plus(total)
            except RetrellisError as cause:
                self.findings.append(error("i-vectors", f"utterance {one.id}", str(cause)))
        return total


def no_ivector(path: Path) -> str:
    return f"{path} has no i-vector for it or its speaker"


def errors_among(findings: list[Finding]) -> int:
    return sum(finding.severity is Severity.ERROR for finding in findings)
