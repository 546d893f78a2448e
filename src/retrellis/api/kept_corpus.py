"""Checking a run's inputs against its kept model, all in one job."""

from dataclasses import replace
from typing import NamedTuple

from retrellis.acoustic_model.model import AcousticModel
from retrellis.acoustic_model.model_file import load_model
from retrellis.api.pipeline import prepare
from retrellis.corrections.constraints import Corrections
from retrellis.dataset.dataset import Dataset
from retrellis.findings import Finding, describe_findings
from retrellis.lexicon.lexicon import Lexicon
from retrellis.workflow.checks import describe_checks, finish_checks
from retrellis.workflow.edited_inputs import retire_if_edited
from retrellis.workflow.job import Job


class KeptCorpus(NamedTuple):
    dataset: Dataset
    corrections: Corrections
    findings: list[Finding]
    description: str


def check_kept_corpus(job: Job) -> KeptCorpus:
    """Compute the features of new audio, run every check, and report the findings."""
    index, scratch = job.plan.corpus, job.layout.local_scratch
    if index.frontend is not None:
        job.layout.store.fill(index.extractor(job.config.device), index.blocks, job.threads)
    scratch.mkdir(parents=True, exist_ok=True)
    settings = job.config.model_copy(update={"ph_cd": None})  # the model has the units
    with job.checking():
        dataset, corrections = prepare(
            index,
            settings,
            _without_words(job),
            job.threads,
            scratch=scratch,
            features=job.features(),
        )
    retire_if_edited("corrections", job.plan.digests, job.config)
    retire_if_edited("extra_lexicon", index.digests, job.config)
    # As in a run that trains, a block counts only if some utterance is left in it.
    dataset = replace(
        dataset, blocks={name: one for name, one in dataset.blocks.items() if one.cuts}
    )
    description = "\n".join(
        [*describe_findings(corrections.findings), describe_checks(job, dataset)]
    )
    job.report(description)
    return KeptCorpus(dataset, corrections, finish_checks(job, dataset, corrections), description)


def _without_words(job: Job) -> AcousticModel:
    """Load the kept model with only the lexicon that its training began with.

    Its own would bring back the words that the user has since removed.
    """
    config, model = job.config, load_model(job.input["model"], None, with_lexicon=False)
    if saved := job.saved_model():
        return replace(model, lexicon=saved.lexicon)
    if config.lexicon or config.language:
        return model
    return replace(model, lexicon=Lexicon({}))
