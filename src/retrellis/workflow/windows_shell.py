"""The rules' commands for cmd.exe, and the small program that they start.

cmd.exe has no printf, rm or touch, and cannot quote JSON, so a job's description travels packed.
"""

import base64
import io
import os
import runpy
import sys
import zlib
from pathlib import Path

from retrellis.process import ONE_THREAD_EACH
from retrellis.workflow.location import workflow_folder

_PYTHON = sys.executable.replace("{", "{{").replace("}", "}}")
_START = f'"{_PYTHON}" -X utf8 -P -m retrellis.workflow.windows_shell'
JOB_COMMAND = _START + " job {params.script} {log:q} {params.job.packed} 2> {log:q}"
STAMP_COMMAND = _START + " stamp {output:q} {log:q}"


class JobDescription(str):
    """The JSON that tells a script its settings and files."""

    @property
    def packed(self) -> str:
        """The same in few characters, none of which a shell takes for its own."""
        return base64.urlsafe_b64encode(zlib.compress(self.encode(), 9)).decode()


def _run_job(script: str, log: str, packed: str) -> None:
    os.environ.update(ONE_THREAD_EACH)  # before the script imports numpy
    sys.stdin = io.StringIO(zlib.decompress(base64.urlsafe_b64decode(packed)).decode())
    sys.argv = [str(workflow_folder() / "scripts" / script), log]
    runpy.run_path(sys.argv[0], run_name="__main__")


def _write_stamp(stamp: str, log: str) -> None:
    for earlier in Path(stamp).parent.iterdir():
        earlier.unlink()
    Path(log).touch()
    Path(stamp).touch()


if __name__ == "__main__":
    if sys.argv[1] == "job":
        _run_job(*sys.argv[2:])
    else:
        _write_stamp(*sys.argv[2:])
