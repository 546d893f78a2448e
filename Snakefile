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


rule all:
    default_target: True
    input:
        stamps=experiment.stamps.values(),
        iterations=every_iteration_file(),
        results=rules.export.output,
        published=rules.publish.output,


rule check:
    input:
        stamp=stamps["data"],
        dataset=layout.dataset,


onstart:
    experiment.start()


onsuccess:
    experiment.succeed()


onerror:
    experiment.fail()
