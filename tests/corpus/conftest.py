import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from arcmill.corpus.run.driver import open_pool
from arcmill.models.folder import WEIGHTS_FILE, ModelConfig, checksums
from benchmarks.inline_pool import InlinePool
from tests.corpus.support import Workspace


@pytest.fixture
def space(tmp_path, tiny_model, monkeypatch):
    """Its runs stay in this process, unless they ask for workers: those are real."""

    def pool(options, *others):
        asked = options.workers or options.scheduler
        return open_pool(options, *others) if asked else InlinePool()

    monkeypatch.setattr("arcmill.corpus.run.driver.open_pool", pool)
    return Workspace(tmp_path, tiny_model)


@pytest.fixture
def hooked(tmp_path):
    """The environment of a run whose records can harm their workers."""
    hooks = Path(__file__).parent / "hooks"
    return {**os.environ, "PYTHONPATH": str(hooks), "HOOK_FOLDER": str(tmp_path)}


@pytest.fixture(scope="session")
def other_model(tmp_path_factory, tiny_model):
    """`tiny_model` under another name, and with each relation taken for the next."""
    folder = shutil.copytree(tiny_model, tmp_path_factory.mktemp("other") / "model")
    weights = load_file(folder / WEIGHTS_FILE)
    for part in ("weight", "bias"):
        name = f"outputs.dependency.scorers.1.{part}"
        weights[name] = np.roll(weights[name], 1, axis=0)
    save_file(weights, folder / WEIGHTS_FILE)
    changes = {"name": "other", "checksums": checksums(folder)}
    ModelConfig.load(folder).model_copy(update=changes).save(folder)
    return str(folder)
