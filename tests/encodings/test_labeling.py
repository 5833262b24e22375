"""From scores to trees, with a stand-in for the network that gives chosen scores."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import arcmill
from arcmill.encodings.base import best_with_scores
from arcmill.encodings.codec import Codec
from arcmill.encodings.config import EncodingConfig
from arcmill.encodings.viterbi import search_entities
from arcmill.models.labeling import Predictor, decode_labels
from arcmill.network.vocabularies import Output, Vocabularies
from arcmill.training.recipe import load_recipe
from arcmill.training.targets import choose_outputs, label_words
from arcmill.trees.sentences import Sentences
from tests.recipes import sample_trees


class Scored:
    config = SimpleNamespace(tags=None)

    def __init__(self, outputs, results):
        self.vocabularies, self._results = Vocabularies({}, tuple(outputs)), results

    def __call__(self, sentences, roles):
        return {name: values.copy() for name, values in self._results.items()}


def parse(trees, outputs, results, encoding, decoding):
    codec = Codec(EncodingConfig(name=encoding))
    words = trees.without_words("head", "deprel")
    labelled = Predictor(Scored(outputs, results), codec, decoding)(words)
    return decode_labels(labelled, codec, constituency=False)


def outputs_of(trees, encoding, tasks):
    recipe = load_recipe("tiny", [f"encoding.name={encoding}", f"dependency.tasks={tasks}"])
    labelled = label_words(trees, recipe)
    return labelled, [o for o in choose_outputs(labelled, None, recipe) if o.name != "lemma"]


@pytest.mark.parametrize("tasks", [1, 2, 3])
def test_exact_decoding_overrules_a_label_that_fits_no_tree(tasks):
    trees = sample_trees(5)
    labelled, outputs = outputs_of(trees, "rel-pos", tasks)
    assert len(Codec(EncodingConfig(name="rel-pos")).parts) > 1, "so that each takes its own branch"
    results = {}
    for output in (o for o in outputs if o.role == "dependency"):
        gold = zip(*(labelled.words[name].to_pylist() for name in output.columns), strict=True)
        ids = [output.labels.index(label) for label in gold]
        results[output.name] = np.full((len(ids), len(output.labels)), -20, np.float32)
        results[output.name][np.arange(len(ids)), ids] = -1
    # Each sentence's first word prefers the label of a last word, which cannot stand there.
    scores = results[outputs[0].name]
    scores[trees.offsets[:-1], scores[trees.offsets[1:] - 1].argmax(1)] = -0.5
    exact, greedy = (parse(trees, outputs, results, "rel-pos", way) for way in ("exact", "greedy"))
    assert exact.lists("head") == trees.lists("head")
    assert not any(exact.words["repaired"].to_pylist())
    assert any(greedy.words["repaired"].to_pylist())
    assert exact.words["confidence"].to_numpy() == pytest.approx(np.exp(-len(results)))


@pytest.mark.parametrize(
    ("encoding", "tasks", "decoding"),
    [("4bit", 2, "exact"), ("4bit", 1, "exact"), ("4bit", 2, "greedy"), ("hexa", 3, "exact")],
)
def test_under_any_scores_stops_and_emoji_head_nothing(encoding, tasks, decoding):
    random = np.random.default_rng(1)
    tag_of = {".": "NOUN", "?!": "X", "❤️": "VERB", "\U0001f44d\U0001f3fd": "SYM", ",": "PUNCT"}
    tag_of |= {"$": "SYM", "%": "SYM", "-": "SYM", "bee": "PUNCT", "hum": "VERB"}
    leaves = list(tag_of)[:5]
    forms = [random.choice(list(tag_of), random.integers(1, 8)).tolist() for _ in range(300)]
    words = Sentences.from_lists(form=forms, upos=[[tag_of[form] for form in row] for row in forms])
    words = words.with_words(**dict.fromkeys(("xpos", "feats", "lemma"), words.words["upos"]))
    outputs = outputs_of(sample_trees(), encoding, tasks)[1]
    results = {
        o.name: -3 * random.random((words.word_count, len(o.labels)), np.float32)
        for o in outputs
        if o.role == "dependency"
    }
    trees = parse(words, outputs, results, encoding, decoding)
    heading = set()
    for row, heads, relations in zip(
        forms, trees.lists("head"), trees.lists("deprel"), strict=True
    ):
        assert heads.count(0) == relations.count("root") == 1
        if set(row) - set(leaves):
            heading |= {row[heads.index(0)], *(row[head - 1] for head in heads if head)}
    assert heading == set(tag_of) - set(leaves)
    Codec(EncodingConfig(name=encoding)).encode(trees)  # refuses anything but trees


def test_a_scheme_without_punct_may_hang_words_on_a_stop():
    trees = Sentences.from_lists(form=[["a", "."]], head=[[2, 0]], deprel=[["Sb", "root"]])
    tags = dict.fromkeys(("upos", "xpos", "feats", "lemma"), pa.array(["N", "Z"]))
    labelled, outputs = outputs_of(trees.with_words(**tags), "4bit", 1)
    right = [(label,) for label in labelled.words["label"].to_pylist()]
    scores = np.float32([[-9 * (own[:1] != each) for own in outputs[0].labels] for each in right])
    found = parse(trees.with_words(**tags), outputs, {outputs[0].name: scores}, "4bit", "exact")
    assert found.lists("head") == [[2, 0]]


def test_the_shipped_model_makes_a_word_the_root():
    texts = ["The man the police arrested denied the charges.", "\U0001f602 so good \U0001f525 !!"]
    for document in arcmill.load("en", device="cpu")(texts):
        for sentence in document:
            heads = {word.head or word.id for word in sentence}
            assert all(sentence[head - 1].form.isalpha() for head in heads)


def test_the_best_label_is_numpys():
    scores = np.random.default_rng(0).normal(size=(500, 51)).round(1).astype(np.float32) + 0.05
    scores[::3, ::2], scores[7] = -np.inf, -np.inf
    best, values = best_with_scores(scores)
    assert (best == scores.argmax(1)).all()
    assert (values == scores.max(1)).all()


def test_entity_tags_are_the_best_of_all_well_formed_ones():
    tags, random = ["B-A", "B-B", "I-A", "I-B", "O"], np.random.default_rng(0)
    offsets = np.cumsum([0, *random.integers(1, 5, 40)])
    scores = random.normal(size=(offsets[-1], len(tags))).astype(np.float32)
    expected = []
    for rows in np.split(scores, offsets[1:-1]):
        allowed = [
            ids
            for ids in product(range(len(tags)), repeat=len(rows))
            if all(
                tags[now][0] != "I" or tags[now][2:] == tags[before][2:]
                for before, now in zip((4, *ids), ids, strict=False)
            )
        ]
        expected += max(allowed, key=lambda ids: rows[range(len(ids)), ids].sum())
    assert search_entities(offsets, scores, tags).tolist() == expected

    entity = Output("entities", ("entity",), tuple((tag,) for tag in tags))
    words = Sentences(
        offsets,
        dict.fromkeys(("form", "upos", "xpos", "feats", "lemma"), pa.repeat("a", len(scores))),
    )
    arcs = Output("dependency", ("label", "deprel"), (("1100", "root"),))
    results = {"entity": scores, arcs.name: np.zeros((len(scores), 1), np.float32)}
    found = parse(words, [arcs, entity], results, "4bit", "greedy").words["entity"]
    assert found.to_pylist() == [tags[number] for number in expected]
