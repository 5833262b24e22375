"""From each word's change of depth and its phrase labels to bracketed trees."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Ids, Offsets, kernel
from arcmill.encodings.labels import Labels
from arcmill.trees.bracketed import ROOT, escape
from arcmill.trees.sentences import Sentences

NO_PHRASE = "_"
_CATEGORY = re.compile(r"[^()\s\ufeff]+")


def write_trees(sentences: Sentences, steps: Ids, label: Labels, unary: Labels) -> pa.Array:
    """One string a sentence, under ROOT, from any steps and labels at all.

    The repairs: a depth never falls below 1; of the labels given to one phrase, the first wins; a
    phrase that no label names is left out.
    """
    # Every tree is a run of pieces: openings, then as many closings, then the words.
    chains = [[ROOT], *map(_chain, label.names), *map(_chain, unary.names)]
    brackets = ["".join(f" ({name}" for name in chain) for chain in chains]
    brackets += [")" * len(chain) for chain in chains]
    brackets[0] = brackets[0].lstrip()
    named = np.array([bool(chain) for chain in chains])
    phrases = np.where(named[label.ids + 1], label.ids + 1, -1).astype(np.int32)
    unaries = unary.ids + np.int32(1 + len(label.names))
    order, edges = _arrange(steps, phrases, unaries, sentences.offsets, len(chains))
    pieces = pa.concat_arrays([pa.array(brackets, pa.string()), _leaves(sentences)]).take(order)
    return pc.binary_join(pa.LargeListArray.from_arrays(edges, pieces), "")


def _chain(name: str) -> list[str]:
    return [category for category in _CATEGORY.findall(name) if category not in (NO_PHRASE, ROOT)]


def _leaves(sentences: Sentences) -> pa.Array:
    words = sentences.words
    tags = [words[name].cast(pa.string()) for name in ("xpos", "upos") if name in words]
    tag = pc.coalesce(*tags, pa.repeat("X", sentences.word_count))
    form = words["form"].cast(pa.string())
    return pc.binary_join_element_wise(" (", escape(tag), " ", escape(form), ")", "")


@kernel
def _arrange(
    steps: Ids, phrases: Ids, unaries: Ids, offsets: Offsets, chains: int
) -> tuple[Offsets, Offsets]:
    """The pieces of every tree in order, and where each tree's pieces start.

    A phrase is known by the first word after which it is the lowest shared ancestor.
    """
    words = len(steps)
    chain, depth, start = phrases.copy(), np.zeros(words, np.int64), np.zeros(words, np.int64)
    # The phrases that open at a word, outermost first, as a linked list; and how many close at it.
    outermost, inner = np.full(words, -1), np.full(words, -1)
    closing, stack = np.zeros(words, np.int64), np.zeros(words, np.int64)
    order, edges = np.zeros(5 * words + 2 * len(offsets), np.int64), np.zeros_like(offsets)
    size = 0
    for sentence in range(len(offsets) - 1):
        first, last = offsets[sentence], offsets[sentence + 1] - 1
        level = height = 0
        for word in range(first, last + 1):
            level = 0 if word == last else max(level + steps[word], 1)
            start[word] = word
            while height and depth[stack[height - 1]] > level:
                height -= 1
                closing[word] += 1
                start[word] = start[stack[height]]
            if height and depth[stack[height - 1]] == level:
                if chain[stack[height - 1]] < 0:
                    chain[stack[height - 1]] = phrases[word]
            elif level:
                depth[word], stack[height] = level, word
                inner[word], outermost[start[word]] = outermost[start[word]], word
                height += 1
        order[size] = 0
        size += 1
        for word in range(first, last + 1):
            phrase = outermost[word]
            while phrase >= 0:
                stack[height] = chain[phrase]
                height += 1
                if chain[phrase] >= 0:
                    order[size] = chain[phrase]
                    size += 1
                phrase = inner[phrase]
            order[size], order[size + 1] = unaries[word], 2 * chains + word
            order[size + 2] = chains + unaries[word]
            size += 3
            for _ in range(closing[word]):
                height -= 1
                if stack[height] >= 0:
                    order[size] = chains + stack[height]
                    size += 1
        order[size] = chains
        size += 1
        edges[sentence + 1] = size
    return order[:size], edges
