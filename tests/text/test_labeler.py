"""The parts of the network segmenter, each against a plain version of itself."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from arcmill.text.learned.edits import find_edits, spell_out
from arcmill.text.learned.labeler import KeyIndex, Labeler, LabelerConfig
from arcmill.training.segmenter.fit import convolve


@pytest.mark.parametrize("span", [50, 1 << 31])
def test_keys_are_found_as_by_a_dictionary(span):
    random = np.random.default_rng(span)
    keys = random.integers(-span, span, (3, 2000)).astype(np.int32)
    keys[0, :4] = -1, 0, -(1 << 31), (1 << 31) - 1
    known = random.permutation(np.unique(keys[:, 4::3]))[::2].copy()
    row_of = {key: row for row, key in enumerate(known.tolist(), 3)}
    expected = [[row_of.get(key, own) for key in row] for own, row in enumerate(keys.tolist())]
    assert KeyIndex(known).rows(keys).tolist() == expected


@pytest.mark.parametrize("dilations", [(), (1,), (1, 2, 8, 1)])
def test_scores_are_those_of_training_and_of_each_group_alone(dilations):
    random = np.random.default_rng(0)
    config = LabelerConfig(features=2, known_keys=9, width=6, dilations=dilations, labels=4)
    weights = {
        name: random.normal(0, 0.3, shape).astype(np.float32)
        for name, shape in config.shapes.items()
    }
    labeler = Labeler(config, weights | {"keys": np.arange(9, dtype=np.int32)})
    groups = np.repeat(np.arange(6), [1, 2, 2500, 1, 7, 600])
    keys = random.integers(9, size=(2, len(groups)), dtype=np.int32)
    vectors = labeler.embed(keys)
    np.testing.assert_allclose(vectors, weights["embeddings"][keys + 2].sum(0), atol=1e-5)

    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    scores = labeler.scores(vectors, groups)
    for rows in (groups >= 0, *(groups == group for group in range(6))):
        states = convolve(torch.tensor(vectors[rows]), torch.tensor(groups[rows]), config, tensors)
        np.testing.assert_allclose(scores[rows], states @ tensors["output"], atol=1e-4)


@given(st.text("abc'", min_size=1), st.lists(st.text("abc'", min_size=1), min_size=2))
def test_edits_spell_out_any_words(token, words):
    assert spell_out(token, find_edits(token, words)) == words


@pytest.mark.parametrize(
    ("token", "words"), [("im", ["in", "dem"]), ("Im", ["In", "dem"]), ("IM", ["IN", "DEM"])]
)
def test_words_take_the_case_of_their_token(token, words):
    assert spell_out(token, find_edits("im", ["in", "dem"])) == words
