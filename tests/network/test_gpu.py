import json

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from arcmill.loaded_model import LoadedModel
from arcmill.network import gpus
from arcmill.store.options import ParserOptions
from arcmill.training.run import train_model
from arcmill.trees.treebank import read_treebank
from tests.corpus.support import LINES, SAMPLE
from tests.recipes import shrunk
from tests.support import SAMPLE_TREEBANK, run_arcmill, shared_data


def agreement(model, texts):
    parsers = (LoadedModel(ParserOptions(model=str(model), device=d)) for d in ("cpu", "cuda"))
    on_cpu, on_gpu = (parser.parse(pa.array(texts)).heads for parser in parsers)
    return np.mean(on_cpu == on_gpu)


@pytest.mark.parametrize(("visible", "expected"), [("", ["0", "1"]), ("3,GPU-a1", ["3", "GPU-a1"])])
def test_workers_are_pinned_to_the_gpus_that_the_run_may_see(monkeypatch, visible, expected):
    monkeypatch.setattr(gpus, "_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert (gpus.usable_gpus("auto"), gpus.usable_gpus("cpu")) == (expected, [])


def test_workers_take_the_gpus_by_turns():
    import os

    from arcmill.corpus.pools.clients import dask_client

    with dask_client(3, None, ["4", "7"]) as client:
        pins = client.run(os.getenv, "CUDA_VISIBLE_DEVICES")
    assert sorted(pins.values()) == ["4", "4", "7"]


@pytest.mark.gpu
def test_cpu_and_gpu_agree_on_the_heads_of_the_shipped_model():
    documents = read_treebank(shared_data("ud-2.16/en_ewt-ud-dev.conllu.gz")).documents
    assert agreement("en", documents) >= 0.999


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["en", "bilstm", "accurate"])
def test_a_model_trained_on_the_gpu_parses_alike_on_both(tmp_path, transformer, name):
    recipe = shrunk(name, transformer, "training.device=cuda", "training.epochs=150")
    train_model(recipe, train=str(SAMPLE_TREEBANK), dev=str(SAMPLE_TREEBANK), out=tmp_path / "m")
    assert agreement(tmp_path / "m", read_treebank(SAMPLE_TREEBANK).documents) >= 0.99


@pytest.mark.gpu
def test_parse_on_gpu_workers(tmp_path):
    options = ["--device=cuda", "--workers=2", "--shard-mb=0.001"]
    run_arcmill("parse", SAMPLE, "--out", tmp_path, *options)
    found = duckdb.sql(f"SELECT head FROM '{tmp_path}/arcs/*' ORDER BY doc_key, sentence, word")
    texts = pa.array([json.loads(line)["text"] for line in LINES])
    expected = LoadedModel(ParserOptions(device="cpu")).parse(texts).heads
    assert np.mean(found.fetchnumpy()["head"] == expected) >= 0.99
