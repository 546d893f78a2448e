"""macOS and Windows: their file systems, their names for files, and what their Pythons lack.

These run there for real. On Linux they use stand-ins, unless pytest's --basetemp ignores case.
"""

import errno
import json
import multiprocessing
import ntpath
import os
import re
import shutil
import subprocess
import sys
import time
import unicodedata
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import in_process
import psutil
import pytest
from support import CORPUS, IDS, LEXICON, copy_corpus, text_of

from retrellis import Corpus, file_names, files
from retrellis.cli.align import align_to_folder
from retrellis.corpus.file_cache import FileCache
from retrellis.errors import RetrellisError
from retrellis.formats.label_folders import utterance_path
from retrellis.formats.streams import Outputs
from retrellis.ownership import InputFiles, Ledger, Obstacle, Publisher
from retrellis.settings import validate
from retrellis.workflow import windows_shell
from retrellis.workflow.config import Config
from retrellis.workflow.guard import make_guarded_plan

TWINS = [("Anna", "anna"), ("Zoë", unicodedata.normalize("NFD", "Zoë"))]
each_pair = pytest.mark.parametrize(("first", "second"), TWINS, ids=["case", "accents"])


@pytest.fixture
def make_one(monkeypatch):
    """Make a folder that has two names, as the file system itself may."""

    def make(parent, first, second):
        (parent / first).mkdir(parents=True)
        if (parent / second).exists():
            return
        with suppress(OSError):
            (parent / second).symlink_to(first, target_is_directory=True)
        if not (parent / second).exists():
            pytest.skip("this file system keeps such names apart, and has no links")
        monkeypatch.setattr(file_names, "_is_one_name", lambda *_: True)

    return make


def publish(folder, **contents):
    with Publisher(folder, "align", InputFiles(), removes_rest=True) as publisher:
        for name, text in contents.items():
            with publisher.open(f"{name}/u.TextGrid", or_beside=False) as stream:
                stream.write(text.encode())
    return publisher.receipt


@each_pair
@pytest.mark.parametrize("content", ["old", "new"])
def test_respelling_a_folder_loses_no_file(tmp_path, make_one, first, second, content):
    make_one(tmp_path, first, second)
    publish(tmp_path, **{first: "old"})
    receipt = publish(tmp_path, **{second: content})
    assert (tmp_path / second / "u.TextGrid").read_text() == content
    assert not receipt.removed and not receipt.kept
    assert list(Ledger(tmp_path).entries) == [f"{second}/u.TextGrid"]


@each_pair
def test_an_edit_is_kept_under_another_spelling(tmp_path, make_one, first, second):
    make_one(tmp_path, first, second)
    publish(tmp_path, **{first: "old"})
    (tmp_path / first / "u.TextGrid").write_text("mine")
    assert publish(tmp_path, **{second: "new"}).kept[f"{second}/u.TextGrid"] is Obstacle.EDITED
    assert (tmp_path / first / "u.TextGrid").read_text() == "mine"


@each_pair
def test_two_outputs_never_share_a_file(tmp_path, make_one, first, second):
    make_one(tmp_path, first, second)
    with pytest.raises(RetrellisError, match="would be one file"):
        publish(tmp_path, **{first: "hers", second: "another's"})
    assert (tmp_path / first / "u.TextGrid").read_text() == "hers"
    with pytest.raises(RetrellisError, match="would be one file"), Outputs() as outputs:
        for name in (first, second):
            outputs.write_text(tmp_path / f"{name}.lab", name)
    assert not list(tmp_path.glob("*.lab"))


@each_pair
def test_where_names_stay_apart_both_are_written_and_each_withdrawn(tmp_path, first, second):
    if file_names.share_a_file(tmp_path / first, tmp_path / second):
        pytest.skip("this file system takes them for one name")
    publish(tmp_path, **{first: "a", second: "b"})
    assert publish(tmp_path, **{second: "b"}).removed == [f"{first}/u.TextGrid"]
    assert [path.read_text() for path in tmp_path.glob("*/u.TextGrid")] == ["b"]


def table_of(folder, ids):
    rows = ["id\taudio\ttext"]
    for id, source in zip(ids, IDS, strict=False):
        shutil.copy(CORPUS / f"{source}.flac", folder)
        rows.append(f"{id}\t{Path(source).name}.flac\t{text_of(source)}")
    (folder / "table.tsv").write_text("\n".join(rows), "utf-8")
    return folder / "table.tsv"


def test_ids_or_experiments_that_would_share_files_stop_the_work_at_once(tmp_path, make_one):
    def plan(**settings):
        config = validate(Config, settings | {"basedir": tmp_path, "lexicon": LEXICON})
        return make_guarded_plan(config, FileCache(None), [])

    make_one(tmp_path / "work", "Mine", "mine")
    table = table_of(tmp_path, ["Anna", "anna"])
    with pytest.raises(RetrellisError, match="would be one file"):
        align_to_folder({"corpus": table, "lexicon": LEXICON}, tmp_path / "out", 1)
    assert not (tmp_path / "out").exists()
    with pytest.raises(RetrellisError, match="would be one file"):
        plan(corpus=table)
    earlier = {"config": {"corpus": str(table), "exp": "Mine", "basedir": str(tmp_path)}}
    (tmp_path / "work/Mine/plan.json").write_text(json.dumps(earlier))
    with pytest.raises(RetrellisError, match="'Mine' and 'mine' would be one folder"):
        plan(corpus=CORPUS, exp="mine")


