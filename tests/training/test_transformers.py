"""The recipe keys that cut a transformer down and make it cheaper to train."""

import shutil

import numpy as np
import pytest
import torch

from arcmill.network.torch.transformer import round_linear_layers
from arcmill.training.parser.datasets import Dataset, Examples
from arcmill.training.parser.initialization import new_network
from arcmill.training.parser.loop import Learner
from arcmill.training.targets import choose_outputs, label_words, loss_weights
from arcmill.trees.sentences import Sentences
from tests.recipes import sample_trees, shrunk

pytestmark = pytest.mark.xdist_group("recipes")


@pytest.fixture(scope="module", params=["Bert", "ModernBert"])
def three_layers(request, transformer, tmp_path_factory):
    import transformers

    folder = shutil.copytree(transformer, tmp_path_factory.mktemp("three") / "source")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 66}
    specials = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    dropout = {"attention_dropout": 0.3} if request.param == "ModernBert" else {}
    config = getattr(transformers, f"{request.param}Config")(
        vocab_size=transformers.AutoConfig.from_pretrained(transformer).vocab_size,
        num_hidden_layers=3,
        num_attention_heads=2,
        **sizes | specials | dropout,
    )
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def learning(source, folder, *overrides):
    """A network of two of the layers, and a function that takes a step and gives its loss."""
    recipe = shrunk("accurate", source, "network.transformer.layers=2", *overrides)
    labelled = label_words(sample_trees(3), recipe)
    outputs = choose_outputs(labelled, None, recipe)
    examples = Examples([Dataset(labelled)], outputs, recipe.network)
    network = new_network(recipe.network, examples.sentences, outputs, folder)
    learner = Learner(network, recipe.training, loss_weights(recipe), steps=10)
    return network.transformer.model, lambda step: learner.learn(examples, np.arange(3), step, 0)


def test_a_cut_transformer_learns_only_above_its_frozen_layers(three_layers, tmp_path):
    frozen = ["training.frozen_transformer_layers=1", "training.tune_transformer_embeddings=true"]
    model, learn = learning(three_layers, tmp_path, *frozen)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    learn(1)
    moved = [name for name, weight in model.state_dict().items() if (weight != before[name]).any()]
    assert any(".1." in name for name in moved)
    assert [name for name in moved if ".0." in name or name.startswith("embeddings")] == []
    assert [name for name in before if ".2." in name] == []


@pytest.mark.parametrize("dropout", [True, False])
def test_a_transformers_dropout_can_be_off(three_layers, tmp_path, dropout):
    _, learn = learning(
        three_layers, tmp_path, f"training.transformer_dropout={str(dropout).lower()}"
    )
    torch.manual_seed(0)
    # The rate has fallen to nothing at step 10, so only dropout can change the loss.
    assert (learn(10) != learn(10)) == dropout


def test_eight_bits_stay_close_despite_large_features_and_ignore_the_batch():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(70, 45))
    values = torch.randn(3, 50, 70)
    values[..., [5, 60]] *= 100
    with torch.no_grad():
        exact = model(values)
        round_linear_layers(model, lambda: model(values[0]))
        rounded = model(values)
        assert 1e-4 < (rounded - exact).abs().max() < 0.1
        torch.testing.assert_close(model(values[1, :7]), rounded[1, :7], atol=1e-4, rtol=0)


def test_sentences_are_batched_by_their_subwords(transformer, tmp_path):
    recipe = shrunk("accurate", transformer)
    labelled = label_words(sample_trees(3), recipe)
    network = new_network(
        recipe.network, labelled, choose_outputs(labelled, None, recipe), tmp_path
    )
    plain, spelled = network.sizes(Sentences.from_lists(form=[["the"] * 4, ["eeeee"] * 4]), 64)
    assert (plain, spelled) == (2, 7)
