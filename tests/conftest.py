import os

import pytest
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["DO_NOT_TRACK"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# A test that stops a server wants the error, and one that wants the wait asks for it.
os.environ["ARCMILL_OUTAGE_SECONDS"] = "0"
# Test processes run side by side, so each keeps to one core.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """Pass it to `train_model`, and parts with the same data and settings are trained once."""
    from tests.support import run_folder

    return run_folder(tmp_path_factory) / "checkpoints"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, checkpoints):
    """The folder of a model trained by the recipe `tiny`. Copy it before changing it."""
    from tests.support import SAMPLE_TREEBANK, made_once

    def train(folder):
        from arcmill.training.recipe import load_recipe
        from arcmill.training.run import train_model

        files = {"train": str(SAMPLE_TREEBANK), "dev": str(SAMPLE_TREEBANK)}
        train_model(load_recipe("tiny"), **files, out=folder / "model", checkpoints=checkpoints)

    return made_once(tmp_path_factory, "tiny", train) / "model"


@pytest.fixture(scope="session")
def transformer(tmp_path_factory):
    from tests.recipes import make_transformer
    from tests.support import made_once

    return str(made_once(tmp_path_factory, "transformer", make_transformer))
