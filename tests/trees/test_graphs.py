import random

import numpy as np
import pyarrow as pa
import pytest

from arcmill.errors import ArcmillError
from arcmill.trees.graphs import Edges, has_deps, read_deps, with_deps
from arcmill.trees.scoring import Score, score_graphs
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import parse_treebank, read_treebank
from arcmill.trees.writing import conllu_blocks
from tests.support import SAMPLE_TREEBANK
from tests.trees.oracles import official_counts
from tests.trees.test_scoring import flawed_parse


def with_graph(*deps):
    return Sentences.from_lists(form=[["w"] * len(deps)], deps=[deps])


def with_more_edges(sentences, seed):
    rng, tree = random.Random(seed), Edges.of_trees(sentences)
    lengths, positions = np.repeat(sentences.lengths, sentences.lengths), sentences.positions
    rows = np.array(rng.choices(range(sentences.word_count), k=2 * sentences.word_count))
    heads = np.array([rng.randint(0, min(lengths[row], 3)) for row in rows])
    deprels = pa.array(rng.choices(["obl", "obl:in", "nsubj", "conj:or>obj"], k=len(rows)))
    more = Edges.of(rows, heads, deprels)
    return with_deps(sentences, tree | more.filter(more.heads != positions[more.rows]))


def test_deps_come_back_sorted_and_distinct():
    sentences = with_graph("10:obj|2:nsubj:xsubj|2:nsubj|10:obj", None, *["0:root"] * 8)
    written = with_deps(sentences, read_deps(sentences))
    assert written.lists("deps")[0][:3] == ["2:nsubj|2:nsubj:xsubj|10:obj", None, "0:root"]
    assert "\t2:nsubj|2:nsubj:xsubj|10:obj\t" in next(conllu_blocks(written))


def test_sentences_without_deps_have_no_edges():
    for forms in ([], [["Bees", "hum"]]):
        bare = Sentences.from_lists(form=forms)
        assert not len(read_deps(bare))
        assert not has_deps(with_deps(bare, read_deps(bare)))
    assert score_graphs(bare, bare)["elas"] == Score(0, 0, 0)


def test_a_word_under_an_empty_node_loses_the_edge_or_takes_its_basic_arc():
    sentences = with_graph("0:root", "1.1:nsubj").with_words(
        head=np.array([0, 1], np.int32), deprel=pa.array(["root", "conj"])
    )
    assert with_deps(sentences, read_deps(sentences)).lists("deps") == [["0:root", None]]
    edges = read_deps(sentences, reattach=True)
    assert with_deps(sentences, edges).lists("deps") == [["0:root", "1:conj"]]


@pytest.mark.parametrize(
    ("deps", "fault"),
    [("nsubj", "not head:relation"), ("1:", "not head"), ("3:obj", "lacks"), ("2:obj", "own head")],
)
def test_bad_deps_name_their_word(deps, fault):
    with pytest.raises(ArcmillError, match=f"sentence 1, word 2: .*{fault}"):
        read_deps(with_graph("0:root", deps))


@pytest.mark.parametrize("rate", [0, 0.2])
def test_scores_are_those_of_the_official_scorer(rate):
    gold = with_more_edges(read_treebank(SAMPLE_TREEBANK).sentences, 1)
    system = with_more_edges(parse_treebank(flawed_parse(gold, 2, rate), "parse").sentences, 3)
    texts = ("".join(conllu_blocks(side)) for side in (gold, system))
    found = score_graphs(gold, system)
    for name, counts in official_counts(*texts, ["elas", "eulas"]).items():
        assert found[name] == Score(*counts)
    assert 0 < found["elas"].correct < found["eulas"].correct


def test_the_unlabelled_score_counts_a_pair_of_words_once():
    gold = with_graph("0:root", "1:obj|1:obl", "1:obj|2:conj")
    system = with_graph("0:top", "1:nsubj|3:obj", "1:obj|1:obl")
    assert score_graphs(gold, system)["euas"] == Score(3, 4, 4)
