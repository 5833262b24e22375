"""Encodings that name a word's head: by position, by distance, or by distance among a tag.

Their exact decoding finds the maximum spanning tree under the labels' scores.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from arcmill.arrays import Ids, Offsets, Scores, kernel
from arcmill.encodings.base import NO_HEAD, Batch, Encoding, best_labels
from arcmill.encodings.chu_liu_edmonds import DEPENDENT, HEAD, best_tree
from arcmill.encodings.labels import Labels, Parse, Symbols, symbol_table
from arcmill.encodings.repair import repair_heads
from arcmill.trees.sentences import Sentences

# The number in a malformed label. It lies outside every sentence.
NO_NUMBER = -(1 << 30)


class Counting(NamedTuple):
    """A label names a head by its tag, and by its position or its distance among that tag."""

    tags: Ids
    tag_count: int
    root_tag: int
    absolute: bool


class Choices(NamedTuple):
    """The labels on offer: each one's number, its tag, and its columns in two score matrices."""

    numbers: Ids
    tags: Ids
    columns: Ids

    @classmethod
    def joint(cls, numbers: Ids, tags: Ids) -> Self:
        columns = np.zeros((len(numbers), 2), np.int32)
        columns[:, 0] = np.arange(len(numbers))
        return cls(numbers, tags, columns)

    @classmethod
    def apart(cls, numbers: Ids, tags: Ids) -> Self:
        columns = np.indices((len(numbers), len(tags)), np.int32).reshape(2, -1).T
        return cls(numbers[columns[:, 0]], tags[columns[:, 1]], columns)


def search_heads(
    offsets: Offsets,
    heads: Ids,
    counting: Counting,
    choices: Choices,
    scores: Sequence[Scores],
    ids: Sequence[Ids],
) -> None:
    """Change the best labels in `ids` wherever their `heads` are no tree and some tree exists."""
    sentences = Sentences(offsets, {})
    faulty = repair_heads(offsets, heads, np.zeros(len(heads), np.bool_))
    chosen = np.unique(sentences.sentence_of_word[faulty])
    if not len(chosen):
        return
    longest = int(sentences.lengths[chosen].max())
    usable = (np.abs(choices.numbers) <= longest) & (choices.tags >= 0)
    numbers = choices.numbers[usable]
    reach = int(np.abs(numbers).max(initial=0))
    columns = np.full((2 * reach + 1, counting.tag_count, 2), -1, np.int32)
    columns[numbers + reach, choices.tags[usable]] = choices.columns[usable]
    if len(scores) == 1:
        scores = [*scores, np.zeros((len(heads), 1), np.float32)]
        ids = [*ids, np.empty(len(heads), np.int32)]
    most_arcs = longest * min(longest, len(numbers))
    _search(offsets, chosen, *counting, columns, most_arcs, scores[0], scores[1], ids[0], ids[1])


@kernel
def _search(
    offsets: Offsets,
    chosen: Offsets,
    tags: Ids,
    tag_count: int,
    root_tag: int,
    absolute: bool,
    columns: Ids,
    most_arcs: int,
    first_scores: Scores,
    second_scores: Scores,
    first_ids: Ids,
    second_ids: Ids,
) -> None:
    """`columns[number + reach, tag]` holds the two score columns of a label, or -1."""
    reach = len(columns) // 2
    # An arc's columns are its head, its dependent, and its label's two score columns.
    arcs, weights = np.empty((most_arcs, 4), np.int64), np.empty(most_arcs, np.float64)
    passed = np.empty(tag_count, np.int64)
    for sentence in chosen:
        before = offsets[sentence] - 1
        length, count = offsets[sentence + 1] - offsets[sentence], 0
        for word in range(1, length + 1):
            for step in (-1, 1):
                for tag in range(tag_count):
                    passed[tag] = 0
                for head in range(word + step, -1 if step < 0 else length + 1, step):
                    tag = tags[before + head] if head else root_tag
                    passed[tag] += step
                    number = head if absolute else passed[tag]
                    if not -reach <= number <= reach or columns[number + reach, tag, 0] < 0:
                        continue
                    first, second = columns[number + reach, tag, 0], columns[number + reach, tag, 1]
                    weight = np.float64(first_scores[before + word, first])
                    weight += second_scores[before + word, second]
                    if -np.inf < weight < np.inf:
                        arcs[count, HEAD], arcs[count, DEPENDENT] = head, word
                        arcs[count, 2], arcs[count, 3], weights[count] = first, second, weight
                        count += 1
        arc_into = np.empty(length + 1, np.int64)
        if best_tree(arcs[:count], weights[:count], arc_into):
            for word in range(1, length + 1):
                first_ids[before + word] = arcs[arc_into[word], 2]
                second_ids[before + word] = arcs[arc_into[word], 3]


