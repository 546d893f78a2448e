# The first labels, then each minor iteration: train, align each shard, merge.


rule first_model:
    input:
        stamp=stamps["start"],
        dataset=layout.dataset,
        features=features(),
        given=given(layout.given_alignments),
        checked=ancient(layout.settings_checked),
    output:
        model=layout.file(START, MODEL),
    log:
        layout.logs / "first_model.log",
    benchmark:
        layout.benchmarks / "first_model.tsv"
    localrule: needs.stays_here("start")
    conda:
        ENVIRONMENT
    threads: needs.threads("start")
    resources:
        **needs.of("start"),
    message:
        "Making the first model"
    shell:
        experiment.command("take_saved_model.py" if plan.config.model else "start_flat.py")


rule train:
    input:
        stamp=lambda wildcards: stamps[f"minor{wildcards.major}"],
        dataset=layout.dataset,
        features=features(),
        previous=previous_files,
        corrections=own_corrections,
        checked=ancient(layout.settings_checked),
    output:
        model=layout.file(MINOR, MODEL),
    log:
        layout.logs / "train_m{major}.{minor}.log",
    benchmark:
        layout.benchmarks / "train_m{major}.{minor}.tsv"
    wildcard_constraints:
        major=FROM_ONE,
    localrule: needs.stays_here("train")
    conda:
        ENVIRONMENT
    threads: needs.threads("train")
    resources:
        **needs.of("train"),
    message:
        "Iteration {wildcards.major}.{wildcards.minor}: training"
    shell:
        experiment.command("train.py", "major", "minor")


rule align:
    input:
        model=lambda wildcards: layout.file(Iteration.of(wildcards), MODEL),
        dataset=layout.dataset,
        given=given(layout.given_alignments),
        previous=previous_files,
        corrections=own_corrections,
    output:
        alignments=temp(layout.shard(MINOR, "{shard}", len(plan.shards))),
    log:
        layout.logs / "align_m{major}.{minor}_{shard}.log",
    benchmark:
        layout.benchmarks / "align_m{major}.{minor}_{shard}.tsv"
    localrule: needs.stays_here("align")
    conda:
        ENVIRONMENT
    threads: needs.threads("align")
    resources:
        **needs.of("align"),
    message:
        "Iteration {wildcards.major}.{wildcards.minor}: aligning"
    shell:
        experiment.command("align_shard.py", "major", "minor", "shard")


rule merge:
    input:
        shards=shards,
        model=layout.file(MINOR, MODEL),
        dataset=layout.dataset,
    output:
        files=label_files(MINOR),
    log:
        layout.logs / "merge_m{major}.{minor}.log",
    wildcard_constraints:
        major=FROM_ONE,
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Iteration {wildcards.major}.{wildcards.minor}: merging"
    shell:
        experiment.command("merge.py", "major", "minor")


rule first_labels:
    input:
        stamp=stamps["start"],
        source=layout.given_alignments if STARTS_FROM_LABELS else shards,
        dataset=layout.dataset,
    output:
        files=label_files(START),
    log:
        layout.logs / "first_labels.log",
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Writing the first labels"
    shell:
        experiment.command("start_from_labels.py" if STARTS_FROM_LABELS else "merge.py")


rule keep_major:
    input:
        stamp=lambda wildcards: stamps[f"major{wildcards.major}"],
        files=lambda wildcards: layout.files(plan.config.last_of(wildcards.major)),
    output:
        files=layout.files(MAJOR),
    log:
        layout.logs / "keep_m{major}.log",
    wildcard_constraints:
        major=FROM_ONE,
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Iteration {wildcards.major}: keeping its outcome"
    shell:
        experiment.command("keep_major.py", "major")


rule recognise:
    input:
        stamp=lambda wildcards: stamps[f"recognise{wildcards.major}"],
        model=lambda wildcards: layout.file(plan.config.last_of(wildcards.major), MODEL),
        dataset=layout.dataset,
        features=features(),
    output:
        outcome=layout.recognition("{major}"),
    log:
        layout.logs / "recognise_m{major}.log",
    benchmark:
        layout.benchmarks / "recognise_m{major}.tsv"
    localrule: needs.stays_here("recognise")
    conda:
        ENVIRONMENT
    threads: needs.threads("recognise")
    resources:
        **needs.of("recognise"),
    message:
        "Iteration {wildcards.major}: recognising"
    shell:
        experiment.command("recognise.py", "major")
