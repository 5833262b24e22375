"""The parse of one text."""

from collections import defaultdict, namedtuple
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from arcmill.analytics.sentence import Sentence, Word, unpack
from arcmill.analytics.words import Entity
from arcmill.arrays import ranges
from arcmill.corpus.format.tables import (
    ARCS,
    ARGUMENTS,
    FACTS,
    NOUN_PHRASES,
    QUOTATIONS,
    ParsedBatch,
    Table,
)
from arcmill.errors import require_extra
from arcmill.languages.detection import detect_language
from arcmill.languages.options import Expected
from arcmill.trees.sentences import Sentences

if TYPE_CHECKING:
    from conllu import TokenList
    from spacy.tokens import Doc


Fact: Any = namedtuple("Fact", [*FACTS.schema.names, "arguments"], defaults=[()])  # type: ignore[misc]
Argument: Any = namedtuple("Argument", ARGUMENTS.schema.names)  # type: ignore[misc]
Quotation: Any = namedtuple("Quotation", QUOTATIONS.schema.names)  # type: ignore[misc]
NounPhrase: Any = namedtuple("NounPhrase", NOUN_PHRASES.schema.names)  # type: ignore[misc]
_ROWS = {"facts": Fact, "arguments": Argument, "quotations": Quotation, "noun_phrases": NounPhrase}


class _BatchRows:
    """The tables of a batch whose documents have their places for keys."""

    def __init__(self, parsed: ParsedBatch) -> None:
        batch, language = parsed.trees, parsed.language
        documents = batch.info["document"].to_numpy()
        keys, counts = pa.array(documents, pa.int64()), np.bincount(documents)
        numbers = ranges(np.ones_like(counts), counts)
        trees = batch.with_info(doc_key=keys, doc_id=keys.cast(pa.string()), sentence=numbers)
        # A passage in another language is read with the words of that language.
        given = batch.info.get("language", pa.nulls(len(batch))).cast(pa.string())
        languages = np.array(given.fill_null(language or "").to_pylist())
        self._parsed = [
            ParsedBatch(
                trees.take(np.flatnonzero((languages == code) & (trees.lengths > 0))), code or None
            )
            for code in set(languages[trees.lengths > 0].tolist())
        ]
        self._tables: dict[str, pa.Table] = {}

    def of(self, table: Table, key: int) -> pa.Table:
        if table.name not in self._tables:
            batches = [table.batch(parsed).cast(table.schema) for parsed in self._parsed]
            rows = pa.Table.from_batches(batches, table.schema)
            self._tables[table.name] = rows.sort_by(
                [(n, "ascending") for n in ("doc_key", "sentence")]
            )
        rows = self._tables[table.name]
        start, end = np.searchsorted(rows["doc_key"].to_numpy(), [key, key + 1])
        return rows[start:end]


class Document:
    """A sequence of sentences. Objects for its words are made only when they are asked for."""

    def __init__(
        self,
        text: str,
        number: int,
        expected: Expected,
        model: str | None,
        batch: ParsedBatch,
        own: range,
    ) -> None:
        self.text = text
        # Its place, from 1, among the texts of one call: its `doc_key` and its `doc_id`.
        self.number = number
        # None if its language has no model. It has no sentences then.
        self.model = model
        self._model_language, self._batch, self._own = batch.language, batch, own
        self._expected = expected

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

        vocab = blank_vocabulary(self._model_language or "xx") if vocab is None else vocab
        return spacy_doc(self.text, self._trees, vocab)

    def to_svg(self) -> str:
        """An arc diagram of each sentence, one under the other."""
        from arcmill.analytics.draw.diagram import draw_stack

        return draw_stack(self.sentences)

    def _repr_svg_(self) -> str | None:
        return self.to_svg() if len(self) else None

    def _rows(self, table: Table) -> list[Any]:
        """One computation serves all the documents of a batch."""
        if not len(self):
            return []
        place = self._batch.trees.info["document"][self._own.start].as_py()
        rows = self._batch.cached(_BatchRows).of(table, place)
        keys = {"doc_key": [self.number] * len(rows), "doc_id": [str(self.number)] * len(rows)}
        columns = rows.to_pydict() | keys
        return list(map(_ROWS[table.name], *columns.values()))

    @cached_property
    def _trees(self) -> Sentences:
        return (
            self._batch.cached(_with_names)
            .take(self._own)
            .with_info(
                doc_key=np.full(len(self), self.number),
                doc_id=pa.repeat(str(self.number), len(self)),
                sentence=np.arange(1, len(self) + 1),
            )
        )


def _with_names(batch: ParsedBatch) -> Sentences:
    """For all the documents of a batch at once, which is far cheaper than for each."""
    from arcmill.facts.names import with_names

    return with_names(batch.trees, batch.language)
