# What the rules share. A script opens its rule's files by the names that the rule gives them.

from retrellis.decode.settings import CORPUS_SET
from retrellis.export.names import ALIGNMENTS, LABELS, MODEL, SUMMARY, Writer, set_writer
from retrellis.settings import Stage
from retrellis.training.settings import START_ITERATION, Iteration
from retrellis.workflow.resources import LOCAL_THREADS

plan, layout, stamps = experiment.plan, experiment.layout, experiment.stamps
settings, needs = experiment.config, experiment.resources

ENVIRONMENT = "../envs/retrellis.yaml"
MINOR = Iteration("{major}", "{minor}")
MAJOR = Iteration("{major}")
LAST = settings.last_iteration
EVERY_MINOR = [START_ITERATION, *settings.minor_iterations()]
LABEL_NAMES = {"labels": LABELS, "alignments": ALIGNMENTS, "summary": SUMMARY}
FROM_ONE = r"[1-9][0-9]*"
SHARDS = plan.shards[CORPUS_SET]
ITERATION_SHARDS = plan.iteration_shards
# Stamps say what has changed, so the ages of these files mean nothing.
PLAN = {"plan": ancient(layout.plan), "listing": ancient(layout.listing)}


wildcard_constraints:
    stage=r"[^/]+",
    digest=r"[0-9a-f]+",
    group=r"[0-9a-f]+",
    attempt=r"[0-9]+",
    major=r"[0-9]+",
    minor=r"[0-9]+",
    shard=r"[0-9]+",
    iteration_shard=r"[0-9]+",
    format_shard=r"[0-9]+",
    total=r"[0-9]+",
    name=r"[^/]+",


def features(name=CORPUS_SET, blocks=None):
    return [ancient(path) for path in experiment.feature_files(name, blocks)] + user_files(
        "ivectors", "online_ivectors"
    )


def user_files(*keys):
    return [ancient(path) for path in experiment.user_files(*keys)]


def if_labels(path):
    return path if settings.labels else []


def corrections(iteration):
    return layout.corrections if settings.is_corrected(iteration) else []


def iteration_of(wildcards):
    return Iteration(int(wildcards.major), int(wildcards.minor))


def label_files(iteration, prefix=""):
    return {prefix + key: layout.file(iteration, name) for key, name in LABEL_NAMES.items()}


def model_files(iteration, prefix=""):
    return {
        f"{prefix}model": layout.file(iteration, MODEL),
        f"{prefix}fmllr": layout.fmllr(iteration),
    }


def iteration_files(iteration):
    return {"model": layout.file(iteration, MODEL), **label_files(iteration)}


def whole_files(iteration):
    return {key: layout.whole(iteration) / name for key, name in LABEL_NAMES.items()}


def reported_files(iteration):
    """Name an iteration's label files. The last one's are always those of the whole corpus."""
    if iteration == LAST and plan.share_frames:
        return whole_files(iteration)
    return label_files(iteration)


def previous_labels(wildcards):
    if iteration_of(wildcards) == START_ITERATION:
        return {}
    return label_files(settings.previous(iteration_of(wildcards)), "previous_")


def previous_models(wildcards):
    """Name the model that made the previous labels, and the saved one that is being adapted."""
    before = settings.previous(iteration_of(wildcards))
    if before == START_ITERATION and settings.starts_from_labels:
        return {}
    is_adapted = settings.model or settings.wants_base_model
    saved = {"saved_model": layout.file(START_ITERATION, MODEL)} if is_adapted else {}
    return model_files(before, "previous_") | saved


def shards(iteration):
    count = len(ITERATION_SHARDS)
    return [layout.shard(iteration, shard, count) for shard in range(count)]


def score_shards(name, suffix):
    count = len(plan.shards[name])
    return [layout.score_shard(name, shard, count, suffix) for shard in range(count)]


def pinned(iteration):
    return ancient(corrections(iteration))
