"""From the user's files to a dataset that has passed every check."""


rule note_settings:
    """An empty file, named by a digest of all that decides a stage."""
    localrule: True
    output:
        stamp=touch(layout.stamps / "{stage}"),
    message:
        "Planning"


rule convert_labels:
    localrule: True
    input:
        stamp=stamps["data"],
    output:
        labels=layout.given_labels,
        contents=layout.given_index,
    log:
        layout.logs / "convert_labels.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000),
    message:
        "Converting the labels"
    shell:
        experiment.command("convert_labels.py")


rule check_inputs:
    localrule: True
    input:
        stamp=stamps["data"],
        labels=given_labels(),
    output:
        passed=layout.inputs_checked,
    log:
        layout.logs / "check_inputs.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(2000),
    message:
        "Checking the corpus and lexicon"
    shell:
        experiment.command("check_inputs.py")


rule compute_features:
    input:
        passed=ancient(layout.inputs_checked),
    output:
        features=layout.block_features("{block}"),
        detail=layout.block_detail("{block}"),
        contents=layout.block_index("{block}"),
    log:
        layout.logs / "features_{block}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(500),
    message:
        "Computing features"
    shell:
        experiment.command("compute_features.py", "block")


rule check_conformance:
    localrule: True
    input:
        stamp=stamps["data"],
        features=features(),
        labels=given_labels(),
    output:
        dataset=layout.dataset,
        report=layout.check_report,
    log:
        layout.logs / "check_conformance.log",
    conda:
        ENVIRONMENT
    threads: MOST_THREADS
    resources:
        mem_mb=memory(2000),
    message:
        "Checking that everything conforms"
    shell:
        experiment.command("check_conformance.py")
