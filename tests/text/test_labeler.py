"""The parts of the network segmenter, each against a plain version of itself."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from arcmill.text.learned.edits import find_edits, spell_out
from arcmill.text.learned.labeler import Int8Labeler, KeyIndex, Labeler, LabelerConfig


@pytest.mark.parametrize("span", [50, 1 << 31])
def test_keys_are_found_as_by_a_dictionary(span):
    random = np.random.default_rng(span)
    keys = random.integers(-span, span, (3, 2000)).astype(np.int32)
    keys[0, :4] = -1, 0, -(1 << 31), (1 << 31) - 1
    known = random.permutation(np.unique(keys[:, 4::3]))[::2].copy()
    row_of = {key: row for row, key in enumerate(known.tolist(), 3)}
    expected = [[row_of.get(key, own) for key in row] for own, row in enumerate(keys.tolist())]
    assert KeyIndex(known).rows(keys.T.copy()).T.tolist() == expected


def random_network(dilations, width=6, labels=4):
    """A config, its weights, and rows in six groups."""
    random = np.random.default_rng(0)
    config = LabelerConfig(
        features=2, known_keys=9, width=width, dilations=dilations, labels=labels
    )
    weights = {
        name: random.normal(0, 0.7 * width**-0.5, shape).astype(np.float32)
        for name, shape in config.shapes.items()
    }
    groups = np.repeat(np.arange(6), [1, 2, 2500, 1, 7, 600])
    keys = random.integers(9, size=(len(groups), 2), dtype=np.int32)
    return config, weights | {"keys": np.arange(9, dtype=np.int32)}, keys, groups


@pytest.mark.parametrize("dilations", [(), (1,), (1, 2, 8, 1)])
def test_scores_are_those_of_a_padded_convolution_over_each_group_alone(dilations):
    config, weights, keys, groups = random_network(dilations)
    network = Labeler(config, weights)
    scores = network.scores(keys, groups)
    for rows in (groups == group for group in range(6)):
        states = torch.tensor(weights["embeddings"][keys[rows] + 2].sum(1).T)
        for step, kernel, bias in zip(
            dilations, weights["kernels"], weights["biases"], strict=True
        ):
            layer = torch.tensor(kernel.T), torch.tensor(bias)
            states = states + torch.conv1d(states, *layer, padding=step, dilation=step).relu()
        np.testing.assert_allclose(scores[rows], states.numpy().T @ weights["output"], atol=1e-4)
    assert network.scores(keys[:0], groups[:0]).shape == (0, config.labels)


@pytest.mark.parametrize(
    ("dilations", "width", "labels"), [((), 6, 4), ((1,), 16, 200), ((1, 2, 8, 1), 40, 3)]
)
def test_8_bit_scores_are_near_those_in_float32_and_the_same_in_any_batch(dilations, width, labels):
    config, weights, keys, groups = random_network(dilations, width, labels)
    network, expected = Int8Labeler(config, weights), Labeler(config, weights).scores(keys, groups)
    scores = network.scores(keys, groups)
    assert np.abs(scores - expected).max() < 0.04 * np.abs(expected).max()
    for rows in (groups == group for group in range(6)):
        assert network.scores(keys[rows], groups[rows] * 0).tolist() == scores[rows].tolist()


@given(st.text("abc'", min_size=1), st.lists(st.text("abc'", min_size=1), min_size=2))
def test_edits_spell_out_any_words(token, words):
    assert spell_out(token, find_edits(token, words)) == words


@pytest.mark.parametrize(
    ("token", "words"), [("im", ["in", "dem"]), ("Im", ["In", "dem"]), ("IM", ["IN", "DEM"])]
)
def test_words_take_the_case_of_their_token(token, words):
    assert spell_out(token, find_edits("im", ["in", "dem"])) == words
