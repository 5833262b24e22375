"""What tests of several packages share."""

import subprocess
import sys
from pathlib import Path

import pytest

from arcmill.compiling import NOTICE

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
    result = subprocess.run(
        [sys.executable, "-m", "arcmill", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        **options,
    )
    result.stderr = without_notice(result.stderr)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result
