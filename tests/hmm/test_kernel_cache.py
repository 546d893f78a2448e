"""Where compiled kernels are kept, and when they are compiled again."""

import os
import subprocess
import sys

import pytest

_OUTER = """
from inner import STEP, twice
from retrellis.hmm.kernel import kernel

@kernel()
def outer(x):
    return twice(x) + STEP

print(outer(1), sum(outer.stats.cache_hits.values()))
"""
_INNER = """
from retrellis.hmm.kernel import kernel
STEP = 10

@kernel()
def twice(x):
    return {factor} * x
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows always has a folder for caches")
def test_with_nowhere_else_to_write_a_kernel_is_cached_until_one_that_it_calls_changes(tmp_path):
    def run(factor):
        (tmp_path / "inner.py").write_text(_INNER.format(factor=factor))
        command = [sys.executable, "-c", "import outer"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    (tmp_path / "outer.py").write_text(_OUTER)
    (blocked := tmp_path / "__pycache__").touch()  # as a file, it stops root too
    folders = {
        "HOME": blocked,
        "XDG_CACHE_HOME": blocked,
        "NUMBA_CACHE_DIR": "",
        "TMPDIR": tmp_path,
    }
    environment = os.environ | {name: str(folder) for name, folder in folders.items()}
    assert [run(2), run(2), run(3)] == [["12", "0"], ["12", "1"], ["13", "0"]]
    [private] = tmp_path.glob("retrellis-kernels-*")
    private.chmod(0o777)  # now anybody might have put code there
    assert run(3) == ["13", "0"]
