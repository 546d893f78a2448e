# From the user's files to a dataset that has passed every check.


# An empty file, named by a digest of all that decides a stage.
rule note_settings:
    output:
        stamp=touch(layout.stamps / "{stage}"),
    localrule: True
    message:
        "Planning"


rule convert_labels:
    input:
        stamp=stamps["data"],
    output:
        labels=layout.given_labels,
        contents=layout.given_index,
    log:
        layout.logs / "convert_labels.log",
    localrule: True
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
    input:
        stamp=stamps["data"],
        labels=given_labels(),
    output:
        passed=layout.inputs_checked,
    log:
        layout.logs / "check_inputs.log",
    localrule: True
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
    input:
        stamp=stamps["data"],
        passed=layout.inputs_checked if plan.archive is None else [],
        features=features(),
        labels=given_labels(),
    output:
        dataset=layout.dataset,
        report=layout.check_report,
    log:
        layout.logs / "check_conformance.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: MOST_THREADS
    resources:
        mem_mb=memory(2000),
    message:
        "Checking that everything conforms"
    shell:
        experiment.command("check_conformance.py")


rule import_labels:
    input:
        labels=given_labels(),
        dataset=layout.dataset,
    output:
        alignments=layout.given_alignments,
    log:
        layout.logs / "import_labels.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000),
    message:
        "Fitting the labels to the features"
    shell:
        experiment.command("import_labels.py")
