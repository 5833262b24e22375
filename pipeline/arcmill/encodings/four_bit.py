"""The 4-bit encoding of Gómez-Rodríguez, Roca and Vilares (2023)."""

import re
from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Ids, Offsets, Scores, kernel
from arcmill.encodings.base import NO_HEAD, Batch, Encoding
from arcmill.encodings.labels import Labels, Symbols, symbol_table
from arcmill.encodings.search import Balance, Effect

# What a word does in one plane. The first two say which side its head is on, if in this plane.
HEAD_LEFT, HEAD_RIGHT, FARTHEST, HAS_LEFT, HAS_RIGHT = 1, 2, 4, 8, 16


def roles_of(head_left: bool, farthest: bool, has_left: bool, has_right: bool) -> int:
    side = HEAD_LEFT if head_left else HEAD_RIGHT
    return side | FARTHEST * farthest | HAS_LEFT * has_left | HAS_RIGHT * has_right


def bits(roles: int, *masks: int) -> str:
    return "".join("1" if roles & mask else "0" for mask in masks)


def _parse(name: str) -> Symbols | None:
    return (roles_of(*(bit == "1" for bit in name)),) if re.fullmatch("[01]{4}", name) else None


def _spell(symbols: Sequence[int]) -> str:
    return bits(symbols[0], HEAD_LEFT, FARTHEST, HAS_LEFT, HAS_RIGHT)


def stack_effect(roles: int) -> Effect:
    """On the right stack, then on the left one, whose depth counts flagged entries only."""
    head_left, head_right, farthest, has_left, has_right = (
        bool(roles & mask) for mask in (HEAD_LEFT, HEAD_RIGHT, FARTHEST, HAS_LEFT, HAS_RIGHT)
    )
    return Effect(
        # An unflagged entry can leave the stack only with a flagged one below it.
        needs=(head_left, has_left + (head_right and not farthest)),
        changes=(has_right - (head_left and farthest), (head_right and farthest) - has_left),
    )


def _effect(name: str) -> Effect | None:
    symbols = _parse(name)
    return None if symbols is None else stack_effect(symbols[0])


class FourBit(Encoding):
    balance = Balance(_effect, caps=(12, 12), start=(1, 0), end=(0, 0))

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        return [Labels.from_table(find_roles(batch.offsets, heads)[:, None], _spell)]

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        roles = symbol_table(labels[0].names, _parse, (0,))[:, 0][labels[0].ids]
        heads = np.full(len(roles), NO_HEAD, np.int32)
        attach_by_roles(batch.offsets, roles, 1, heads)
        return heads

    def is_label(self, part: int, name: str) -> bool:
        return _parse(name) is not None

    def has_dependents(self, part: int, name: str) -> bool:
        return any(roles & (HAS_LEFT | HAS_RIGHT) for roles in _parse(name) or ())

    def search(
        self, batch: Batch, scores: Sequence[Scores], vocabularies: Sequence[Sequence[str]]
    ) -> Sequence[Ids]:
        return [self.balance.search(batch.offsets, scores[0], vocabularies[0])]


@kernel
def find_roles(offsets: Offsets, heads: Ids) -> Ids:
    """The roles of each word in a plane, whose arcs are the heads that are not NO_HEAD."""
    roles = np.zeros(len(heads), np.int32)
    for sentence in range(len(offsets) - 1):
        before, end = offsets[sentence] - 1, offsets[sentence + 1]
        # Coming from outside, the first dependent met on a side is the farthest.
        for row in range(before + 1, end):
            head = before + heads[row]
            if head > row:
                roles[row] |= HEAD_RIGHT if roles[head] & HAS_LEFT else HEAD_RIGHT | FARTHEST
                roles[head] |= HAS_LEFT
        for row in range(end - 1, before, -1):
            head = before + heads[row]
            if head == before:
                roles[row] |= HEAD_LEFT | FARTHEST
            elif before < head < row:
                roles[row] |= HEAD_LEFT if roles[head] & HAS_RIGHT else HEAD_LEFT | FARTHEST
                roles[head] |= HAS_RIGHT
    return roles


@kernel
def attach_by_roles(offsets: Offsets, roles: Ids, roots: int, heads: Ids) -> None:
    """Write one plane's arcs into `heads`. `roots` is 1 if the root's arc lies in it, else 0."""
    right = np.empty(len(heads) + 1, np.int32)
    left = np.empty(len(heads), np.int64)
    for sentence in range(len(offsets) - 1):
        start = offsets[sentence]
        right[0] = 0
        right_depth, left_depth = roots, 0
        for row in range(start, offsets[sentence + 1]):
            role, word = roles[row], row - start + 1
            if role & HEAD_LEFT and right_depth > 0:
                heads[row] = right[right_depth - 1]
                if role & FARTHEST:
                    right_depth -= 1
            while role & HAS_LEFT and left_depth > 0:
                left_depth -= 1
                heads[left[left_depth]] = word
                if roles[left[left_depth]] & FARTHEST:
                    break
            if role & HEAD_RIGHT:
                left[left_depth] = row
                left_depth += 1
            if role & HAS_RIGHT:
                right[right_depth] = word
                right_depth += 1
