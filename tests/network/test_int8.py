"""The 8-bit engine, against numpy, against torch, and against itself on other instructions."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from arcmill.compiling import INSTRUCTIONS_VARIABLE, supported_instructions
from arcmill.errors import ArcmillError
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.models.weights import load_inference, save_network
from arcmill.network.int8 import word_vectors
from arcmill.network.int8.inference import Int8Inference
from arcmill.network.int8.kernels import add_product, write_best_labels
from arcmill.network.int8.matrices import REACH, RUN, ZERO, Rows, pack, padded
from arcmill.trees.scoring import score
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import read_treebank
from tests.network.support import NETWORKS, SCAN_MODEL, run
from tests.recipes import sample_trees
from tests.support import ROOT, SAMPLE_TREEBANK, shared_data

KINDS = {
    **{kind: NETWORKS[kind] for kind in ("residual", "plain", "scan", "tags and boundaries")},
    "odd scan": ("en", "network.encoder={kind='scan', hidden=37, width=51}"),
    "narrow scan": (
        "bilstm",
        "network.characters=false",
        "network.encoder={kind='scan', hidden=3, width=90}",
    ),
    "odd sizes": ("en", "network.encoder={layers=2, hidden=37, width=51}", "network.tag_hidden=5"),
}


def engines(network, folder):
    save_network(network, folder)
    return (load_inference(network.config, folder, "cpu", 64, p) for p in ("int8", "float32"))


def check_products():
    """With the largest weights and bytes too, which would overflow a sum of 16 bits first."""
    random = np.random.default_rng(0)
    for count, inputs, outputs in [(1, 1, 1), (9, 7, 33), (24, 130, 100)]:
        # Whole numbers on a scale of 1: each column has a 127, or a 16-bit sum that is full.
        most = REACH // (2 * RUN)
        weights = random.integers(-most, most + 1, (inputs, outputs))
        weights[: 4 * RUN] = random.choice([-most, most], outputs)
        if inputs < 4 * RUN:
            weights[:] = 0
            weights[-1] = random.choice([-127, 127], outputs)
        rows, found = Rows.blank(count, inputs), padded(count, outputs)
        rows.bytes[:], rows.scales[:] = random.integers(0, 256, rows.bytes.shape), 0.5
        rows.bytes[0] = 255
        add_product(*rows, count, pack(weights, np.arange(outputs)), found)
        expected = (rows.bytes[:count, :inputs].astype(int) - ZERO) @ weights / 2
        np.testing.assert_array_equal(found[:count, :outputs], expected + np.arange(outputs))


def scores_of_stored_models():
    """One with a BiLSTM and one with a scan."""
    texts, scores = pa.array(read_treebank(SAMPLE_TREEBANK).documents), {}
    for name in ("en", str(SCAN_MODEL)):
        model = LoadedModel(ParserOptions(model=name, device="cpu"))
        network = model.config.network
        found = run(load_inference(network, model.folder, "cpu", 64), model.segment(texts))
        scores |= {f"{network.encoder.kind} {key}": values for key, values in found.items()}
    return scores


def test_a_product_is_exact():
    check_products()


@pytest.mark.parametrize("name", supported_instructions()[1:])
def test_every_instruction_set_gives_the_same_bits(name, tmp_path):
    code = (
        "import sys, numpy; from tests.network import test_int8 as t; t.check_products();"
        "numpy.savez(sys.argv[1], **t.scores_of_stored_models());"
        "from arcmill.compiling import instructions; print(instructions())"
    )
    used = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "scores"],
        env={**os.environ, INSTRUCTIONS_VARIABLE: name},
        cwd=ROOT,
        text=True,
    )
    assert used == f"{name}\n"
    with np.load(tmp_path / "scores.npz") as found:
        for output, expected in scores_of_stored_models().items():
            np.testing.assert_array_equal(found[output], expected)


def test_the_best_labels_come_in_order_and_the_first_of_equals_wins():
    rows = Rows.blank(1, 1)
    for bias, expected in [([1, 3], [1, 0, 1, 1]), ([0] * 20 + [5, 7, 2] * 20, [21, 24, 27, 30])]:
        matrix, found = (
            pack(np.zeros((1, len(bias))), np.array(bias), -np.inf),
            np.zeros((1, 4), int),
        )
        write_best_labels(*rows, matrix, np.array([0] + [-1] * 7), padded(8, len(bias)), found)
        assert found.tolist() == [expected]


@pytest.mark.parametrize("kind", ["residual", "tags and boundaries"])
@pytest.mark.parametrize("room", [1, 8000, 1 << 20])
def test_remembered_words_change_no_score(build, tmp_path, monkeypatch, kind, room):
    network, trees = build(*KINDS[kind]), sample_trees()
    expected = run(next(engines(network, tmp_path)), trees)
    monkeypatch.setattr(word_vectors, "_CACHE_BYTES", room)
    engine = load_inference(network.config, tmp_path, "cpu", 64)
    parts = [run(engine, trees.take([row])) for row in range(len(trees))]
    for name, values in expected.items():
        np.testing.assert_array_equal(np.concatenate([part[name] for part in parts]), values)


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_near_float32(build, tmp_path, kind):
    fast, exact = engines(build(*KINDS[kind]), tmp_path)
    assert isinstance(fast, Int8Inference)
    odd = Sentences.from_lists(form=[["\u200b", "Qx9z" * 99, "你好"] * 200], upos=[["X"] * 600])
    for sentences in (sample_trees(), odd):
        found, expected = run(fast, sentences), run(exact, sentences)
        assert found.keys() == expected.keys()
        for name, values in expected.items():
            assert found[name].shape == values.shape
            if values.dtype == np.float32:
                np.testing.assert_array_equal(np.isfinite(found[name]), np.isfinite(values))
                np.testing.assert_allclose(np.exp(found[name]).sum(1), 1, atol=1e-4)
                errors = np.abs(found[name][np.isfinite(values)] - values[np.isfinite(values)])
                assert errors.mean() < 0.03 * values[np.isfinite(values)].std()
            elif sentences is not odd:
                assert np.mean(found[name] == values) > 0.9
    assert {len(values) for values in run(fast, odd.take([])).values()} == {0}


@pytest.mark.parametrize("kind", KINDS)
def test_neighbours_change_no_bit(build, tmp_path, kind):
    (fast, _), sentences = engines(build(*KINDS[kind]), tmp_path), sample_trees()
    together = run(fast, sentences)
    for index in range(len(sentences)):
        rows = sentences.word_rows(np.array([index]))
        for name, values in run(fast, sentences.take([index])).items():
            np.testing.assert_array_equal(values, together[name][rows])


@pytest.mark.parametrize("kind", ["residual", "scan"])
@pytest.mark.parametrize("size", ["hidden", "width", "layers"])
def test_weights_of_another_shape_never_reach_a_kernel(build, tmp_path, kind, size):
    network = build(*KINDS[kind])
    save_network(network, tmp_path)
    encoder = network.config.encoder.model_copy(update={size: 99})
    with pytest.raises(ArcmillError, match="does not fit its configuration"):
        load_inference(network.config.model_copy(update={"encoder": encoder}), tmp_path, "cpu", 64)


def test_the_shipped_model_keeps_its_accuracy_and_a_document_its_rows():
    dev = read_treebank(shared_data("ud-2.16/en_ewt-ud-dev.conllu.gz"))
    fast, exact = (LoadedModel(ParserOptions(precision=p)) for p in ("int8", "float32"))
    parsed = fast.parse(pa.array(dev.documents))
    scores = {name: found.f1 for name, found in score(dev.sentences, parsed).items()}
    floors = {"tokens": 99.4, "sentences": 89.5, "upos": 96.0, "lemmas": 96.9, "las": 86.6}
    assert {name: scores[name] for name in floors if scores[name] < floors[name]} == {}
    oracle = score(dev.sentences, exact.parse(pa.array(dev.documents)))
    assert scores["las"] == pytest.approx(oracle["las"].f1, abs=0.15)
    for number in range(0, len(dev.documents), 7):
        alone = fast.parse(pa.array([dev.documents[number]]))
        among = parsed.take(np.flatnonzero(parsed.info["document"].to_numpy() == number))
        for name in alone.words:
            assert alone.lists(name) == among.lists(name)
