"""The rules' functions, called in order in this process: the workflow with no start-up costs."""

from retrellis.experiment import (
    aligning,
    checks,
    exporting,
    given_labels,
    merging,
    publishing,
    starting,
    store,
    training,
)
from retrellis.experiment.job import Job
from retrellis.experiment.naming import START
from retrellis.experiment.plan import Plan, draft_plan
from retrellis.experiment.validation import validate


def call(function, plan, **wildcards):
    function(Job(plan, 1, {name: str(value) for name, value in wildcards.items()}))


def check(**settings):
    """Returns the plan, or raises with the findings."""
    draft = draft_plan(validate(settings))
    draft.save()
    plan = Plan.load(draft.plan.layout.plan)
    if plan.config.labels:
        call(given_labels.convert_labels, plan)
    if plan.archive is None:
        call(checks.check_inputs, plan)
        for block in plan.blocks:
            call(store.compute_features, plan, block=block.name)
    call(checks.check_conformance, plan)
    return plan


def run(**settings):
    """Returns the results folder."""
    plan = check(**settings)
    for iteration in [START, *plan.config.minor_iterations()]:
        wildcards = iteration._asdict()
        if iteration == START and plan.config.labels:
            call(merging.import_labels, plan)
            continue
        call(starting.start_flat if iteration == START else training.train, plan, **wildcards)
        for shard in range(len(plan.shards)):
            call(aligning.align_shard, plan, shard=shard, **wildcards)
        call(merging.merge, plan, **wildcards)
    call(exporting.export, plan)
    call(publishing.publish, plan)
    return plan.layout.results
