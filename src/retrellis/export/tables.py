"""The tables of alignments, sentences, verdicts and findings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from retrellis.align.results import AlignedUtterance, Results
from retrellis.dataset.dataset import Dataset
from retrellis.export.names import FINDINGS, REJECTED, SENTENCES, TABLE, VERDICTS
from retrellis.findings import Finding
from retrellis.formats.table import format_rows
from retrellis.ownership import Publisher

_COLUMNS = (
    "utterance", "speaker", "tier", "start", "end", "label", "confidence", "recording",
    "word", "word_index", "sentence", "text_start", "text_end",
    "canonical", "spoken", "variant", "rules",
)  # fmt: skip
_SENTENCE_COLUMNS = (
    "recording", "speaker", "start", "end", "text", "verdict", "reason", "utterance", "sentence",
    "doubt",
)  # fmt: skip
_VERDICT_COLUMNS = (
    "utterance", "speaker", "verdict", "doubt", "reason", "start", "end", "recording",
)  # fmt: skip


def format_number(number: float | None, decimals: int = 7) -> str:
    """Write a time or a confidence for a table. None is an empty cell."""
    return "" if number is None else str(round(number * 10**decimals) / 10**decimals)


def format_index(index: int | None) -> str:
    return "" if index is None else str(index)


def name_speakers(aligned: AlignedUtterance) -> str:
    """Name all who speak in an utterance, for a table that has one row for it."""
    return ", ".join(aligned.alignment.speakers) or aligned.cut.speaker


def publish_findings(publisher: Publisher, findings: Iterable[Finding]) -> None:
    rows = ((found.severity, found.check, found.subject, found.problem) for found in findings)
    publisher.write_text(
        FINDINGS, format_rows([("severity", "check", "subject", "problem"), *rows])
    )


def publish_rejected(publisher: Publisher, rejected: Mapping[str, str]) -> None:
    publisher.write_text(REJECTED, format_rows([("id", "reason"), *rejected.items()]))


class UtteranceRows(NamedTuple):
    """An utterance's part of each table."""

    intervals: str
    sentences: str
    verdict: str
    doubt: float
    is_doubtful: bool
    sentence_verdicts: list[str]


def format_utterance(aligned: AlignedUtterance) -> UtteranceRows:
    verdict = aligned.alignment.verdict
    doubt, start, end = (f"{value:.3f}" for value in (verdict.doubt, verdict.start, verdict.end))
    names = [aligned.cut.id, name_speakers(aligned)]
    return UtteranceRows(
        format_rows(_interval_rows(aligned)),
        format_rows(_sentence_rows(aligned)),
        format_rows([[*names, verdict.name, doubt, verdict.reason, start, end, aligned.recording]]),
        float(verdict.doubt),
        bool(verdict.is_doubtful),
        [sentence.verdict for sentence in aligned.alignment.sentences],
    )


def publish_tables(
    publisher: Publisher,
    results: Results,
    findings: Iterable[Finding],
    formatted: Iterable[UtteranceRows],
) -> dict[str, int]:
    """Write the findings, the alignments and the verdicts. Return the summary's counts of them.

    `formatted` are the results' rows, in order.
    """
    publish_findings(publisher, findings)
    publish_rejected(publisher, results.dataset.info.rejected)
    verdicts, sentence_counts, num_doubtful = [], Counter[str](), 0
    with publisher.open(TABLE) as intervals, publisher.open(SENTENCES) as sentences:
        intervals.write(format_rows([_COLUMNS]).encode())
        sentences.write(format_rows([_SENTENCE_COLUMNS]).encode())
        for rows in formatted:
            intervals.write(rows.intervals.encode())
            sentences.write(rows.sentences.encode())
            sentence_counts.update(rows.sentence_verdicts)
            verdicts.append((rows.doubt, rows.verdict))
            num_doubtful += rows.is_doubtful
    lines = (line for _, line in sorted(verdicts, key=lambda pair: -pair[0]))
    publisher.write_text(VERDICTS, format_rows([_VERDICT_COLUMNS]) + "".join(lines))
    return {
        "doubtful": num_doubtful,
        "sentences": sentence_counts.total() - sentence_counts["untranscribed"],
        "doubtful_sentences": sentence_counts["doubtful"],
        "unspoken": sentence_counts["unspoken"],
        "untranscribed": sentence_counts["untranscribed"],
    }


def _interval_rows(aligned: AlignedUtterance) -> Iterator[Sequence[str]]:
    cut = aligned.cut
    for row in aligned.alignment.rows():
        yield (
            cut.id,
            row.speaker if cut.sentences else cut.speaker,
            row.tier,
            format_number(row.start),
            format_number(row.end),
            row.label,
            format_number(row.confidence, 3),
            aligned.recording,
            row.word,
            *map(format_index, (row.word_index, row.sentence, row.text_start, row.text_end)),
            row.canonical,
            row.spoken,
            row.variant,
            row.rules,
        )


def _sentence_rows(aligned: AlignedUtterance) -> Iterator[Sequence[str]]:
    for number, sentence in enumerate(aligned.alignment.sentences):
        yield (
            aligned.recording,
            sentence.speaker,
            format_number(sentence.start),
            format_number(sentence.end),
            sentence.text,
            sentence.verdict,
            sentence.reason,
            aligned.cut.id,
            str(number),
            format_number(sentence.doubt, 3),
        )


def format_utterances(dataset: Dataset) -> str:
    """List each utterance's id and speaker, in the order of the frame labels."""
    rows = [(cut.position, cut.id, cut.speaker) for _, cut in dataset]
    rows += [(skipped.position, skipped.id, "") for skipped in dataset.info.skipped]
    return "".join(f"{id}\t{speaker}\n" for _, id, speaker in sorted(rows))
