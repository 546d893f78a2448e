"""Jobs as forks of one process."""

import errno
import os
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from retrellis.workflow.fork_client import ADDRESS
from retrellis.workflow.fork_server import CLIENT, fork_server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the server")

SCRIPT = """
import os, sys
if __name__ == "__main__":
    print(sys.stdin.read(), os.environ["WORD"], os.getcwd(), flush=True)
    os._exit(int(sys.argv[1]))
"""


def test_a_job_gets_its_clients_streams_and_a_dead_client_leaves_none_open(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with fork_server([]) as served:
        assert Path(served[ADDRESS]).parent.stat().st_mode & 0o077 == 0
        reading, writing = os.pipe()
        with socket.socket(socket.AF_UNIX) as client:  # it dies before it has named its script
            client.connect(served[ADDRESS])
            socket.send_fds(client, [b"."], [writing] * 3)
        os.close(writing)
        for status in (0, 1):
            job = subprocess.run(
                [sys.executable, "-S", served[CLIENT], tmp_path / "script.py", str(status)],
                input="given",
                env=os.environ | served | {"WORD": "set"},
                cwd=tmp_path,
                capture_output=True,
                text=True,
                check=False,
            )
            assert (job.returncode, job.stdout) == (status, f"given set {tmp_path}\n")
        os.set_blocking(reading, False)
        assert os.read(reading, 1) == b""  # the launcher waits for this end of its jobs' output
        os.close(reading)
    assert not Path(served[ADDRESS]).parent.exists()


def test_jobs_start_by_themselves_where_the_temporary_folder_takes_no_socket():
    refusal = OSError(errno.EOPNOTSUPP, "Operation not supported")
    with mock.patch.object(socket.socket, "bind", side_effect=refusal), fork_server([]) as served:
        assert served == {}