def test_on_windows_an_id_that_cannot_name_a_file_costs_only_its_utterance(tmp_path, monkeypatch):
    monkeypatch.setattr(file_names, "ON_WINDOWS", True)
    bad = ["10:30", "why?", "a/CON", "nul.1", "dr./a", r"a\..\..\b"]
    corpus = Corpus.read(table_of(tmp_path, [*bad, "console", "a b/c.d"]))
    assert [utterance.id for utterance in corpus] == ["a b/c.d", "console"]
    assert sorted(corpus.rejected) == sorted(bad)
    assert all("Windows" in reason for reason in corpus.rejected.values())
    out = PureWindowsPath("C:/out")
    assert utterance_path(out, "a b/c.d", ".lab") == PureWindowsPath(r"C:\out\a b\c.d.lab")
    for id in (r"..\x", r"a\..\..\x", "D:x"):
        with pytest.raises(RetrellisError, match="cannot name a file"):
            utterance_path(out, id, ".lab")


def test_a_way_between_windows_paths_has_slashes_even_to_another_drive(monkeypatch):
    monkeypatch.setattr(file_names, "os", SimpleNamespace(path=ntpath, fspath=os.fspath))
    audio = PureWindowsPath(r"C:\corpus\anna\a.wav")
    assert file_names.relative_name(audio, r"C:\out\anna") == "../../corpus/anna/a.wav"
    assert file_names.relative_name(audio, r"D:\out") == "C:/corpus/anna/a.wav"


def test_a_file_that_another_program_holds_is_waited_for_and_then_named(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError()] * 2

    def refusing(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    files.write_text(tmp_path / "a.tsv", "first")
    refusals += [PermissionError()] * 100
    with pytest.raises(PermissionError, match=r"open in another program.*a\.tsv"):
        files.write_text(tmp_path / "a.tsv", "second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


# Its source is given to `exec`, since a spawned process cannot import this file.
_PUBLISH_MANY = """
from pathlib import Path
from retrellis.ownership import InputFiles, Publisher
for number in range(30):
    with Publisher(Path(folder), "run/" + name, InputFiles()) as publisher:
        publisher.write_text(f"{name}{number}", name)
"""


def test_spawned_processes_share_a_ledger_and_leave_no_lock(tmp_path):
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        variables = [{"folder": str(tmp_path), "name": name} for name in "abc"]
        list(pool.map(exec, [_PUBLISH_MANY] * 3, variables))
    assert {*Ledger(tmp_path).entries, ".published"} == {path.name for path in tmp_path.iterdir()}
    assert len(Ledger(tmp_path).entries) == 90


_WITHOUT_POSIX = """
import os, signal, sys
import filelock, numba, psutil, rich.console, waitress  # these have their own ways on Windows
for module in ("fcntl", "resource", "pwd", "grp", "termios"):
    sys.modules[module] = None
for name in "fork pread pwrite fchmod getuid setsid killpg sched_getaffinity mkfifo".split():
    vars(os).pop(name, None)
for name in ("SIGKILL", "SIGHUP", "SIGPIPE"):
    vars(signal).pop(name, None)
import retrellis.api.training, retrellis.review.server, retrellis.review.session
from retrellis.cli.main import cli
cli(sys.argv[1:], standalone_mode=False)
cli("labcat -opf ascii -o labels.txt out/labels.ilab".split())
"""


def test_align_and_labcat_need_nothing_that_windows_lacks(tmp_path):
    copy_corpus(tmp_path / "corpus", IDS[:1])
    (tmp_path / "labels.txt").write_text("replaced")
    align = ["align", "base", "corpus", "out", "--lexicon", LEXICON, "--set=export_labels=[ilab]"]
    subprocess.run([sys.executable, "-c", _WITHOUT_POSIX, *align], cwd=tmp_path, check=True)
    assert (tmp_path / f"out/{IDS[0]}.TextGrid").exists()
    assert (tmp_path / "labels.txt").read_text().startswith("0 0 ")


def test_the_commands_for_cmd_exe_stamp_a_stage_and_give_a_script_its_job(tmp_path):
    start = [sys.executable, "-m", windows_shell.__name__]
    (stamps := tmp_path / "stamps").mkdir()
    (stamps / "old").touch()
    subprocess.run([*start, "stamp", stamps / "new", stamps / "new.log"], check=True)
    assert sorted(path.name for path in stamps.iterdir()) == ["new", "new.log"]
    (script := tmp_path / "script.py").write_text("import sys; print(sys.argv[1], input())")
    job = windows_shell.JobDescription(json.dumps({"exp": '50% "a" & <é> | ^'}))
    assert re.fullmatch(r"[\w=-]+", job.packed)
    printed = subprocess.check_output([*start, "job", script, "a.log", job.packed], text=True)
    assert printed == f"a.log {job}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists open files reliably")
def test_no_job_replaces_or_removes_a_file_that_it_has_open(tmp_path, monkeypatch, trained):
    """Windows refuses that. What earlier jobs left open would have ended with their processes."""
    process, inherited = psutil.Process(), set()

    def refusing(operation):
        def refuse_if_open(*paths, **options):
            held = {file.path for file in set(process.open_files()) - inherited}
            if held & {str(Path(path).resolve()) for path in paths}:
                raise PermissionError(errno.EACCES, "It is open", str(paths[-1]))
            return operation(*paths, **options)

        return refuse_if_open

    def execute(script, job, execute=in_process.execute):
        inherited.clear()
        inherited.update(process.open_files())
        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, refusing(getattr(Path, name)))
            execute(script, job)

    monkeypatch.setattr(in_process, "execute", execute)
    settings = {"model": trained / "model.safetensors", "schedule": [], "basedir": tmp_path / "out"}
    for count, keeps in ((2, False), (3, True), (4, False)):
        corpus = copy_corpus(tmp_path / "corpus", IDS[:count])
        results = in_process.run(corpus=corpus, keep_model=keeps, **settings)
        assert len(list(results.rglob("*.TextGrid"))) == count
