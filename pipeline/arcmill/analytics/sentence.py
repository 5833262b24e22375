"""Sentences as the Python API hands them out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from arcmill.analytics.draw.diagram import draw_svg
from arcmill.analytics.words import Entity, SentenceRow, Word, WordEdge
from arcmill.trees.entities import entity_spans
from arcmill.trees.graphs import has_deps, read_deps
from arcmill.trees.sentences import Sentences

if TYPE_CHECKING:
    from conllu import TokenList


__all__ = ["Sentence", "Word", "unpack"]


@dataclass(frozen=True, slots=True)
class Sentence(SentenceRow):
    """A row of `sentences`, with its words. `number` counts from 1 in the document."""

    def to_conllu(self) -> "TokenList":
        """The sentence as a token list of the `conllu` package."""
        from conllu import TokenList, parse

        from arcmill.trees.writing import conllu_blocks

        columns: dict[str, Any] = {
            name: [[getattr(word, name) for word in self]] for name in _WORD_COLUMNS
        }
        deps: list[list[str]] = [[] for _ in self]
        for word, head, deprel in self.edges:
            deps[word - 1].append(f"{head}:{deprel}")
        tags = {
            word: f"{'B' if word == entity.first_word else 'I'}-{entity.label}"
            for entity in self.entities
            for word in entity.words
        }
        columns["deps"] = [["|".join(own) or None for own in deps]]
        columns["entity"] = [[tags.get(word.id) for word in self]]
        blocks = conllu_blocks(Sentences.from_lists(**columns))
        return parse(next(blocks))[0] if len(self) else TokenList()

    def to_svg(self) -> str:
        """An arc diagram."""
        return draw_svg(self)

    def _repr_svg_(self) -> str:
        return self.to_svg()


_WORD_COLUMNS = Word.__match_args__[1:]
_SENTENCE_COLUMNS = ("doc_id", "sentence", "text", "start_char", "end_char", "split", "tree")


def unpack(batch: Sentences) -> Iterator[Sentence]:
    """An object for each sentence. A column that the batch lacks gives None."""
    words = map(Word, batch.positions.tolist(), *_lists(batch.words, _WORD_COLUMNS))
    entities, edges = _entities(batch), _edges(batch)
    rows = zip(batch.lengths.tolist(), *_lists(batch.info, _SENTENCE_COLUMNS), strict=True)
    prose, languages = _lists(batch.info, ("prose", "language"))
    for index, (length, *info) in enumerate(rows):
        own = tuple(islice(words, length)), tuple(entities[index]), tuple(edges[index])
        yield Sentence(*info, *own, prose[index] is not False, languages[index])  # type: ignore[call-arg]


def _entities(batch: Sentences) -> defaultdict[int, list[Entity]]:
    found, spans = defaultdict(list), entity_spans(batch)
    firsts = batch.offsets[spans["sentence_index"].to_numpy()] + spans["first_word"].to_numpy() - 1
    names = batch.words["name"].take(firsts) if "name" in batch.words else spans["text"]
    for index, *values in zip(*spans.to_pydict().values(), names.to_pylist(), strict=True):
        found[index].append(Entity(*values))
    return found


def _edges(batch: Sentences) -> defaultdict[int, list[WordEdge]]:
    found = defaultdict(list)
    if has_deps(batch):
        edges = read_deps(batch)
        columns = (batch.sentence_of_word[edges.rows], batch.positions[edges.rows], edges.heads)
        rows = zip(*(c.tolist() for c in columns), edges.deprels.to_pylist(), strict=True)
        for index, *values in rows:
            found[index].append(WordEdge(*values))
    return found


def _lists(columns: Any, names: tuple[str, ...]) -> list[list[Any]]:
    absent = pa.nulls(len(columns["start_char"]))
    return [columns.get(name, absent).to_pylist() for name in names]
