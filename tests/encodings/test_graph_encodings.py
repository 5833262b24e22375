"""Graphs and in-order constituency as labels."""

import random
from itertools import chain, combinations, product

import numpy as np
import pyarrow as pa
import pytest

from arcmill.encodings import constituency
from arcmill.encodings.config import GraphConfig
from arcmill.encodings.graph_codec import RELATIONS, GraphCodec
from arcmill.errors import ArcmillError
from arcmill.trees.bracketed import parse_tree
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import parse_gold
from tests.trees.test_constituency import sentences_of


def codec(name, connected=False):
    return GraphCodec(GraphConfig(encoding=name, connected=connected))


def batch(graphs):
    """From each graph's number of words and its (head, dependent) pairs."""
    deps = [
        [
            "|".join(f"{h}:{f'r{h}' if h else 'root'}" for h, d in sorted(edges) if d == word)
            or None
            for word in range(1, size + 1)
        ]
        for size, edges in graphs
    ]
    return Sentences.from_lists(
        form=[["w"] * size for size, _ in graphs],
        head=[list(range(size)) for size, _ in graphs],
        deprel=[["root"] + ["dep"] * (size - 1) for size, _ in graphs],
        deps=deps,
    )


def edge_sets(sentences):
    deps = iter(sentences.words["deps"].to_pylist())
    return [
        {
            (int(edge.partition(":")[0]), word)
            for word in range(1, size + 1)
            for edge in filter(None, (next(deps) or "").split("|"))
        }
        for size in sentences.lengths
    ]


def round_trip(chosen, graphs):
    return chosen.decode(graphs.without_words("deps").with_words(**chosen.encode(graphs)))


@pytest.fixture(scope="module")
def small_graphs():
    """Every graph of up to four words, with cycles, several tops and words without a head."""
    graphs = []
    for size in range(1, 5):
        pairs = [(h, d) for h, d in product(range(size + 1), range(1, size + 1)) if h != d]
        subsets = chain.from_iterable(combinations(pairs, n) for n in range(len(pairs) + 1))
        graphs += [(size, set(edges)) for edges in subsets]
    assert len(graphs) == 2 + 2**4 + 2**9 + 2**16
    return graphs, batch(graphs)


@pytest.mark.parametrize("name", ["graph-list", "graph-2p"])
def test_every_small_graph_comes_back(small_graphs, name):
    _, graphs = small_graphs
    back = round_trip(codec(name), graphs)
    assert back.words["deps"].to_pylist() == graphs.words["deps"].to_pylist()


def test_one_plane_loses_only_edges_that_cross_in_one_direction(small_graphs):
    graphs, sentences = small_graphs
    back = edge_sets(round_trip(codec("graph-1p"), sentences))
    for (_, edges), found in zip(graphs, back, strict=True):
        crossings = ({(1, 3), (2, 4)} <= edges) + ({(3, 1), (4, 2)} <= edges)
        assert found <= edges
        assert len(edges - found) == crossings


def test_the_labels_are_the_transitions_between_shifts():
    """She wants to go: `She` has two heads."""
    graph = batch([(4, {(2, 1), (4, 1), (0, 2), (4, 3), (2, 4)})])
    moves = codec("graph-list").encode(graph)["graph_moves"].to_pylist()
    assert moves == ["SH-LA", "SH-TOP", "SH-LA-RE-RA-RE-LA-RE", "SH-RE"]


@pytest.mark.parametrize("name", ["graph-list", "graph-2p"])
def test_any_labels_give_a_graph_that_the_root_reaches(small_graphs, name):
    chance, chosen = random.Random(1), codec(name, connected=True)
    seen = codec(name).encode(small_graphs[1])
    words = batch([(chance.randint(1, 12), set()) for _ in range(300)]).without_words("deps")
    labels = {
        column: pa.array(chance.choices([*known.unique().to_pylist(), "?"], k=words.word_count))
        for column, known in seen.items()
    }
    found = edge_sets(chosen.decode(words.with_words(**labels)))
    for size, edges in zip(words.lengths, found, strict=True):
        assert all(0 <= head <= size and head != word for head, word in edges)
        reached = {0}
        for _ in range(size):
            reached |= {word for head, word in edges if head in reached}
        assert reached == set(range(size + 1))


