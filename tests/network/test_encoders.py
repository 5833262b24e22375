"""A new kind of encoder needs one file and an entry point."""

import json
import os
import shutil

import pytest

import arcmill
from arcmill.errors import ArcmillError, UsageError
from arcmill.training.recipe import load_recipe
from arcmill.training.run import train_model
from tests.plugins import installing
from tests.support import ROOT, SAMPLE_TREEBANK, run_arcmill

WINDOW = ["network.encoder={kind='window', reach=2, hidden=64}", "training.epochs=20"]
TEXTS = {"a": "The baker opened the shop.", "b": "Bees hum.", "c": "The rain stopped."}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder that installs the encoder, and a model trained with it."""
    folder = tmp_path_factory.mktemp("window")
    points = "[arcmill.encoders]\nwindow = tests.network.window_encoder:WindowConfig\n"
    with installing(folder, points):
        sample = str(SAMPLE_TREEBANK)
        train_model(load_recipe("tiny", WINDOW), train=sample, dev=sample, out=folder / "model")
        oracle = arcmill.load(folder / "model", precision="float32")
        heads = [word.head for key in "ac" for word in oracle(TEXTS[key]).words]
    return folder, heads


def test_an_installed_encoder_serves_a_corpus_without_torch(installed, tmp_path):
    folder, heads = installed
    stored = json.loads((folder / "model/config.json").read_text())["network"]["encoder"]
    assert (stored["kind"], stored["reach"]) == ("window", 2)

    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, folder, ROOT)))}
    dump, corpus = tmp_path / "dump.jsonl", tmp_path / "corpus"
    dump.write_text("".join(json.dumps({"id": k, "text": v}) + "\n" for k, v in TEXTS.items()))
    options = ["--model", folder / "model", "--shard-mb=0.00004"]
    run_arcmill("parse", dump, "--out", corpus, *options, env=env)
    assert len(list(corpus.glob("arcs/*.parquet"))) > 1
    run_arcmill("compact", corpus, env=env)
    assert len(list(corpus.glob("arcs/*.parquet"))) == 1
    run_arcmill("delete", corpus, "--where", "doc_id = 'b'", env=env)
    rows = arcmill.open_corpus(corpus).sql("SELECT head FROM arcs ORDER BY doc_key, sentence, word")
    assert rows["head"].to_pylist() == heads


def test_a_model_names_the_encoder_that_is_not_installed(installed):
    with pytest.raises(ArcmillError, match="has the encoder 'window', which is not installed"):
        arcmill.load(installed[0] / "model")


def test_a_recipe_is_checked_against_its_kind():
    with pytest.raises(UsageError, match=r"network\.encoder: no encoder 'gru'; there are bilstm"):
        load_recipe("tiny", ["network.encoder.kind=gru"])
    with pytest.raises(UsageError, match=r"unknown key 'network\.encoder\.reach'"):
        load_recipe("tiny", ["network.encoder.reach=2"])


def test_a_stored_encoder_may_have_keys_of_a_later_release(tmp_path):
    model = shutil.copytree(ROOT / "tests/formats/version_2/model", tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    config["network"]["encoder"]["added"] = 1
    (model / "config.json").write_text(json.dumps(config))
    assert len(arcmill.load(model)("Bees hum.").words) == 3
