# Embedded training: check, compute features, then train, align and relabel in iterations.

from retrellis.experiment.workflow import Experiment

experiment = Experiment(
    config,
    has_configfile=bool(workflow.config_settings.configfiles),
    is_main=workflow.is_main_process,
)


include: "rules/common.smk"
include: "rules/prepare.smk"
include: "rules/iterate.smk"
include: "rules/export.smk"
include: "rules/infer.smk"


rule all:
    default_target: True
    input:
        stamps=experiment.stamps.values(),
        iterations=every_iteration_file(),
        results=rules.export.output,
        published=rules.publish.output,
        scores=[path for name in plan.sets for path in score_files(name)],


rule check:
    input:
        stamps=[stamps["data"], *set_stamps()],
        dataset=layout.dataset,
        sets=checked_sets(),


onstart:
    experiment.start(submits_jobs=workflow.non_local_exec)


onsuccess:
    experiment.succeed()


onerror:
    experiment.fail()
