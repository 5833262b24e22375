"""A parse as spaCy's `Doc`."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from arcmill.trees.entities import entity_runs
from arcmill.trees.sentences import Sentences
from arcmill.trees.tokens import word_edges

if TYPE_CHECKING:
    from spacy.tokens import Doc


@cache
def blank_vocabulary() -> Any:
    import spacy

    return spacy.blank("xx").vocab


def spacy_doc(text: str, trees: Sentences, vocabulary: Any) -> "Doc":
    """Its text is `text`, but for a multiword token that its words do not spell, such as `au`."""
    from spacy.parts_of_speech import IDS
    from spacy.tokens import Doc, Span

    pieces = list(_pieces(text, trees))
    places = [place for place, (row, _, _) in enumerate(pieces) if row is not None]
    heads = trees.heads
    rows = np.arange(trees.word_count)
    head_rows = np.where(heads > 0, rows - trees.positions + heads, rows)

    def column(name: str, of_space: str) -> list[str]:
        values = trees.words[name].to_pylist() if places else []
        return [of_space if row is None else values[row] or "" for row, _, _ in pieces]

    # As in spaCy's own parses, unusual white space is a token that hangs on the word before it.
    above = [places[0] if places else 0] * len(pieces)
    for place, (row, _, _) in enumerate(pieces):
        if row is not None:
            above[place] = places[head_rows[row]]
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
    doc.set_ents([Span(doc, places[first], places[last] + 1, label) for first, last, label in runs])
    return doc


def _pieces(text: str, trees: Sentences) -> Iterator[tuple[int | None, str, bool]]:
    """For each token: the row of its word if it is one, its text, and whether a space follows."""
    spans = (trees.words[name].to_numpy() for name in ("start_char", "end_char"))
    starts, ends = (edges.tolist() for edges in word_edges(trees, *spans))
    if lead := text[: starts[0] if starts else None]:
        yield None, lead, False
    following = [*starts[1:], len(text)]
    for row, form in enumerate(trees.words["form"].to_pylist()):
        start, end = starts[row], ends[row]
        shares_span = following[row] < end or (row and ends[row - 1] > start)
        gap = " " if following[row] < end else text[end : following[row]]
        yield row, form if shares_span else text[start:end], gap.startswith(" ")
        if rest := gap.removeprefix(" "):
            yield None, rest, False
