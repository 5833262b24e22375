"""Rows of the tables as plain Python objects, which is all that a picture needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class Word:
    """A row of `arcs`. `id` is its `word` column: the word's number in its sentence, from 1."""

    id: int
    form: str
    lemma: str | None
    upos: str | None
    xpos: str | None
    feats: str | None
    head: int
    deprel: str
    start_char: int
    end_char: int
    token: str | None
    confidence: float | None
    repaired: bool


class WordEdge(NamedTuple):
    """A row of `edges`."""

    word: int
    head: int
    deprel: str


class Entity(NamedTuple):
    """A row of `entities`."""

    first_word: int
    last_word: int
    head_word: int
    start_char: int
    end_char: int
    text: str
    label: str

    @property
    def words(self) -> range:
        return range(self.first_word, self.last_word + 1)


@dataclass(frozen=True, slots=True)
class SentenceRow:
    """A row of `sentences`, with its words. `number` counts from 1 in the document."""

    doc_id: str | None
    number: int
    text: str
    start_char: int
    end_char: int
    split: bool
    tree: str | None
    words: tuple[Word, ...] = field(repr=False)
    entities: tuple[Entity, ...] = field(default=(), repr=False)
    edges: tuple[WordEdge, ...] = field(default=(), repr=False)

    @property
    def added_edges(self) -> list[WordEdge]:
        """The edges that join two words which the tree does not join so."""
        return [e for e in self.edges if e.head and e.head != self.words[e.word - 1].head]

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    def __getitem__(self, index: int) -> Word:
        return self.words[index]
