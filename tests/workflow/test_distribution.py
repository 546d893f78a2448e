"""Where jobs run and what they ask for, as far as that shows without a cluster."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from types import SimpleNamespace

import in_process
import pytest
from filelock import FileLock
from snakemake.iocontainers import ResourceList as SnakemakeResources
from snakemake.resources import Resource
from snakemake.settings.types import DeploymentSettings
from snakemake_executor_plugin_slurm.utils import set_gres_string
from support import CORPUS, IDS, LEXICON, QUICK, ROOT, command, copy_corpus, plan_for, write_config

from retrellis.cli import launch
from retrellis.errors import RetrellisError
from retrellis.settings import parse
from retrellis.workflow import lock
from retrellis.workflow.config import Config
from retrellis.workflow.resources import Resources
from retrellis.workflow.ssh import Pool
from retrellis.workflow.submission import arrange_jobs

_SHARD = {"major": "1", "minor": "1", "shard": "0"}


@pytest.fixture
def plan_of(tmp_path):
    usual = {"corpus": CORPUS, "lexicon": LEXICON, "basedir": tmp_path}
    return lambda **settings: plan_for(**usual | settings)


def needs(plan, **defaults):
    return Resources(plan, lambda: True, defaults)


def request(plan, kind, attempt=1, wildcards=_SHARD):
    """Cores, megabytes and minutes."""
    threads, resources = needs(plan).threads(kind)(wildcards), needs(plan).of(kind)
    megabytes = resources["mem_mb"](wildcards, attempt, threads)
    return threads, megabytes, resources["runtime"](wildcards, attempt)


def with_hours(plan, hours):
    plan.corpus.seconds = {str(number): 1800 for number in range(2 * hours)}
    return plan


@pytest.mark.parametrize(
    "spelling",
    [
        {"hosts": [[None, 2], ["node-1", 1]]},
        {"host_info": [("None", 2), ("node-1", 1)]},
        {"hosts": {None: 2, "node-1": 1}},
        {"hosts": ["null:2", "node-1"]},
        {"hosts": "null:2, node-1"},
        {"host_info": '[(None, 2), ("node-1", 1)]'},
        {"host_info": ["(None", "2)", '("node-1"', "1)"]},  # SPRAAK's line, as YAML reads it
    ],
)
def test_hosts_in_each_spelling(spelling):
    assert parse(Config, spelling).hosts == ((None, 2), ("node-1", 1))


def test_hosts_as_a_list_of_mappings():
    assert parse(Config, {"hosts": [{None: 2}, {"node": 1}]}).hosts == ((None, 2), ("node", 1))


@pytest.mark.parametrize("hosts", [["-x"], [["a", 0]], ["a/b"], 3, "[(None, 2"])
def test_mistaken_hosts_are_refused(plan_of, hosts):
    with pytest.raises(RetrellisError, match="hosts"):
        plan_of(hosts=hosts)


def test_a_small_corpus_fits_2_cpus_and_4_gb_even_at_the_last_try(plan_of):
    plan = plan_of()
    wildcards = _SHARD | {"group": next(iter(plan.feature_groups["corpus"]))}
    for kind in ("features", "start", "train", "align", "recognise"):
        cores, megabytes, _ = request(plan, kind, 3, wildcards)
        assert cores == 1 and megabytes < 3500


def test_requests_grow_with_the_shard_and_on_a_retry_up_to_their_limits(plan_of):
    small, large = (request(with_hours(plan_of(), hours), "align") for hours in (1, 5))
    assert all(one < other for one, other in zip(small, large, strict=True))
    _, megabytes, minutes = request(with_hours(plan_of(), 1), "align", attempt=2)
    assert megabytes > small[1] and minutes > small[2]
    limited = plan_of(job_cores=2, slurm={"max_minutes": 20, "max_megabytes": 3800})
    assert request(with_hours(limited, 5), "align", attempt=3) == (2, 3800, 20)


def test_only_jobs_that_load_a_network_ask_for_a_gpu(plan_of, trained):
    def gpus(plan, kind, major, minor=1):
        wildcards = {"major": str(major), "minor": str(minor)}
        return needs(plan).of(kind).get("gpu", lambda _: 0)(wildcards)

    schedule = [*QUICK, {"model": "tdnn"}, {"model": "gaussian", "iterations": 2}]
    plan = plan_of(schedule=schedule, device="cuda", slurm={"gpu_partition": "gpus"})
    assert [gpus(plan, "align", major) for major in range(4)] == [0, 0, 1, 0]
    assert [gpus(plan, "train", *at) for at in ((1, 1), (2, 1), (3, 1), (3, 2))] == [0, 1, 1, 0]
    partition = needs(plan).of("align")["slurm_partition"]
    assert [partition({"major": major}) for major in "12"] == [None, "gpus"]
    default = Resource("slurm_partition", "short")
    partition = needs(plan, slurm_partition=default).of("align")["slurm_partition"]
    assert [partition({"major": major}) for major in "12"] == ["short", "gpus"]
    assert not gpus(plan_of(schedule=schedule), "train", 2)
    gaussians = plan_of(model=trained / "model.safetensors", device="cuda")
    assert not gpus(gaussians, "start", 0) and not gpus(gaussians, "align", 0)


@pytest.mark.parametrize(
    ("slurm", "option"),
    [
        ({}, " --gpus=1"),
        ({"gpu_model": "a100"}, " --gpus=a100:1"),
        ({"gres": "gpu:a100:1"}, " --gres=gpu:a100:1"),
    ],
)
def test_a_gpu_is_asked_for_in_one_way_and_with_memory_for_cuda(plan_of, slurm, option):
    plan = plan_of(schedule=[*QUICK, {"model": "tdnn"}], device="cuda", slurm=slurm)
    gaussians, network = (_SHARD | {"major": major} for major in "12")

    def options(wildcards):
        asked = needs(plan).of("align")
        values = {key: asked[key](wildcards) for key in asked.keys() & {"gpu", "gpu_model", "gres"}}
        return set_gres_string(SimpleNamespace(resources=SnakemakeResources(fromdict=values)))

    assert (options(gaussians), options(network)) == ("", option)
    assert request(plan, "align", 1, network)[1] > request(plan, "align", 1, gaussians)[1] + 1000


def test_a_gpu_that_jobs_cannot_have_is_refused_before_any_job(plan_of):
    config = plan_of(device="cuda:99").config
    here = SimpleNamespace(non_local_exec=False, deployment_settings=DeploymentSettings())
    with pytest.raises(RetrellisError, match=r"device is cuda:99, but .*PyTorch"):
        arrange_jobs(config, here)
    with pytest.raises(RetrellisError, match="the scheduler chooses"):
        arrange_jobs(config, SimpleNamespace(non_local_exec=True, executor_settings=None))


def test_a_slots_job_knows_its_number_and_the_visible_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "ssh").write_text('shift; exec env -i PATH="$PATH" sh -c "$1"')
    (tmp_path / "job").write_text(
        f'echo "$RETRELLIS_SLOT ${{CUDA_VISIBLE_DEVICES-unset}}." > {tmp_path}/seen'
    )
    pool = Pool([("node", 2)], f"sh {tmp_path}/ssh", None, "", str(tmp_path))
    with FileLock(tmp_path / "node.0"):
        assert pool.run(tmp_path / "job", "job") == 0
    assert (tmp_path / "seen").read_text() == "1 .\n"


def test_the_profile_slurm_says_which_extra_it_needs(monkeypatch):
    monkeypatch.setattr(launch, "find_spec", lambda name: None)
    with pytest.raises(RetrellisError, match="extra `slurm`"):
        launch.Launch({"corpus": CORPUS}, profile="slurm", options=["--dry-run"]).run("all")


def test_small_steps_stay_here():
    rules = "".join(path.read_text() for path in ROOT.glob("rules/*.smk")).split("use rule ")
    small = [rule for rule in rules if rule.startswith("local_script as")]
    assert small and all("localrule: True" in rule for rule in small)


def test_a_failed_check_is_not_retried_and_ssh_needs_hosts(tmp_path):
    (tmp_path / "words.txt").write_text("lonely\n")
    write_config(tmp_path / "c.yaml", corpus=copy_corpus(tmp_path / "a", IDS[:1]), dic="words.txt")
    run = ["retrellis", "run", "c.yaml", "--profile", "ssh"]
    assert "needs `hosts`" in command(*run, cwd=tmp_path, succeeds=False)
    output = command(*run, "--set=hosts=[[null, 1]]", cwd=tmp_path, succeeds=False)
    assert "'lonely' has no phones" in output and "tried again" not in output


def test_jobs_that_leave_need_nothing_below_local_paths(tmp_path):
    local = tmp_path / "local"
    corpus = copy_corpus(local / "corpus", IDS[::4])
    (local / "test").write_text(IDS[0])
    settings = {"corpus": corpus, "lexicon": shutil.copy(LEXICON, local), "schedule": QUICK}
    settings |= {
        "test_list": str(local / "test"),
        "local_paths": [local],
        "basedir": tmp_path / "r",
    }
    kinds = ("features", "start", "train", "align", "recognise")
    assert [kind for kind in kinds if needs(plan_for(**settings)).stays_here(kind)] == ["features"]
    assert all(map(needs(plan_for(**settings, sdir=local / "shards")).stays_here, kinds))

    leaving = {"first_model", "train", "align", "recognise"}

    class WithoutLocalPaths(in_process.Run):
        def run_job(self, rule, *rest):
            if rule.name in leaving:
                local.rename(tmp_path / "hidden")
            super().run_job(rule, *rest)
            if rule.name in leaving:
                (tmp_path / "hidden").rename(local)

    assert leaving <= set(WithoutLocalPaths("all", settings)().rules)


def test_the_number_of_shards_follows_pass_split_cnt_or_the_slots(plan_of):
    assert len(plan_of().shards["corpus"]) == 1
    assert len(plan_of(hosts=["a:2", "b"]).shards["corpus"]) == 3
    assert len(plan_of(hosts=["a:2", "b"], pass_split_cnt=2).shards["corpus"]) == 2


def test_split_entries_func_cuts_at_the_nearest_end_of_a_block(plan_of, tmp_path, monkeypatch):
    (tmp_path / "my_splits.py").write_text(
        "from pathlib import Path\n"
        "def early(fname, ftype, n):\n"
        "    assert (ftype, n) == ('corpus', 2) and 'awb/u01' in Path(fname).read_text()\n"
        "    return [(0, 13), (13, 40)]\n"
        "def gap(fname, ftype, n):\n"
        "    return [(0, 13), (14, 40)]\n"
    )
    monkeypatch.chdir(tmp_path)
    settings = {"corpus": CORPUS, "shards": 2, "split_entries_func": "my_splits.early"}
    plan = plan_for(**settings)
    ends = [*accumulate(map(len, plan.corpus.blocks.values()))]
    first, second = plan.shards["corpus"]
    assert first + second == list(plan.corpus.blocks)
    assert abs(ends[len(first) - 1] - 13) == min(abs(end - 13) for end in ends)
    for name, problem in (("gap", "follow one another from 0 to 40"), ("absent", "failed")):
        with pytest.raises(RetrellisError, match=problem):
            in_process.check(**settings | {"split_entries_func": f"my_splits.{name}"})


@pytest.fixture
def pool_of(tmp_path, monkeypatch):
    """Its ssh is a stand-in, which cannot reach the host `dead`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HOST", raising=False)
    (tmp_path / "ssh").write_text('[ "$1" = dead ] && exit 255; HOST=$1 exec sh -c "$2"')
    return lambda *hosts, setup=None: Pool(hosts, "sh ssh", setup, "lock", str(tmp_path / "slots"))


