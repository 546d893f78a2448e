# The stamps, the plan and the features.


# An empty file, named by a digest of all that decides a stage. The next replaces it and its log.
rule note_settings:
    output:
        stamp=layout.stamps / "{stage}" / "{digest}",
    log:
        layout.stamps / "{stage}" / "{digest}.log",
    priority: 10
    localrule: True
    conda:
        ENVIRONMENT
    message:
        "Planning"
    shell:
        experiment.stamp_command


rule save_plan:
    input:
        stamps=[stamps["plan"], stamps["data"]],
        user_files=user_files(),
    output:
        plan=layout.plan,
        listing=layout.listing,
    log:
        layout.logs / "save_plan.log",
    localrule: True
    message:
        "Planning"
    run:
        experiment.save_plan(output.plan, output.listing)


use rule script as compute_features with:
    input:
        **PLAN,
        after=ancient(layout.dataset if plan.kept else layout.checked_corpus),
        user_files=user_files("corpus"),
    output:
        mark=touch(layout.feature_marks / "{group}-{attempt}"),
    log:
        layout.logs / "features_{group}-{attempt}.log",
    benchmark:
        layout.benchmarks / "features_{group}-{attempt}.tsv"
    localrule: needs.stays_here("features")
    threads: needs.threads("features")
    resources:
        **needs.of("features"),
    params:
        script="compute_features.py",
    message:
        "Computing features"
