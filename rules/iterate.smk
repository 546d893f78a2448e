# The first labels, then each minor iteration: train, align each shard, merge.


rule flat_start:
    input:
        stamp=stamps["start"],
        dataset=layout.dataset,
        features=features(),
    output:
        model=layout.file(START, MODEL),
    log:
        layout.logs / "flat_start.log",
    conda:
        ENVIRONMENT
    threads: MOST_THREADS
    resources:
        mem_mb=memory(2000),
    message:
        "Flat start"
    shell:
        experiment.command("start_flat.py")


rule train:
    input:
        stamp=lambda wildcards: stamps[f"minor{wildcards.major}"],
        dataset=layout.dataset,
        features=features(),
        previous=previous_files,
    output:
        model=layout.file(MINOR, MODEL),
    log:
        layout.logs / "train_m{major}.{minor}.log",
    wildcard_constraints:
        major=FROM_ONE,
    conda:
        ENVIRONMENT
    threads: MOST_THREADS
    resources:
        mem_mb=memory(2000),
    message:
        "Iteration {wildcards.major}.{wildcards.minor}: training"
    shell:
        experiment.command("train.py", "major", "minor")


rule align:
    input:
        model=lambda wildcards: layout.file(iteration(wildcards), MODEL),
        dataset=layout.dataset,
        features=shard_features,
        previous=previous_files,
    output:
        alignments=temp(layout.shard(MINOR, "{shard}")),
    log:
        layout.logs / "align_m{major}.{minor}_{shard}.log",
    conda:
        ENVIRONMENT
    threads: MOST_THREADS
    resources:
        mem_mb=memory(2000),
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
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000),
    message:
        "Iteration {wildcards.major}.{wildcards.minor}: merging"
    shell:
        experiment.command("merge.py", "major", "minor")


rule first_labels:
    input:
        stamp=stamps["start"],
        source=given_labels() or shards,
        dataset=layout.dataset,
    output:
        files=label_files(START),
    log:
        layout.logs / "first_labels.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000),
    message:
        "Writing the first labels"
    shell:
        experiment.command("import_labels.py" if plan.config.labels else "merge.py")


rule keep_major:
    input:
        stamp=lambda wildcards: stamps[f"major{wildcards.major}"],
        files=last_minor_files,
    output:
        files=layout.files(MAJOR),
    log:
        layout.logs / "keep_m{major}.log",
    wildcard_constraints:
        major=FROM_ONE,
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(500),
    message:
        "Iteration {wildcards.major}: keeping its outcome"
    shell:
        experiment.command("keep_major.py", "major")
