"""A file of gold annotation that may hold graphs in the place of trees."""

import re

from arcmill.trees.graphs.sdp import is_sdp, sdp_as_conllu
from arcmill.trees.sentences import Sentences
from arcmill.trees.treebank import Treebank, parse_treebank

_BEFORE_HEAD = r"(?:^|(?<=\r))\d+(?:\t[^\t\r\n]*){5}\t"
_HEAD = re.compile(_BEFORE_HEAD + r"\d", re.MULTILINE)
_DEPS_ALONE = re.compile(_BEFORE_HEAD + r"_\t[^\t\r\n]*\t\d+:", re.MULTILINE)


def parse_gold(text: str, source: str) -> Treebank:
    """A treebank; or graphs with null heads, from SDP or from CoNLL-U that has DEPS and no HEAD."""
    if is_sdp(text):
        return parse_treebank(sdp_as_conllu(text, source), source, require_trees=False)
    only_graphs = not _HEAD.search(text) and _DEPS_ALONE.search(text)
    return parse_treebank(text, source, require_trees=not only_graphs)


def has_trees(sentences: Sentences) -> bool:
    return not sentences.words["head"].null_count
