"""Pair the words of two tokenizations of one text, by the rules of the CoNLL 2018 shared task."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Offsets, offsets_of
from arcmill.errors import ArcmillError
from arcmill.trees.sentences import Sentences, in_multiword_token, token_starts

# The shared task ignores spaces. A segmenter drops other invisible characters too.
_INVISIBLE = r"[\p{Z}\p{Cc}\p{Cf}]"


class TokenLayout:
    """Where tokens and sentences lie in the text, counting visible characters only."""

    def __init__(self, sentences: Sentences) -> None:
        self._forms = sentences.words["form"].cast(pa.string())
        self.multiword = in_multiword_token(sentences)
        surfaces = self._forms
        if self.multiword.any():
            surfaces = pc.coalesce(sentences.words["token"].cast(pa.string()), surfaces)
        starts = token_starts(sentences)
        self.tokens = pc.replace_substring_regex(surfaces.filter(starts), _INVISIBLE, "")
        self.token_edges = offsets_of(pc.utf8_length(self.tokens).to_numpy())
        tokens_before = offsets_of(starts)
        self.sentence_edges = self.token_edges[tokens_before[sentences.offsets]]
        self.starts = self.token_edges[tokens_before[1:] - 1]
        self.ends = self.token_edges[tokens_before[1:]]

    @cached_property
    def text(self) -> str:
        return "".join(self.tokens.to_pylist())

    @cached_property
    def lower_forms(self) -> list[str]:
        visible = pc.replace_substring_regex(self._forms, _INVISIBLE, "")
        forms = pc.if_else(self.multiword, self._forms, visible)
        return [form.lower() for form in forms.to_pylist()]


@dataclass(frozen=True)
class Alignment:
    """Gold word `gold_rows[i]` is system word `system_rows[i]`."""

    gold: TokenLayout
    system: TokenLayout
    gold_rows: Offsets
    system_rows: Offsets


def align(gold: Sentences, system: Sentences) -> Alignment:
    ours = TokenLayout(gold)
    same_forms = gold.words["form"].cast(pa.string()).equals(system.words["form"].cast(pa.string()))
    if same_forms and "token" not in system.words:
        # Gold words handed to a parser as bare forms still belong to the gold tokens.
        spans = {name: gold.words[name] for name in ("token", "start_char") if name in gold.words}
        system = system.with_words(**spans)
    theirs = TokenLayout(system)
    if same_forms and np.array_equal(ours.starts, theirs.starts):
        rows = np.arange(gold.word_count)
        return Alignment(ours, theirs, rows, rows)
    _check_same_text(ours.text, theirs.text)
    pairs = np.array(list(_pairs(ours, theirs)), np.int64).reshape(-1, 2)
    return Alignment(ours, theirs, pairs[:, 0], pairs[:, 1])


def _check_same_text(gold: str, system: str) -> None:
    # A parser cleans a damaged character one for one, so only letters and digits must agree.
    differences = (
        at
        for at, (ours, theirs) in enumerate(zip(gold, system, strict=False))
        if ours != theirs and (ours.isalnum() or theirs.isalnum() or len(gold) != len(system))
    )
    at = len(gold) if gold == system else next(differences, min(len(gold), len(system)))
    if at < max(len(gold), len(system)):
        near = slice(max(at - 20, 0), at + 20)
        raise ArcmillError(
            f"the gold and the parsed text differ: {gold[near]!r} against {system[near]!r}"
        )


class _Cursor:
    """A place among one side's words. Past the last word stands one that starts at infinity."""

    def __init__(self, layout: TokenLayout) -> None:
        self.row, self.count = 0, len(layout.starts)
        beyond = int(layout.token_edges[-1]) + 1
        self._words: list[tuple[int, int, bool]] = [
            *zip(
                *(c.tolist() for c in (layout.starts, layout.ends, layout.multiword)), strict=True
            ),
            (beyond, beyond, False),
        ]
        self.start, self.end, self.multiword = self._words[0]

    def advance(self) -> None:
        self.row += 1
        self.start, self.end, self.multiword = self._words[self.row]

    def is_within(self, end: int) -> bool:
        return self.start < end if self.multiword else self.end <= end


def _pairs(gold_layout: TokenLayout, system_layout: TokenLayout) -> Iterator[tuple[int, int]]:
    gold, system = _Cursor(gold_layout), _Cursor(system_layout)
    while gold.row < gold.count and system.row < system.count:
        if gold.multiword or system.multiword:
            ours, theirs = _pass_multiword_stretch(gold, system)
            for left, right in _common_subsequence(
                gold_layout.lower_forms[ours : gold.row],
                system_layout.lower_forms[theirs : system.row],
            ):
                yield ours + left, theirs + right
        elif gold.start == system.start and gold.end == system.end:
            yield gold.row, system.row
            gold.advance()
            system.advance()
        else:
            (gold if gold.start <= system.start else system).advance()


def _pass_multiword_stretch(gold: _Cursor, system: _Cursor) -> tuple[int, int]:
    """Move both cursors past a run of overlapping multiword tokens; return the rows it began at."""
    opener, other = (gold, system) if gold.multiword else (system, gold)
    # An invisible token has no length, and must still be passed.
    end = max(opener.end, opener.start + 1)
    if not other.multiword and other.start < opener.start:
        other.advance()
    first_rows = gold.row, system.row
    while any(side.row < side.count and side.is_within(end) for side in (gold, system)):
        side = gold if gold.start <= system.start else system
        if side.multiword:
            end = max(end, side.end)
        side.advance()
    return first_rows


def _common_subsequence(left: list[str], right: list[str]) -> Iterator[tuple[int, int]]:
    longest = [[0] * (len(right) + 1) for _ in range(len(left) + 1)]
    for i in reversed(range(len(left))):
        for j in reversed(range(len(right))):
            matched = longest[i + 1][j + 1] + 1 if left[i] == right[j] else 0
            longest[i][j] = max(matched, longest[i + 1][j], longest[i][j + 1])
    i = j = 0
    while i < len(left) and j < len(right):
        if left[i] == right[j]:
            yield i, j
            i, j = i + 1, j + 1
        elif longest[i][j] == longest[i + 1][j]:
            i += 1
        else:
            j += 1
