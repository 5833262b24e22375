import json
import os
import sys
from types import SimpleNamespace

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import torch

from arcmill.corpus.pools.cluster import dask_client
from arcmill.errors import UsageError
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.network import gpus
from arcmill.network.torch import bilstm
from arcmill.network.torch.inference import TorchInference
from arcmill.training.recipe import load_recipe
from arcmill.training.run import train_model
from arcmill.trees.treebank import read_treebank
from tests.corpus.support import LINES, SAMPLE
from tests.network.support import NETWORKS, assert_alike, run
from tests.recipes import sample_trees, shrunk
from tests.support import SAMPLE_TREEBANK, run_arcmill, shared_data


def agreement(model, texts):
    parsers = (
        LoadedModel(ParserOptions(model=str(model), device=d, precision="float32"))
        for d in ("cpu", "cuda")
    )
    on_cpu, on_gpu = (parser.parse(pa.array(texts)).heads for parser in parsers)
    return np.mean(on_cpu == on_gpu)


@pytest.mark.parametrize(("visible", "expected"), [("", ["0", "1"]), ("3,GPU-a1", ["3", "GPU-a1"])])
def test_workers_are_pinned_to_the_gpus_that_the_run_may_see(monkeypatch, visible, expected):
    monkeypatch.setattr(gpus, "_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert (gpus.usable_gpus("auto"), gpus.usable_gpus("cpu")) == (expected, [])


def test_the_workers_of_a_gpu_are_threads_of_one_process():
    with dask_client(3, None, ["4", "7"]) as client:
        pins, threads = client.run(os.getenv, "CUDA_VISIBLE_DEVICES"), client.nthreads()
    assert {pin: threads[worker] for worker, pin in pins.items()} == {"4": 2, "7": 1}
    assert len(pins) == 2


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("en", [], "cpu"),
        ("small", [], "cpu"),
        ("en", ["network.encoder.hidden=512"], "auto"),
        ("en", ["network.encoder.kind=scan"], "cpu"),
        ("en", ["network.encoder={kind='scan', width=512, hidden=256}"], "auto"),
        ("accurate", [], "auto"),
        ("bilstm", [], "auto"),
    ],
)
def test_auto_leaves_the_gpu_to_the_networks_that_gain_from_it(name, changes, expected):
    network = load_recipe(name, changes).network
    assert gpus.for_prediction("auto", network) == expected
    assert gpus.for_prediction("cuda", network) == "cuda"


def test_a_driver_without_torch_is_no_gpu(monkeypatch):
    monkeypatch.setattr(gpus, "has_driver", lambda: True)
    monkeypatch.setattr(gpus, "_count", gpus._count.__wrapped__)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert gpus.usable_gpus("auto") == []
    with pytest.raises(UsageError, match="torch is not installed"):
        gpus.usable_gpus("cuda")


@pytest.mark.parametrize(
    ("driver", "built", "message"),
    [
        (12080, "13.0", r"driver is too old .* supports CUDA 12\.8, and torch was built for 13\.0"),
        (12020, "12.8", "torch finds no CUDA GPU on this machine$"),
        (12080, None, "built without CUDA"),
        (None, "13.0", "no NVIDIA driver"),
    ],
)
def test_the_message_says_why_there_is_no_gpu(monkeypatch, driver, built, message):
    library = SimpleNamespace(cuDriverGetVersion=lambda out: out.__setitem__(0, driver))
    monkeypatch.setattr(gpus, "_driver", lambda: driver and library)
    monkeypatch.setattr(gpus, "_count", lambda: 0)
    monkeypatch.setattr(torch.version, "cuda", built)
    with pytest.raises(UsageError, match=message):
        gpus.usable_gpus("cuda")


def test_choosing_a_gpu_turns_off_the_attention_of_cudnn(monkeypatch):
    monkeypatch.setattr(gpus, "_count", lambda: 1)
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert gpus.pick_device("cpu") == "cpu" and torch.backends.cuda.cudnn_sdp_enabled()
    assert gpus.pick_device("auto") == "cuda" and not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(("name", "most"), [("en", 1), ("accurate", 4 / 3)])
def test_batches_as_on_a_gpu_hold_little_padding_and_the_same_scores(
    build, monkeypatch, name, most
):
    network, sentences = build(name), sample_trees()
    expected, encode, cells = run(TorchInference(network, 64), sentences), network.encode, []

    def counted(types, vectors, rows, lengths):
        packed = bilstm.TimeSteps(lengths, network.device).rows
        cells.append(lengths.max() * len(lengths) if network.transformer else packed)
        return encode(types, vectors, rows, lengths)

    monkeypatch.setattr(bilstm, "packs", lambda device: True)
    monkeypatch.setattr(network, "encode", counted)
    assert_alike(run(TorchInference(network, 64), sentences), expected)
    assert sentences.word_count <= sum(cells) <= most * sentences.word_count


def test_a_batch_that_does_not_fit_is_tried_again_smaller_and_grows_back(build, monkeypatch):
    network, sentences = build("tiny"), sample_trees()
    expected, encode = run(TorchInference(network, 64), sentences), network.encode

    def cramped(types, vectors, rows, lengths):
        if len(rows) > room:
            raise torch.OutOfMemoryError
        return encode(types, vectors, rows, lengths)

    monkeypatch.setattr(network, "encode", cramped)
    room, inference = 60, TorchInference(network, 64)
    usual = inference.batch_words
    assert_alike(run(inference, sentences), expected)
    assert inference.batch_words < 200
    room = usual
    for _ in range(40):
        run(inference, sentences.take([0]))
    assert inference.batch_words == usual
    room = 1
    with pytest.raises(torch.OutOfMemoryError):
        run(TorchInference(network, 64), sentences)


@pytest.mark.gpu
def test_cpu_and_gpu_agree_on_the_heads_of_the_shipped_model():
    documents = read_treebank(shared_data("ud-2.16/en_ewt-ud-dev.conllu.gz")).documents
    assert agreement("en", documents) >= 0.999


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [("en",), NETWORKS["scan"], ("bilstm",), ("accurate",)])
def test_a_model_trained_on_the_gpu_parses_alike_on_both(tmp_path, transformer, kind):
    name, *changes = kind
    recipe = shrunk(name, transformer, *changes, "training.device=cuda", "training.epochs=150")
    train_model(recipe, train=str(SAMPLE_TREEBANK), dev=str(SAMPLE_TREEBANK), out=tmp_path / "m")
    assert agreement(tmp_path / "m", read_treebank(SAMPLE_TREEBANK).documents) >= 0.99


@pytest.mark.gpu
def test_parse_on_gpu_workers(tmp_path):
    options = ["--device=cuda", "--workers=2", "--shard-mb=0.001", "--precision=float32"]
    run_arcmill("parse", SAMPLE, "--out", tmp_path, *options)
    found = duckdb.sql(f"SELECT head FROM '{tmp_path}/arcs/*' ORDER BY doc_key, sentence, word")
    texts = pa.array([json.loads(line)["text"] for line in LINES])
    expected = LoadedModel(ParserOptions(device="cpu", precision="float32")).parse(texts).heads
    assert np.mean(found.fetchnumpy()["head"] == expected) >= 0.99