_ROOT_TAG = "ROOT"


def _parse_position(name: str) -> Symbols | None:
    return (int(name),) if re.fullmatch("[0-9]{1,9}", name) else None


def _parse_distance(name: str) -> Symbols | None:
    # A spreadsheet drops the plus sign.
    return (int(name),) if re.fullmatch("[+-]?[1-9][0-9]{0,8}", name) else None


def _numbers(names: Sequence[str], parse: Parse = _parse_distance) -> Ids:
    return symbol_table(names, parse, (NO_NUMBER,))[:, 0]


def _distances(values: Ids | Offsets) -> Labels:
    return Labels.from_table(values[:, None], lambda symbols: f"{symbols[0]:+}")


class Relative(Encoding):
    absolute = False

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        return [_distances(heads - Sentences(batch.offsets, {}).positions)]

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        sentences = Sentences(batch.offsets, {})
        heads = self._numbers(labels[0].names)[labels[0].ids]
        if not self.absolute:
            heads += sentences.positions.astype(np.int32)
        heads[(heads < 0) | (heads > np.repeat(sentences.lengths, sentences.lengths))] = NO_HEAD
        return heads

    def is_label(self, part: int, name: str) -> bool:
        return bool(self._numbers([name])[0] != NO_NUMBER)

    def search(
        self, batch: Batch, scores: Sequence[Scores], vocabularies: Sequence[Sequence[str]]
    ) -> Sequence[Ids]:
        ids, numbers = best_labels(scores[0]), self._numbers(vocabularies[0])
        heads = self.decode(batch, [Labels(ids, vocabularies[0])])
        # Every word and the dummy root count as one tag.
        counting = Counting(np.zeros(len(ids), np.int32), 1, 0, self.absolute)
        choices = Choices.joint(numbers, np.zeros_like(numbers))
        search_heads(batch.offsets, heads, counting, choices, scores, [ids])
        return [ids]

    def _numbers(self, names: Sequence[str]) -> Ids:
        return _numbers(names, _parse_position if self.absolute else _parse_distance)


class Absolute(Relative):
    absolute = True

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        return [Labels.from_table(heads[:, None], lambda symbols: str(symbols[0]))]


class _Tags:
    """The tags of a batch, numbered, and then the dummy root's."""

    def __init__(self, batch: Batch) -> None:
        tags = batch.tags.renamed(lambda name: {"": "_", _ROOT_TAG: "ROOT'"}.get(name, name))
        self.names = [*tags.names, _ROOT_TAG]
        self.counting = Counting(tags.ids, len(self.names), len(tags.names), absolute=False)

    def numbers(self, names: Sequence[str]) -> Ids:
        """Negative for a tag that no word here has."""
        numbers = {name: number for number, name in enumerate(self.names)}
        return np.array([numbers.get(name, -1) for name in names], np.int32)


