"""Models in MLflow's registry, named `models:/NAME@ALIAS` or `models:/NAME/VERSION`.

MLflow is imported only when a function here is called.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock
from platformdirs import user_cache_path

from arcmill.errors import ArcmillError, UsageError, require_extra
from arcmill.models.folder import ModelConfig, checksum, damaged
from arcmill.storage.drafts import appearing_whole
from arcmill.text.config import UDPIPE_FILE

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

# The key under which a logged pyfunc model holds the plain model folder.
FOLDER_ARTIFACT = "model"

MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # Stdout is for results.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own default takes minutes to report a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
}
_MODEL_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[^/@]+)|/(?P<version>[0-9]+))")


def sqlite_file(uri: str) -> Path | None:
    """The database file of a `sqlite:///` tracking URI."""
    path = uri.removeprefix("sqlite:///")
    return None if path == uri else Path(path.partition("?")[0]).absolute()


@contextmanager
def mlflow_client(uri: str | None = None, *, create: bool = False) -> Iterator["MlflowClient"]:
    """A client of the store at `uri`, or at $MLFLOW_TRACKING_URI; failures become one line."""
    require_extra("mlflow", "mlflow")
    for name, value in MLFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI")
    if not uri:
        raise UsageError(
            "set MLFLOW_TRACKING_URI to the MLflow that holds the models, "
            "such as http://127.0.0.1:5000"
        )
    database = sqlite_file(uri)
    if database and not create and not database.exists():
        raise ArcmillError(f"there is no MLflow database at {database}")

    import mlflow
    import requests

    try:
        # Artifact downloads and model logging read the global URI, whatever the client holds.
        mlflow.set_tracking_uri(uri)
        yield mlflow.MlflowClient()
    except mlflow.MlflowException as error:
        if isinstance(error.__cause__ or error.__context__, requests.ConnectionError):
            host = urlsplit(uri)
            # Without the name and password that the URI may hold.
            address = f"{host.scheme}://{host.netloc.rpartition('@')[2]}"
            raise ArcmillError(f"MLflow does not answer at {address}") from None
        raise ArcmillError(f"MLflow: {' '.join(error.message.split())}") from None


def pin_version(uri: str) -> str:
    """The URI of the version that `uri` names now, which a later promotion does not change."""
    with mlflow_client() as client:
        version = _find_version(client, uri)
    return f"models:/{version.name}/{version.version}"


def download_model(uri: str) -> Path:
    """The plain model folder of a registered version, downloaded once a machine."""
    with mlflow_client() as client:
        version = _find_version(client, uri)
        # Numbers start again in another registry, or in one that was wiped; these do not.
        identity = f"{version.name}\n{version.source}\n{version.creation_timestamp}"
        cache = user_cache_path("arcmill") / "registry"
        folder = cache / hashlib.sha256(identity.encode()).hexdigest()[:24]
        if not folder.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not folder.exists():
                    _download(f"models:/{version.name}/{version.version}", folder)
    return folder


def _find_version(client: "MlflowClient", uri: str) -> "ModelVersion":
    match = _MODEL_URI.fullmatch(uri)
    if not match:
        raise UsageError(f"{uri}: write models:/NAME@ALIAS or models:/NAME/VERSION")
    if match["version"]:
        return client.get_model_version(match["name"], match["version"])
    aliases = client.get_registered_model(match["name"]).aliases
    if match["alias"] not in aliases:
        known = ", ".join(sorted(aliases)) or "none"
        raise ArcmillError(f"{uri}: no version has this alias (the model's aliases: {known})")
    return client.get_model_version(match["name"], aliases[match["alias"]])


def _download(uri: str, destination: Path) -> None:
    from mlflow.artifacts import download_artifacts
    from mlflow.models import Model

    with (
        appearing_whole(destination) as draft,
        tempfile.TemporaryDirectory(dir=destination.parent, prefix=".download-") as scratch,
    ):
        root = Path(scratch, "version").resolve()
        root.mkdir()
        folder = Path(download_artifacts(uri, dst_path=str(root)))
        # A version is a pyfunc model around the folder, or the bare folder. Only YAML is read.
        if (folder / "MLmodel").exists():
            artifacts = Model.load(folder).flavors.get("python_function", {}).get("artifacts", {})
            if FOLDER_ARTIFACT not in artifacts:
                raise ArcmillError(f"{uri} is not an Arcmill model")
            folder = (folder / artifacts[FOLDER_ARTIFACT]["path"]).resolve()
        if not (folder.is_relative_to(root) and folder.is_dir()):
            raise ArcmillError(f"{uri} holds no model folder")
        # A corrupt copy in the cache would never be downloaded again.
        for name, expected in ModelConfig.load(folder).checksums.items():
            if not (folder / name).is_file():
                if name != UDPIPE_FILE:  # which a model that does not read it may lack
                    raise damaged(uri, f"{name} is missing")
            elif checksum(folder / name) != expected:
                raise damaged(uri, f"{name} is not the file that it was saved with")
        folder.rename(draft)
