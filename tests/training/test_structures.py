"""Models that give graphs, and in-order constituency."""

import pytest

import arcmill
from arcmill.evaluation import evaluate
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.training.data import with_trees
from arcmill.training.recipe import load_recipe
from arcmill.training.run import train_model
from arcmill.trees.enhancing.rules import enhance
from arcmill.trees.graphs import with_deps
from arcmill.trees.treebank import read_treebank
from tests.recipes import BARE, sample_trees, write_trees
from tests.support import SAMPLE_TREEBANK

PHRASES = str(SAMPLE_TREEBANK.with_suffix(".ptb"))


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    trees = sample_trees()
    path = tmp_path_factory.mktemp("graphs") / "graphs.conllu"
    return write_trees(path, with_deps(trees, enhance(trees, "en")))


def scores(folder, treebank):
    found = evaluate(LoadedModel(ParserOptions(model=str(folder))), treebank, "words").scores
    return {name: score.f1 for name, score in found.items()}


def test_both_transition_systems_are_learned(graphs, tmp_path):
    systems = ["graph.encoding=graph-list", "constituency.encoding=in-order"]
    # Three structures need more room and time than the recipe gives.
    recipe = load_recipe(
        "tiny",
        [*BARE, *systems, "udpipe.tagger=false", "network.encoder.hidden=64", "training.epochs=40"],
    )
    trees = {"train": PHRASES, "dev": PHRASES}
    train_model(recipe, train=graphs, dev=graphs, trees=trees, out=tmp_path / "model")
    found = scores(tmp_path / "model", with_trees(read_treebank(graphs), PHRASES))
    assert min(found["elas"], found["brackets"]) > 70
    (sentence,) = arcmill.load(tmp_path / "model")([["The", "ferry", "left", "."]]).__next__()
    assert {edge.word for edge in sentence.edges} == {1, 2, 3, 4}


def test_a_graph_head_learns_over_a_frozen_network(tiny_model, graphs, tmp_path):
    recipe = load_recipe("tiny", ["graph=true", "fine_tuning.learning_rate=0"])
    train_model(
        recipe, train=graphs, dev=graphs, out=tmp_path / "model", start_from=str(tiny_model)
    )
    before, after = (scores(m, read_treebank(graphs)) for m in (tiny_model, tmp_path / "model"))
    assert after["las"] == before["las"]
    assert after["elas"] > 50
    assert LoadedModel(ParserOptions(model=str(tmp_path / "model"))).config.graph
