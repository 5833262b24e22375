"""The best tree with one root: Chu-Liu-Edmonds on a sparse graph, in at most quadratic time."""

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Offsets, kernel

# The columns of an arc.
HEAD, DEPENDENT = 0, 1
# The columns of a node, which is a word or a contracted cycle.
_FIRST_ENTRY, _CHOSEN, _CYCLE, _LINK, _PATH, _SEEN_BY, _SEEN_ENTRY, _BROKEN = range(8)


@kernel
def _outermost(nodes: Offsets, node: int) -> int:
    while nodes[node, _LINK] != node:
        nodes[node, _LINK] = nodes[nodes[node, _LINK], _LINK]
        node = nodes[node, _LINK]
    return node


@kernel
def best_tree(arcs: Offsets, weights: NDArray[np.float64], arc_into: Offsets) -> bool:
    """Set `arc_into[word]` for words from 1, or return False where the arcs hold no such tree.

    `weights` is used up. An arc from the root is taken only where no other leads in, which gives
    the best of the trees that have the fewest such arcs.
    """
    count = len(arc_into)
    nodes = np.empty((2 * count, 8), np.int64)
    for node in range(2 * count):
        nodes[node, _FIRST_ENTRY] = nodes[node, _SEEN_BY] = -1
        nodes[node, _PATH] = nodes[node, _BROKEN] = 0
        nodes[node, _LINK] = node
    # The arcs into a node are a linked list of entries, each with an arc and its present weight.
    entries = np.empty((len(arcs), 2), np.int64)
    for arc in range(len(arcs)):
        entries[arc, 0], entries[arc, 1] = arc, nodes[arcs[arc, DEPENDENT], _FIRST_ENTRY]
        nodes[arcs[arc, DEPENDENT], _FIRST_ENTRY] = arc

    rooted = False
    for path in range(1, len(arc_into)):
        node = _outermost(nodes, path)
        while nodes[node, _PATH] == 0:
            nodes[node, _PATH] = path
            # Keep the best entry from each other node, and find the best of all but the root's.
            entry, best = nodes[node, _FIRST_ENTRY], -1
            nodes[node, _FIRST_ENTRY] = -1
            while entry >= 0:
                following = entries[entry, 1]
                source = _outermost(nodes, arcs[entries[entry, 0], HEAD])
                if source != node:
                    if nodes[source, _SEEN_BY] != node:
                        nodes[source, _SEEN_BY], nodes[source, _SEEN_ENTRY] = node, entry
                        entries[entry, 1] = nodes[node, _FIRST_ENTRY]
                        nodes[node, _FIRST_ENTRY] = entry
                    kept = nodes[source, _SEEN_ENTRY]
                    if weights[entry] > weights[kept]:
                        entries[kept, 0], weights[kept] = entries[entry, 0], weights[entry]
                    if source != 0 and (best < 0 or weights[kept] > weights[best]):
                        best = kept
                entry = following
            if best < 0:
                if rooted or nodes[0, _SEEN_BY] != node:
                    return False
                rooted = True
                nodes[node, _CHOSEN] = entries[nodes[0, _SEEN_ENTRY], 0]
                break
            nodes[node, _CHOSEN] = entries[best, 0]
            gain, entry = weights[best], nodes[node, _FIRST_ENTRY]
            while entry >= 0:
                weights[entry] -= gain
                entry = entries[entry, 1]

            node = _outermost(nodes, arcs[nodes[node, _CHOSEN], HEAD])
            if nodes[node, _PATH] == path:
                cycle = count
                count += 1
                while node != cycle:
                    entry = nodes[node, _FIRST_ENTRY]
                    while entries[entry, 1] >= 0:
                        entry = entries[entry, 1]
                    entries[entry, 1] = nodes[cycle, _FIRST_ENTRY]
                    nodes[cycle, _FIRST_ENTRY] = nodes[node, _FIRST_ENTRY]
                    nodes[node, _CYCLE] = nodes[node, _LINK] = cycle
                    node = _outermost(nodes, arcs[nodes[node, _CHOSEN], HEAD])

    # From the outside in, the arc into a cycle replaces the choice of each node that it enters.
    for node in range(count - 1, 0, -1):
        if not nodes[node, _BROKEN]:
            inner = arcs[nodes[node, _CHOSEN], DEPENDENT]
            arc_into[inner] = nodes[node, _CHOSEN]
            while inner != node:
                nodes[inner, _BROKEN] = 1
                inner = nodes[inner, _CYCLE]
    return True
