"""What `arcmill train` leaves in MLflow, and the ways to load it again."""

import hashlib
import json
import shutil

import pyarrow as pa
import pytest
from typer.testing import CliRunner

from arcmill.cli import app
from arcmill.errors import ArcmillError, UsageError
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.models.registry import download_model, mlflow_client, pin_version
from arcmill.training.tracking import MODEL_TAG, open_tracker
from tests.operations.servers import free_ports
from tests.support import SAMPLE_TREEBANK

pytestmark = pytest.mark.xdist_group("mlflow")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tracked") / "model"


@pytest.fixture(scope="module")
def figures(mlflow_store, folder):
    data = [f"--train={SAMPLE_TREEBANK}", f"--dev={SAMPLE_TREEBANK}", f"--out={folder}"]
    changes = ["--set=training.epochs=3", "--set=udpipe.tagger=false"]
    tracking = f"--tracking-uri={mlflow_store.tracking_uri}"
    arguments = ["train", "tiny", *data, *changes, tracking, "--json"]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)


@pytest.fixture(scope="module")
def logged(mlflow_store, figures):
    """The run, whose model is models:/tracked@champion."""
    import mlflow

    run = mlflow_store.get_run(figures["run_id"])
    mlflow.register_model(run.data.tags[MODEL_TAG], "tracked")
    mlflow_store.set_registered_model_alias("tracked", "champion", "1")
    return run


def test_a_run_holds_the_recipe_data_curves_scores_and_speed(mlflow_store, logged, figures):
    params, metrics = logged.data.params, logged.data.metrics
    assert params["training.epochs"] == "3"
    assert params["data_sha256.train"] == hashlib.sha256(SAMPLE_TREEBANK.read_bytes()).hexdigest()
    assert params["hardware"] == figures["hardware"]
    scores = [f"dev_{score}{given}" for score in ("uas", "las") for given in ("", "_gold_words")]
    for name in (*scores, "words_per_second", "sentences_per_second"):
        assert metrics[name] == pytest.approx(figures[name], abs=0.01)
    for curve in ("epoch_loss", "epoch_dev_las"):
        history = mlflow_store.get_metric_history(logged.info.run_id, curve)
        assert [point.step for point in history] == [1, 2, 3]


def test_telemetry_is_off_with_no_help_from_the_environment(mlflow_store, monkeypatch):
    from mlflow.environment_variables import MLFLOW_DISABLE_TELEMETRY

    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    with mlflow_client():
        assert MLFLOW_DISABLE_TELEMETRY.get() is True


def test_pyfunc_gives_the_parsers_own_trees(logged, folder):
    import mlflow.pyfunc

    texts = ["The ferry left at noon. It carried forty passengers.", "", "Gulls don't wait."]
    rows = mlflow.pyfunc.load_model("models:/tracked@champion").predict(texts)
    expected = LoadedModel(ParserOptions(model=str(folder))).parse(pa.array(texts))
    for column in ("form", "lemma", "head", "deprel", "start_char"):
        assert rows[column].tolist() == expected.words[column].to_pylist()
    assert set(rows["document"]) == {0, 2}
    assert rows.groupby(["document", "sentence"]).size().tolist() == expected.lengths.tolist()
    assert rows.groupby("document")[["sentence", "word"]].first().values.tolist() == [[1, 1]] * 2


def test_an_alias_and_its_version_share_one_download(logged, figures):
    assert pin_version("models:/tracked@champion") == "models:/tracked/1"
    parser = LoadedModel(ParserOptions(model="models:/tracked@champion"))
    assert parser.model_id == figures["model"]
    (parser.folder / "README.md").write_text("seen")
    assert (download_model("models:/tracked/1") / "README.md").read_text() == "seen"


def test_a_name_that_is_used_again_does_not_get_the_old_download(mlflow_store, folder, tmp_path):
    for edition in ("first", "second"):
        source = shutil.copytree(folder, tmp_path / edition)
        (source / "README.md").write_text(edition)
        mlflow_store.create_registered_model("again")
        mlflow_store.create_model_version("again", str(source))
        assert (download_model("models:/again/1") / "README.md").read_text() == edition
        assert (source / "config.json").exists()
        mlflow_store.delete_registered_model("again")


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("models:/tracked", "write models:/NAME@ALIAS"),
        ("models:/tracked@champ", "the model's aliases: champion"),
        ("models:/tracked/7", "version=7.*not found"),
        ("models:/other@champion", "name=other not found"),
    ],
)
def test_a_model_that_is_not_there_gets_one_line(logged, uri, cause):
    with pytest.raises(ArcmillError, match=cause):
        download_model(uri)


def test_a_registry_that_is_not_there_gets_one_line(mlflow_store, monkeypatch, tmp_path):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    with pytest.raises(UsageError, match="set MLFLOW_TRACKING_URI"):
        download_model("models:/tracked@champion")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/typo.db")
    with pytest.raises(ArcmillError, match="no MLflow database"):
        download_model("models:/tracked@champion")
    assert not list(tmp_path.iterdir())
    url = f"http://127.0.0.1:{free_ports(1)[0]}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(ArcmillError, match=f"^MLflow does not answer at {url}$"):
        download_model("models:/tracked@champion")


def test_a_parameter_that_differs_on_resuming_becomes_a_tag(mlflow_store):
    with open_tracker(None) as tracker:
        tracker.log_params({"hardware": "laptop"})
    with open_tracker(None, run_id=tracker.run_id) as tracker:
        tracker.log_params({"hardware": "server"})
    data = mlflow_store.get_run(tracker.run_id).data
    assert (data.params["hardware"], data.tags["resumed.hardware"]) == ("laptop", "server")
