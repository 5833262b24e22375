import numpy as np

NETWORKS = {
    "residual": ("en",),
    "plain": ("tiny", "network.encoder.layers=3", "network.tree_hidden=20"),
    "tags and boundaries": ("bilstm", "network.characters=false"),
    "characters": ("bilstm-untagged",),
    "transformer": ("accurate",),
}


def run(inference, sentences):
    return inference(sentences, {output.role for output in inference.vocabularies.outputs})


def assert_alike(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-3)
