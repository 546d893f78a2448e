"""The settings that say where jobs run. None of them changes a result."""

import ast
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from retrellis.experiment.settings.inputs import Listed, UserPath, setting


def _from_text(value: object) -> object:
    """One line of hosts, or SPRAAK's Python list, which YAML cuts at every comma."""
    if isinstance(value, list) and all(isinstance(one, str) for one in value):
        joined = ", ".join(value)
        value = f"[{joined}]" if joined.startswith("(") else value
    if not isinstance(value, str):
        return value
    if not value.startswith("["):
        return re.findall(r"[^,\s]+", value)
    try:
        return ast.literal_eval(value)
    except (SyntaxError, ValueError):
        raise ValueError('it should be pairs, such as [(None, 2), ("node1", 8)]') from None


def _pairs(value: object) -> object:
    """A host may be a pair as in SPRAAK, an entry of a mapping, NAME:SLOTS, or a name."""
    value = _from_text(value)
    entries = list(value.items()) if isinstance(value, Mapping) else value
    if not isinstance(entries, list | tuple):
        return value
    pairs = []
    for entry in entries:
        if isinstance(entry, Mapping) and len(entry) == 1:
            [entry] = entry.items()
        elif isinstance(entry, str):
            name, _, slots = entry.rpartition(":")
            entry = (name, slots) if name and slots.isdecimal() else (entry, 1)
        match entry:
            case ["None" | "null", slots]:
                entry = (None, slots)
        pairs.append(entry)
    return pairs


_Host = Annotated[str, Field(pattern=r"^[^-\s/][^\s/]*$")]
_Slots = Annotated[int, Field(ge=1, le=1024)]


class Slurm(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    account: str | None = setting(None, "By default, Slurm's own choice.")
    partition: str | None = setting(None, "By default, Slurm's own choice.")
    gpu_partition: str | None = setting(
        None, "For jobs that ask for a GPU; by default `partition`."
    )
    minutes: int | None = setting(
        None, "Every job's time limit. By default it follows from the job's size.", ge=1
    )
    max_minutes: int | None = setting(None, "No job asks for longer, even on a retry.", ge=1)
    max_megabytes: int | None = setting(None, "No job asks for more memory.", ge=1)


class Distribution(BaseModel):
    shards: int | None = setting(
        None, "Alignment jobs in an iteration. By default one for five hours, or for each slot.",
        "shards", "pass_split_cnt", ge=1,
    )  # fmt: skip
    split_entries_func: str | None = setting(
        None, "The dotted name of a function that divides the corpus.", pattern=r"^\w+(\.\w+)+$"
    )
    hosts: Annotated[tuple[tuple[_Host | None, _Slots], ...], BeforeValidator(_pairs)] = setting(
        (), "For the profile `ssh`: pairs of a host, or `null` for this one, and its slots.",
        "hosts", "host_info",
    )  # fmt: skip
    ssh_command: str = setting(
        "ssh -o BatchMode=yes -o ConnectTimeout=20", "How the profile `ssh` reaches a host."
    )
    slurm: Slurm = setting(Slurm(), "For the profile `slurm`.")
    job_cores: int = setting(8, "The most cores that a submitted job asks for.", ge=1)
    remote_env_script: str | None = setting(
        None, "A shell command, or a file to source, that sets up another host for a job."
    )
    local_paths: Annotated[tuple[UserPath, ...], Listed] = setting(
        (), "Folders that other hosts lack. A job that needs one runs here."
    )
    ldir: UserPath | None = setting(
        None, "For a job's own large temporary files; relative to `basedir`."
    )
    sdir: UserPath | None = setting(
        None, "For those that pass between jobs; relative to `basedir`."
    )
    metadir: UserPath | None = setting(None, "For the jobs' logs and timings. By default, `work/`.")
