"""The guards of `make test-cluster`. From another temporary folder, our Slurm is somebody's."""

import os
import subprocess
import sys


def refusal(**variables):
    words = [sys.executable, "-m", "cluster.daemons", "true"]
    finished = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True)
    assert finished.returncode == 1
    return finished.stderr


def test_a_second_run_is_refused():
    assert "running already" in refusal()


def test_a_leftover_goes_and_another_slurm_stays(tmp_path):
    (leftover := tmp_path / "retrellis-cluster-old").mkdir()
    with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(30)", leftover]) as old:
        (leftover / "sshd.id").write_text(str(old.pid))
        (leftover / "munged.id").write_text(str(os.getpid()))  # an id that was used again
        said = refusal(TMPDIR=str(tmp_path), SLURM_CONF="/etc/slurm/slurm.conf")
    assert old.returncode < 0 and not leftover.exists()
    assert all(sign in said for sign in ("$SLURM_CONF", "slurm.conf", "slurmctld is running"))
    subprocess.run(["sinfo"], check=True)
