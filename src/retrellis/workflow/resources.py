"""What each job asks for, and whether it may leave this host."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from retrellis.acoustic_model.model_file import read_header
from retrellis.decode.settings import CORPUS_SET
from retrellis.errors import RetrellisError
from retrellis.models.config import NetworkStep
from retrellis.models.registry import SCORER_TYPES
from retrellis.training.settings import Iteration
from retrellis.workflow.plan import Plan

Kind = Literal[
    "small", "check", "features", "start", "train", "align", "format", "recognise", "infer"
]
Wildcards = Mapping[str, str]

LOCAL_THREADS = 16
_SHARDED = ("features", "align", "format", "infer")
_WITH_MODELS = ("start", "train", "align", "recognise", "infer")
_TRAINING_HOURS = 1.5  # about what `max_frames` lets an iteration see, by default
# Megabytes and minutes: a base, and for the minutes more for each hour of the job's speech.
_COSTS: dict[Kind, tuple[int, int, int]] = {
    "small": (1000, 10, 1),
    "check": (1500, 10, 1),
    "features": (700, 10, 2),
    "start": (1500, 15, 20),
    "train": (1500, 15, 30),
    "align": (1500, 10, 5),
    "format": (1000, 10, 1),
    "recognise": (1500, 20, 10),
    "infer": (1500, 10, 5),
}
_MEGABYTES_AN_HOUR = 1200  # of each block that is in memory
# For the job that runs a pretrained encoder. They are meant for one of 300 million weights.
_ENCODER_MEGABYTES = 4000
_ENCODER_MINUTES_AN_HOUR = 60
_GPU_MEGABYTES = 1500  # of the host's memory: 640 for CUDA's libraries, and pinned buffers


class Resources:
    """The threads and resources of each kind of job. `defaults` are `--default-resources`."""

    def __init__(
        self, plan: Plan, submits_jobs: Callable[[], bool], defaults: Mapping[str, Any]
    ) -> None:
        self._plan, self._config = plan, plan.config
        self._submits_jobs, self._defaults = submits_jobs, defaults
        self._seconds: dict[str, float] = {}  # by block
        for index in plan.indexes.values():
            self._seconds |= index.seconds
        self._longest = max(plan.corpus.seconds.values(), default=0) / 3600  # a block, in hours

    def blocks(self, wildcards: Wildcards) -> list[str]:
        """Name the blocks of a job's shard, or of its group of features, if it has either."""
        if group := wildcards.get("group"):
            return next(
                found[group] for found in self._plan.feature_groups.values() if group in found
            )
        if shard := wildcards.get("iteration_shard"):
            return self._plan.iteration_shards[int(shard)]
        if shard := wildcards.get("format_shard"):
            return self._plan.format_shards[int(shard)]
        if shard := wildcards.get("shard"):
            return self._plan.shards[wildcards.get("name", CORPUS_SET)][int(shard)]
        return []

    def stays_here(self, kind: Kind) -> bool:
        """Tell whether such a job needs a file below `local_paths`."""
        config, plan, layout = self._config, self._plan, self._plan.layout
        needed = [Path.cwd(), config.basedir, layout.shared_scratch, layout.progress]
        needed += [Path(sys.prefix), Path(__file__)]
        for name, index in plan.indexes.items():
            settings = plan.set_settings(name)
            needed += filter(None, [index.archive, settings.ivectors, settings.online_ivectors])
        read = {
            "start": config.model,
            "train": config.questions,
            "recognise": config.language_model,
        }
        needed += filter(None, [read.get(kind)])
        if kind == "features" and (encoder := plan.corpus.encoder) and encoder.revision is None:
            needed.append(Path(encoder.name))
        is_local = any(plan.indexes[name].archive or kind == "features" for name in plan.local_sets)
        return is_local or any(config.is_local(path) for path in needed)

    def threads(self, kind: Kind) -> Callable[[Wildcards], int]:
        def choose(wildcards: Wildcards) -> int:
            if not self._submits_jobs() or self.stays_here(kind):
                return LOCAL_THREADS
            if self._config.hosts and kind in _SHARDED:  # a slot is a core
                return 1
            return min(1 + int(4 * self._hours(kind, wildcards)), self._config.job_cores)

        return choose

    def of(self, kind: Kind) -> dict[str, object]:
        """Give a rule's `resources`. Memory and time grow on a retry."""
        slurm, (megabytes, minutes, minutes_an_hour) = self._config.slurm, _COSTS[kind]
        if self._encodes(kind):
            megabytes += _ENCODER_MEGABYTES
            minutes_an_hour += _ENCODER_MINUTES_AN_HOUR

        def memory(wildcards: Wildcards, attempt: int, threads: int) -> int:
            in_memory = min(self._hours(kind, wildcards), threads * self._longest)
            first = megabytes + _MEGABYTES_AN_HOUR * max(in_memory, self._longest)
            first += _GPU_MEGABYTES * self._gpus(kind, wildcards)
            wanted = int(first * (attempt + 1) / 2)  # a small corpus stays within 4 GB
            return min(wanted, slurm.max_megabytes or wanted)

        def runtime(wildcards: Wildcards, attempt: int) -> int:
            usual = int(minutes + minutes_an_hour * self._hours(kind, wildcards))
            wanted = attempt * (slurm.minutes or usual)
            return min(wanted, slurm.max_minutes or wanted)

        def partition(wildcards: Wildcards, **job: Any) -> Any:
            if slurm.gpu_partition and self._gpus(kind, wildcards):
                return slurm.gpu_partition
            default = self._defaults.get("slurm_partition")
            if slurm.partition or default is None:
                return slurm.partition
            return default.evaluate(wildcards, **job).value  # a None from here would hide it

        resources: dict[str, object] = {"mem_mb": memory, "runtime": runtime}
        if self._config.device.startswith("cuda") and (kind in _WITH_MODELS or self._encodes(kind)):
            resources |= self._gpu_request(kind)
        if slurm.partition or slurm.gpu_partition:
            resources["slurm_partition"] = partition
        return resources | ({"slurm_account": slurm.account} if slurm.account else {})

    def _gpu_request(self, kind: Kind) -> dict[str, object]:
        """Ask for a GPU in one way only. Jobs that need none get neither `gres` nor a model."""
        slurm = self._config.slurm

        def if_needed(value: str) -> Callable[[Wildcards], str]:
            return lambda wildcards: value if self._gpus(kind, wildcards) else ""

        if slurm.gres:
            return {"gres": if_needed(slurm.gres)}
        request: dict[str, object] = {"gpu": lambda wildcards: self._gpus(kind, wildcards)}
        if slurm.gpu_model:
            request["gpu_model"] = if_needed(slurm.gpu_model)
        return request

    def _encodes(self, kind: Kind) -> bool:
        return kind == "features" and self._plan.corpus.encoder is not None

    def _hours(self, kind: Kind, wildcards: Wildcards) -> float:
        seconds = self._plan.corpus.seconds
        blocks = self.blocks(wildcards) if kind in _SHARDED else seconds
        hours = sum(self._seconds[block] for block in blocks) / 3600
        if wildcards.get("iteration_shard"):
            return hours * self._plan.iteration_part
        if kind == "train":
            frames = self._config.entry(int(wildcards["major"])).max_frames
            return min(hours, float(self._plan.corpus.clock.frames_to_seconds(frames)) / 3600)
        return min(hours, _TRAINING_HOURS) if kind in ("start", "recognise") else hours

    def _gpus(self, kind: Kind, wildcards: Wildcards) -> int:
        """Count one GPU for a job that loads a network. `auto` cannot know other hosts' GPUs."""
        config = self._config
        if not config.device.startswith("cuda"):
            return 0
        if kind not in _WITH_MODELS:
            return int(self._encodes(kind))
        majors = {0 if kind == "start" else int(wildcards.get("major", len(config.schedule)))}
        if kind == "train":  # it also loads the saved model, and the one before its own
            iteration = Iteration(int(wildcards["major"]), int(wildcards["minor"]))
            majors |= {0, config.previous(iteration).major}
        if any(isinstance(config.entry(major), NetworkStep) for major in majors - {0}):
            return 1
        return int(0 in majors and self._saved_is_network)

    @cached_property
    def _saved_is_network(self) -> bool:
        with suppress(OSError, RetrellisError):  # another host may lack the file
            members = read_header(self._config.model)["members"] if self._config.model else ()
            return any(issubclass(SCORER_TYPES[one["model"]].step, NetworkStep) for one in members)
        return False
