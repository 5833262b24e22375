import pytest

from arcmill.training.segmenter.recipe import SegmenterRecipe, UDPipeRecipe
from arcmill.training.segmenter.train import train_segmenter
from arcmill.training.segmenter.udpipe import train_udpipe
from tests.text.support import SEGMENTERS, load_pipeline, sample_treebank


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    """A folder with both segmenters and UDPipe's tagger, and their checkpoints beside it."""
    root, treebank = tmp_path_factory.mktemp("text"), sample_treebank()
    folder, checkpoints = root / "model", root / "checkpoints"
    recipe = UDPipeRecipe(tokenizer_dimension=16, tokenizer_epochs=1, tagger_iterations=3)
    train_udpipe(treebank, treebank.take([]), recipe, folder, checkpoints)
    train_segmenter(treebank, treebank.take([]), SegmenterRecipe(), folder, checkpoints, seed=1)
    return folder


@pytest.fixture(scope="session", params=SEGMENTERS)
def segmenter(request):
    return request.param


@pytest.fixture(scope="session")
def pipeline(text_model, segmenter):
    return load_pipeline(text_model, segmenter=segmenter)
