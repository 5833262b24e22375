"""Checks a corpus against its manifest, its counts against each other, and every tree."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.inputs.sources import shown
from arcmill.corpus.ledger.books import Books, read_books
from arcmill.corpus.ledger.faults import open_faults
from arcmill.corpus.ledger.history import HISTORY_FILE, history_is_whole
from arcmill.corpus.ledger.parts import part_fault, rows_by_source, stored_keys
from arcmill.corpus.ledger.register import FATES
from arcmill.corpus.ledger.row_checks import check_rows
from arcmill.corpus.ledger.summary import RunRecord, Totals
from arcmill.corpus.tables.folder import CorpusFolder
from arcmill.corpus.tables.manifest import COPIES, PLACEHOLDER, TABLES, Manifest, part_file
from arcmill.storage.folders import Storage


def verify(corpus: CorpusFolder) -> tuple[Totals, list[str]]:
    """What the manifest counts, and each fault."""
    storage = corpus.storage
    books = read_books(storage)
    run, faults = RunRecord.of(books.manifest), []
    if not (run and run.finished):
        faults.append("the latest run has not finished")
    faults += [*books.faults, *_check_books(storage, books), *_check_folders(storage, books)]
    damage = []
    for bundle in books.manifest.bundles:
        files = list(filter(None, (part_fault(storage, bundle, table) for table in bundle.parts)))
        name = next(iter(bundle.parts.values())).name
        damage += files or [f"the part {name}: {fault}" for fault in check_rows(storage, bundle)]
    faults += damage or _check_counts(storage, books)
    faults += (str(fault) for fault in open_faults(storage) if fault.kind == "lost")
    return books.totals, faults


def _check_books(storage: Storage, books: Books) -> Iterator[str]:
    for copy in COPIES if books.edition else ():
        assert books.edition is not None
        try:
            sound = storage.load(f"{copy}/{books.edition.file}", Manifest) == books.manifest
        except OSError:
            sound = False
        if not sound:
            yield f"{copy}/{books.edition.file} is missing or damaged"
        for stored in books.manifest.lists.values():
            content = storage.read_bytes(f"{copy}/{stored.name}") or b""
            if hashlib.sha256(content).hexdigest() != stored.sha256:
                yield f"{copy}/{stored.name} is missing or damaged"
    if not history_is_whole(storage):
        yield f"{HISTORY_FILE} is damaged"


def _check_folders(storage: Storage, books: Books) -> Iterator[str]:
    named = {part_file(table, part.name) for table, part in books.manifest.parts()}
    for table in TABLES:
        present = {f"{table}/{name}" for name in storage.sizes(table) if name.endswith(".parquet")}
        for name in sorted(present - named - {part_file(table, PLACEHOLDER)}):
            yield f"{name} is not in the manifest"
        if not present and table in ("arcs", "sentences", "rejects", "documents"):
            yield f"{table}/ has no file"


def _check_counts(storage: Storage, books: Books) -> list[str]:
    register, totals, faults = books.register, books.totals, []
    unfinished = pc.is_in(register.rows["state"], pa.array(["partial", "obsolete"]))
    for origin in register.where(unfinished):
        faults.append(f"{shown(origin.path)} is not in the corpus exactly once: parse it again")
    keys = stored_keys(storage, books.manifest.bundles)
    if (np.diff(keys) == 0).any():
        faults.append("a doc_key is doubled")
    if totals.count("records") != sum(map(totals.count, FATES)):
        faults.append("the documents, rejects and other fates do not add up to the records")
    if books.edition:
        for table, found in rows_by_source(keys, books.manifest.bundles, len(register)).items():
            for origin in register.where(pc.not_equal(register.rows[table], found)):
                count, path = getattr(origin, table), shown(origin.path)
                faults.append(f"{path} should have {count:,} {table}, and has another number")
    return faults
