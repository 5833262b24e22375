"""What a student takes from a teacher's corpus."""

import numpy as np
import pyarrow as pa
import pytest

from arcmill.corpus.options import ParseOptions
from arcmill.corpus.run import commands as run
from arcmill.encodings.config import EncodingConfig
from arcmill.errors import UsageError
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.network.vocabularies import Output
from arcmill.training.parser.datasets import Dataset, Examples
from arcmill.training.parser.distillation import (
    Probabilities,
    label_probabilities,
    recased,
    teacher_trees,
    unpunctuated,
)
from arcmill.training.recipe import DistillationRecipe, load_recipe
from arcmill.trees.sentences import Sentences

TAGGED = """\
1 Ana Ana PROPN _ _ 3 nsubj _ NER=B-PER
2 Ruiz Ruiz PROPN _ _ 1 flat _ NER=I-PER
3 left leave VERB _ _ 0 root _ NER=O

1 Visit visit VERB _ _ 0 root _ NER=O
2 Oslo Oslo PROPN _ _ 1 obj _ NER=B-LOC
3 Norway Norway PROPN _ _ 2 appos _ NER=B-LOC

""".replace(" ", "\t")


def test_the_entities_of_a_corpus_come_with_its_trees(tmp_path):
    (tmp_path / "tagged.conllu").write_text(TAGGED)
    out = str(tmp_path / "corpus")
    run.import_trees([str(tmp_path / "tagged.conllu")], out, ParseOptions(workers=1))
    tags = [["B-PER", "I-PER", "O"], ["O", "B-LOC", "B-LOC"]]
    for words, expected in ((100, tags), (3, tags[:1])):
        trees = teacher_trees(DistillationRecipe(corpus=out, max_words=words), tmp_path)
        assert trees.lists("entity") == expected


def test_a_share_of_the_sentences_gets_another_case():
    trees = Sentences.from_lists(form=[["Ana", "did", "n't", "sail", "to", "Ærø"]] * 400)
    found = [
        " ".join(forms) for forms in recased(trees, 0.5, np.random.default_rng(0)).lists("form")
    ]
    assert 170 < found.count("Ana did n't sail to Ærø") < 230
    assert set(found) == {
        "Ana did n't sail to Ærø",
        "ANA DID N'T SAIL TO ÆRØ",
        "Ana Did n't Sail To Ærø",
        "Ana did n't Sail to Ærø",
        "ana did n't sail to ærø",
    }


def test_only_a_final_mark_that_heads_nothing_is_dropped():
    trees = Sentences.from_lists(
        form=[["Go", "!"], ["Go", "on"], ["?"], ["Go", "(", ")"]],
        upos=[["VERB", "PUNCT"], ["VERB", "ADV"], ["PUNCT"], ["VERB", "PUNCT", "PUNCT"]],
        head=[[0, 1], [0, 1], [0], [0, 3, 1]],
    )
    found = unpunctuated(trees, 1, np.random.default_rng(0))
    assert found.lists("head") == [[0], [0, 1], [0], [0, 3, 1]]


def test_a_teachers_probabilities_are_half_of_the_targets():
    gold = Sentences.from_lists(form=[["Go"]], deprel=[["root"]])
    taught = Sentences.from_lists(form=[["Go", "home"]], deprel=[["root", "obj"]])
    # The teacher has its labels in another order, and lacks one.
    given = Probabilities([("root",), ("obj",)], np.array([[1, 0], [0.25, 0.75]], np.float16))
    output = Output("dependency", ("deprel",), (("dep",), ("obj",), ("root",)))
    datasets = [Dataset(gold), Dataset(taught, None, {"deprel": given}), Dataset(gold)]
    examples = Examples(datasets, [output], load_recipe("small").network)
    expected = [[0, 0, 1], [0, 0.875, 0.125], [0, 0, 1], [0, 0, 1]]
    assert examples.soft_targets("deprel", np.array([3, 2, 1, 0])).tolist() == expected


def test_the_likeliest_relation_is_the_one_that_the_model_gives():
    model = LoadedModel(ParserOptions(model="en"))
    trees = model.parse(pa.array(["The baker sold us bread.", "Rain fell."], pa.large_string()))
    found = label_probabilities("en", trees, model.config.encoding)["deprel"]
    likeliest = [found.labels[number][0] for number in found.values.argmax(1)]
    assert likeliest == trees.words["deprel"].to_pylist()
    np.testing.assert_allclose(found.values.sum(1), 1, atol=0.01)
    with pytest.raises(UsageError, match="has another \\[encoding\\]"):
        label_probabilities("en", trees, EncodingConfig(name="relative"))


def test_probabilities_are_refused_where_boundary_symbols_would_shift_them():
    overrides = ["distillation={corpus='x', probabilities_from='en'}", "network.boundaries=true"]
    with pytest.raises(UsageError, match="probabilities_from needs network"):
        load_recipe("small", overrides)
