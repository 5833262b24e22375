"""Enhanced relations without their prepositions, so that there are few enough to learn.

`obl:in` becomes `obl:<case>` on a word whose `case` dependent is *in*, and decoding puts that back.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Offsets
from arcmill.trees.columns import map_distinct
from arcmill.trees.graphs.edges import Edges
from arcmill.trees.sentences import Sentences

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
