"""What tests of several packages share."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
from filelock import FileLock

from arcmill.compiling import NOTICE
from arcmill.storage.drafts import appearing_whole

ROOT = Path(__file__).parent.parent
# A small treebank written for the tests, model-labelled.
SAMPLE_TREEBANK = ROOT / "examples" / "treebank.conllu"


def shared_data(name):
    """A file of the public data that lies beside the clone; the test skips without it."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the clone")
    return path


def without_notice(stderr):
    """Which test is the first to need a kernel is a matter of chance."""
    return stderr.replace(f"{NOTICE}\n", "")


def run_arcmill(*arguments, status=0, **options):
    """Run the command in a process of its own, as a user would, and check how it ends."""
    command = [sys.executable, "-m", "arcmill", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    return _checked(result, status)


def call_arcmill(*arguments, status=0):
    """As `run_arcmill`, but in this process, which saves seconds of imports.

    Keep `run_arcmill` for tests of signals, the environment, stdin, or what child processes print.
    """
    from arcmill.cli import main

    command = ["arcmill", *map(str, arguments)]
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        patch.object(sys, "argv", command),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    printed = (stream.buffer.getvalue().decode() for stream in (out, err))
    return _checked(subprocess.CompletedProcess(command, ended.value.code or 0, *printed), status)


def _checked(result, status):
    result.stderr = without_notice(result.stderr)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def run_folder(tmp_path_factory):
    """A temporary folder that all xdist workers of this test run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


def made_once(tmp_path_factory, name, make):
    """The folder that `make(folder)` writes, made by the first xdist worker that asks for it."""
    folder = run_folder(tmp_path_factory) / name
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with appearing_whole(folder) as draft:
                make(draft)
    return folder
