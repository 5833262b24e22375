"""A tree for each graph, since every model gives trees and SDP's files hold none."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from arcmill.trees.graphs.deps import read_deps
from arcmill.trees.sentences import Sentences

# A head and a relation.
Arc = tuple[int, str]


def with_spanning_trees(graphs: Sentences) -> Sentences:
    """Set `head` and `deprel` by a breadth-first walk from the first top, or else from word 1.

    An edge that is walked backwards has `-of` after its relation. A part that no edge leads to
    hangs by `dep` from the word before it, or at the start of the sentence from the root word.
    """
    edges = read_deps(graphs)
    words = graphs.positions[edges.rows].tolist()
    found = list(zip(edges.heads.tolist(), words, edges.deprels.to_pylist(), strict=True))
    bounds = pairwise(np.searchsorted(edges.rows, graphs.offsets).tolist())
    arcs = [
        arc
        for length, (start, end) in zip(graphs.lengths.tolist(), bounds, strict=True)
        for arc in _tree(length, found[start:end])
    ]
    return graphs.with_words(
        head=pa.array([head for head, _ in arcs], pa.int32()),
        deprel=pa.array([relation for _, relation in arcs], pa.string()),
    )


def _tree(length: int, edges: Sequence[tuple[int, int, str]]) -> list[Arc]:
    neighbours: list[list[Arc]] = [[] for _ in range(length + 1)]
    for head, word, relation in edges:
        neighbours[head].append((word, relation))
        if head:
            neighbours[word].append((head, f"{relation}-of"))
    root = neighbours[0][0][0] if neighbours[0] else 1
    arcs: dict[int, Arc] = {}
    for first in (root, *range(1, length + 1)):
        if first in arcs:
            continue
        arcs[first] = (0, "root") if first == root else (first - 1 or root, "dep")
        waiting = deque([first])
        while waiting:
            head = waiting.popleft()
            for word, relation in neighbours[head]:
                if word not in arcs:
                    arcs[word] = head, relation
                    waiting.append(word)
    return [arcs[word] for word in range(1, length + 1)]
