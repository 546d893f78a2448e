"""Gathering what report.html shows."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from retrellis.align.results import Results
from retrellis.corpus.audio import AudioReader
from retrellis.corpus.utterance import Utterance
from retrellis.dataset.dataset import Dataset
from retrellis.errors import RetrellisError, explain
from retrellis.eval.reference import ReferenceScores
from retrellis.export.names import TEXTGRIDS
from retrellis.export.tables import name_speakers
from retrellis.findings import Finding, Severity
from retrellis.lexicon.lexicon import GARBAGE
from retrellis.parallel import ordered_map
from retrellis.report.doubts import EarlierDoubts, doubts_in
from retrellis.report.page import MOST_ROWS, OovRow, Report
from retrellis.report.picture import Picture
from retrellis.report.spectrogram import SPECTROGRAM_RATE
from retrellis.report.survey import Survey


def build_report(
    name: str,
    results: Results,
    summary: Mapping[str, Any],
    findings: Iterable[Finding],
    scores: ReferenceScores | None,
    *,
    survey: Survey,
    earlier: EarlierDoubts,
    oov_list: str,
    paths: Iterable[Path],
    illustrate: Callable[[Picture, Utterance, AudioReader], Picture],
    threads: int = 1,
    textgrids: str = f"{TEXTGRIDS}/",
) -> Report:
    """Make a run's report.

    `paths` are its inputs, whose folders the page leaves out, and `textgrids` is their folder below
    the results.
    """
    shorten = _path_shortener(paths)
    worst = _frame_worst(results, survey, earlier, textgrids)

    def finish(recording: list[int]) -> Iterator[tuple[int, Picture]]:
        reader = AudioReader(SPECTROGRAM_RATE)
        for rank in recording:
            picture, utterance = worst[rank]
            try:
                yield rank, illustrate(picture, utterance, reader)
            except (RetrellisError, OSError) as cause:
                caption = f"Its file can no longer be shown: {shorten(explain(cause))}."
                yield rank, replace(picture, caption=caption)

    # A recording's parts are read in the order of time, so that a long MP3 is decoded once.
    recordings = defaultdict[str, list[int]](list)
    for rank in sorted(range(len(worst)), key=lambda rank: worst[rank][0].start):
        recordings[getattr(worst[rank][1].source, "digest", "")].append(rank)
    finished = ordered_map(lambda ranks: list(finish(ranks)), recordings.values(), threads)
    pictures = dict(chain.from_iterable(finished))
    utterances = sorted(survey.utterances, key=lambda row: (-row.verdict.doubt, row.id))
    ranks = {row.id: rank for rank, row in enumerate(utterances)}
    rejected = islice(results.dataset.info.rejected.items(), MOST_ROWS)
    return Report(
        name=name,
        summary=summary,
        rejected=[(shorten(id), shorten(reason)) for id, reason in rejected],
        findings=[
            replace(finding, subject=shorten(finding.subject), problem=shorten(finding.problem))
            for finding in dict.fromkeys(findings)
            if finding.severity is not Severity.REJECTED and finding.check != "unknown word"
        ],
        oovs=list(_oov_rows(results.dataset)),
        oov_list=oov_list,
        stats=survey.stats,
        pictures=[pictures[rank] for rank in range(len(worst))],
        scores=scores,
        utterances=utterances,
        sentences=sorted(survey.sentences, key=lambda row: ranks[row.id]),
        corrected=sorted(survey.corrected, key=lambda row: ranks[row.id]),
    )


def _frame_worst(
    results: Results, survey: Survey, earlier: EarlierDoubts, textgrids: str
) -> list[tuple[Picture, Utterance]]:
    """Make the pictures of the worst doubts, as yet without spectrograms or sound."""
    selection = defaultdict[str, set[str]](set)
    for candidate in survey.worst:
        selection[candidate.block].add(candidate.id)
    utterances = {one.cut.id: earlier.restore(one) for one in results.by_block(selection)}
    framed = []
    for candidate in survey.worst:
        cut, utterance, alignment = aligned = utterances[candidate.id]
        doubt, text = list(doubts_in(alignment))[candidate.number]
        judged = replace(alignment, verdict=doubt)
        picture = Picture(cut.id, name_speakers(aligned), judged, alignment.start, alignment.end)
        textgrid = f"{textgrids}{aligned.recording}.TextGrid"
        picture = replace(picture.around_worst(), sentence=text, textgrid=textgrid)
        framed.append((picture, utterance))
    return framed


def _oov_rows(dataset: Dataset) -> Iterator[OovRow]:
    for word, count in Counter(dataset.info.oov_counts).most_common():
        guesses = dataset.lexicon.pronounce(word) if dataset.lexicon else []
        yield OovRow(word, count, " | ".join(" ".join(guess) for guess, _ in guesses) or GARBAGE)


def _path_shortener(paths: Iterable[Path]) -> Callable[[str], str]:
    """Drop the folders above these paths, so that the page is the same wherever it was made."""
    folders = {form.parent for path in paths for form in (path.absolute(), path.resolve())}
    prefixes = sorted((f"{folder}/" for folder in folders - {Path("/")}), key=len, reverse=True)
    return partial(re.compile(rf"(?<![\w/.])(?:{'|'.join(map(re.escape, prefixes))})").sub, "")
