"""Stored documents as records again, from their sentences and what stood between them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import offsets_of
from arcmill.corpus.format.hashes import loose_hashes
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Bundle
from arcmill.corpus.format.parts import RowReader, in_groups, rows_of, stored_sentences
from arcmill.corpus.format.tables import ARCS, SENTENCES, provenance_columns
from arcmill.corpus.job import AT_FIRST
from arcmill.corpus.worker.rows import CARRIED, GUESSED, STORED_WORDS
from arcmill.inputs.options import ReadOptions
from arcmill.inputs.records import Counts, Interpreter, Record
from arcmill.inputs.sources import KEYS_PER_SOURCE, SourceError
from arcmill.languages.detection import detect_language

_BATCH_WORDS = 50_000
_SENTENCES = pa.schema(
    map(SENTENCES.schema.field, ["start_char", "end_char", "text", "words", "split"])
)
_WORDS = pa.schema(map(ARCS.schema.field, ["form", "start_char", "end_char", "token"]))


class Stored(NamedTuple):
    """Some documents of a bundle, with their sentences and, if asked for, their words."""

    documents: pa.RecordBatch
    sentences: pa.Table
    words: pa.Table | None

    def only(self, mask: np.ndarray) -> "Stored":
        def rows(table: pa.Table, counted: str) -> pa.Table:
            return table.filter(np.repeat(mask, self.documents[counted].to_numpy()))

        words = None if self.words is None else rows(self.words, "words")
        return Stored(self.documents.filter(mask), rows(self.sentences, "sentences"), words)


def read_stored(ledger: Ledger, bundle: Bundle, with_words: bool) -> Iterator[Stored]:
    sentences = RowReader(
        rows_of(ledger.storage, bundle, "sentences", _SENTENCES.names), _SENTENCES
    )
    words = RowReader(rows_of(ledger.storage, bundle, "arcs", _WORDS.names), _WORDS)
    for documents in in_groups(rows_of(ledger.storage, bundle, "documents"), _BATCH_WORDS):
        counts = [pc.sum(documents[name]).as_py() for name in ("sentences", "words")]
        own = words.take(counts[1]) if with_words else None
        yield Stored(documents, sentences.take(counts[0]), own)


class RecordMaker:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._sources = ledger, _Sources(ledger)
        self._own = provenance_columns(ledger.manifest.kept)

    def records(self, stored: Stored, in_words: bool, by_line: bool) -> pa.RecordBatch:
        documents, size = stored.documents, len(stored.documents)
        carried = (*self._ledger.manifest.kept, self._own["ingested_at"], self._own["text_hash"])
        columns = {
            **{name: documents[name] for name in ("doc_key", "source", "position", "doc_id")},
            **dict.fromkeys(("reason", "detail"), pa.nulls(size, pa.string())),
            "by_line": pa.repeat(by_line, size),
            **{CARRIED + name: documents[name] for name in carried},
        }
        texts, guessed = self._texts(stored, "\n" if by_line else " ", in_words)
        known = zip(documents[self._own["text_language"]].to_pylist(), texts, strict=True)
        columns["language"] = pa.array([code or detect_language(text) for code, text in known])
        if in_words:
            return pa.record_batch(
                {**columns, "text": pa.repeat("", size), STORED_WORDS: _nested_words(stored)}
            )
        return pa.record_batch({**columns, "text": pa.array(texts, pa.string()), GUESSED: guessed})

    def _texts(self, stored: Stored, blank: str, in_words: bool) -> tuple[list[str], np.ndarray]:
        """Format 1 did not keep what stood between sentences, but a source may still have it."""
        documents, spacings = stored.documents, stored.documents[self._own["spacing"]]
        sentences = list(zip(*stored.sentences.select(range(3)).to_pydict().values(), strict=True))
        edges = pairwise(offsets_of(documents["sentences"].to_numpy()).tolist())
        texts = [
            _joined(sentences[first:end], spacing, blank)
            for (first, end), spacing in zip(edges, spacings.to_pylist(), strict=True)
        ]
        guessed = np.array(spacings.is_null())
        if not in_words and len(rows := np.flatnonzero(guessed)):
            old = documents.take(rows)
            places = zip(old["doc_key"].to_pylist(), old["position"].to_pylist(), strict=True)
            found = [self._sources.text(key // KEYS_PER_SOURCE, at) for key, at in places]
            hashes = loose_hashes(pa.array(found, pa.large_string()))
            for index in np.flatnonzero(pc.equal(hashes, old[self._own["text_hash"]])).tolist():
                texts[rows[index]], guessed[rows[index]] = found[index], False
        return texts, guessed


def _joined(sentences: list[tuple[int, int, str]], spacing: str | None, blank: str) -> str:
    pieces, end, used = list[str](), 0, 0
    for start, next_end, text in sentences:
        size = start - end
        if spacing is not None:
            gap = spacing[used : (used := used + size)]
        else:
            gap = blank * size if size < 2 else "\n\n".ljust(size)
        pieces += gap, text
        end = next_end
    return "".join(pieces) + (spacing or "")[used:]


def _nested_words(stored: Stored) -> pa.Array:
    """For each document, its sentences as `Sentences.to_arrow` has them."""
    assert stored.words is not None
    sentences = stored_sentences(stored.sentences, stored.words)
    offsets = offsets_of(stored.documents["sentences"].to_numpy())
    return pa.LargeListArray.from_arrays(offsets, sentences.to_arrow().to_struct_array())


class _Sources:
    """Reads on in one source for as long as it is asked for later records."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._asked = ledger, (0, 0)
        self._records: Iterator[Record] = iter(())
        self._ahead: Record | None = None

    def text(self, number: int, position: int) -> str:
        """Empty if there is none. The options may be unknown, so it may be another text."""
        if number != self._asked[0] or position < self._asked[1]:
            self._records = self._read(number)
            self._ahead = next(self._records, None)
        self._asked = number, position
        while self._ahead and self._ahead.position < position:
            self._ahead = next(self._records, None)
        return self._ahead.text if self._ahead and self._ahead.position == position else ""

    def _read(self, number: int) -> Iterator[Record]:
        entry = self._ledger.register[number]
        options = AT_FIRST | self._ledger.manifest.options_by_id.get(entry.options_id, {})
        with suppress(SourceError):
            yield from Interpreter(ReadOptions.stored(options)).read(entry.source, None, Counts())
