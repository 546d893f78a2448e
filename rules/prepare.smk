# From the user's files to a dataset that has passed every check.


# An empty file, named by a digest of all that decides a stage. The next replaces it and its log.
rule note_settings:
    output:
        stamp=layout.stamps / "{stage}" / "{digest}",
    log:
        layout.stamps / "{stage}" / "{digest}.log",
    localrule: True
    conda:
        ENVIRONMENT
    message:
        "Planning"
    shell:
        'rm -f "$(dirname -- {output:q})"/* && touch -- {output:q} 2> {log:q}'


rule convert_labels:
    input:
        stamp=stamps["data"],
    output:
        labels=layout.given_labels,
        contents=layout.given_index,
    log:
        layout.logs / "convert_labels.log",
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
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
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Checking the corpus and lexicon"
    shell:
        experiment.command("check_inputs.py")


rule compute_features:
    input:
        passed=first_check,
    output:
        mark=layout.feature_mark("{group}"),
    log:
        layout.logs / "features_{group}.log",
    benchmark:
        layout.benchmarks / "features_{group}.tsv"
    localrule: needs.stays_here("features")
    conda:
        ENVIRONMENT
    threads: needs.threads("features")
    resources:
        **needs.of("features"),
    message:
        "Computing features"
    shell:
        experiment.command("compute_features.py", "group")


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
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: LOCAL_THREADS
    resources:
        **needs.of("check"),
    message:
        "Checking that everything conforms"
    shell:
        experiment.command("check_conformance.py")


rule check_settings:
    input:
        stamp=stamps["settings"],
        dataset=layout.dataset,
    output:
        passed=layout.settings_checked,
    log:
        layout.logs / "check_settings.log",
    priority: 1  # so that a fault shows before training
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Checking the settings against the corpus"
    shell:
        experiment.command("check_settings.py")


rule import_labels:
    input:
        labels=given_labels(),
        dataset=layout.dataset,
    output:
        alignments=layout.given_alignments,
    log:
        layout.logs / "import_labels.log",
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Fitting the labels to the features"
    shell:
        experiment.command("import_labels.py")


rule import_corrections:
    input:
        stamp=stamps["corrections"],
        dataset=layout.dataset,
    output:
        corrections=layout.corrections,
    log:
        layout.logs / "import_corrections.log",
    priority: 1  # so that a fault shows before training
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Reading the corrections"
    shell:
        experiment.command("import_corrections.py")
