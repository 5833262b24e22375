import numpy as np

from tests.support import ROOT

SCAN_MODEL = ROOT / "tests/formats/version_3/model"
NETWORKS = {
    "residual": ("en",),
    "plain": ("tiny", "network.encoder.layers=3", "network.tree_hidden=20"),
    "scan": ("en", "network.encoder={kind='scan', layers=3, hidden=16, width=32}"),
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
