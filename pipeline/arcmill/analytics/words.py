"""Rows of the tables as plain Python objects, which is all that a picture needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field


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

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    def __getitem__(self, index: int) -> Word:
        return self.words[index]
