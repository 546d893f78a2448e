# Embedded training: check, compute features, then train, align and relabel in iterations.

from retrellis.experiment.workflow import Experiment

experiment = Experiment(config, workflow)


include: "rules/common.smk"
include: "rules/prepare.smk"
include: "rules/iterate.smk"
include: "rules/export.smk"
include: "rules/infer.smk"


rule all:
    default_target: True
    input:
        stamps=stamps.values(),
        iterations=every_iteration_file(),
        results=rules.export.output,
        published=rules.publish.output,
        report=rules.write_report.output,
        settings=rules.store_config.output,
        scores=[path for name in plan.sets for path in score_files(name)],


rule check:
    input:
        stamps=[stamps["data"], stamps["settings"], *set_stamps()],
        dataset=layout.dataset,
        settings=layout.settings_checked,
        corrections=corrections(LAST),
        sets=checked_sets(),


onstart:
    experiment.start()


onsuccess:
    experiment.succeed()


onerror:
    experiment.fail()
