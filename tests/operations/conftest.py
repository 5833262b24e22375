import os
from unittest.mock import patch

import pytest


@pytest.fixture(scope="session")
def mlflow_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mlflow")


@pytest.fixture(scope="module")
def mlflow_store(mlflow_folder):
    """A client of a SQLite store, which is the environment's for the module's tests."""
    from arcmill.models.registry import mlflow_client

    environment = {
        "MLFLOW_TRACKING_URI": f"sqlite:///{mlflow_folder}/mlflow.db",
        "XDG_CACHE_HOME": str(mlflow_folder / "cache"),
    }
    with patch.dict(os.environ, environment), mlflow_client(create=True) as client:
        yield client
        import mlflow

        mlflow.set_tracking_uri(None)
