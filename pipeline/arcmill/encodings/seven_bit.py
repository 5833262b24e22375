"""The 7-bit encoding of Gómez-Rodríguez, Roca and Vilares (2023): 4-bit in two planes."""

import re
from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Ids, Scores
from arcmill.encodings.base import NO_HEAD, Batch, Encoding
from arcmill.encodings.four_bit import (
    FARTHEST,
    HAS_LEFT,
    HAS_RIGHT,
    HEAD_LEFT,
    HEAD_RIGHT,
    attach_by_roles,
    bits,
    find_roles,
    roles_of,
    stack_effect,
)
from arcmill.encodings.labels import Labels, Symbols, symbol_table
from arcmill.encodings.planes import split_planes
from arcmill.encodings.search import Balance, Effect, both

_HAS_HEAD = HEAD_LEFT | HEAD_RIGHT


def _parse(name: str) -> Symbols | None:
    """The word's roles in each plane."""
    if not re.fullmatch("[01]{7}", name):
        return None
    head_left, in_second, farthest, *dependents = (bit == "1" for bit in name)
    roles = [roles_of(head_left, farthest, *pair) for pair in (dependents[:2], dependents[2:])]
    roles[not in_second] &= HAS_LEFT | HAS_RIGHT
    return tuple(roles)


def _spell(roles: Sequence[int]) -> str:
    first, second = roles
    own = bits(first | second, HEAD_LEFT) + bits(second, _HAS_HEAD) + bits(first | second, FARTHEST)
    return own + bits(first, HAS_LEFT, HAS_RIGHT) + bits(second, HAS_LEFT, HAS_RIGHT)


def _effect(name: str) -> Effect | None:
    roles = _parse(name)
    return None if roles is None else both(*map(stack_effect, roles))


class SevenBit(Encoding):
    # One label speaks of both planes, so they are searched together.
    balance = Balance(_effect, caps=(10, 10, 3, 3), start=(1, 0, 0, 0), end=(0, 0, 0, 0))

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        # Any arc that crosses the root's ends after it, so the root's arc is always in plane 1.
        planes = split_planes(batch.offsets, heads, propagate=False, root_crosses=True)
        first, second = (find_roles(batch.offsets, plane) for plane in planes)
        # Every label claims a head. For a lost arc, this claim changes no stack.
        second[(first | second) & _HAS_HEAD == 0] |= HEAD_LEFT
        return [Labels.from_table(np.stack([first, second], axis=1), _spell)]

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        roles, ids = symbol_table(labels[0].names, _parse, (0, 0)), labels[0].ids
        heads = np.full(len(ids), NO_HEAD, np.int32)
        attach_by_roles(batch.offsets, roles[:, 0][ids], 1, heads)
        attach_by_roles(batch.offsets, roles[:, 1][ids], 0, heads)
        return heads

    def is_label(self, part: int, name: str) -> bool:
        return _parse(name) is not None

    def has_dependents(self, part: int, name: str) -> bool:
        return any(roles & (HAS_LEFT | HAS_RIGHT) for roles in _parse(name) or ())

    def search(
        self, batch: Batch, scores: Sequence[Scores], vocabularies: Sequence[Sequence[str]]
    ) -> Sequence[Ids]:
        return [self.balance.search(batch.offsets, scores[0], vocabularies[0])]
