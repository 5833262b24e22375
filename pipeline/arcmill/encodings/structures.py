"""What a model gives beside its dependency tree: a constituency tree and a graph."""

from collections.abc import Mapping, Sequence

from arcmill.arrays import Ids, Scores
from arcmill.encodings import constituency
from arcmill.encodings.base import best_labels
from arcmill.encodings.config import GraphConfig
from arcmill.encodings.graphs.codec import GraphCodec
from arcmill.trees.sentences import Sentences


def choose_labels(
    sentences: Sentences,
    scores: Mapping[str, Scores],
    vocabularies: Mapping[str, Sequence[str]],
    graph: GraphConfig | None,
    *,
    exact: bool,
) -> dict[str, Ids]:
    """Each word's label, for each of the outputs in `vocabularies`."""
    chosen: dict[str, Ids] = {}
    if exact and len(sentences):
        for shape in constituency.SHAPES.values():
            if (name := shape.column) in vocabularies:
                chosen[name] = shape.search(sentences.offsets, scores[name], vocabularies[name])
        if graph:
            chosen |= GraphCodec(graph).search(sentences, scores, vocabularies)
    return chosen | {name: best_labels(scores[name]) for name in vocabularies.keys() - chosen}


def decode_structures(trees: Sentences, *, phrases: bool, graph: GraphConfig | None) -> Sentences:
    """Put `tree` and `deps` in the place of their labels."""
    if phrases:
        spent = constituency.parts(constituency.encoding_of(trees.words))
        trees = trees.with_info(tree=constituency.decode(trees)).without_words(*spent)
    if graph:
        codec = GraphCodec(graph)
        trees = codec.decode(trees).without_words(*codec.columns)
    return trees
