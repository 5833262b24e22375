"""Entities of a user's own, from training to every place that shows them."""

import pytest

import arcmill
from arcmill.training.recipe import load_recipe
from arcmill.training.run import train_model
from tests.support import call_arcmill

pytestmark = pytest.mark.xdist_group("recipes")
TEXT = "The Grey Gull left the harbour. The crew mended the nets."
IOB = """\
The O\nGrey B-ship\nGull I-ship\nleft O\nthe O\nharbour B-MISC\n. O

The O\ncrew O\nmended O\nthe O\nnets O\n. O
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("entities")
    (folder / "mine.iob").write_text(IOB)
    keys = ['entities.labels={ship="SHIP", MISC="O"}', "training.device=cpu"]
    figures = train_model(
        load_recipe("small", [*keys, "fine_tuning.learning_rate=0"]),
        out=folder / "model",
        entities={"train": [str(folder / "mine.iob")]},
        start_from=str(tiny_model),
    )
    assert figures["dev_entities_gold_words"] == 100
    return folder / "model"


def test_they_are_added_and_the_trees_stay(model, tiny_model):
    new, old = (arcmill.load(each)(TEXT) for each in (model, tiny_model))
    assert [(entity.text, entity.label) for entity in new.entities] == [("Grey Gull", "SHIP")]
    assert (new.to_arrow(), old.entities) == (old.to_arrow(), [])
    assert "SHIP" in new.to_svg() and "SHIP" not in old.to_svg()


def test_they_reach_the_table_search_and_export(model, tmp_path):
    (tmp_path / "log.txt").write_text(TEXT)
    call_arcmill("parse", tmp_path / "log.txt", "--out", tmp_path / "corpus", "--model", model)
    corpus = arcmill.open_corpus(tmp_path / "corpus")
    columns = "sentence, first_word, last_word, start_char, end_char, text, label"
    [row] = corpus.sql(f"SELECT {columns} FROM entities").to_pylist()
    assert list(row.values()) == [1, 2, 3, 4, 13, "Grey Gull", "SHIP"]
    assert corpus.count("pattern { N [entity=SHIP] }") == 2
    lines = call_arcmill("export", tmp_path / "corpus").stdout.splitlines()
    tagged = [(line.split("\t")[1], line.split("NER=")[1]) for line in lines if "-SHIP" in line]
    assert tagged == [("Grey", "B-SHIP"), ("Gull", "I-SHIP")]
