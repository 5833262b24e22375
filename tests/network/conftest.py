import pytest
import torch

from arcmill.training.parser.datasets import Dataset, Examples
from arcmill.training.parser.initialization import new_network
from arcmill.training.targets import choose_outputs, label_words
from tests.recipes import sample_trees, shrunk


@pytest.fixture
def build(tmp_path, transformer):
    """A shipped recipe's network, small, with random weights everywhere."""

    def build(name, *overrides):
        recipe = shrunk(name, transformer, *overrides)
        labelled = label_words(sample_trees(), recipe)
        outputs = choose_outputs(labelled, None, recipe)
        torch.manual_seed(0)
        words = Examples([Dataset(labelled)], outputs, recipe.network).sentences
        network = new_network(recipe.network, words, outputs, tmp_path)
        # Nothing bounds a scan's values, so large random weights would amplify any rounding.
        noise = 0.1 if recipe.network.encoder.kind == "scan" else 0.2
        with torch.no_grad():
            for parameter in network.parameters():
                parameter.add_(noise * torch.randn_like(parameter))
        return network

    return build
