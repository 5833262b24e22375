"""The main job works outside the checkout, with the newest dependencies and without torch."""

from zipfile import ZipFile

import pytest

from arcmill import __version__
from arcmill.compiling import NOTICE
from tests.corpus.support import SAMPLE
from tests.release.installing import Environment, build_wheel, call, commit_afresh
from tests.support import SAMPLE_TREEBANK

pytestmark = pytest.mark.xdist_group("install")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return commit_afresh(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("environment"))


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    return build_wheel(repository, tmp_path_factory.mktemp("wheel"))


def test_the_wheel(wheel, environment, tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert wheel.stat().st_size < 100e6
    environment.install("--no-deps", "--force-reinstall", wheel)
    # This time with whatever the wheel itself requires.
    environment.install(wheel)
    assert "No module named" in call(environment.python, "-c", "import torch", status=1).stderr
    assert environment.arcmill("--version") == f"arcmill {__version__}\n"
    assert environment.check_main_job(tmp_path / "corpus").count(NOTICE) == 1
    assert list(environment.folder.glob("lib/*/site-packages/arcmill/py.typed"))
    recipes = "from arcmill.training.recipe import load_recipe; load_recipe('d-mtl')"
    call(environment.python, "-c", recipes, cwd=tmp_path)
    environment.arcmill("schedule", "init", "dags")
    for extra, status, *arguments in (
        ("s3", 1, "parse", SAMPLE, "--out=s3://bucket/corpus"),
        ("mlflow", 1, "parse", SAMPLE, "--out=other", "--model=models:/name@alias"),
        ("plot", 1, "analyze", SAMPLE_TREEBANK, "--plot=labels.svg"),
        ("airflow", 1, "schedule", "start"),
        ("train", 1, "train", "small", "--train", SAMPLE_TREEBANK, "--out=model"),
        ("train", 1, "parse", SAMPLE, "--out=other", "--precision=float32"),
        ("train", 1, "schedule", "check"),
        ("gpu", 2, "parse", SAMPLE, "--out=other", "--device=cuda"),
    ):
        assert f"arcmill[{extra}]" in environment.arcmill(*arguments, status=status)
    assert "las" in environment.arcmill("evaluate", SAMPLE_TREEBANK)


def test_a_git_url_installs_the_files_of_the_wheel(repository, wheel, environment):
    environment.install("--no-deps", "--force-reinstall", f"git+file://{repository}")
    [packages] = environment.folder.glob("lib/*/site-packages")
    with ZipFile(wheel) as built:
        names = [name for name in built.namelist() if name.startswith("arcmill/")]
        assert names and all((packages / name).read_bytes() == built.read(name) for name in names)
    assert __version__ in environment.arcmill("--version")
