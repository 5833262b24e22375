"""Repairs decoded heads and relations into a tree with one root.

Punctuation and emoji are made leaves, unless their sentence has no other words. Symbols such as `$`
and `%` do head words in Universal Dependencies, and are left alone.
"""

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags, Ids, Offsets, Scores, kernel
from arcmill.encodings.labels import Labels
from arcmill.trees.columns import strings_of

ROOT = "root"
UNSPECIFIED = "dep"


def is_root_relation(name: str) -> bool:
    return name.partition(":")[0].lower() == ROOT


def repair_relations(relations: Labels, heads: Ids) -> Labels:
    """Give `root` to the root word alone, and `dep` to any other word with it or with none."""
    plain = relations.renamed(
        lambda name: UNSPECIFIED if not name or is_root_relation(name) else name
    )
    return Labels(np.where(heads == 0, np.int32(len(plain.names)), plain.ids), [*plain.names, ROOT])


@kernel
def repair_heads(offsets: Offsets, heads: Ids, labelled_root: Flags) -> Flags:
    """Change `heads` in place, and say which changed. A negative head is a missing one."""
    repaired = np.empty(len(heads), np.bool_)
    walk_of = np.empty(len(heads), np.int32)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        attached = labelled = -1
        for row in range(end - 1, start - 1, -1):
            if heads[row] == 0:
                attached = row
            if labelled_root[row]:
                labelled = row
        root_row = attached if attached >= 0 else labelled if labelled >= 0 else start
        root = root_row - start + 1
        for row in range(start, end):
            head = 0 if row == root_row else root if heads[row] <= 0 else heads[row]
            repaired[row] = head != heads[row]
            heads[row] = head
            walk_of[row] = 0
        for walk in range(1, end - start + 1):
            # A walk ends where an earlier one passed, so each word is visited once.
            row = start + walk - 1
            while row != root_row and walk_of[row] == 0:
                walk_of[row] = walk
                row = start + heads[row] - 1
            if walk_of[row] == walk:
                heads[row] = root
                repaired[row] = True
    return repaired


# Only a model that has this tag follows these rules. Other schemes hang a list on its comma.
PUNCTUATION = "PUNCT"
_PICTURE = "[\u231a\u231b\u23e9-\u23fa\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"
_STOP_OR_EMOJI = re.compile(f"[.!?\u2026\u3002\uff01\uff1f]+|{_PICTURE}.*")
# With the tag added, 2 makes a leaf.
_NEVER, _IF_SO_TAGGED, _WHATEVER_ITS_TAG = range(3)


@lru_cache(1 << 12)
def _kind(form: str) -> int:
    if any(map(str.isalnum, form)):
        return _NEVER
    return _WHATEVER_ITS_TAG if _STOP_OR_EMOJI.fullmatch(form) else _IF_SO_TAGGED


def find_leaves(offsets: Offsets, forms: pa.DictionaryArray, punctuation: Flags) -> Flags:
    """`punctuation` marks the words that are tagged so."""
    kinds = np.zeros(len(forms.dictionary), np.int8)
    # This spares nearly every word the call.
    cased = pc.or_(pc.utf8_is_lower(forms.dictionary), pc.utf8_is_alnum(forms.dictionary))
    odd = np.flatnonzero(~np.asarray(cased))
    kinds[odd] = list(map(_kind, strings_of(forms.dictionary.take(odd))))
    leaves: Flags = kinds.take(forms.indices.to_numpy()) + punctuation >= 2
    if len(leaves):
        wordless = np.logical_and.reduceat(leaves, offsets[:-1].clip(max=len(leaves) - 1))
        if wordless.any():
            leaves &= ~np.repeat(wordless, np.diff(offsets))
    return leaves


@kernel
def bar_labels(scores: Scores, rows: Offsets, labels: Ids) -> None:
    for row in rows:
        for label in labels:
            scores[row, label] = -np.inf


def free_leaves(offsets: Offsets, heads: Ids, leaves: Flags) -> Flags:
    """Change the trees in `heads` so that `leaves` head nothing, and say which heads changed."""
    before, given = np.repeat(offsets[:-1] - 1, np.diff(offsets)), heads.copy()
    # A leaf's dependents climb to the nearest word above it, or as far as the root.
    rows = np.flatnonzero(leaves.take(before + heads) & (heads > 0))
    while len(rows):
        above = before[rows] + heads[rows]
        climbs = leaves[above] & (heads[above] > 0)
        rows = rows[climbs]
        heads[rows] = heads[above[climbs]]
    if (leaves & (heads == 0)).any():
        above = before + heads
        orphans = np.flatnonzero(leaves[above] & (heads > 0) | leaves & (heads == 0))
        # The root's place goes to its word with the most dependents, the first on a tie.
        words = orphans[~leaves[orphans]]
        dependents = np.bincount(above[heads > 0], minlength=len(heads))
        words = words[np.argsort(-dependents[words], kind="stable")]
        sentences, best = np.unique(before[words], return_index=True)
        heirs = words[best]
        heads[orphans] = (heirs - sentences)[np.searchsorted(sentences, before[orphans])]
        heads[heirs] = 0
    changed: Flags = heads != given
    return changed
