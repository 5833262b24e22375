"""The parse of one text."""

from collections import defaultdict, namedtuple
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from arcmill.analytics.sentence import Sentence, Word, unpack
from arcmill.analytics.words import Entity
from arcmill.corpus.format.tables import (
    ARCS,
    ARGUMENTS,
    FACTS,
    NOUN_PHRASES,
    QUOTATIONS,
    SENTENCES,
    ParsedBatch,
    Table,
)
from arcmill.errors import require_extra
from arcmill.languages.detection import detect_language
from arcmill.languages.options import Expected
from arcmill.models.passages import Batch, in_order
from arcmill.models.prose import with_prose
from arcmill.trees.sentences import Sentences

if TYPE_CHECKING:
    from conllu import TokenList
    from spacy.tokens import Doc


Fact: Any = namedtuple("Fact", [*FACTS.schema.names, "arguments"], defaults=[()])  # type: ignore[misc]
Argument: Any = namedtuple("Argument", ARGUMENTS.schema.names)  # type: ignore[misc]
Quotation: Any = namedtuple("Quotation", QUOTATIONS.schema.names)  # type: ignore[misc]
NounPhrase: Any = namedtuple("NounPhrase", NOUN_PHRASES.schema.names)  # type: ignore[misc]
_ROWS = {"facts": Fact, "arguments": Argument, "quotations": Quotation, "noun_phrases": NounPhrase}
_NO_TREES = Sentences(
    np.zeros(1, np.int64),
    *(
        {field.name: pa.array([], field.type) for field in table.schema}
        for table in (ARCS, SENTENCES)
    ),
)


class ModelOutput:
    """The texts of a batch that have one main model. What few callers want is made on demand.

    `places` are those of its texts. They count from 0, as the column `document` does.
    """

    def __init__(
        self, model: str | None, language: str | None, places: list[int], batches: list[Batch]
    ) -> None:
        self.model, self.language, self.places, self.batches = model, language, places, batches
        self._tables: dict[str, pa.Table] = {}

    def rows(self, table: Table, place: int) -> pa.Table:
        """Those of one text. One computation serves all the texts."""
        if table.name not in self._tables:
            parsed = (own for batch in self._parsed for own in batch.values())
            self._tables[table.name] = whole_table(table, parsed)
        rows = self._tables[table.name]
        start, end = np.searchsorted(rows["doc_key"].to_numpy(), [place + 1, place + 2])
        return rows[start:end]

    @cached_property
    def trees(self) -> Sentences:
        """In the order of the text, and as a corpus gives them back."""
        from arcmill.facts.names import with_names

        named = (
            {
                key: with_names(own.trees, own.names)
                if own.trees.has_values("entity")
                else own.trees
                for key, own in batch.items()
            }
            for batch in self._parsed
        )
        return in_order(*with_prose(named)) if self.batches else _NO_TREES

    @cached_property
    def _parsed(self) -> list[dict[str, ParsedBatch]]:
        return [{key: keyed(own, key) for key, own in batch.items()} for batch in self.batches]


def keyed(
    trees: Sentences, language: str, done: int = 0, ids: pa.Array | None = None
) -> ParsedBatch:
    """A text's `doc_key` is its place from 1, after `done` others. So is its id, without `ids`."""
    own = trees.info["document"].to_numpy()
    keys = pa.array(own + done + 1, pa.int64())
    named = keys if ids is None else ids.take(own)
    trees = trees.with_info(doc_key=keys, doc_id=named.cast(pa.string()))
    return ParsedBatch(trees, language or None, "deps" in trees.words)


def whole_table(table: Table, batches: Iterable[ParsedBatch]) -> pa.Table:
    wanted = (b for b in batches if b.trees.word_count or (table is SENTENCES and len(b.trees)))
    rows = pa.Table.from_batches([table.batch(b).cast(table.schema) for b in wanted], table.schema)
    # Each model's rows come together.
    if (np.diff(rows["doc_key"].to_numpy() << 32 | rows["sentence"].to_numpy()) < 0).any():
        return rows.sort_by([("doc_key", "ascending"), ("sentence", "ascending")])
    return rows


