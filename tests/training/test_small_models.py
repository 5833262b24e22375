"""What makes a model small: 8-bit weights, few subwords, and no UDPipe file."""

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import arcmill
from arcmill.errors import ArcmillError, UsageError
from arcmill.models.folder import WEIGHTS_FILE
from arcmill.models.tensors import load_tensors, save_tensors
from arcmill.network.subwords import Subwords
from arcmill.training.parser.initialization import pruned
from arcmill.training.recipe import load_recipe
from arcmill.training.run import train_model
from tests.support import SAMPLE_TREEBANK

TEXT = "The ferry left at noon. It carried forty passengers, two vans and a piano."


def test_each_row_is_kept_to_half_a_step_of_its_own(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(4, 300)) * [[1e-4], [1], [500], [0]]
    tensors = {"matrix": matrix, "bias": np.array([0.5, 3]), "count": np.array(7)}
    save_tensors(tensors, tmp_path / "file", 8)
    found = load_tensors(tmp_path / "file")
    assert found.keys() == tensors.keys()
    assert (abs(found["matrix"] - matrix).max(1) <= abs(matrix).max(1) / 253).all()
    assert (found["bias"].tolist(), found["count"].tolist()) == ([0.5, 3], 7)


def test_a_model_in_8_bits_and_without_udpipe_takes_another_udpipe_file(
    tmp_path, tiny_model, checkpoints
):
    folder, sample = tmp_path / "model", str(SAMPLE_TREEBANK)
    recipe = load_recipe("tiny", ["weight_bits=8", "udpipe=false", "text.segmenter=network"])
    train_model(recipe, train=sample, dev=sample, out=folder, checkpoints=checkpoints)
    assert not (folder / "model.udpipe").exists()
    assert (folder / WEIGHTS_FILE).stat().st_size < 0.7 * (tiny_model / WEIGHTS_FILE).stat().st_size

    with pytest.raises(ArcmillError, match="name one with --udpipe FILE"):
        arcmill.load(folder, tagger="udpipe")
    small = arcmill.load(folder, udpipe=tiny_model / "model.udpipe", tagger="udpipe")(TEXT)
    full = arcmill.load(tiny_model, tagger="udpipe")(TEXT)
    assert small.to_arrow().drop_columns("confidence") == full.to_arrow().drop_columns("confidence")


@pytest.mark.parametrize("key", ["seed=1", "text.tagger=udpipe"])
def test_a_recipe_that_needs_udpipe_cannot_drop_it(key):
    with pytest.raises(UsageError, match="udpipe"):
        load_recipe("tiny", ["udpipe=false", key])


@pytest.mark.parametrize("kind", ["Unigram", "WordPiece"])
def test_a_cut_down_tokenizer_spells_out_what_it_dropped(kind):
    if kind == "Unigram":
        pieces = ["x", "▁", "▁net", "▁ten", "<unk>", "▁gull", "n", "e", "t"]
        tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 4))
        tokenizer.pre_tokenizer, spelled = pre_tokenizers.Metaspace(), ["▁", "t", "e", "n"]
    else:
        pieces = ["x", "net", "ten", "?", "gull", "t", "##e", "##n"]
        numbers = {piece: number for number, piece in enumerate(pieces)}
        tokenizer = Tokenizer(models.WordPiece(numbers, unk_token="?"))
        tokenizer.pre_tokenizer, spelled = pre_tokenizers.Whitespace(), ["t", "##e", "##n"]
    small, kept = pruned(tokenizer, {"net": 9, "ten": 1}, len(spelled) + 2)
    subwords = Subwords(small)
    assert subwords.count == len(kept) == len(spelled) + 2
    assert [kept[number] for number in subwords("net")] == Subwords(tokenizer)("net")
    assert [pieces[kept[number]] for number in subwords("ten")] == spelled
    assert pieces[kept[subwords("gull")[-1]]] in ("<unk>", "?")
