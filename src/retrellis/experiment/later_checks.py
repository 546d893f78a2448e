"""Checking the settings that only later steps read. A change to them leaves the dataset alone."""

from retrellis.corpus.findings import describe, error
from retrellis.errors import RetrellisError
from retrellis.experiment.census import errors_among
from retrellis.experiment.checks import FEWEST_TO_HOLD_OUT, MOST_SHOWN
from retrellis.experiment.dataset import Dataset, Role
from retrellis.experiment.job import Job
from retrellis.experiment.phones import Phones
from retrellis.experiment.plan import FINDINGS
from retrellis.experiment.reference import check_reference
from retrellis.experiment.speakers import MAX_SPEAKERS
from retrellis.experiment.units import check_phone_settings
from retrellis.experiment.vocabulary import check_language_model
from retrellis.files import write_text


def check_settings(job: Job) -> None:
    config, dataset = job.config, Dataset(job.plan)
    findings = list(
        check_phone_settings(config, Phones(dataset.spec.phoneset, dataset.spec.silence))
    )
    items = [item for block in dataset.blocks for item in dataset.items(block)]
    is_newbob = any(getattr(step, "learning_schedule", "") == "newbob" for step in config.schedule)
    if is_newbob and all(item.role is not Role.HELD_OUT for item in items):
        problem = f"it needs held_out above 0, and {FEWEST_TO_HOLD_OUT} utterances or more"
        findings.append(
            error("corpus", "newbob", f"{problem}; the `linear` schedule needs neither")
        )
    num_speakers = len({item.speaker for item in items})
    if num_speakers > MAX_SPEAKERS and any(step.speaker_transform for step in config.schedule):
        problem = f"there are {num_speakers} speakers, and the limit is {MAX_SPEAKERS}"
        findings.append(error("corpus", "speaker_transform", problem))
    if config.language_model and dataset.lexicon is not None:
        findings += check_language_model(config.language_model, dataset.lexicon)
    findings += check_reference(dataset)
    lines = "\n".join(describe(findings, MOST_SHOWN))
    if errors_among(findings):
        raise RetrellisError(f"{lines}\nThe settings have errors, so nothing more was trained.")
    write_text(job.layout.settings_checked, FINDINGS.dump_json(findings).decode())
    if lines:
        job.report(lines)
