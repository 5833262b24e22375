"""Checks a corpus against its manifest, its counts against each other, and every tree."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import offsets_of, ranges
from arcmill.corpus.format.faults import open_faults
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.corpus.format.manifest import (
    COPIES,
    PLACEHOLDER,
    Bundle,
    Manifest,
    part_file,
)
from arcmill.corpus.format.parts import part_fault, rows_by_source, rows_of, stored_keys
from arcmill.corpus.format.runs import HISTORY_FILE, RunRecord, Totals, history_is_whole, row_counts
from arcmill.corpus.format.sources import FATES
from arcmill.corpus.format.state import CorpusState, read_state
from arcmill.corpus.format.tables import keyed_tables, tables
from arcmill.corpus.job import IMPORTED
from arcmill.inputs.sources import shown
from arcmill.storage.folders import Storage


def verify(corpus: CorpusFolder) -> tuple[Totals, list[str]]:
    """What the manifest counts, and each fault."""
    storage = corpus.storage
    state = read_state(storage)
    run, faults = RunRecord.of(state.manifest), []
    if not (run and run.finished):
        faults.append("the latest run has not finished")
    faults += [*state.faults, *_check_bookkeeping(storage, state), *_check_folders(storage, state)]
    damage = []
    for bundle in state.manifest.bundles:
        files = list(filter(None, (part_fault(storage, bundle, table) for table in bundle.parts)))
        name = next(iter(bundle.parts.values())).name
        damage += files or [f"the part {name}: {fault}" for fault in check_rows(storage, bundle)]
    faults += damage or _check_counts(storage, state)
    faults += (str(fault) for fault in open_faults(storage) if fault.kind == "lost")
    return state.totals, faults


def _check_bookkeeping(storage: Storage, state: CorpusState) -> Iterator[str]:
    for copy in COPIES if state.edition else ():
        assert state.edition is not None
        try:
            sound = storage.load(f"{copy}/{state.edition.file}", Manifest) == state.manifest
        except OSError:
            sound = False
        if not sound:
            yield f"{copy}/{state.edition.file} is missing or damaged"
        for stored in state.manifest.lists.values():
            content = storage.read_bytes(f"{copy}/{stored.name}") or b""
            if hashlib.sha256(content).hexdigest() != stored.sha256:
                yield f"{copy}/{stored.name} is missing or damaged"
    if not history_is_whole(storage):
        yield f"{HISTORY_FILE} is damaged"


def _check_folders(storage: Storage, state: CorpusState) -> Iterator[str]:
    named = {part_file(table, part.name) for table, part in state.manifest.parts()}
    for table in tables():
        present = {f"{table}/{name}" for name in storage.sizes(table) if name.endswith(".parquet")}
        for name in sorted(present - named - {part_file(table, PLACEHOLDER)}):
            yield f"{name} is not in the manifest"
        if not present and table in ("arcs", "sentences", "rejects", "documents"):
            yield f"{table}/ has no file"


def _check_counts(storage: Storage, state: CorpusState) -> list[str]:
    register, totals, faults = state.register, state.totals, []
    unfinished = pc.is_in(register.rows["state"], pa.array(["partial", "obsolete"]))
    for entry in register.where(unfinished):
        faults.append(f"{shown(entry.path)} is not in the corpus exactly once: parse it again")
    keys = stored_keys(storage, state.manifest.bundles)
    if (np.diff(keys) == 0).any():
        faults.append("a doc_key is doubled")
    if totals.count("records") != sum(map(totals.count, FATES)):
        faults.append("the documents, rejects and other fates do not add up to the records")
    if state.edition:
        for table, found in rows_by_source(keys, state.manifest.bundles, len(register)).items():
            for entry in register.where(pc.not_equal(register.rows[table], found)):
                count, path = getattr(entry, table), shown(entry.path)
                faults.append(f"{path} should have {count:,} {table}, and has another number")
    return faults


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
    for table in sorted(set(keyed_tables()) - {"arcs", "sentences", "documents"}):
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
