"""A model that arrives corrupt is refused, and is not kept in the cache."""

import shutil

import pytest

from arcmill.errors import ArcmillError
from arcmill.models.folder import WEIGHTS_FILE, checksums
from arcmill.models.locate import locate_model

pytestmark = pytest.mark.xdist_group("mlflow")
DAMAGE = {
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-1]),
    "changed": lambda file: file.write_bytes(file.read_bytes()[:-4] + b"\1\2\3\4"),
    "missing": lambda file: file.unlink(),
}


@pytest.fixture
def source(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shutil.copytree(tiny_model, tmp_path / "source")


def refused_until_it_is_whole(name, source, original, damage):
    DAMAGE[damage](source / WEIGHTS_FILE)
    with pytest.raises(ArcmillError, match=WEIGHTS_FILE) as refusal:
        locate_model(name)
    assert name in str(refusal.value)
    assert list((source.parent / "cache").rglob("*.json")) == []
    shutil.copyfile(original / WEIGHTS_FILE, source / WEIGHTS_FILE)
    assert checksums(locate_model(name)) == checksums(original)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_download_from_a_url(damage, source, tiny_model):
    refused_until_it_is_whole(source.as_uri(), source, tiny_model, damage)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_download_from_the_registry(damage, mlflow_store, source, tiny_model):
    mlflow_store.create_registered_model(damage)
    mlflow_store.create_model_version(damage, str(source))
    refused_until_it_is_whole(f"models:/{damage}/1", source, tiny_model, damage)
