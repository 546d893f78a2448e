"""The two checking rules: one before features are computed, and one that training depends on."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from retrellis.alignment.spec import Spec
from retrellis.corpus.blocks import id_hash
from retrellis.corpus.findings import Severity, describe, error, rejection
from retrellis.corpus.utterance import Utterance
from retrellis.errors import RetrellisError
from retrellis.experiment.dataset import BlockItems, Item, Overview, Role, Skipped, write_dataset
from retrellis.experiment.job import Job
from retrellis.experiment.layout import FINDINGS, REJECTED
from retrellis.experiment.naming import MODEL
from retrellis.experiment.plan import Block, Plan
from retrellis.experiment.store import read_index
from retrellis.experiment.survey import Survey
from retrellis.features.normalise import Moments
from retrellis.features.projection import LAG, lasting_directions
from retrellis.files import write_text
from retrellis.formats.table import write_table
from retrellis.parallel import ordered_map

_MOST_SHOWN = 200  # findings of one kind on the terminal; the table has them all
_MOST_SHOWN_ON_SUCCESS = 20
_SAMPLE_UTTERANCES = 1000
_MAX_HELD_OUT = 500  # utterances
_FEWEST_TO_HOLD_OUT = 5  # a smaller corpus cannot spare an utterance


def check_inputs(job: Job) -> None:
    """Stop early if computing the features would be in vain."""
    _judge(job, Survey(job.plan))
    write_text(job.layout.inputs_checked, "")


def check_conformance(job: Job) -> None:
    plan, survey = job.plan, Survey(job.plan)
    rows, speakers, corpus = _read_moments(job, survey)
    report = _judge(job, survey)
    assert corpus is not None

    rejected = survey.rejected()
    accepted = {one.id for one in survey.utterances} - rejected.keys()
    roles = _assign_roles(survey, accepted, job.config.held_out)
    # Labels for a user's archive keep a place for every utterance, so that they fit it.
    kept = [
        one.id
        for one in survey.utterances
        if one.id in accepted or (plan.archive is not None and survey.frames[one.id])
    ]
    positions = {id: position for position, id in enumerate(kept)}

    def item(one: Utterance) -> Item:
        size, duration = plan.num_samples(one), plan.seconds(one)
        words, labels = survey.words.get(one.id), survey.label_places.get(one.id)
        place = positions[one.id], rows[one.id]
        return Item(one.id, *place, one.speaker, roles[one.id], size, duration, words, labels)

    def block_items(block: Block) -> BlockItems:
        items = [item(one) for one in plan.utterances(block.name) if one.id in accepted]
        return BlockItems(
            items=items, speakers={one.speaker: speakers[one.speaker] for one in items}
        )

    overview = Overview(
        spec=Spec(
            phoneset=survey.phones.symbols,
            silence=survey.phones.silence,
            states_per_phone=survey.states,
            skip_weight=survey.skip_weight,
            pause_weight=job.config.pause_weight,
            clock=plan.clock,
            preproc=job.config.preproc if plan.archive is None else None,
            moments=corpus,
            directions=_directions(plan, map(block_items, plan.blocks), corpus).T.tolist(),
        ),
        num_inputs=survey.num_inputs(),
        num_items=len(accepted),
        training_frames=sum(survey.frames[id] for id in accepted if roles[id] is Role.TRAIN),
        rejected=list(rejected.items()),
        skipped=[
            Skipped(
                id=id,
                position=positions[id],
                num_frames=survey.frames[id],
                labels=survey.label_places.get(id),
            )
            for id in kept
            if id not in accepted
        ],
        unknown_words=dict(sorted(survey.unknown_words.items())),
    )
    write_dataset(plan, overview, survey.lexicon, map(block_items, plan.blocks))
    minutes = plan.clock.frames_to_seconds(sum(survey.frames[id] for id in accepted)) / 60
    report.append(
        f"Checked {overview.num_inputs} inputs: {len(accepted)} can be aligned "
        f"({minutes:.1f} minutes), {len(rejected)} left out."
    )
    write_text(job.layout.check_report, "\n".join(report))
    job.report("\n".join(report))


def _read_moments(
    job: Job, survey: Survey
) -> tuple[dict[str, int], dict[str, Moments], Moments | None]:
    """Each utterance's row, each speaker's moments and the corpus's; faults join the survey.

    Utterances that are not for training count only for speakers who have no others.
    """
    plan, rejected = job.plan, survey.rejected()
    speaker_of = {one.id: one.speaker for one in survey.utterances}
    rows: dict[str, int] = {}
    training: dict[str, Moments] = {}
    others: dict[str, Moments] = {}
    has_one_width = not any(finding.check == "width" for finding in survey.findings)
    for index in ordered_map(lambda block: read_index(plan, block.name), plan.blocks, job.threads):
        for id, problem in index.failures.items():
            if plan.archive is None:
                survey.findings.append(rejection("audio", id, problem))
            else:
                survey.findings.append(error("values", f"utterance {id}", problem))
        for row, (id, moments) in enumerate(index.moments.items()):
            rows[id] = row
            if id not in rejected and has_one_width:
                sums = training if id in survey.train_ids else others
                sums[speaker_of[id]] = moments.plus(sums.get(speaker_of[id]))
    corpus = None
    for moments in training.values():
        corpus = moments.plus(corpus)
    return rows, others | training, corpus


def _directions(plan: Plan, blocks: Iterable[BlockItems], corpus: Moments) -> NDArray[np.float64]:
    if plan.archive is None:
        return np.eye(plan.config.preproc.width, plan.config.preproc.cepstra)

    def sample() -> Iterator[NDArray[np.float32]]:
        for block, content in zip(plan.blocks, blocks, strict=True):
            items = [item for item in content.items if item.role is Role.TRAIN]
            items = items[:: max(len(items) * len(plan.blocks) // _SAMPLE_UTTERANCES, 1)]
            yield from content.normalised(plan, block.name, items, corpus)

    lag = max(int(plan.clock.seconds_to_frames(LAG)), 1)
    return lasting_directions(sample(), len(corpus.sums), lag)


def _assign_roles(survey: Survey, accepted: set[str], share: float) -> dict[str, Role]:
    roles = {id: Role.TEST if id in survey.test_ids else Role.OTHER for id in accepted}
    training = sorted(accepted & survey.train_ids, key=lambda id: id_hash(id, "held out"))
    count = min(max(round(share * len(training)), 1), _MAX_HELD_OUT)
    if not share or len(training) < _FEWEST_TO_HOLD_OUT:
        count = 0
    return roles | {id: Role.HELD_OUT if n < count else Role.TRAIN for n, id in enumerate(training)}


def _judge(job: Job, survey: Survey) -> list[str]:
    """Write the table of findings. Raises with all of them, or returns the lines to show."""
    config, findings, rejected = job.config, survey.findings, survey.rejected()
    total, counted = survey.num_inputs(), len(rejected.keys() - survey.test_ids)
    if not total:
        where = "it holds no utterances" if job.plan.archive else "there are no recordings in it"
        findings.append(error("corpus", job.plan.archive or config.corpus, where))
    elif counted > config.max_rejected * total:
        problem = (
            f"{counted} of {total} inputs are left out, which is more than max_rejected "
            f"({config.max_rejected}) allows; fix them, or raise it"
        )
        findings.append(error("corpus", "too many faults", problem))
    elif not survey.train_ids - rejected.keys():
        findings.append(error("corpus", "train_list", "no utterance is left to train on"))

    table = job.layout.results / FINDINGS
    rows = ((one.severity, one.check, one.subject, one.problem) for one in findings)
    write_table(table, ("severity", "check", "subject", "problem"), rows)
    if errors := sum(finding.severity is Severity.ERROR for finding in findings):
        if not (job.layout.results / MODEL).exists():  # otherwise it belongs to those results
            write_table(job.layout.results / REJECTED, ("id", "reason"), rejected.items())
        verdict = f"The checks found {errors} error{'s' * (errors > 1)}, so nothing was trained."
        lines = [*describe(findings, _MOST_SHOWN), f"{verdict} All findings: {table}"]
        raise RetrellisError("\n".join(lines))
    lines = list(describe(findings, _MOST_SHOWN_ON_SUCCESS))
    return [*lines, f"All findings: {table}"] if lines else []
