# Names and input functions that the rules share.

from retrellis.experiment.layout import EXPORTED
from retrellis.experiment.naming import ALIGNMENTS, LABELS, MODEL, START, SUMMARY, Iteration

plan, layout, stamps = experiment.plan, experiment.layout, experiment.stamps

MINOR = Iteration("{major}", "{minor}")
MAJOR = Iteration("{major}")
FROM_ONE = r"[1-9][0-9]*"
LAST = experiment.config.minor_iterations()[-1]
ENVIRONMENT = "../envs/retrellis.yaml"
MOST_THREADS = 16


wildcard_constraints:
    block=r"[0-9a-f]+",
    major=r"[0-9]+",
    minor=r"[0-9]+",
    shard=r"[0-9]+",


def iteration(wildcards):
    return Iteration(*(int(wildcards.get(name, 0)) for name in ("major", "minor")))


def features(blocks=plan.blocks):
    """Their names follow from their content, so their age means nothing."""
    computed = blocks if plan.archive is None else []
    return [ancient(path) for block in computed for path in layout.block_files(block.name)]


def shard_features(wildcards):
    return features([plan.blocks[block] for block in plan.shards[int(wildcards.shard)]])


def given_labels():
    return [layout.given_labels, layout.given_index] if plan.config.labels else []


def previous_files(wildcards):
    """The labels that an iteration trains on, and the model that it may start from."""
    if iteration(wildcards) == START:
        return []
    before = plan.previous(iteration(wildcards))
    names = (ALIGNMENTS, SUMMARY) if before == START else (ALIGNMENTS, SUMMARY, MODEL)
    return [layout.file(before, name) for name in names]


def shards(wildcards):
    return [layout.shard(iteration(wildcards), n) for n in range(len(plan.shards))]


def label_files(of):
    return [layout.file(of, name) for name in (LABELS, ALIGNMENTS, SUMMARY)]


def last_minor_files(wildcards):
    major = int(wildcards.major)
    return layout.files(Iteration(major, plan.config.step(major).iterations))


def every_iteration_file():
    iterations = plan.config.minor_iterations() + plan.config.major_iterations()
    return [path for one in iterations for path in layout.files(one)]


def summaries():
    return [layout.file(one, SUMMARY) for one in (START, *plan.config.minor_iterations())]


def memory(megabytes):
    """A base for the job's kind, and more for the longest block. It grows on a retry."""
    hours = max((block.seconds for block in plan.blocks), default=0) / 3600
    return lambda wildcards, attempt: attempt * int(megabytes + 1500 * hours)
