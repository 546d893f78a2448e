# The first labels, then each minor iteration: train, align each shard, merge.

# The stamps cover all in these files that decides an iteration. A check, or an input that is left
# out, makes the files again, which must not cost a training.
DATASET = {
    "dataset": ancient(layout.dataset),
    "given_labels": ancient(if_labels(layout.given_labels)),
}


# Snakemake prefers these rules to those with wildcards.
for iteration, mark in experiment.taken_iterations.items():

    rule:
        name:
            f"take_m{iteration.major}_{iteration.minor}"
        input:
            stamps=stamps[f"minor{iteration.major}" if iteration.major else "start"],
            after=ancient(layout.findings),
        output:
            **model_files(iteration),
            **label_files(iteration),
            mark=touch(mark),
        log:
            layout.logs / f"take_m{iteration}.log",
        localrule: True
        params:
            iteration=iteration,
        message:
            f"Taking iteration {iteration} from an earlier run"
        run:
            experiment.take_iteration(params.iteration, output)


if START_ITERATION not in experiment.taken_iterations:

    use rule script as first_model with:
        input:
            **PLAN,
            **DATASET,
            stamps=stamps["start"],
            features=features(),
            user_files=user_files("model", "base_model"),
            after=ancient(layout.findings),
        output:
            **model_files(START_ITERATION),
        log:
            layout.logs / "first_model.log",
        benchmark:
            layout.benchmarks / "first_model.tsv"
        localrule: needs.stays_here("start")
        threads: needs.threads("start")
        resources:
            **needs.of("start"),
        params:
            script="first_model.py",
        message:
            "Making the first model"

    use rule local_script as first_labels with:
        input:
            **PLAN,
            **({} if settings.starts_from_labels else model_files(START_ITERATION)),
            **DATASET,
            stamps=stamps["start"],
            shards=[] if settings.starts_from_labels else shards(START_ITERATION),
            corrections=pinned(START_ITERATION),
        output:
            **label_files(START_ITERATION),
        log:
            layout.logs / "first_labels.log",
        localrule: True
        params:
            script="start_from_labels.py" if settings.starts_from_labels else "merge.py",
        message:
            "Writing the first labels"


use rule script as train with:
    input:
        unpack(previous_labels),
        unpack(previous_models),
        **PLAN,
        **DATASET,
        stamps=lambda wildcards: stamps[f"minor{wildcards.major}"],
        features=features(),
        corrections=lambda wildcards: pinned(iteration_of(wildcards)),
        user_files=user_files("questions"),
        after=ancient(layout.findings),
    output:
        **model_files(MINOR),
    log:
        layout.logs / "train_m{major}.{minor}.log",
    benchmark:
        layout.benchmarks / "train_m{major}.{minor}.tsv"
    wildcard_constraints:
        major=FROM_ONE,
    localrule: needs.stays_here("train")
    threads: needs.threads("train")
    resources:
        **needs.of("train"),
    params:
        script="train.py",
    message:
        "Iteration {wildcards.major}.{wildcards.minor}: training"


use rule script as align with:
    input:
        unpack(previous_labels),
        unpack(lambda wildcards: model_files(iteration_of(wildcards))),
        **PLAN,
        **DATASET,
        features=lambda wildcards: features(blocks=ITERATION_SHARDS[int(wildcards.iteration_shard)]),
        corrections=lambda wildcards: pinned(iteration_of(wildcards)),
    output:
        shard=temp(layout.shard(MINOR, "{iteration_shard}", len(ITERATION_SHARDS))),
    log:
        layout.logs / "align_m{major}.{minor}_{iteration_shard}.log",
    benchmark:
        layout.benchmarks / "align_m{major}.{minor}_{iteration_shard}.tsv"
    localrule: needs.stays_here("align")
    threads: needs.threads("align")
    resources:
        **needs.of("align"),
    params:
        script="align_shard.py",
    message:
        "Iteration {wildcards.major}.{wildcards.minor}: aligning"


use rule local_script as merge with:
    input:
        unpack(previous_labels),
        **PLAN,
        **model_files(MINOR),
        **DATASET,
        shards=shards(MINOR),
        corrections=lambda wildcards: pinned(iteration_of(wildcards)),
    output:
        **label_files(MINOR),
    log:
        layout.logs / "merge_m{major}.{minor}.log",
    wildcard_constraints:
        major=FROM_ONE,
    localrule: True
    params:
        script="merge.py",
    message:
        "Iteration {wildcards.major}.{wildcards.minor}: merging"


# Where iterations align only the training share, the last model aligns the rest afterwards.
use rule script as align_rest with:
    input:
        **PLAN,
        **model_files(MINOR),
        **DATASET,
        share_alignments=layout.file(MINOR, ALIGNMENTS),
        features=lambda wildcards: features(blocks=SHARDS[int(wildcards.shard)]),
        corrections=pinned(LAST),
    output:
        shard=temp(layout.rest_shard(MINOR, "{shard}", len(SHARDS))),
    log:
        layout.logs / "align_rest_m{major}.{minor}_{shard}.log",
    benchmark:
        layout.benchmarks / "align_rest_m{major}.{minor}_{shard}.tsv"
    localrule: needs.stays_here("align")
    threads: needs.threads("align")
    resources:
        **needs.of("align"),
    params:
        script="align_rest.py",
    message:
        "Aligning the rest of the corpus"


use rule local_script as merge_rest with:
    input:
        **PLAN,
        **model_files(MINOR),
        **DATASET,
        share_summary=layout.file(MINOR, SUMMARY),
        shards=[layout.rest_shard(MINOR, shard, len(SHARDS)) for shard in range(len(SHARDS))],
        corrections=pinned(LAST),
    output:
        **whole_files(MINOR),
    log:
        layout.logs / "merge_rest_m{major}.{minor}.log",
    localrule: True
    params:
        script="merge_rest.py",
    message:
        "Aligning the rest of the corpus"


use rule local_script as keep_major with:
    input:
        unpack(lambda wildcards: iteration_files(settings.last_of(int(wildcards.major)))),
        **PLAN,
        stamps=lambda wildcards: stamps[f"major{wildcards.major}"],
    output:
        **iteration_files(MAJOR),
    log:
        layout.logs / "keep_m{major}.log",
    wildcard_constraints:
        major=FROM_ONE,
    localrule: True
    params:
        script="keep_major.py",
    message:
        "Iteration {wildcards.major}: keeping its outcome"


use rule script as recognise with:
    input:
        **PLAN,
        stamps=lambda wildcards: stamps[f"recognise{wildcards.major}"],
        model=lambda wildcards: layout.file(settings.last_of(int(wildcards.major)), MODEL),
        dataset=layout.dataset,
        features=features(),
        given_labels=if_labels(layout.given_labels),
        user_files=user_files("language_model"),
    output:
        recognition=layout.recognition("{major}"),
    log:
        layout.logs / "recognise_m{major}.log",
    benchmark:
        layout.benchmarks / "recognise_m{major}.tsv"
    localrule: needs.stays_here("recognise")
    threads: needs.threads("recognise")
    resources:
        **needs.of("recognise"),
    params:
        script="recognise.py",
    message:
        "Iteration {wildcards.major}: recognising"
