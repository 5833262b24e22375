"""Checks that the tables of one bundle agree, and that each sentence is a tree."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import offsets_of, ranges
from arcmill.corpus.job import IMPORTED
from arcmill.corpus.ledger.parts import rows_of
from arcmill.corpus.ledger.summary import row_counts
from arcmill.corpus.tables.manifest import KEYED_TABLES, Bundle
from arcmill.storage.folders import Storage

_KEY = ["doc_key", "sentence"]


def check_rows(storage: Storage, bundle: Bundle) -> Iterator[str]:
    def read(table: str, *columns: str) -> list[pa.RecordBatch]:
        return list(rows_of(storage, bundle, table, list(columns)))

    def column(batches: list[pa.RecordBatch], name: str) -> np.ndarray:
        return np.concatenate([np.zeros(0, np.int64), *(batch[name] for batch in batches)])

    documents = read("documents", "doc_key", "sentences", "words", "model")
    sentences = read("sentences", *_KEY, "words")
    keys, sizes, lengths = (
        column(documents, "doc_key"),
        column(documents, "sentences"),
        column(sentences, "words"),
    )
    found = {
        "documents": len(keys),
        "sentences": len(lengths),
        "words": int(lengths.sum()),
        "rejects": len(column(read("rejects", "position"), "position")),
    }
    for name, rows in found.items():
        if rows != (listed := row_counts(bundle).get(name, 0)):
            yield f"it has {rows:,} {name}, and the manifest says {listed:,}"
    if len(np.unique(keys)) < len(keys):
        yield "a doc_key is doubled"
    for table in sorted(set(KEYED_TABLES) - {"arcs", "sentences", "documents"}):
        if not np.isin(column(read(table, "doc_key"), "doc_key"), keys).all():
            yield f"its {table} are not those of its documents"

    expected = {"doc_key": np.repeat(keys, sizes), "sentence": ranges(np.ones_like(sizes), sizes)}
    offsets = offsets_of(lengths)
    if not all(np.array_equal(column(sentences, name), expected[name]) for name in _KEY):
        yield "its sentences are not those of its documents"
    elif not np.array_equal(np.diff(offsets[offsets_of(sizes)]), column(documents, "words")):
        yield "its documents' words are not those of its sentences"
    else:
        imported = (rows.filter(pc.equal(rows["model"], IMPORTED)) for rows in documents)
        yield from _check_arcs(storage, bundle, expected, offsets, column([*imported], "doc_key"))


def _check_arcs(
    storage: Storage,
    bundle: Bundle,
    keys: dict[str, np.ndarray],
    offsets: np.ndarray,
    imported: np.ndarray,
) -> Iterator[str]:
    """A row group holds whole sentences."""
    start, columns = 0, [*_KEY, "word", "head", "deprel"]
    for arcs in rows_of(storage, bundle, "arcs", columns):
        rows = np.arange(start, start := start + len(arcs))
        if start > offsets[-1]:
            break
        sentence = np.searchsorted(offsets, rows, "right") - 1
        expected = {name: keys[name][sentence] for name in _KEY}
        expected["word"] = rows - offsets[sentence] + 1
        if not all(np.array_equal(arcs[name], values) for name, values in expected.items()):
            yield "its arcs are not those of its sentences"
            return
        heads = arcs["head"].fill_null(-1).to_numpy()
        lengths = offsets[sentence + 1] - offsets[sentence]
        bad = _outside_a_tree(heads, expected["word"], lengths)
        mislabelled = np.asarray(pc.equal(arcs["deprel"].fill_null(""), "root")) != (heads == 0)
        bad |= mislabelled & ~np.isin(expected["doc_key"], imported)
        if bad.any():
            key, number = (expected[name][bad.argmax()] for name in _KEY)
            yield f"sentence {number} of the document {key} is not a tree"
    if start != offsets[-1]:
        yield "its arcs are not those of its sentences"


def _outside_a_tree(heads: np.ndarray, words: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The words that do not reach a root, or reach another one than their sentence's first word."""
    rows = np.arange(len(heads))
    firsts, valid = rows - words + 1, (heads >= 0) & (heads <= lengths)
    top = np.where(valid & (heads > 0), firsts + heads - 1, rows).clip(0, len(rows) - 1)
    for _ in range(int(lengths.max()).bit_length()):
        top = top[top]
    outside: np.ndarray = (heads[top] != 0) | (top != top[firsts.clip(0)])
    return outside
