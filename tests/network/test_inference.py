import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

import arcmill
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.run.commands import parse
from arcmill.errors import ArcmillError
from arcmill.models.folder import ModelConfig
from arcmill.models.locate import locate_model
from arcmill.models.weights import load_inference, save_network
from arcmill.network.batching import BOUNDARIES
from arcmill.network.config import NetworkConfig
from arcmill.network.torch import bilstm
from arcmill.network.torch.bilstm import BiLSTM, TimeSteps
from arcmill.network.torch.inference import TorchInference
from arcmill.network.torch.transformer import windows
from arcmill.trees.sentences import Sentences
from tests.corpus.support import SAMPLE
from tests.network.support import NETWORKS, SCAN_MODEL, assert_alike, run
from tests.recipes import sample_trees


@pytest.mark.parametrize("packed", [False, True])
def test_the_bilstm_is_torchs_own_bidirectional_one(monkeypatch, packed):
    monkeypatch.setattr(bilstm, "packs", lambda device: packed)
    ours, theirs = BiLSTM(5, 7), torch.nn.LSTM(5, 7, bidirectional=True)
    weights = [lstm.state_dict() for lstm in ours.directions]
    theirs.load_state_dict(weights[0] | {f"{k}_reverse": v for k, v in weights[1].items()})
    lengths = np.array([3, 1, 9, 4])
    items = torch.randn(lengths.sum(), 5)
    packed = pack_sequence(items.split(lengths.tolist()), enforce_sorted=False)
    expected = torch.cat(unpack_sequence(theirs(packed)[0]))
    torch.testing.assert_close(ours(items, TimeSteps(lengths, items.device)), expected)


@pytest.mark.parametrize("kind", ["residual", "plain", "tags and boundaries"])
def test_float32_takes_odd_words_and_no_words(build, tmp_path, kind):
    network = build(*NETWORKS[kind])
    save_network(network, tmp_path)
    inference = load_inference(network.config, tmp_path, "cpu", 64, "float32")
    assert isinstance(inference, TorchInference)
    odd = Sentences.from_lists(form=[["\u200b", "Qx9z" * 99, "你好"]], upos=[["X", None, "?"]])
    for sentences in (odd, odd.take([])):
        for values in run(inference, sentences).values():
            assert len(values) == sentences.word_count and not np.isnan(values).any()


@pytest.mark.parametrize("kind", NETWORKS)
def test_neighbours_in_a_batch_change_nothing(build, tmp_path, kind):
    network, sentences = build(*NETWORKS[kind]), sample_trees()
    save_network(network, tmp_path)
    inference = load_inference(network.config, tmp_path, "cpu", 64, "float32")
    together = run(inference, sentences)
    for index in (0, sentences.lengths.argmin(), sentences.lengths.argmax()):
        rows = sentences.word_rows(np.array([index]))
        expected = {name: values[rows] for name, values in together.items()}
        assert_alike(run(inference, sentences.take([index])), expected)


def test_no_word_gets_a_boundary_label(build):
    network = build("bilstm")
    scores = run(TorchInference(network, 64), sample_trees())
    for output in network.vocabularies.outputs:
        reserved = [label[0] in BOUNDARIES for label in output.labels]
        assert sum(reserved) == 2
        assert np.isneginf(scores[output.name]).all(axis=0).tolist() == reserved


def test_past_the_window_and_with_no_subword_each_word_has_its_own_scores(build):
    forms = [f"{a}{b}" for a in "abcdefghiklmnoprstuw" for b in "abcdefghiklmnoprstuw"]
    forms[5:5] = ["\u200b", "\u0301", "[SEP]"]
    sentence = Sentences.from_lists(form=[forms])
    scores = run(TorchInference(build("bert"), 64), sentence)["deprel"]
    assert np.isfinite(scores).all()
    assert len(np.unique(scores, axis=0)) == len(forms)


@pytest.mark.parametrize("room", [1, 2, 7, 30])
def test_each_subword_lies_in_its_window_and_no_window_spans_two_sentences(room):
    lengths = np.arange(1, 70)
    starts, sizes, window_of = windows(lengths, room)
    places, sentence = np.arange(lengths.sum()), np.repeat(lengths, lengths)
    assert sizes.max() <= room
    assert ((starts[window_of] <= places) & (places < (starts + sizes)[window_of])).all()
    assert (sentence[starts] == sentence[starts + sizes - 1]).all()


@pytest.mark.parametrize(
    "code",
    [
        "import arcmill; arcmill.load('en', device='cpu')('Bees hum.')",
        f"import arcmill; arcmill.load({str(SCAN_MODEL)!r}, device='cpu')('Bees hum.')",
        "import arcmill.cli; assert not {'numpy', 'pyarrow', 'duckdb'} & set(sys.modules)",
    ],
    ids=["bilstm", "scan", "cli"],
)
def test_nothing_heavy_is_imported_without_need(code):
    heavy = {"torch", "dask", "airflow", "mlflow", "transformers", "ufal"}
    check = f"import sys; {code}; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"


def test_without_torch_each_need_of_it_names_its_extra(monkeypatch, tmp_path):
    config = ModelConfig.load(locate_model("en"))
    for part in ({"characters": {}}, {"transformer": {"source": "any"}}):
        (folder := tmp_path / next(iter(part))).mkdir()
        changes = {"network": NetworkConfig(**part), "checksums": {}}
        config.model_copy(update=changes).save(folder)
    monkeypatch.setitem(sys.modules, "torch", None)
    needs = [
        ({"precision": "float32"}, "--precision float32 needs torch.*'train' extra"),
        ({"model": str(tmp_path / "characters")}, "the model 'en' needs torch.*'train' extra"),
        ({"model": str(tmp_path / "transformer")}, "needs torch.*'transformers' extra"),
        ({"device": "cuda"}, "torch is not installed.*'gpu' extra"),
    ]
    for options, message in needs:
        with pytest.raises(ArcmillError, match=message):
            arcmill.load(**options)("Bees hum.")
        with pytest.raises(ArcmillError, match=message):
            parse([str(SAMPLE)], str(tmp_path / "out"), ParseOptions(**options))
        assert not list(tmp_path.glob("out/**/*.parquet"))