def test_slot_counts_are_kept_and_an_unreachable_host_is_passed_over(pool_of, tmp_path, capsys):
    (job := tmp_path / "job").write_text("echo 1 >>on$HOST$SET; sleep 0.6; echo -1 >>on$HOST$SET")
    pool = pool_of(("dead", 2), ("a", 2), (None, 1), setup="export HOST SET=_set")
    with ThreadPoolExecutor(7) as threads:
        assert not any(threads.map(pool.run, [job] * 7, "abcdefg"))
    loads = {path.name: map(int, path.read_text().split()) for path in tmp_path.glob("on*")}
    assert {name: max(accumulate(one)) for name, one in loads.items()} == {"ona_set": 2, "on": 1}
    assert "dead could not be reached" in capsys.readouterr().out


def test_a_host_that_failed_is_tried_once_no_other_is_left(pool_of, tmp_path, capsys):
    (job := tmp_path / "job").write_text("exit 3")
    assert pool_of(("dead", 1)).run(job, "job") == 1
    assert "No host could be reached" in capsys.readouterr().out
    (tmp_path / "slots/dead.down").rename(tmp_path / "slots/a.down")
    assert pool_of(("a", 1), ("dead", 1)).run(job, "job") == 3
    job.write_text("exit 255")  # as ssh does, but this is the job's own failure
    assert pool_of(("a", 1)).run(job, "job") == 1
    assert "a could not" not in capsys.readouterr().out


@pytest.mark.parametrize(("holder", "status"), [("elsewhere 1", 0), ("elsewhere 2", 1)])
def test_a_job_of_an_earlier_run_ends_before_it_does_anything(tmp_path, holder, status):
    (tmp_path / "lock").write_text(holder)
    code = f"import pathlib, {lock.__name__} as lock; lock.follow_run(pathlib.Path('lock'))"
    environment = os.environ | {lock.RUN: "elsewhere 1"}
    assert subprocess.call([sys.executable, "-c", code], cwd=tmp_path, env=environment) == status
