"""Kernels are compiled once, and their cache finds a home wherever the package lies."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from arcmill import compiling, linking
from arcmill.arrays import kernel
from arcmill.compiling import INSTRUCTIONS_VARIABLE, NOTICE
from tests.support import ROOT, call_arcmill, run_arcmill

PROGRAM = """
import sys
from arcmill.arrays import kernel

@kernel
def double(x):
    return 2 * x

assert double(21) == 42
print(int("numba" in sys.modules))
"""


@pytest.mark.parametrize(
    ("blocked", "expected"), [(0, "arcmill/__pycache__"), (1, "home/arcmill"), (2, "tmp/arcmill-*")]
)
def test_two_processes_compile_once_and_a_third_not_at_all(tmp_path, blocked, expected):
    package = tmp_path / "arcmill"
    package.mkdir()
    for name in ("__init__", "arrays", "compiling", "errors", "linking", "string_table"):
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
    assert sorted(p.communicate()[1] for p in both) == ["", f"{NOTICE}\n"]
    assert start().communicate() == ("0\n", "")
    [stored] = tmp_path.glob(f"{expected}/kernels/**/*.code")
    if not blocked:
        stored.write_bytes(stored.read_bytes()[:-100])
        assert [start().communicate()[0] for _ in range(2)] == ["1\n", "0\n"]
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


def first_row(pair, step):
    table, scale = pair
    if step < 0:
        raise ValueError("backwards")
    row = np.empty(table.shape[1], table.dtype)
    for column in range(len(row)):
        row[column] = table[step, column] * scale
    return row


def test_linked_code_is_chosen_by_every_type_that_it_depends_on():
    compiled, table = kernel(first_row), np.arange(12).reshape(3, 4)
    for given in (table, table.T, table[::2, ::2], table.astype(np.float32)):
        np.testing.assert_array_equal(compiled((given, 2), 1), first_row((given, 2), 1))
    np.testing.assert_array_equal(compiled((table, 0.5), 1), first_row((table, 0.5), 1))
    with pytest.raises(ValueError, match="backwards"):
        compiled((table, 2), -1)
    assert "_dispatcher" not in vars(compiled)


def successor(number):
    return number + 1


def test_code_that_cannot_be_linked_runs_through_numba(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "cache_root", lambda: tmp_path)
    monkeypatch.setattr(linking, "export", lambda compiled: compiled.renamed_in_a_later_release)
    assert [kernel(successor)(1) for _ in range(2)] == [2, 2]
    assert list(tmp_path.glob("**/*.nbi"))


def test_a_parse_imports_nothing_heavy(tmp_path):
    (tmp_path / "a.txt").write_text("Ada Byron said that she had sold the “mill”.\nBees hum in it.")
    call_arcmill("parse", tmp_path / "a.txt", "--out", tmp_path / "compiling")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    log = run_arcmill(
        "parse", tmp_path / "a.txt", "--out", tmp_path / "out", env=environment
    ).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "arcmill.facts.rows" in imported
    assert not imported & {"numba", "pandas.core", "duckdb", "distributed", "tokenizers", "torch"}
