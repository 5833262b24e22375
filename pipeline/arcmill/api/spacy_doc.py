"""A parse as spaCy's `Doc`."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from arcmill.trees.entities import entity_runs
from arcmill.trees.sentences import Sentences, token_starts

if TYPE_CHECKING:
    from spacy.tokens import Doc


@cache
def blank_vocabulary(language: str) -> Any:
    """Unlike `spacy.blank`, this makes no tokenizer: some need packages of their own."""
    from spacy.util import get_lang_class
    from spacy.vocab import create_vocab

    try:
        defaults = get_lang_class(language).Defaults
    except ImportError:
        defaults = get_lang_class("xx").Defaults
    return create_vocab(language, defaults)


def spacy_doc(text: str, trees: Sentences, vocabulary: Any) -> "Doc":
    """Its text is `text`.

    So a multiword token that its words do not spell, such as `zum`, is one token. It has the tags
    and the arc of its word nearest to the root, which keeps the tree a tree.
    """
    from spacy.parts_of_speech import IDS
    from spacy.tokens import Doc, Span
    from spacy.util import filter_spans

    pieces = list(_pieces(text, trees))
    places = [place for place, (rows, _, _) in enumerate(pieces) for _ in rows]
    every = np.arange(trees.word_count)
    heads = np.where(trees.heads > 0, every - trees.positions + trees.heads, every).tolist()

    def depth(row: int) -> int:
        steps = 0
        while heads[row] != row:
            row, steps = heads[row], steps + 1
        return steps

    tops = [min(rows, key=depth if len(rows) > 1 else int, default=None) for rows, _, _ in pieces]

    def column(name: str, of_space: str) -> list[str]:
        values = trees.words[name].to_pylist() if places else []
        return [of_space if row is None else values[row] or "" for row in tops]

    # As in spaCy's own parses, unusual white space is a token that hangs on the word before it.
    above = [places[0] if places else 0] * len(pieces)
    for place, row in enumerate(tops):
        if row is not None:
            above[place] = places[heads[row]]
        elif place:
            above[place] = place - 1
    doc = Doc(
        vocabulary,
        words=[form for _, form, _ in pieces],
        spaces=[spaced for _, _, spaced in pieces],
        lemmas=column("lemma", " "),
        pos=[tag if tag in IDS else "X" for tag in column("upos", "SPACE")],
        tags=column("xpos", "_SP"),
        morphs=column("feats", ""),
        heads=above,
        deps=["ROOT" if name == "root" else name for name in column("deprel", "dep")],
    )
    firsts, lasts, labels = entity_runs(trees)
    runs = zip(firsts, lasts, labels.to_pylist(), strict=True)
    spans = [Span(doc, places[first], places[last] + 1, label) for first, last, label in runs]
    # Two entities may meet inside one token.
    doc.set_ents(filter_spans(spans))
    return doc


def _pieces(text: str, trees: Sentences) -> Iterator[tuple[range, str, bool]]:
    """For each of spaCy's tokens: the rows of its words, its text, and whether a space follows."""
    forms, starts, ends = (
        trees.words[name].to_pylist() for name in ("form", "start_char", "end_char")
    )
    starts.append(len(text))
    if lead := text[: starts[0]]:
        yield range(0), lead, False
    for first, after in pairwise([*np.flatnonzero(token_starts(trees)).tolist(), len(forms)]):
        surface, gap = text[starts[first] : ends[first]], text[ends[first] : starts[after]]
        if "".join(forms[first:after]).lower() == surface.lower():
            for row in range(first, after - 1):
                yield range(row, row + 1), surface[: len(forms[row])], False
                surface = surface[len(forms[row]) :]
            first = after - 1
        yield range(first, after), surface, gap.startswith(" ")
        if rest := gap.removeprefix(" "):
            yield range(0), rest, False