@pytest.mark.parametrize("name", ["graph-list", "graph-2p"])
def test_exact_decoding_overrules_a_label_that_fits_no_graph(name):
    chosen, edges = codec(name), {(0, 1), (1, 2), (1, 3)}
    graph = batch([(3, edges)])
    gold = {column: labels.to_pylist() for column, labels in chosen.encode(graph).items()}
    other = chosen.encode(batch([(3, {(0, 3), (3, 1), (3, 2)})]))
    names = {c: sorted({*gold[c], *other[c].to_pylist()}) for c in gold}
    scores = {c: np.array([[-5 * (n != g) for n in names[c]] for g in gold[c]], "f") for c in gold}
    first = chosen.parts[0]
    scores[first][0, names[first].index(other[first][2].as_py())] = 1
    ids = chosen.search(graph, scores, names)
    assert [names[first][i] for i in ids[first]] == gold[first]
    assert [names[RELATIONS][i] for i in ids[RELATIONS]] == gold[RELATIONS]


SDP = """#SDP 2015
#20001001
1\tAna\tAna\tNNP\t-\t-\t_\tARG1\tARG1
2\twants\twant\tVBZ\t+\t+\tv:e-i-h\t_\t_
3\tto\tto\tTO\t-\t-\t_\t_\t_
4\tgo\tgo\tVB\t-\t+\tv:e-i\tARG2\t_
"""


@pytest.mark.parametrize("text", [SDP, "\ufeff" + SDP.replace("\n", "\r\n") + "\r\n"])
def test_sdp_is_read_as_graphs(text):
    deps = parse_gold(text, "dm.sdp").sentences.words["deps"].to_pylist()
    assert deps == ["2:ARG1|4:ARG1", "0:root", None, "2:ARG2"]


def test_a_missing_sdp_column_names_its_line():
    with pytest.raises(ArcmillError, match=r"dm\.sdp, line 6: expected 9 tab-separated"):
        parse_gold(SDP.replace("ARG2\t_", "ARG2"), "dm.sdp")


def shapes(first, end):
    """Every tree over these words."""
    if end - first == 1:
        yield f"(T w{first})"
        return
    for count in range(1, end - first):
        for cuts in combinations(range(first + 1, end), count):
            spans = zip((first, *cuts), (*cuts, end), strict=True)
            for children in product(*(list(shapes(*span)) for span in spans)):
                yield f"(P{first}x{end} {' '.join(children)})"


def test_every_small_tree_comes_back_in_order():
    texts = [f"(ROOT (S {shape}))" for size in range(1, 8) for shape in shapes(0, size)]
    assert len(texts) == 1 + 1 + 3 + 11 + 45 + 197 + 903
    trees = sentences_of(*texts)
    labelled = trees.with_words(**constituency.encode(trees, "in-order"))
    assert constituency.decode(labelled).to_pylist() == texts


def test_in_order_labels_and_any_others_give_a_tree_over_the_words():
    tree = sentences_of("(ROOT (S (NP (D The) (N crew)) (VP (V mend) (NP (N nets)))))")
    moves = constituency.encode(tree, "in-order")["const_moves"].to_pylist()
    assert moves == ["SH-PJ", "SH-RE-PJ", "SH-PJ", "SH-RE-RE"]
    chance = random.Random(1)
    for _ in range(200):
        labels = {
            "const_moves": chance.choices([*moves, "SH", "RE-RE", "?"], k=4),
            "const_label": chance.choices(["NP", "S VP", "_"], k=4),
            "const_unary": chance.choices(["NP", "_"], k=4),
        }
        decoded = constituency.decode(
            tree.with_words(**{k: pa.array(v) for k, v in labels.items()})
        )
        assert list(parse_tree(decoded[0].as_py()).words) == ["The", "crew", "mend", "nets"]
