"""The definitions again, in plain Python that shares nothing with the package."""

from collections import deque
from functools import cache
from itertools import combinations, product

import pyarrow as pa

from arcmill.encodings.codec import Codec
from arcmill.encodings.config import EncodingConfig, encoding_names
from arcmill.trees.sentences import Sentences

NAMES = encoding_names()


def codec_of(name, **options):
    return Codec(EncodingConfig(name=name, **options))


def sentences_of(trees, relations=None):
    """Trees with tags that repeat, and relations that do not unless they are given."""
    relations = relations or [
        ["root" if head == 0 else f"r{word}" for word, head in enumerate(tree, 1)] for tree in trees
    ]
    tags = [["NVN"[(word + len(tree)) % 3] for word in range(len(tree))] for tree in trees]
    return Sentences.from_lists(head=trees, deprel=relations, upos=tags)


def labelled(codec, trees):
    """What a perfect tagger would give: labels, and no heads."""
    words = {name: column for name, column in trees.words.items() if name != "head"}
    return Sentences(trees.offsets, words | codec.encode(trees))


def decoded(name, labels):
    """The heads and the repair flags of one sentence whose label has one part."""
    words = Sentences.from_lists(label=[labels])
    trees = codec_of(name).decode(words.with_words(deprel=pa.array(["dep"] * len(labels))))
    return trees.lists("head")[0], trees.lists("repaired")[0]


def ancestors(heads, word):
    """From the word's head up, until the dummy root or a word that was met before."""
    found = []
    while word and heads[word - 1] not in found:
        word = heads[word - 1]
        found.append(word)
    return found


def is_tree(heads):
    if heads.count(0) != 1 or not all(0 <= head <= len(heads) for head in heads):
        return False
    return all(0 in ancestors(heads, word) for word in range(1, len(heads) + 1))


@cache
def all_trees(length):
    choices = [[h for h in range(length + 1) if h != word] for word in range(1, length + 1)]
    return [list(heads) for heads in product(*choices) if is_tree(heads)]


def small_trees():
    return [tree for length in range(1, 7) for tree in all_trees(length)]


def random_tree(random, length):
    order = (random.permutation(length) + 1).tolist()
    heads = [0] * length
    for placed, word in enumerate(order[1:], 1):
        heads[word - 1] = order[random.integers(placed)]
    return heads


def arcs(heads, with_root=True):
    return [(head, word) for word, head in enumerate(heads, 1) if head or with_root]


def cross(one, other):
    (a, b), (c, d) = sorted([sorted(one), sorted(other)])
    return a < c < b < d


def is_projective(heads):
    return not any(cross(*pair) for pair in combinations(arcs(heads), 2))


def crosses_only_opposite_arcs(heads, with_root):
    pairs = combinations(arcs(heads, with_root), 2)
    return not any(cross(a, b) and (a[0] < a[1]) == (b[0] < b[1]) for a, b in pairs)


def is_two_planar(heads):
    own = arcs(heads, with_root=False)
    clashes = [(i, j) for i, j in combinations(range(len(own)), 2) if cross(own[i], own[j])]
    colourings = product((1, 2), repeat=len(own))
    return any(all(planes[i] != planes[j] for i, j in clashes) for planes in colourings)


def finds_planes_greedily(heads, with_root):
    planes = [], []
    for arc in sorted(arcs(heads, with_root), key=lambda arc: (max(arc), -min(arc))):
        free = [plane for plane in planes if not any(cross(arc, other) for other in plane)]
        if not free:
            return False
        free[0].append(arc)
    return True


def attardi_derives(heads):
    """Whether any computation at all builds the tree, not only the oracle's."""

    @cache
    def finishes(stack, read):
        if stack == (0,) and read == len(heads):
            return True
        for head, dependent in ((-1, -2), (-2, -1), (-1, -3), (-3, -1)):
            if len(stack) >= -min(head, dependent) and stack[dependent]:
                rest = tuple(word for word in stack if word != stack[dependent])
                if heads[stack[dependent] - 1] == stack[head] and finishes(rest, read):
                    return True
        return read < len(heads) and finishes((*stack, read + 1), read + 1)

    return finishes((0,), 0)


def repaired(heads, relations):
    """A head may be None."""
    words = range(1, len(heads) + 1)
    candidates = [word for word in words if heads[word - 1] == 0]
    candidates += [word for word in words if relations[word - 1] == "root"]
    root = [*candidates, 1][0]
    heads = [0 if word == root else heads[word - 1] or root for word in words]
    for word in words:
        met = set()
        while word and word not in met:
            met.add(word)
            word = heads[word - 1]
        if word:
            heads[word - 1] = root
    return heads


def lifted(heads):
    heads = list(heads)
    while crossing := [
        (abs(head - word), word)
        for head, word in arcs(heads)
        if any(head not in ancestors(heads, i) for i in range(min(head, word) + 1, max(head, word)))
    ]:
        word = min(crossing)[1]
        heads[word - 1] = heads[heads[word - 1] - 1]
    return heads


def lowered(heads, relations):
    heads = list(heads)
    for moved, relation in enumerate(relations, 1):
        queue = deque([heads[moved - 1]] if "^" in relation and heads[moved - 1] else [])
        while queue:
            above = queue.popleft()
            below = [word for head, word in arcs(heads) if head == above and word != moved]
            queue += below
            fits = [w for w in below if relations[w - 1].split("^")[0] == relation.split("^")[1]]
            if fits:
                heads[moved - 1] = fits[0]
                break
    return heads
