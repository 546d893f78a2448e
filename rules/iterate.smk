# The first labels, then each minor iteration: train, align each shard, merge.


rule first_model:
    input:
        stamp=stamps["start"],
        dataset=layout.dataset,
        features=features(),
    output:
        model=layout.file(START, MODEL),
    log:
        layout.logs / "first_model.log",
    conda:
        ENVIRONMENT
    threads: MOST_THREADS
    resources:
        mem_mb=memory(2000),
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
        gpu=gpus,
    message:
        "Iteration {wildcards.major}.{wildcards.minor}: training"
    shell:
        experiment.command("train.py", "major", "minor")


rule align:
    input:
        model=lambda wildcards: layout.file(Iteration.of(wildcards), MODEL),
        dataset=layout.dataset,
        features=lambda wildcards: features(shard=wildcards.shard),
        given=given(layout.given_alignments),
        previous=previous_files,
    output:
        alignments=temp(layout.shard(MINOR, "{shard}", len(plan.shards))),
    log:
        layout.logs / "align_m{major}.{minor}_{shard}.log",
    conda:
        ENVIRONMENT
    threads: MOST_THREADS
    resources:
        mem_mb=memory(2000),
        gpu=gpus,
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
        source=layout.given_alignments if STARTS_FROM_LABELS else shards,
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
        experiment.command("start_from_labels.py" if STARTS_FROM_LABELS else "merge.py")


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
