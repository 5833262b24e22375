"""Checks a corpus against its manifest, its counts against each other, and every tree."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import offsets_of, ranges
from arcmill.corpus.job import IMPORTED
from arcmill.corpus.ledger.manifest import Entry, holdings_of, is_whole, read_entries
from arcmill.corpus.ledger.parts import PLACEHOLDER, part_file, part_names, read_batches
from arcmill.corpus.ledger.summary import RUN_FILE, RunRecord, Totals
from arcmill.corpus.tables.folder import TABLES, CorpusFolder
from arcmill.corpus.tables.schema import KEYS_PER_SOURCE
from arcmill.storage.folders import Storage

_KEY = ["doc_key", "sentence"]


def verify(corpus: CorpusFolder) -> tuple[Totals, list[str]]:
    """What the manifest counts, and each fault."""
    storage = corpus.storage
    entries = list(read_entries(storage))
    names = {entry.name for entry in entries}
    faults = []
    record = storage.load(RUN_FILE, RunRecord)
    if not (record and record.finished):
        faults.append("the latest run has not finished")
    elif not record.failures:
        lost = sorted(set(record.shards) - names)
        faults += [f"the shard {name} is missing from the manifest" for name in lost]
    for table in TABLES:
        present = part_names(storage, table)
        strays = sorted(present - names - {PLACEHOLDER})
        faults += [f"{part_file(table, name)} is not in the manifest" for name in strays]
        if not present and table != "entities":
            faults.append(f"{table}/ has no file")
    for path, held in holdings_of(entries).items():
        if not is_whole([piece for _, piece in held]):
            faults.append(f"{path} is not in the corpus exactly once: parse it again")
    for entry in entries:
        faults += list(_check_files(storage, entry)) or [
            f"the shard {entry.name}: {fault}" for fault in _check_rows(storage, entry)
        ]
    return Totals.of(entries), faults


def _check_files(storage: Storage, entry: Entry) -> Iterator[str]:
    for table, part in entry.parts.items():
        name = part_file(table, entry.name)
        try:
            with storage.open(name) as file:
                digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
        except FileNotFoundError:
            yield f"{name} is missing"
        else:
            if digest.hexdigest() != part.sha256:
                yield f"{name} is not the file that was published"


def _check_rows(storage: Storage, entry: Entry) -> Iterator[str]:
    def read(table: str, *columns: str) -> list[pa.RecordBatch]:
        return list(read_batches(storage, part_file(table, entry.name), list(columns)))

    def column(batches: list[pa.RecordBatch], name: str) -> np.ndarray:
        return np.concatenate([np.zeros(0, np.int64), *(batch[name] for batch in batches)])

    documents = read("documents", "doc_key", "sentences", "words")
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
    counts = entry.counts()
    for name, rows in found.items():
        if rows != counts[name]:
            yield f"it has {rows:,} {name}, and the manifest says {counts[name]:,}"
    if counts["records"] != found["documents"] + found["rejects"] + counts["filtered"]:
        yield "its documents, rejects and filtered records do not add up to its records"
    sources = [piece.source.number for piece in entry.pieces]
    if (np.diff(keys) <= 0).any() or not np.isin(keys // KEYS_PER_SOURCE, sources).all():
        yield "a doc_key is doubled, or belongs to another source"

    expected = {"doc_key": np.repeat(keys, sizes), "sentence": ranges(np.ones_like(sizes), sizes)}
    offsets = offsets_of(lengths)
    if not all(np.array_equal(column(sentences, name), expected[name]) for name in _KEY):
        yield "its sentences are not those of its documents"
    elif not np.array_equal(np.diff(offsets[offsets_of(sizes)]), column(documents, "words")):
        yield "its documents' words are not those of its sentences"
    else:
        yield from _check_arcs(storage, entry, expected, offsets)


def _check_arcs(
    storage: Storage, entry: Entry, keys: dict[str, np.ndarray], offsets: np.ndarray
) -> Iterator[str]:
    """A row group holds whole sentences."""
    start, columns = 0, [*_KEY, "word", "head", "deprel"]
    for arcs in read_batches(storage, part_file("arcs", entry.name), columns):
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
        if entry.model != IMPORTED:
            bad |= np.asarray(pc.equal(arcs["deprel"].fill_null(""), "root")) != (heads == 0)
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
