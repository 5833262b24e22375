"""The 4-bit encoding of Gómez-Rodríguez, Roca and Vilares (2023), and 7-bit: its two planes."""

import re
from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Ids, Offsets, kernel
from arcmill.encodings.base import NO_HEAD, Batch
from arcmill.encodings.brackets import split_planes
from arcmill.encodings.labels import Labels, Symbols, symbol_table
from arcmill.encodings.viterbi import Balance, BalancedEncoding, Effect, both

# What a word does in one plane. The first two say which side its head is on, if in this plane.
HEAD_LEFT, HEAD_RIGHT, FARTHEST, HAS_LEFT, HAS_RIGHT = 1, 2, 4, 8, 16


def _roles_of(head_left: bool, farthest: bool, has_left: bool, has_right: bool) -> int:
    side = HEAD_LEFT if head_left else HEAD_RIGHT
    return side | FARTHEST * farthest | HAS_LEFT * has_left | HAS_RIGHT * has_right


def _bits(roles: int, *masks: int) -> str:
    return "".join("1" if roles & mask else "0" for mask in masks)


def _parse(name: str) -> Symbols | None:
    return (_roles_of(*(bit == "1" for bit in name)),) if re.fullmatch("[01]{4}", name) else None


def _spell(symbols: Sequence[int]) -> str:
    return _bits(symbols[0], HEAD_LEFT, FARTHEST, HAS_LEFT, HAS_RIGHT)


def _stack_effect(roles: int) -> Effect:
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
    return None if symbols is None else _stack_effect(symbols[0])


class FourBit(BalancedEncoding):
    balance = Balance(_effect, caps=(12, 12), start=(1, 0), end=(0, 0))

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        return [Labels.from_table(find_roles(batch.offsets, heads)[:, None], _spell)]

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        roles = symbol_table(labels[0].names, _parse, (0,))[:, 0][labels[0].ids]
        heads = np.full(len(roles), NO_HEAD, np.int32)
        _attach(batch.offsets, roles, 1, heads)
        return heads

    def has_dependents(self, part: int, name: str) -> bool:
        return any(roles & (HAS_LEFT | HAS_RIGHT) for roles in _parse(name) or ())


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
def _attach(offsets: Offsets, roles: Ids, roots: int, heads: Ids) -> None:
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


_HAS_HEAD = HEAD_LEFT | HEAD_RIGHT


def _parse_seven(name: str) -> Symbols | None:
    """The word's roles in each plane."""
    if not re.fullmatch("[01]{7}", name):
        return None
    head_left, in_second, farthest, *dependents = (bit == "1" for bit in name)
    roles = [_roles_of(head_left, farthest, *pair) for pair in (dependents[:2], dependents[2:])]
    roles[not in_second] &= HAS_LEFT | HAS_RIGHT
    return tuple(roles)


def _spell_seven(roles: Sequence[int]) -> str:
    first, second = roles
    own = (
        _bits(first | second, HEAD_LEFT)
        + _bits(second, _HAS_HEAD)
        + _bits(first | second, FARTHEST)
    )
    return own + _bits(first, HAS_LEFT, HAS_RIGHT) + _bits(second, HAS_LEFT, HAS_RIGHT)


def _effect_of_seven(name: str) -> Effect | None:
    roles = _parse_seven(name)
    return None if roles is None else both(*map(_stack_effect, roles))


class SevenBit(BalancedEncoding):
    # One label speaks of both planes, so they are searched together.
    balance = Balance(_effect_of_seven, caps=(10, 10, 3, 3), start=(1, 0, 0, 0), end=(0, 0, 0, 0))

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        # Any arc that crosses the root's ends after it, so the root's arc is always in plane 1.
        planes = split_planes(batch.offsets, heads, propagate=False, root_crosses=True)
        first, second = (find_roles(batch.offsets, plane) for plane in planes)
        # Every label claims a head. For a lost arc, this claim changes no stack.
        second[(first | second) & _HAS_HEAD == 0] |= HEAD_LEFT
        return [Labels.from_table(np.stack([first, second], axis=1), _spell_seven)]

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        roles, ids = symbol_table(labels[0].names, _parse_seven, (0, 0)), labels[0].ids
        heads = np.full(len(ids), NO_HEAD, np.int32)
        _attach(batch.offsets, roles[:, 0][ids], 1, heads)
        _attach(batch.offsets, roles[:, 1][ids], 0, heads)
        return heads

    def has_dependents(self, part: int, name: str) -> bool:
        return any(roles & (HAS_LEFT | HAS_RIGHT) for roles in _parse_seven(name) or ())