class Document:
    """A sequence of sentences. Objects for its words are made only when they are asked for."""

    def __init__(
        self,
        text: str,
        number: int,
        expected: Expected,
        batch: ModelOutput,
        place: int,
        own: range,
    ) -> None:
        self.text = text
        # Its place, from 1, among the texts of one call: its `doc_key` and its `doc_id`.
        self.number = number
        # None if its language has no model. It has no sentences then.
        self.model = batch.model
        self._batch, self._place, self._own, self._expected = batch, place, own, expected

    @cached_property
    def language(self) -> str:
        """The ISO 639 code that was detected, or `und` if the text is too short to tell."""
        return detect_language(self.text, self._expected)

    @cached_property
    def sentences(self) -> tuple[Sentence, ...]:
        return tuple(unpack(self._trees))

    @property
    def words(self) -> list[Word]:
        return [word for sentence in self.sentences for word in sentence]

    @property
    def entities(self) -> list[Entity]:
        return [entity for sentence in self.sentences for entity in sentence.entities]

    @cached_property
    def facts(self) -> list[Any]:
        """Named tuples with the columns of `facts`, and each one's rows of `arguments`."""
        arguments = defaultdict(list)
        for row in self._rows(ARGUMENTS):
            arguments[row.sentence, row.predicate_word].append(row)
        return [
            row._replace(arguments=tuple(arguments[row.sentence, row.predicate_word]))
            for row in self._rows(FACTS)
        ]

    @cached_property
    def quotations(self) -> list[Any]:
        """Named tuples with the columns of `quotations`."""
        return self._rows(QUOTATIONS)

    @cached_property
    def noun_phrases(self) -> list[Any]:
        """Named tuples with the columns of the view `noun_phrases`."""
        return self._rows(NOUN_PHRASES)

    def __len__(self) -> int:
        return len(self._own)

    def __iter__(self) -> Iterator[Sentence]:
        return iter(self.sentences)

    def __getitem__(self, index: int) -> Sentence:
        return self.sentences[index]

    def __repr__(self) -> str:
        return f"<arcmill.Document of {len(self)} sentences: {self.text[:40]!r}>"

    def to_arrow(self) -> pa.Table:
        """A row per word, in the schema of the `arcs` table."""
        return pa.table(ARCS.batch(ParsedBatch(self._trees)).cast(ARCS.schema))

    def to_conllu(self) -> list["TokenList"]:
        """A token list of the `conllu` package for each sentence."""
        from conllu import parse

        from arcmill.trees.writing import conllu_blocks

        numbered = self._trees.with_info(sent_id=self._trees.info["sentence"])
        return list(parse("".join(conllu_blocks(numbered))))

    def to_spacy(self, vocab: Any = None) -> "Doc":
        """With tags, tree and entities. Pass the `vocab` of the matcher that will read it."""
        require_extra("spacy", "spacy")
        from arcmill.api.spacy_doc import blank_vocabulary, spacy_doc

        vocab = blank_vocabulary(self._batch.language or "xx") if vocab is None else vocab
        return spacy_doc(self.text, self._trees, vocab)

    def to_svg(self) -> str:
        """An arc diagram of each sentence, one under the other."""
        from arcmill.analytics.draw.diagram import draw_stack

        return draw_stack(self.sentences)

    def _repr_svg_(self) -> str | None:
        return self.to_svg() if len(self) else None

    def _rows(self, table: Table) -> list[Any]:
        rows = self._batch.rows(table, self._place)
        keys = {"doc_key": [self.number] * len(rows), "doc_id": [str(self.number)] * len(rows)}
        columns = rows.to_pydict() | keys
        return list(map(_ROWS[table.name], *columns.values()))

    @cached_property
    def _trees(self) -> Sentences:
        trees = self._batch.trees
        return (trees if len(trees) == len(self) else trees.take(self._own)).with_info(
            doc_key=np.full(len(self), self.number), doc_id=pa.repeat(str(self.number), len(self))
        )
