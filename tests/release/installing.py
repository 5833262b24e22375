"""Arcmill as a user installs it: in a fresh environment, with no constraints file."""

import shutil
import subprocess
import sys
import tomllib

from tests.corpus.support import SAMPLE
from tests.support import ROOT

PIP = [sys.executable, "-m", "pip"]


def call(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def commit_afresh(folder):
    """A repository of this checkout's files."""
    for name in ("pipeline", "models", "sql"):
        ignored = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / name, folder / name, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "core.compression=0"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=test"]):
        call("git", *author, *arguments, cwd=folder)
    # Or a clone would compress the models, and search them for deltas.
    call("git", "config", "core.compression", "0", cwd=folder)
    call("git", "config", "pack.window", "0", cwd=folder)
    return folder


def build_wheel(repository, folder):
    call(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, repository)
    [wheel] = folder.glob("arcmill-*.whl")
    return wheel


class Environment:
    """Holds a plain install's dependencies: the newest of each, or the lowest allowed."""

    def __init__(self, folder, *, lowest=False):
        self.folder, self.python = folder, folder / "bin" / "python"
        call(sys.executable, "-m", "venv", "--without-pip", folder)
        declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        self.install(*(line.replace(">=", "==", int(lowest)) for line in declared))

    def install(self, *arguments):
        call(*PIP, "--python", self.python, "install", "--no-compile", *arguments)

    def arcmill(self, *arguments, **options):
        result = call(self.folder / "bin" / "arcmill", *arguments, cwd=self.folder, **options)
        return result.stdout + result.stderr

    def check_main_job(self, out):
        """Gives what the parse said."""
        said = self.arcmill("parse", SAMPLE, "--out", out, "--workers=2", "--shard-mb=0.001")
        assert "8 documents" in said
        assert "oven" in self.arcmill("sql", out, "triples")
        assert int(self.arcmill("search", out, "pattern { V -[nsubj]-> S }", "--count")) > 20
        assert "<svg" in self.arcmill("report", out)
        self.arcmill("verify", out)
        return said
