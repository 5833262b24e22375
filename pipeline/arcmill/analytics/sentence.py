"""Sentences as the Python API hands them out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from arcmill.analytics.draw.diagram import draw_svg
from arcmill.analytics.words import SentenceRow, Word
from arcmill.trees.sentences import Sentences

if TYPE_CHECKING:
    from conllu import TokenList


__all__ = ["Sentence", "Word", "unpack"]


@dataclass(frozen=True, slots=True)
class Sentence(SentenceRow):
    """A row of `sentences`, with its words. `number` counts from 1 in the document."""

    def to_conllu(self) -> "TokenList":
        """The sentence as a token list of the `conllu` package."""
        from conllu import parse

        from arcmill.trees.writing import conllu_blocks

        columns: dict[str, Any] = {
            name: [[getattr(word, name) for word in self]] for name in _WORD_COLUMNS
        }
        return parse(next(conllu_blocks(Sentences.from_lists(**columns))))[0]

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
    for length, *info in zip(
        batch.lengths.tolist(), *_lists(batch.info, _SENTENCE_COLUMNS), strict=True
    ):
        yield Sentence(*info, words=tuple(islice(words, length)))  # type: ignore[misc]


def _lists(columns: Any, names: tuple[str, ...]) -> list[list[Any]]:
    absent = pa.nulls(len(columns["start_char"]))
    return [columns.get(name, absent).to_pylist() for name in names]
