r"""The bracketing encodings of Strzyz (2021), in one plane or two.

An arc from word j to an earlier word i puts `<` on word i+1 and `\` on word j. An arc from i to a
later j puts `/` on word i+1 and `>` on word j. The root's arc is not written.
With two planes, the arcs are divided so that none cross within a plane.
"""

from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Ids, Offsets, Scores, kernel
from arcmill.encodings.base import NO_HEAD, Batch
from arcmill.encodings.labels import BracketLabels, Labels
from arcmill.encodings.viterbi import ANYWHERE, NOT_FIRST, Balance, BalancedEncoding, Effect, both
from arcmill.trees.sentences import Sentences

_LABELS = BracketLabels("<\\/>", r"<?\\*/*>?")


def _effect(name: str) -> Effect | None:
    if (counts := _LABELS.parse(name)) is None:
        return None
    opens_left, closes_left, opens_right, closes_right = counts
    left, right = opens_left - closes_left, opens_right - closes_right
    # An opening bracket speaks of the word before.
    places = NOT_FIRST if opens_left or opens_right else ANYWHERE
    return Effect((max(0, -left), max(0, -right)), (left, right), places)


class Brackets(BalancedEncoding):
    balance = Balance(_effect, caps=(24, 24), start=(0, 0), end=(0, 0))

    def planes(self, offsets: Offsets, heads: Ids) -> Sequence[Ids]:
        """The heads in each plane, with NO_HEAD for a word whose arc is not there."""
        return [heads]

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        planes = self.planes(batch.offsets, heads)
        return [Labels.from_table(_count(batch.offsets, plane), _LABELS.spell) for plane in planes]

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        heads = np.full(batch.offsets[-1], NO_HEAD, np.int32)
        for plane in labels:
            counts = _LABELS.counts(plane.names)
            _match(batch.offsets, plane.ids, counts, heads)
        _imply_roots(batch.offsets, heads)
        return heads


@kernel
def _count(offsets: Offsets, heads: Ids) -> Ids:
    counts = np.zeros((len(heads), 4), np.int32)
    for sentence in range(len(offsets) - 1):
        before = offsets[sentence] - 1
        for row in range(before + 1, offsets[sentence + 1]):
            head = before + heads[row]
            if head > row:
                counts[row + 1, 0] += 1
                counts[head, 1] += 1
            elif head > before:
                counts[head + 1, 2] += 1
                counts[row, 3] += 1
    return counts


@kernel
def _match(offsets: Offsets, ids: Ids, counts: Ids, heads: Ids) -> None:
    """Write one plane's arcs into `heads`. A word keeps the first head it is given."""
    left = np.empty(len(heads), np.int64)
    # A word's `/` brackets are one entry with a count, so no label can overflow the stack.
    right = np.empty((len(heads), 2), np.int32)
    for sentence in range(len(offsets) - 1):
        start = offsets[sentence]
        left_depth = right_depth = 0
        for row in range(start + 1, offsets[sentence + 1]):
            label, word = ids[row], row - start + 1
            if counts[label, 0]:
                left[left_depth] = row - 1
                left_depth += 1
            for _ in range(min(counts[label, 1], left_depth)):
                left_depth -= 1
                if heads[left[left_depth]] == NO_HEAD:
                    heads[left[left_depth]] = word
            if counts[label, 2]:
                right[right_depth, 0] = word - 1
                right[right_depth, 1] = counts[label, 2]
                right_depth += 1
            if counts[label, 3] and right_depth > 0:
                if heads[row] == NO_HEAD:
                    heads[row] = right[right_depth - 1, 0]
                right[right_depth - 1, 1] -= 1
                if right[right_depth - 1, 1] == 0:
                    right_depth -= 1


@kernel
def _imply_roots(offsets: Offsets, heads: Ids) -> None:
    """Where one word alone has no head, it is the root: that is how these labels write a root."""
    for sentence in range(len(offsets) - 1):
        headless = root_row = 0
        for row in range(offsets[sentence], offsets[sentence + 1]):
            if heads[row] == NO_HEAD:
                headless += 1
                root_row = row
        if headless == 1:
            heads[root_row] = 0


# Planes are numbered 1 and 2, which also serve as bits. An arc in neither is lost.
_BOTH = 3


def split_planes(offsets: Offsets, heads: Ids, *, propagate: bool, root_crosses: bool) -> list[Ids]:
    """The heads in each plane, with NO_HEAD for a word whose arc is not there."""
    sentences = Sentences(offsets, {})
    words = sentences.positions
    ends = heads if root_crosses else np.where(heads == 0, words, heads)
    left, right = np.minimum(words, ends), np.maximum(words, ends)
    order = np.lexsort((-left, right, sentences.sentence_of_word))
    planes = np.empty(len(heads), np.int32)
    planes[order] = _assign(offsets, left[order], right[order], propagate)
    return [np.where(planes == plane, heads, np.int32(NO_HEAD)) for plane in (1, 2)]


def _joint_effect(name: str) -> Effect | None:
    first, _, second = name.partition("\t")
    return both(Brackets.balance.effect(first), Brackets.balance.effect(second))


class GreedyPlanes(Brackets):
    parts = ("label_1", "label_2")
    propagate = False
    joint_balance = Balance(_joint_effect, caps=(16, 16, 3, 3), start=(0,) * 4, end=(0,) * 4)

    def search_jointly(
        self, batch: Batch, scores: Scores, vocabulary: Sequence[tuple[str, ...]]
    ) -> Ids:
        names = ["\t".join(label) for label in vocabulary]
        return self.joint_balance.search(batch.offsets, scores, names)

    def planes(self, offsets: Offsets, heads: Ids) -> Sequence[Ids]:
        return split_planes(offsets, heads, propagate=self.propagate, root_crosses=False)


class PropagatedPlanes(GreedyPlanes):
    propagate = True


@kernel
def _assign(offsets: Offsets, left: Offsets, right: Offsets, propagate: bool) -> Ids:
    """Place the arcs in order: in plane 1 unless it is forbidden to them, else in plane 2."""
    planes = np.zeros(len(left), np.int32)
    forbidden = np.zeros(len(left), np.int32)
    # Each entry is an arc, and a plane that is still to be forbidden to the arcs that cross it.
    pending = np.empty((2 * len(left) + 1, 2), np.int64)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for placed in range(start, end):
            if forbidden[placed] == _BOTH:
                continue
            planes[placed] = 2 if forbidden[placed] & 1 else 1
            pending[0, 0], pending[0, 1] = placed, planes[placed]
            count = 1
            while count:
                count -= 1
                arc, plane = pending[count, 0], pending[count, 1]
                low, high = left[arc], right[arc]
                for other in range(start, end if high - low > 1 else start):
                    crosses = low < left[other] < high < right[other] or (
                        left[other] < low < right[other] < high
                    )
                    if crosses and not forbidden[other] & plane:
                        forbidden[other] |= plane
                        if propagate:
                            pending[count, 0], pending[count, 1] = other, _BOTH - plane
                            count += 1
    return planes
