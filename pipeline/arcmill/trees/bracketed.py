"""Constituency trees in brackets, as the Penn Treebank and the SPMRL treebanks write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.errors import ArcmillError
from arcmill.trees.files import read_text, split_lines
from arcmill.trees.sentences import Sentences

ROOT = "ROOT"
# Labels of the bracket that a treebank puts around a whole tree.
_WRAPPERS = frozenset({"", ROOT, "TOP", "VROOT", "S1"})
_EMPTY_ELEMENT = "-NONE-"
_TOKEN = re.compile(r"[()]|[^()\s\ufeff]+", re.ASCII)
# Function tags, indices and SPMRL's features follow the category: NP-SBJ=2, NP##case=nom##.
_CATEGORY = re.compile(r".?[^-=#]*")
# What the two files of a parallel treebank are known to spell differently.
_SPELLINGS = (
    (r"-L[RSC]B-|\*LRB\*|[\[{]", "("),
    (r"-R[RSC]B-|\*RRB\*|[\]}]", ")"),
    (r"``|''|[“”]", '"'),
    (r"[`‘’]", "'"),
    (r"[\\_\p{Z}]", ""),
)


class Phrase(NamedTuple):
    label: str
    start: int
    end: int


@dataclass(frozen=True)
class Tree:
    """`phrases` span `words[start:end]`, and stand in the order of their opening brackets."""

    words: list[str]
    tags: list[str]
    phrases: list[Phrase]
    line: int = field(default=0, compare=False)

    def simplified(self) -> "Tree":
        """The tree under one ROOT, without empty elements, function tags, indices or features."""
        kept = [tag != _EMPTY_ELEMENT for tag in self.tags]
        before = [0, *accumulate(kept)]
        phrases = [Phrase(ROOT, 0, before[-1])]
        for label, start, end in self.phrases:
            category = _CATEGORY.findall(label)[0]
            if category not in _WRAPPERS and before[start] < before[end]:
                phrases.append(Phrase(category, before[start], before[end]))
        rows = [row for row, keep in enumerate(kept) if keep]
        tags = [self.tags[row].partition("##")[0] or "#" for row in rows]
        return Tree([self.words[row] for row in rows], tags, phrases, self.line)

    def __str__(self) -> str:
        """The tree on one line."""
        opening, closing = [""] * len(self.words), [0] * len(self.words)
        for label, start, end in self.phrases:
            opening[start] += f"({label} "
            closing[end - 1] += 1
        return " ".join(
            f"{opens}({tag} {word}){')' * closes}"
            for opens, tag, word, closes in zip(
                opening, self.tags, self.words, closing, strict=True
            )
        )


def parse_tree(text: str) -> Tree:
    (tree,) = parse_trees(text, "tree")
    return tree


def parse_trees(text: str, source: str) -> Iterator[Tree]:
    tree = Tree([], [], [])
    open_phrases: list[int] = []
    # The strings since the last bracket: a label, and then a word if the label is a tag.
    atoms: list[str] = []
    after_opening = False
    for number, line in enumerate(split_lines(text), 1):
        for token in _TOKEN.findall(line):
            fault = None
            if token == "(":
                if len(atoms) > 1:
                    fault = f"the word {atoms[1][:20]!r} has no tag"
                elif atoms:
                    tree.phrases[-1] = tree.phrases[-1]._replace(label=atoms[0])
                if not open_phrases:
                    tree = Tree([], [], [], number)
                open_phrases.append(len(tree.phrases))
                tree.phrases.append(Phrase("", len(tree.words), 0))
                atoms, after_opening = [], True
            elif token != ")":
                if not after_opening or len(atoms) == 2:
                    fault = f"expected a bracket, found {token[:20]!r}"
                atoms.append(token)
            elif not open_phrases:
                fault = "a closing bracket too many"
            elif after_opening and len(atoms) < 2:
                fault = "a bracket holds no word"
            else:
                _close(tree, open_phrases.pop(), atoms)
                atoms, after_opening = [], False
                if not open_phrases:
                    yield tree
            if fault:
                raise ArcmillError(f"{source}, line {number}: {fault}")
    if open_phrases:
        raise ArcmillError(f"{source}, line {tree.line}: the tree that starts here is never closed")


def _close(tree: Tree, index: int, atoms: list[str]) -> None:
    if atoms:
        tree.phrases.pop()
        tree.tags.append(atoms[0])
        tree.words.append(atoms[1])
    else:
        tree.phrases[index] = tree.phrases[index]._replace(end=len(tree.words))


def escape(strings: pa.Array) -> pa.Array:
    """Words or tags in a spelling that can stand inside brackets."""
    strings = pc.replace_substring(pc.replace_substring(strings, "(", "-LRB-"), ")", "-RRB-")
    return pc.replace_substring_regex(strings, r"[\p{Z}\p{Cc}\x{feff}]|^$", "_")


def attach_trees(sentences: Sentences, path: str) -> Sentences:
    """Give each sentence its simplified tree from a file that holds them in the same order.

    The sentence column `tree` is null where the file's words are not the sentence's.
    """
    trees = [tree.simplified() for tree in parse_trees(read_text(str(path)), str(path))]
    if len(trees) != len(sentences):
        raise ArcmillError(
            f"{path}: {len(trees)} trees for the treebank's {len(sentences)} sentences; "
            "the two files must hold the same sentences in the same order"
        )
    theirs = _respelled(Sentences.from_lists(form=[tree.words for tree in trees]))
    same = [left == right for left, right in zip(_respelled(sentences), theirs, strict=True)]
    if 2 * sum(same) < len(same):
        raise ArcmillError(
            f"{path}, line {trees[same.index(False)].line}: the words of this tree, "
            "and of most others, are not those of the treebank's sentence"
        )
    column = [str(tree) if fits else None for tree, fits in zip(trees, same, strict=True)]
    return sentences.with_info(tree=pa.array(column, pa.string()))


def _respelled(sentences: Sentences) -> list[list[str]]:
    forms = sentences.words["form"].cast(pa.string())
    for pattern, spelling in _SPELLINGS:
        forms = pc.replace_substring_regex(forms, pattern, spelling)
    return sentences.with_words(form=forms).lists("form")
