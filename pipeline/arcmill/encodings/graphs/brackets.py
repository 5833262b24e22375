r"""The bracketing encoding for graphs of Ezquerro, Vilares and Gómez-Rodríguez (2024).

An edge to an earlier word puts `<` on its dependent and `\` on its head. An edge to a later word
puts `/` on its head and `>` on its dependent. In one plane, no two edges of one direction cross.
An edge from the root is a `^` in the first plane, so it crosses nothing.
"""

import re
from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Flags, Ids, Offsets, Scores, kernel
from arcmill.encodings.graphs.base import GraphEncoding, Links
from arcmill.encodings.labels import Labels, Symbols, symbol_table
from arcmill.encodings.search import Balance, Effect

# A label's symbols are how many it has of each.
_BRACKETS = "^\\></"
_ROOT, _CLOSES_LEFT, _CLOSES_RIGHT, _OPENS_LEFT, _OPENS_RIGHT = range(5)
_EMPTY = "."
_LABEL = re.compile(r"\.|(?=.)\^*\\*>*<*/*")


def _parse(name: str) -> Symbols | None:
    return tuple(map(name.count, _BRACKETS)) if _LABEL.fullmatch(name) else None


def _spell(counts: Sequence[int]) -> str:
    return "".join(b * count for b, count in zip(_BRACKETS, counts, strict=True)) or _EMPTY


def _effect(name: str) -> Effect | None:
    if (counts := _parse(name)) is None:
        return None
    _, closes_left, closes_right, opens_left, opens_right = counts
    changes = opens_left - closes_left, opens_right - closes_right
    return Effect((closes_left, closes_right), changes)


class GraphBrackets(GraphEncoding):
    balance = Balance(_effect, caps=(20, 20), start=(0, 0), end=(0, 0))

    def __init__(self, planes: int) -> None:
        self.parts = tuple(f"graph_plane{plane}" for plane in range(1, planes + 1))

    def encode(self, offsets: Offsets, links: Links) -> tuple[Sequence[Labels], Flags]:
        rows, heads = links
        firsts = np.repeat(offsets[:-1], np.diff(offsets))
        # An edge from the root starts and ends at its dependent.
        head_rows = np.where(heads > 0, firsts[rows] + heads - 1, rows)
        order = np.lexsort((np.abs(head_rows - rows), np.maximum(head_rows, rows)))
        counts = np.zeros((len(self.parts), len(firsts), len(_BRACKETS)), np.int32)
        kept = _place(rows, head_rows, order, counts)
        return [Labels.from_table(plane, _spell) for plane in counts], kept

    def decode(self, offsets: Offsets, labels: Sequence[Labels]) -> Links:
        blank = (0,) * len(_BRACKETS)
        planes = [symbol_table(plane.names, _parse, blank)[plane.ids] for plane in labels]
        found = np.concatenate([_match(offsets, counts, counts.sum()) for counts in planes])
        return Links(found[:, 0], found[:, 1].astype(np.int32))

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        return self.balance.search(offsets, scores, vocabulary)


@kernel
def _place(rows: Offsets, head_rows: Offsets, order: Offsets, counts: Ids) -> Flags:
    """Give each edge the first plane where it crosses nothing, and say which edges got one.

    They come by their right ends, the shortest first. So an edge crosses an earlier one just where
    its left end lies under that one.
    """
    planes, words, _ = counts.shape
    covered, kept = np.zeros((planes, 2, words), np.bool_), np.zeros(len(rows), np.bool_)
    for edge in order:
        row, head = rows[edge], head_rows[edge]
        if head == row:
            counts[0, row, _ROOT] += 1
            kept[edge] = True
            continue
        left, right, rightwards = min(row, head), max(row, head), int(head < row)
        for plane in range(planes):
            if not covered[plane, rightwards, left]:
                for between in range(left + 1, right):
                    covered[plane, rightwards, between] = True
                counts[plane, left, _OPENS_LEFT + rightwards] += 1
                counts[plane, right, _CLOSES_LEFT + rightwards] += 1
                kept[edge] = True
                break
    return kept


@kernel
def _match(offsets: Offsets, counts: Ids, brackets: int) -> Offsets:
    """[edges, 2]: each dependent's row and its head. Unmatched brackets are dropped."""
    edges, stack = np.empty((brackets, 2), np.int64), np.empty(brackets, np.int64)
    size = 0
    for sentence in range(len(offsets) - 1):
        before = offsets[sentence] - 1
        for rightwards in range(2):
            depth = 0
            for row in range(before + 1, offsets[sentence + 1]):
                for _ in range(counts[row, _ROOT] * rightwards):
                    edges[size, 0], edges[size, 1] = row, 0
                    size += 1
                for _ in range(min(counts[row, _CLOSES_LEFT + rightwards], depth)):
                    depth -= 1
                    dependent, head = (row, stack[depth]) if rightwards else (stack[depth], row)
                    edges[size, 0], edges[size, 1] = dependent, head - before
                    size += 1
                for _ in range(counts[row, _OPENS_LEFT + rightwards]):
                    stack[depth] = row
                    depth += 1
    return edges[:size]
