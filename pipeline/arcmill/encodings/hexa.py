"""Hexatagging (Amini, Liu and Cotterell 2023).

A label is a word's tag and the tag of the gap after it, as in `l-R2`. The last word has no gap.
"""

from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Ids, Offsets, kernel
from arcmill.encodings.base import NO_HEAD, Batch
from arcmill.encodings.four_bit import FARTHEST, HAS_LEFT, HAS_RIGHT, find_roles
from arcmill.encodings.labels import Labels, symbol_table
from arcmill.encodings.lifting import lift
from arcmill.encodings.viterbi import AT_END, NOT_LAST, Balance, BalancedEncoding, Effect

# A label's symbols: which child its word is, which child its gap's node is, and the node's mark.
_ABSENT, _LEFT, _RIGHT = 0, 1, 2


def _spell(symbols: Sequence[int]) -> str:
    word, gap, mark = symbols
    return " lr"[word] + (f"-{' LR'[gap]}{mark}" if gap else "")


_SIDES = (_LEFT, _RIGHT)
_GAPS = [(_ABSENT, 0), *((side, mark) for side in _SIDES for mark in (1, 2))]
_LABELS = {_spell((word, *gap)): (word, *gap) for word in _SIDES for gap in _GAPS}


def _effect(name: str) -> Effect | None:
    if name not in _LABELS:
        return None
    word, gap, _ = _LABELS[name]
    need, change = (word == _RIGHT) + (gap == _RIGHT), (word == _LEFT) - (gap == _RIGHT)
    return Effect((need,), (change,), NOT_LAST if gap else AT_END)


class Hexa(BalancedEncoding):
    balance = Balance(_effect, caps=(16,), start=(0,), end=(1,))

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        heads = lift(batch.offsets, heads)
        tags = _tag(batch.offsets, heads, find_roles(batch.offsets, heads))
        return [Labels.from_table(tags, _spell)]

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        tags = symbol_table(labels[0].names, _LABELS.get, (_ABSENT, _ABSENT, 0))
        heads = np.full(len(labels[0].ids), NO_HEAD, np.int32)
        _attach(batch.offsets, labels[0].ids, tags, heads)
        return heads


@kernel
def _tag(offsets: Offsets, heads: Ids, roles: Ids) -> Ids:
    """Each arc is the node in the gap between its dependent's subtree and its head's side."""
    tags = np.zeros((len(heads), 3), np.int32)
    # By row: which child the word's whole tree is, and the rows at the tree's edges.
    side = np.empty(len(heads), np.int32)
    leftmost, rightmost = np.arange(len(heads)), np.arange(len(heads))
    for sentence in range(len(offsets) - 1):
        before, end = offsets[sentence] - 1, offsets[sentence + 1]
        for row in range(before + 1, end):
            head, role = before + heads[row], roles[row]
            side[row] = _RIGHT if before < head < row else _LEFT
            tags[row, 0] = _RIGHT if role & HAS_LEFT else _LEFT if role & HAS_RIGHT else side[row]
            if head > row and role & FARTHEST:
                leftmost[head] = leftmost[row]
        for row in range(end - 1, before, -1):
            head, farthest = before + heads[row], roles[row] & FARTHEST
            if head > row:
                outermost = _LEFT if roles[head] & HAS_RIGHT else side[head]
                tags[rightmost[row], 1] = outermost if farthest else _RIGHT
                tags[rightmost[row], 2] = 2
            elif head > before:
                tags[leftmost[row] - 1, 1] = side[head] if farthest else _LEFT
                tags[leftmost[row] - 1, 2] = 1
                if farthest:
                    rightmost[head] = rightmost[row]
    return tags


# The columns of a partial tree: its head word, or 0 while that lies in the hole; the word that
# governs the hole's head, or 0; and the last of the words that wait for the hole's head, or 0.
_HEAD, _GOVERNOR, _WAITING = range(3)


@kernel
def _fill(trees: Ids, top: int, word: int, before: int, waits_after: Ids, heads: Ids) -> None:
    """`word` is the head of what goes in the top tree's hole."""
    waiting = trees[top, _WAITING]
    while waiting:
        heads[before + waiting] = word
        waiting = waits_after[before + waiting]
    if trees[top, _GOVERNOR]:
        heads[before + word] = trees[top, _GOVERNOR]
    else:
        trees[top, _HEAD] = word
    trees[top, _WAITING] = 0


@kernel
def _attach(offsets: Offsets, ids: Ids, tags: Ids, heads: Ids) -> None:
    """A right child with no hole to go in counts as a left one."""
    trees = np.empty((len(ids), 3), np.int32)
    waits_after = np.empty(len(ids), np.int32)
    for sentence in range(len(offsets) - 1):
        before, end = offsets[sentence] - 1, offsets[sentence + 1]
        # Between two words, the stack holds only trees with a hole.
        depth = 0
        for row in range(before + 1, end):
            label, whole = ids[row], row - before
            if tags[label, 0] == _RIGHT and depth > 0:
                depth -= 1
                _fill(trees, depth, whole, before, waits_after, heads)
                whole = trees[depth, _HEAD]
            if row == end - 1 and depth == 0 and tags[label, 0] != _ABSENT:
                heads[before + whole] = 0
            if row == end - 1 or tags[label, 1] == _ABSENT:
                continue
            if tags[label, 1] == _LEFT or depth == 0:
                trees[depth, _HEAD] = trees[depth, _GOVERNOR] = trees[depth, _WAITING] = 0
                depth += 1
            if tags[label, 2] == 1:
                _fill(trees, depth - 1, whole, before, waits_after, heads)
                trees[depth - 1, _GOVERNOR] = whole
            else:
                waits_after[before + whole] = trees[depth - 1, _WAITING]
                trees[depth - 1, _WAITING] = whole
