"""File systems without locks or with caches, and Slurms that forget, all as stand-ins."""

import errno
import os
import socket
import threading
import time
from types import SimpleNamespace

import psutil
import pytest

from retrellis.corpus import file_cache
from retrellis.errors import RetrellisError
from retrellis.workflow import lock, slurm


@pytest.fixture
def record(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "_held", {})
    monkeypatch.setattr(lock, "_beat", lambda path: None)
    monkeypatch.setenv(lock.RUN, "")
    return tmp_path / "lock"


@pytest.mark.parametrize("has_locks", [True, False], ids=["local locks", "no locks"])
def test_a_run_that_no_lock_shows_counts_while_its_heart_beats(record, monkeypatch, has_locks):
    def unsupported(*_, **__):
        raise OSError(errno.ENOSYS, "Function not implemented")

    if not has_locks:
        monkeypatch.setattr(lock, "lock_descriptor", unsupported)
    holder = f"{'elsewhere' if has_locks else socket.gethostname()} 1"
    record.write_text(holder)
    ended = threading.Event()

    def beat():
        while not ended.wait(0.02):
            os.utime(record)

    (beating := threading.Thread(target=beat)).start()
    try:
        with pytest.raises(RetrellisError, match="another run is working"):
            lock.hold_lock(record, "exp")
    finally:
        ended.set()
        beating.join()
    assert record.read_text() == holder
    os.utime(record, (time.time() - 60,) * 2)
    lock.hold_lock(record, "exp")
    assert record.read_text() == os.environ[lock.RUN] != holder


def test_on_nfs_an_edit_is_seen_although_stat_is_out_of_date(tmp_path, monkeypatch):
    (file := tmp_path / "a.lab").write_text("one")
    stale = file.stat()
    mount = SimpleNamespace(mountpoint=tmp_path.resolve(), fstype="nfs4")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    monkeypatch.setattr(file_cache, "_is_nfs", {})
    monkeypatch.setattr(file_cache, "_SETTLING_NANOSECONDS", -(10**12))
    monkeypatch.setattr(file_cache, "os", SimpleNamespace(stat=lambda _: stale, fstat=os.fstat))
    cache = file_cache.FileCache(None)
    assert cache.get("text", [file], file.read_text) == "one"
    file.write_text("another")
    assert cache.get("text", [file], file.read_text) == "another"


@pytest.mark.parametrize(
    ("age", "storage", "chosen"),
    [(300, "none", "squeue"), (0, "none", "squeue"), (10, "slurmdbd", "sacct"), (150, "none", "")],
)
def test_squeue_is_asked_only_if_it_outlasts_the_slowest_poll(monkeypatch, age, storage, chosen):
    shown = f"AccountingStorageType   = accounting_storage/{storage}\nMinJobAge  = {age} sec\n"
    monkeypatch.setattr(slurm.subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=shown))
    settings = SimpleNamespace(status_command="squeue")
    if chosen:
        slurm.choose_status_command(settings)
        assert settings.status_command == chosen
    else:
        with pytest.raises(RetrellisError, match="forgets a job 150 s after its end"):
            slurm.choose_status_command(settings)
