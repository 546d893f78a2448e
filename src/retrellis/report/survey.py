"""What the report needs to know of every utterance. The surveys of blocks add up to a corpus's."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from pydantic import TypeAdapter

from retrellis.align.alignment import AlignedSentence
from retrellis.align.confidence import Verdict
from retrellis.align.results import AlignedUtterance, Results
from retrellis.corrections.constraints import Correction
from retrellis.errors import counted
from retrellis.export.tables import name_speakers
from retrellis.report.doubts import EarlierDoubts, doubts_in
from retrellis.report.stats import CorpusStats

MOST_PICTURES = 30


class UtteranceRow(NamedTuple):
    id: str
    speaker: str
    verdict: Verdict


class SentenceRow(NamedTuple):
    id: str  # of its utterance
    sentence: AlignedSentence


class CorrectedRow(NamedTuple):
    id: str
    change: str
    verdict: Verdict


class Candidate(NamedTuple):
    """A doubt that may get a picture. The most doubtful sorts first."""

    is_ok: bool
    minus_doubt: float
    id: str
    number: int  # among the utterance's `doubts_in`
    block: str


@dataclass
class Survey:
    stats: CorpusStats = field(default_factory=CorpusStats)
    utterances: list[UtteranceRow] = field(default_factory=list)
    sentences: list[SentenceRow] = field(default_factory=list)  # those that are not `ok`
    corrected: list[CorrectedRow] = field(default_factory=list)
    worst: list[Candidate] = field(default_factory=list)  # in order

    @classmethod
    def of_block(
        cls,
        block: str,
        utterances: Iterable[AlignedUtterance],
        corrections: Mapping[str, Correction],
    ) -> Self:
        survey = cls()
        for aligned in utterances:
            id, alignment = aligned.cut.id, aligned.alignment
            survey.stats.add(id, aligned.cut.speaker, alignment)
            survey.utterances.append(UtteranceRow(id, name_speakers(aligned), alignment.verdict))
            if id in corrections:
                change = _describe(corrections[id])
                survey.corrected.append(CorrectedRow(id, change, alignment.verdict))
            if len(alignment.sentences) > 1:  # or the utterance's own verdict says it all
                survey.sentences += [
                    SentenceRow(id, sentence)
                    for sentence in alignment.sentences
                    if sentence.verdict not in ("ok", "left out", "failed")
                ]
            survey.worst += [
                Candidate(not verdict.is_doubtful, -verdict.doubt, id, number, block)
                for number, (verdict, _) in enumerate(doubts_in(alignment))
            ]
        survey.worst = sorted(survey.worst)[:MOST_PICTURES]
        return survey

    @classmethod
    def of_results(cls, results: Results, earlier: EarlierDoubts) -> Self:
        def of_block(block: str) -> Survey:
            judged = map(earlier.restore, results.of_block(block))
            return cls.of_block(block, judged, results.corrections.of(block))

        return cls.joined(map(of_block, results.dataset.blocks))

    @classmethod
    def joined(cls, parts: Iterable["Survey"]) -> Self:
        survey = cls()
        for part in parts:
            survey.stats.merge(part.stats)
            survey.utterances += part.utterances
            survey.sentences += part.sentences
            survey.corrected += part.corrected
            survey.worst = sorted(survey.worst + part.worst)[:MOST_PICTURES]
        return survey

    def to_bytes(self) -> bytes:
        def plain(value: object) -> object:
            return value.item() if isinstance(value, np.generic) else vars(value)

        return json.dumps(self, default=plain).encode()

    @staticmethod
    def from_bytes(data: bytes) -> "Survey":
        return _SURVEY.validate_json(data)


_SURVEY = TypeAdapter(Survey)


def _describe(correction: Correction) -> str:
    """Say what a person did to an utterance."""
    if correction.pins_all and not correction.left_out:
        return "all of it is pinned"
    parts = [f"{counted(len(correction.given_words), 'word')} pinned"]
    if seconds := sum(end - start for start, end in correction.left_out):
        parts.append(f"{seconds:.1f} s left out")
    if correction.retyped:
        parts.append("words retyped")
    return ", ".join(parts)
