"""The one way in: any graph encoding, with relations and repair, over batches of sentences."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags, Ids, Offsets, Scores, offsets_of, ranges
from arcmill.encodings.base import best_labels
from arcmill.encodings.config import GraphConfig, GraphEncodingName
from arcmill.encodings.graphs.base import GraphEncoding, Links
from arcmill.encodings.graphs.brackets import GraphBrackets
from arcmill.encodings.graphs.list_based import ListBased
from arcmill.encodings.graphs.markers import with_markers, without_markers
from arcmill.encodings.graphs.repair import connect
from arcmill.encodings.labels import Labels
from arcmill.encodings.repair import UNSPECIFIED, is_root_relation
from arcmill.trees.graphs.deps import read_deps, with_deps
from arcmill.trees.graphs.edges import Edges
from arcmill.trees.sentences import Sentences

# The relations of a word's edges in the order of their heads, as in `nsubj|nsubj:xsubj`.
RELATIONS = "graph_deprels"
_NO_RELATIONS = "_"
_ENCODINGS: dict[GraphEncodingName, GraphEncoding] = {
    "graph-list": ListBased(),
    "graph-1p": GraphBrackets(1),
    "graph-2p": GraphBrackets(2),
    "graph-3p": GraphBrackets(3),
    "graph-4p": GraphBrackets(4),
}


class GraphCodec:
    def __init__(self, config: GraphConfig) -> None:
        self.config = config
        self.encoding = _ENCODINGS[config.encoding]
        self.parts = self.encoding.parts
        # Every word column that `encode` makes and `decode` reads.
        self.columns = (*self.parts, RELATIONS)

    def encode(self, graphs: Sentences) -> dict[str, pa.Array]:
        """String columns, from `deps`. A word that hangs from an empty node has its basic arc.

        A `connected` graph has edges, so a sentence without any gets null labels.
        """
        edges = read_deps(graphs, reattach=True)
        labels, kept = self.encoding.encode(_offsets(graphs), Links(edges.rows, edges.heads))
        edges = edges.filter(kept)
        starts = offsets_of(np.bincount(edges.rows, minlength=graphs.word_count))
        lists = pa.LargeListArray.from_arrays(
            starts,
            without_markers(graphs, edges).cast(pa.string()),
            mask=pa.array(np.diff(starts) == 0),
        )
        columns = [part.to_arrow().dictionary_decode() for part in labels]
        columns.append(pc.binary_join(lists, "|").fill_null(_NO_RELATIONS))
        if self.config.connected:
            columns = [pc.if_else(is_annotated(graphs), column, None) for column in columns]
        return dict(zip(self.columns, columns, strict=True))

    def search(
        self,
        sentences: Sentences,
        scores: Mapping[str, Scores],
        vocabularies: Mapping[str, Sequence[str]],
    ) -> dict[str, Ids]:
        """Exact decoding: the best well-formed labels, then the best relations for their edges."""
        offsets = _offsets(sentences)
        chosen = {
            part: self.encoding.search(
                offsets, np.require(scores[part], np.float32, ["C", "W"]), vocabularies[part]
            )
            for part in self.parts
        }
        links = self.encoding.decode(offsets, [Labels(chosen[p], vocabularies[p]) for p in chosen])
        needed = 2 * np.bincount(links.rows, minlength=sentences.word_count)
        needed[links.rows[links.heads == 0]] += 1
        kinds = np.array([_kind(name) for name in vocabularies[RELATIONS]])
        if not (kinds % 2).any():
            needed -= needed % 2
        relations = best_labels(scores[RELATIONS])
        unfit = kinds[relations] != needed
        for kind in np.intersect1d(needed[unfit], kinds):
            rows, fitting = np.flatnonzero(unfit & (needed == kind)), np.flatnonzero(kinds == kind)
            relations[rows] = fitting[best_labels(scores[RELATIONS][np.ix_(rows, fitting)])]
        return chosen | {RELATIONS: relations}

    def decode(self, sentences: Sentences) -> Sentences:
        """Set `deps`, from any labels at all. A `connected` graph needs the sentences' trees."""
        *labels, relations = (Labels.from_arrow(sentences.words[name]) for name in self.columns)
        links = self.encoding.decode(_offsets(sentences), labels)
        edges = with_markers(sentences, _with_relations(links, relations))
        return with_deps(sentences, connect(sentences, edges) if self.config.connected else edges)


def is_annotated(graphs: Sentences) -> Flags:
    """The words of the sentences that have any DEPS."""
    sentence_of_word = graphs.sentence_of_word
    with_edges = sentence_of_word[np.array(graphs.words["deps"].is_valid(), np.bool_)]
    return np.isin(sentence_of_word, with_edges)


@lru_cache(maxsize=1 << 15)
def _kind(relations: str) -> int:
    """Twice the number of edges that they name, and one more if the first is from the root."""
    names = _split(relations)
    return 2 * len(names) + any(map(is_root_relation, names[:1]))


def _with_relations(links: Links, relations: Labels) -> Edges:
    """Where a word has too few relations, its last one serves for the rest of its edges."""
    order = np.lexsort((links.heads, links.rows))
    rows, heads = links.rows[order], links.heads[order]
    lists = [_split(name) or [UNSPECIFIED] for name in relations.names]
    starts = offsets_of(np.array([len(names) for names in lists], np.int64))
    counts, ids = np.bincount(rows), relations.ids[rows]
    places = np.minimum(starts[ids] + ranges(np.zeros_like(counts), counts), starts[ids + 1] - 1)
    names = pa.array([name for names in lists for name in names], pa.string())
    return Edges.of(rows, heads, pa.DictionaryArray.from_arrays(places, names))


def _split(relations: str) -> list[str]:
    return [name for name in relations.split("|") if name.strip() not in ("", _NO_RELATIONS)]


def _offsets(sentences: Sentences) -> Offsets:
    # numba would compile each kernel again for a read-only or strided array.
    return np.require(sentences.offsets, np.int64, ["C", "W"])
