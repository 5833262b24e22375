"""Graphs to labels and back, with any graph encoding: adds relations, markers and repair.

Relations are learned without their prepositions, which keeps the label set small: `obl:in` becomes
`obl:<case>` on a word whose `case` dependent is *in*, and decoding puts the word back.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags, Ids, Offsets, Scores, kernel, offsets_of, ranges
from arcmill.encodings.base import best_labels
from arcmill.encodings.config import GraphConfig, GraphEncodingName
from arcmill.encodings.graph_encodings import GraphBrackets, GraphEncoding, Links, ListBased
from arcmill.encodings.labels import Labels
from arcmill.encodings.repair import ROOT, UNSPECIFIED, is_root_relation
from arcmill.trees.columns import map_distinct
from arcmill.trees.graphs import Edges, read_deps, with_deps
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


_MARKERS = ("case", "mark")
_GAP = re.compile(f":<({'|'.join(_MARKERS)})>")


def without_markers(sentences: Sentences, edges: Edges) -> pa.Array:
    """A relation for each edge."""
    return map_distinct(_leave_out, edges.deprels, *_marker_forms(sentences, edges))


def with_markers(sentences: Sentences, edges: Edges) -> Edges:
    """Where the word has no such dependent, the relation loses its gap."""
    gapped = np.array(pc.match_substring_regex(edges.deprels.dictionary, _GAP.pattern), np.bool_)
    gapped = gapped[edges.deprels.indices.to_numpy()]
    rows, heads = edges.rows[gapped], edges.heads[gapped]
    columns = (
        column.filter(gapped) for column in (edges.deprels, *_marker_forms(sentences, edges))
    )
    return edges.filter(~gapped) | Edges.of(rows, heads, map_distinct(_put_back, *columns))


def _marker_forms(sentences: Sentences, edges: Edges) -> list[pa.Array]:
    """For each kind of marker and each edge, the form of its dependent's last such marker."""
    forms, head_rows = sentences.words["form"], edges.head_rows(sentences.offsets)
    columns = []
    for marker in _MARKERS:
        marking = np.array(pc.equal(edges.deprels, marker), np.bool_) & (head_rows >= 0)
        marker_rows: Offsets = np.full(sentences.word_count, -1)
        np.maximum.at(marker_rows, head_rows[marking], edges.rows[marking])
        rows = marker_rows[edges.rows]
        columns.append(forms.take(pa.array(rows, mask=rows < 0)))
    return columns


def _subtype(form: str | None) -> str:
    """A relation may hold letters and nothing else."""
    return f":{form.lower()}" if form and form.isalpha() else ""


def _leave_out(relation: str, *forms: str | None) -> str:
    for marker, subtype in zip(_MARKERS, map(_subtype, forms), strict=True):
        if subtype and f"{subtype}:" in f"{relation}:":
            return f"{relation}:".replace(f"{subtype}:", f":<{marker}>:", 1)[:-1]
    return relation


def _put_back(relation: str, *forms: str | None) -> str:
    return _GAP.sub(lambda gap: _subtype(forms[_MARKERS.index(gap[1])]), relation)


def connect(trees: Sentences, edges: Edges) -> Edges:
    """Make every word reachable from the root, whose edges alone get the relation `root`.

    Of the unreachable words, the highest in the basic tree get their basic arcs.
    """
    relations = Labels.from_arrow(edges.deprels)
    names = [*relations.names, UNSPECIFIED, ROOT]
    ids = np.where(relations.where(is_root_relation), len(names) - 2, relations.ids)
    ids[edges.heads == 0] = len(names) - 1
    named = Edges.of(edges.rows, edges.heads, pa.DictionaryArray.from_arrays(ids, names))

    # Counting rows from 1 leaves 0 for the root, which all sentences share.
    above, tree = edges.head_rows(trees.offsets) + 1, Edges.of_trees(trees)
    starts = offsets_of(np.bincount(above, minlength=trees.word_count + 1))
    dependents = edges.rows[np.argsort(above, kind="stable")] + 1
    parents = np.concatenate([[0], tree.head_rows(trees.offsets) + 1])
    return named | tree.filter(_needed_arcs(starts, dependents, parents)[1:])


@kernel
def _needed_arcs(starts: Offsets, dependents: Offsets, parents: Offsets) -> Flags:
    """Node `n` has the edges to `dependents[starts[n]:starts[n + 1]]`."""
    reached, needed = np.zeros(len(parents), np.bool_), np.zeros(len(parents), np.bool_)
    waiting = np.empty(len(parents), np.int64)
    for node in range(len(parents)):
        while not reached[node]:
            highest = node
            while highest and not reached[parents[highest]]:
                highest = parents[highest]
            needed[highest] = reached[highest] = True
            waiting[0], count = highest, 1
            while count:
                count -= 1
                head = waiting[count]
                for at in range(starts[head], starts[head + 1]):
                    if not reached[dependents[at]]:
                        reached[dependents[at]], waiting[count] = True, dependents[at]
                        count += 1
    return needed
