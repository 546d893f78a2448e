"""Rendering HTML and SVG. Every list is capped here, and every string shortened and escaped."""

import hashlib
import math
import shlex
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from retrellis.align.alignment import TIERS
from retrellis.eval.boundary_error import FIGURE_HEADINGS, TOLERANCES_MS, Figures
from retrellis.eval.reference import ReferenceScores
from retrellis.findings import Finding
from retrellis.report.picture import Picture, shade, shorten_text
from retrellis.report.plots import Plot
from retrellis.report.spectrogram import encode_png
from retrellis.report.stats import CorpusStats
from retrellis.report.survey import CorrectedRow, SentenceRow, UtteranceRow

SHARED_FILES = Path(__file__).with_name("static")  # the review's page uses some of them too
_INLINED = {"style": ("theme.css", "report.css"), "script": ("player.js", "report.js")}
MOST_ROWS = 200
_MOST_OF_A_KIND = 25  # findings
_MOST_ITERATIONS = 100
_MOST_UTTERANCES = 5000
_MOST_NAME_CHARACTERS = 250_000  # in the table of utterances, whose commands cannot be shortened
_SETTLED = 0.04  # the share of frames that may change in an iteration which counts as settled
# By their keys in a summary, the figures that are plotted, with a title and an explanation.
_FIGURES = {
    "labels_changed": (
        "Labels changed, %",
        "Frames whose phone differs from the iteration before. It falls as training settles.",
    ),
    "held_out_frame_accuracy": (
        "Held-out frame accuracy, %",
        "Frames, kept out of training, whose aligned phone is also the likeliest.",
    ),
    "score_per_frame": (
        "Score per frame",
        "How well the model fits its own alignment. Compare it only within one kind of model.",
    ),
    "error_rate": ("Error rate, %", "The errors in recognising the test set."),
}


class OovRow(NamedTuple):
    word: str
    tokens: int
    guess: str


@dataclass(frozen=True)
class Report:
    name: str
    summary: Mapping[str, Any]  # as in summary.json
    rejected: Sequence[tuple[str, str]]  # the first MOST_ROWS are enough
    findings: Sequence[Finding]
    oovs: Sequence[OovRow]  # the most frequent first
    stats: CorpusStats
    pictures: Sequence[Picture]  # the most doubtful first
    scores: ReferenceScores | None
    oov_list: str = "unknown_words.txt"
    utterances: Sequence[UtteranceRow] = ()  # these three have the most doubtful first
    sentences: Sequence[SentenceRow] = ()  # those that are not `ok`
    corrected: Sequence[CorrectedRow] = ()


def format_report(report: Report) -> str:
    summary, scores = report.summary, report.scores
    iterations = _thinned([summary["start"], *summary["iterations"]])
    scored = dict(_thinned(list(scores.iterations.items()))) if scores else {}
    speakers = sorted(
        report.stats.speakers.items(),
        key=lambda pair: (-pair[1].doubtful / pair[1].utterances, pair[1].confidence, pair[0]),
    )
    frequent = sorted(report.stats.phones.items(), key=lambda pair: (-pair[1].tokens, pair[0]))
    utterances = _listed(report.utterances)
    anchors = {row.id: f"utterance-{number}" for number, row in enumerate(utterances, 1)}
    template = _environment().get_template("report.html")
    return template.render(
        report=report,
        iterations=iterations,
        plots=_plots(iterations),
        recognition_plots=_plots(summary["recognition"]),
        scored=scored,
        score_plots=_score_plots(scored),
        findings=_few_of_each_kind(report.findings),
        speakers=speakers,
        phones=sorted(frequent[:MOST_ROWS], key=lambda pair: pair[1].confidence),
        utterances=utterances,
        anchors=anchors,
        convergence=_describe_convergence(summary["iterations"]),
    )


def format_picture(picture: Picture, suffix: str) -> str:
    """Render a picture as a file with this suffix, which is `.html` or `.svg`."""
    return _environment().get_template(f"picture{suffix}").render(picture=picture)


def _thinned(iterations: list[Any]) -> list[Any]:
    return iterations[:: -math.ceil(len(iterations) / _MOST_ITERATIONS)][::-1]


def _few_of_each_kind(findings: Sequence[Finding]) -> list[Finding]:
    seen, kept = Counter[str](), []
    for finding in findings:
        seen[finding.check] += 1
        if seen[finding.check] <= _MOST_OF_A_KIND:
            kept.append(finding)
    return kept[:MOST_ROWS]


def _listed(utterances: Sequence[UtteranceRow]) -> list[UtteranceRow]:
    """Take as many utterances as the page has room for."""
    sizes = accumulate(len(row.id) + len(row.speaker) for row in utterances[:_MOST_UTTERANCES])
    return list(utterances[: sum(size <= _MOST_NAME_CHARACTERS for size in sizes)])


def _describe_convergence(iterations: Sequence[Mapping[str, Any]]) -> str:
    if not iterations or (changed := iterations[-1].get("labels_changed")) is None:
        return ""
    figure = f"in the last iteration, {changed:.1%} of the frames changed their phone"
    if changed < _SETTLED:
        return (
            f"Training has settled: {figure}. More iterations would change little; to improve the "
            "alignments, correct the doubtful transcripts and the unknown words."
        )
    return (
        f"The labels were still moving: {figure}, and under {_SETTLED:.0%} counts as settled. To "
        "see whether they settle, raise `iterations` in the last entry of the `schedule`."
    )


def _plots(iterations: Sequence[Mapping[str, Any]]) -> list[Plot]:
    """Plot each figure that is a number in any iteration."""
    plots, names = [], [iteration["iteration"] for iteration in iterations]
    for key, (title, explanation) in _FIGURES.items():
        scale = 100 if title.endswith("%") else 1
        line = [_scaled(iteration.get(key), scale) for iteration in iterations]
        if any(value is not None for value in line):
            plots.append(Plot(title, names, {"": line}, explanation))
    return plots


def _scaled(value: object, scale: int) -> float | None:
    return value * scale if isinstance(value, int | float) and math.isfinite(value) else None


def _score_plots(scored: Mapping[str, Mapping[str, Figures]]) -> list[Plot]:
    plots = []
    for tier in reversed(TIERS):
        if rows := [tiers[tier] for tiers in scored.values() if tier in tiers]:
            lines = {f"{ms} ms": [row[f"within_{ms}ms"] for row in rows] for ms in TOLERANCES_MS}
            plots.append(Plot(f"Boundaries of {tier} within a tolerance, %", list(scored), lines))
    return plots


def _quoted(argument: str) -> Markup:
    """Quote an argument for a shell. It is never shortened, or the command would not work."""
    return escape(shlex.quote(argument))


def _base64(data: bytes) -> Markup:
    return Markup(b64encode(data).decode())


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("retrellis.report"),
        autoescape=True,
        finalize=lambda value: shorten_text(value) if type(value) is str else value,  # not Markup
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "png": encode_png, "shade": shade, "quoted": _quoted}
    environment.globals |= {"MOST_ROWS": MOST_ROWS, "FIGURE_HEADINGS": FIGURE_HEADINGS}
    for name, parts in _INLINED.items():
        source = "".join((SHARED_FILES / part).read_text("utf-8") for part in parts)
        digest = _base64(hashlib.sha256(source.encode()).digest())  # for the security policy
        environment.globals |= {name: Markup(source), f"{name}_digest": digest}
    return environment
