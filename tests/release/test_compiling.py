"""Kernels are compiled once, and their cache finds a home wherever the package lies."""

import os
import shutil
import subprocess
import sys

import pytest

from arcmill.compiling import INSTRUCTIONS_VARIABLE, NOTICE
from tests.support import ROOT

PROGRAM = """
from arcmill.arrays import kernel

@kernel
def double(x):
    return 2 * x

assert double(21) == 42
print(sum(double.stats.cache_misses.values()))
"""


@pytest.mark.parametrize(
    ("blocked", "expected"), [(0, "arcmill/__pycache__"), (1, "home/arcmill"), (2, "tmp/arcmill-*")]
)
def test_two_processes_compile_once_and_a_third_not_at_all(tmp_path, blocked, expected):
    package = tmp_path / "arcmill"
    package.mkdir()
    for name in ("__init__", "arrays", "compiling", "errors", "string_table"):
        shutil.copy(ROOT / "pipeline" / "arcmill" / f"{name}.py", package)
    # A file in a folder's place keeps even root from writing there.
    for name in ["arcmill/__pycache__", "home"][:blocked]:
        (tmp_path / name).touch()
    (tmp_path / "tmp").mkdir()
    (tmp_path / "program.py").write_text(PROGRAM)
    folders = {"XDG_CACHE_HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | folders

    def start():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, tmp_path / "program.py"], env=environment, **pipes)

    both = [start(), start()]
    assert sorted(p.communicate() for p in both) == [("0\n", ""), ("1\n", f"{NOTICE}\n")]
    assert start().communicate() == ("0\n", "")
    assert list(tmp_path.glob(f"{expected}/kernels/**/*.nbi"))
    if not blocked:
        (package / "string_table.py").write_text("# A kernel of any folder may have called this.")
        assert start().communicate()[0] == "1\n"


def test_kernels_use_no_instruction_that_numba_has_turned_off():
    code = (
        "from tests.network.test_int8 import check_products; check_products();"
        "from arcmill.compiling import instructions; print(instructions())"
    )
    environment = {k: v for k, v in os.environ.items() if k != INSTRUCTIONS_VARIABLE}
    environment["NUMBA_ENABLE_AVX"] = "0"
    used = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT)
    assert used == b"portable\n"
