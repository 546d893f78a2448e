"""Runs that are killed, interrupted or out of room."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import in_process
import psutil
from support import LEXICON, QUICK, command, contents, copy_corpus, write_config

SETTINGS = {"corpus": "corpus", "lexicon": LEXICON, "schedule": QUICK}


@contextmanager
def started(project, *arguments, **options):
    start = [Path(sys.executable).with_name("retrellis"), "run", "c.yaml", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        start, cwd=project, start_new_session=True, **pipes, **options
    ) as process:
        yield process


def job(process, log):
    """Find the job whose log's name starts so, once it has begun its work."""
    while process.poll() is None:
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                logs = [Path(file.path).name for file in child.open_files() if file.fd == 2]
                if "".join(logs).startswith(log) and child.num_threads() > 1:
                    return child
        time.sleep(0.01)
    raise AssertionError(process.stdout.read())


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_after_any_fault_the_same_command_resumes_and_gives_the_same_bytes(tmp_path):
    copy_corpus(tmp_path / "corpus")
    write_config(tmp_path / "c.yaml", **SETTINGS)

    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    with started(tmp_path, preexec_fn=no_room) as process:
        assert "File too large\nIts log is results/work/exp/logs/features_" in process.stdout.read()

    with started(tmp_path) as process:
        working = job(process, "first_model")
        while not (tmp_path / "results/work/exp/failures/first_model.log").exists():
            time.sleep(0.01)  # until it has left word of its start
        working.kill()
        said = process.stdout.read()
    assert "first_model was killed" in said and "logs/first_model.log" in said

    with started(tmp_path) as process:
        working = job(process, "first_model")
        working.suspend()
        assert command("retrellis", "run", "c.yaml", cwd=tmp_path, succeeds=False).startswith(
            "another run is working"
        )
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        while (tmp_path / "results/work/exp/lock").read_text() != "stopping":
            time.sleep(0.01)
        working.resume()
    while not all(map(is_gone, family)):
        time.sleep(0.05)
    assert not list(tmp_path.rglob("model.safetensors"))

    with started(tmp_path, "--set=shards=2") as process:
        job(process, "align_")
        os.killpg(process.pid, signal.SIGKILL)

    with started(tmp_path) as process:
        job(process, "train")
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.read().endswith("Stopped. The same command resumes the run.\n")

    assert "10 of 10" in command("retrellis", "run", "c.yaml", cwd=tmp_path)
    assert "s of CPU" in (tmp_path / "results/work/exp/logs/finish.log").read_text()
    undisturbed = in_process.run(
        **SETTINGS | {"corpus": tmp_path / "corpus", "basedir": tmp_path / "calm"}
    )
    assert contents(tmp_path / "results/exp") == contents(undisturbed)
    assert not list(tmp_path.rglob("*.partial"))
