"""A shard's Parquet files: writing them, publishing them, and taking them back."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from arcmill.corpus.inputs.fields import well_formed
from arcmill.corpus.ledger.draft import Draft
from arcmill.corpus.ledger.manifest import Entry, Part, entry_file
from arcmill.corpus.ledger.shards import SHARD_NAME
from arcmill.corpus.tables.folder import TABLES, CorpusFolder
from arcmill.corpus.tables.schema import KEYS_PER_SOURCE
from arcmill.storage.folders import Storage

# Gives each table a file, and so a schema, while the corpus has no shard.
PLACEHOLDER = "empty"


class Drafts:
    """The parts of one shard."""

    def __init__(self, drafts: Mapping[str, Draft]) -> None:
        self._drafts = drafts
        self.reasons: Counter[str] = Counter()

    def add(self, table: str, batch: pa.RecordBatch) -> None:
        self._drafts[table].add(batch)
        if table == "rejects":
            self.reasons.update(batch["reason"].to_pylist())

    def publish(
        self, storage: Storage, name: str, order: Iterable[str] = TABLES
    ) -> dict[str, Part]:
        return {
            t: self._drafts[t].put(storage, part_file(t, name))
            for t in order
            if t != "entities" or self._drafts[t].rows
        }

    def put(self, storage: Storage, table: str, file: str) -> None:
        self._drafts[table].put(storage, file)


@contextmanager
def drafting(corpus: CorpusFolder) -> Iterator[Drafts]:
    with ExitStack() as stack:
        yield Drafts({t: stack.enter_context(Draft(corpus.schema(t))) for t in TABLES})


def part_file(table: str, name: str) -> str:
    return f"{table}/{name}.parquet"


def read_batches(
    storage: Storage, name: str, columns: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """The batches that were added to a draft, one for one."""
    with storage.open(name) as content, pq.ParquetFile(content, pre_buffer=False) as file:
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, columns, use_threads=False)
            yield from rows.combine_chunks().to_batches()


def retire(corpus: CorpusFolder, name: str, paths: set[str]) -> None:
    """Take the rows of these sources out of a published shard."""
    storage = corpus.storage
    if (entry := storage.load(entry_file(name), Entry)) is None:
        return
    staying = tuple(piece for piece in entry.pieces if piece.source.path not in paths)
    if not staying:
        storage.remove([entry_file(name), *_files_of([name])])
    elif len(staying) < len(entry.pieces):
        # The entry changes first, so that the next run finishes what this one starts.
        entry = entry.model_copy(update={"pieces": staying, "shedding": True})
        storage.save(entry_file(name), entry)
        shed(corpus, entry)


def shed(corpus: CorpusFolder, entry: Entry) -> None:
    """Rewrite a shard's parts with only the rows of the sources that its entry has."""
    storage, sources = corpus.storage, [piece.source for piece in entry.pieces]
    numbers = pa.array([source.number for source in sources])
    paths = pa.array([well_formed(source.path) for source in sources])
    with drafting(corpus) as drafts:
        for table in entry.parts:
            for batch in read_batches(storage, part_file(table, entry.name)):
                if table == "rejects":
                    staying = pc.is_in(batch["source"], paths)
                else:
                    staying = pc.is_in(pc.divide(batch["doc_key"], KEYS_PER_SOURCE), numbers)
                drafts.add(table, batch.filter(staying))
        # Rows are leaving, so `documents` goes first: none is ever seen without its arcs.
        parts = drafts.publish(storage, entry.name, reversed(TABLES))
    storage.remove(part_file(table, entry.name) for table in entry.parts.keys() - parts)
    changes = {"parts": parts, "reasons": dict(drafts.reasons), "shedding": False}
    storage.save(entry_file(entry.name), entry.model_copy(update=changes))


def part_names(storage: Storage, table: str) -> set[str]:
    files = (file for file in storage.sizes(table) if file.endswith(".parquet"))
    return {file.removesuffix(".parquet") for file in files}


def sweep(corpus: CorpusFolder, published: Iterable[str]) -> None:
    """Remove what dead runs left in the tables. A corpus with no shard gets its placeholder."""
    storage, wanted = corpus.storage, set(published) or {PLACEHOLDER}
    present = {table: part_names(storage, table) for table in TABLES}
    if PLACEHOLDER in wanted and not all(
        PLACEHOLDER in names for t, names in present.items() if t != "entities"
    ):
        with drafting(corpus) as drafts:
            drafts.publish(storage, PLACEHOLDER)
    if not present["entities"] & {*wanted, PLACEHOLDER}:
        with drafting(corpus) as drafts:
            drafts.put(storage, "entities", part_file("entities", PLACEHOLDER))
    strays = set().union(*present.values()) - wanted
    # A file that someone else put there is theirs; `verify` reports it.
    files = _files_of(n for n in strays if n == PLACEHOLDER or SHARD_NAME.fullmatch(n))
    spared = None if present["entities"] & wanted else part_file("entities", PLACEHOLDER)
    storage.remove(file for file in files if file != spared)


def _files_of(names: Iterable[str]) -> Iterator[str]:
    return (part_file(table, name) for name in names for table in reversed(TABLES))
