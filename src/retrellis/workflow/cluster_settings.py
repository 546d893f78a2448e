"""The settings that say where jobs run. None of them changes a result."""

import ast
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from retrellis.corpus.id_tables import is_file
from retrellis.settings import Listed, Options, Settings, Stage, UserPath, option, setting


def _hosts_from_text(value: object) -> object:
    """Read one line of hosts, or SPRAAK's Python list, which YAML cuts at every comma."""
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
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


def _host_pairs(value: object) -> object:
    """Read each host from a pair as in SPRAAK, an entry of a mapping, NAME:SLOTS, or a name."""
    value = _hosts_from_text(value)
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
_Hosts = Annotated[tuple[tuple[_Host | None, _Slots], ...], BeforeValidator(_host_pairs)]


def _placement(default: Any, description: str, *names: str, **bounds: Any) -> Any:
    return setting(default, Stage.NONE, description, *names, **bounds)


class SlurmOptions(Options):
    account: str | None = option(None, "The Slurm account to charge; by default, Slurm chooses.")
    partition: str | None = option(None, "The partition of the jobs; by default, Slurm chooses.")
    gpu_partition: str | None = option(
        None, "The partition of jobs that ask for a GPU; by default, `partition`."
    )
    gpu_model: str | None = option(
        None, "The kind of GPU to ask Slurm for, such as `a100`.", pattern=r"^[\w.]+$"
    )
    gres: str | None = option(
        None,
        "The `--gres` of jobs that need a GPU, such as `gpu:a100:1`. It replaces `--gpus`.",
        pattern=r"^\w+(:[\w.]+){0,2}$",
    )
    minutes: int | None = option(
        None, "Each job's time limit in minutes; by default, it follows from the job's size.", ge=1
    )
    max_minutes: int | None = option(
        None, "The most minutes that a job asks Slurm for, even on a retry.", ge=1
    )
    max_megabytes: int | None = option(
        None, "The most megabytes of memory that a job asks Slurm for.", ge=1
    )


class ClusterSettings(Settings):
    shards: int | None = _placement(
        None,
        "The number of alignment jobs in an iteration. By default, there is one for five hours of "
        "speech, or one for each slot of `hosts`.",
        "shards",
        "pass_split_cnt",
        ge=1,
    )
    split_entries_func: str | None = _placement(
        None,
        "The dotted name of a function that divides the corpus among jobs, as in SPRAAK.",
        pattern=r"^\w+(\.\w+)+$",
    )
    hosts: _Hosts = _placement(
        (),
        "The hosts of the profile `ssh`. Each has a name, or `null` for this host, and the number "
        "of jobs that it runs at once.",
        "hosts",
        "host_info",
    )
    ssh_command: str = _placement(
        "ssh -o BatchMode=yes -o ConnectTimeout=20",
        "The command by which the profile `ssh` reaches a host.",
    )
    slurm: SlurmOptions = _placement(
        SlurmOptions(),
        "The account, partitions and limits that jobs ask for under the profile `slurm`.",
    )
    job_cores: int = _placement(8, "The most cores that a submitted job asks for.", ge=1)
    remote_env_script: str | None = _placement(
        None, "A shell command, or a file to source, that sets up another host for a job."
    )
    local_paths: Annotated[tuple[UserPath, ...], Listed] = _placement(
        (), "Folders that other hosts lack. A job that needs one runs on this host."
    )
    ldir: UserPath | None = _placement(
        None, "The folder for a job's own large temporary files, relative to `basedir`."
    )
    sdir: UserPath | None = _placement(
        None, "The folder for temporary files that pass between jobs, relative to `basedir`."
    )
    metadir: UserPath | None = _placement(
        None, "The folder for the jobs' logs and timings; by default, `work/`."
    )

    @property
    def remote_setup(self) -> str | None:
        """Give the setting `remote_env_script` as a shell command."""
        script = self.remote_env_script
        if script and is_file(script):
            return f". {shlex.quote(str(Path(script).absolute()))}"
        return script

    def is_local(self, path: str | Path) -> bool:
        resolved = Path(path).resolve()
        return any(resolved.is_relative_to(folder.resolve()) for folder in self.local_paths)