class RelativeToTag(Encoding):
    parts = ("label_offset", "label_tag")
    reads_tags = True

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        tags = _Tags(batch)
        distances, head_tags = _count(batch.offsets, tags.counting.tags, len(tags.names), heads)
        return [_distances(distances), Labels(head_tags, tags.names)]

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        tags, (distance, head_tag) = _Tags(batch), labels
        distances = _numbers(distance.names)[distance.ids]
        head_tags = tags.numbers(head_tag.names)[head_tag.ids]
        return _locate(batch.offsets, tags.counting.tags, len(tags.names), distances, head_tags)

    def is_label(self, part: int, name: str) -> bool:
        return bool(name) if part else _parse_distance(name) is not None

    def search(
        self, batch: Batch, scores: Sequence[Scores], vocabularies: Sequence[Sequence[str]]
    ) -> Sequence[Ids]:
        tags, ids = _Tags(batch), [best_labels(part) for part in scores]
        heads = self.decode(batch, list(map(Labels, ids, vocabularies)))
        choices = Choices.apart(_numbers(vocabularies[0]), tags.numbers(vocabularies[1]))
        search_heads(batch.offsets, heads, tags.counting, choices, scores, ids)
        return ids

    def search_jointly(
        self, batch: Batch, scores: Scores, vocabulary: Sequence[tuple[str, ...]]
    ) -> Ids:
        tags, ids = _Tags(batch), best_labels(scores)
        distances, head_tags = zip(*vocabulary, strict=True)
        heads = self.decode(batch, [Labels(ids, distances), Labels(ids, head_tags)])
        choices = Choices.joint(_numbers(distances), tags.numbers(head_tags))
        search_heads(batch.offsets, heads, tags.counting, choices, [scores], [ids])
        return ids


@kernel
def _count(offsets: Offsets, tags: Ids, tag_count: int, heads: Ids) -> tuple[Ids, Ids]:
    """Each word's distance to its head among the words with the head's tag, and that tag."""
    distances, head_tags = np.empty(len(tags), np.int32), np.empty(len(tags), np.int32)
    ranks, passed = np.empty(len(tags), np.int32), np.zeros(tag_count, np.int32)
    for row in range(len(tags)):
        ranks[row] = passed[tags[row]]
        passed[tags[row]] += 1
    passed = np.zeros(tag_count, np.int32)
    for sentence in range(len(offsets) - 1):
        before = offsets[sentence] - 1
        for row in range(before + 1, offsets[sentence + 1]):
            head = before + heads[row]
            if head == before:
                distances[row], head_tags[row] = -1, tag_count - 1
            else:
                skips_itself = head > row and tags[row] != tags[head]
                distances[row] = ranks[head] - passed[tags[head]] + skips_itself
                head_tags[row] = tags[head]
            passed[tags[row]] += 1
    return distances, head_tags


@kernel
def _locate(offsets: Offsets, tags: Ids, tag_count: int, distances: Ids, head_tags: Ids) -> Ids:
    """The inverse of `_count`, in constant time for each word."""
    # The rows of the whole batch sorted by tag, and for each tag the place of its next word.
    by_tag, cursors = np.empty(len(tags), np.int64), np.zeros(tag_count, np.int64)
    for tag in tags:
        cursors[tag] += 1
    for tag in range(1, tag_count):
        cursors[tag] += cursors[tag - 1]
    for row in range(len(tags) - 1, -1, -1):
        cursors[tags[row]] -= 1
        by_tag[cursors[tags[row]]] = row

    heads = np.empty(len(tags), np.int32)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for row in range(start, end):
            tag, distance = head_tags[row], distances[row]
            heads[row] = 0 if tag == tag_count - 1 and distance == -1 else NO_HEAD
            if tag >= 0:
                place = cursors[tag] + distance - (distance > 0 and tags[row] != tag)
                if 0 <= place < len(tags):
                    head = by_tag[place]
                    if start <= head < end and tags[head] == tag:
                        heads[row] = head - start + 1
            cursors[tags[row]] += 1
    return heads
