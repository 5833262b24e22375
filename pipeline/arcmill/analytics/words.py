"""Rows of the tables as plain Python objects, which is all that a picture needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class _InSentence:
    """The link is no field, so it is not compared, printed or copied by `asdict`."""

    __slots__ = ("_words",)
    _words: tuple["Word", ...]


@dataclass(frozen=True, slots=True)
class Word(_InSentence):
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

    @property
    def children(self) -> list["Word"]:
        """Its dependents, in the order of the text."""
        if not hasattr(self, "_words"):
            raise ValueError("this word was made or copied without its sentence")
        return [word for word in self._words if word.head == self.id]

    @property
    def subtree(self) -> list["Word"]:
        """Itself and all that it dominates, in the order of the text."""
        found = [self]
        for word in found:
            found += word.children
        return sorted(found, key=lambda word: word.id)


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
    name: str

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
    prose: bool = True
    language: str | None = None

    def __post_init__(self) -> None:
        for word in self.words:
            object.__setattr__(word, "_words", self.words)

    def __reduce__(self) -> tuple[Any, ...]:
        """Made anew, so that its words know each other again."""
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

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
