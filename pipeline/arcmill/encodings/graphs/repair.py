"""Make any graph a valid enhanced one, with the help of its sentence's tree."""

import numpy as np
import pyarrow as pa

from arcmill.arrays import Flags, Offsets, kernel, offsets_of
from arcmill.encodings.labels import Labels
from arcmill.encodings.repair import ROOT, UNSPECIFIED, is_root_relation
from arcmill.trees.graphs.edges import Edges
from arcmill.trees.sentences import Sentences


def connect(trees: Sentences, edges: Edges) -> Edges:
    """Every word is reached from the root, whose edges alone have the relation `root`.

    Of the words that are not reached, the highest in the tree get their arcs of the tree.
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
