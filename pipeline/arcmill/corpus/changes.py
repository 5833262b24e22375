"""What a corpus has gained and lost since a job last looked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from arcmill.corpus.format.change_log import ADDED, change_folder
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.corpus.format.manifest import read_description, read_manifest
from arcmill.corpus.format.parts import read_batches
from arcmill.corpus.format.tables import keyed_tables
from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.folders import is_object_store, locate, url_of, writing_whole


@dataclass(frozen=True)
class Changes:
    """To follow a corpus, drop the rows of the `removed` and `added` keys, and then take `rows`."""

    # The number of the last change, which is the next call's `since`.
    latest: int
    # The `doc_key`s, in order. A document whose rows were replaced is in both.
    added: pa.Array
    removed: pa.Array
    # Where each change lies as Parquet.
    folders: list[str]
    _corpus: CorpusFolder = field(repr=False)

    def rows(self, table: str = "documents") -> pa.RecordBatchReader:
        """Those that the added documents have now. Parts that cannot hold one are not read."""
        if table not in keyed_tables():
            raise UsageError(f"'{table}' is not one of the tables {', '.join(keyed_tables())}")
        storage, snapshot = self._corpus.storage, self._corpus.snapshot()
        keys, root = self.added.to_numpy(), url_of(storage.fs, storage.path(""))
        near = (
            np.searchsorted(keys, high, "right") > np.searchsorted(keys, low)
            for low, high in snapshot.keys
        )
        bundles = list(compress(snapshot.bundles, near))

        def stored() -> Iterator[pa.RecordBatch]:
            for file in (bundle[table] for bundle in bundles if table in bundle):
                yield from read_batches(storage, file.removeprefix(root))

        computed = snapshot.must_compute(table)
        batches = self._corpus.computed(snapshot, table, bundles) if computed else stored()
        schema = snapshot.schema(table)
        own = (_of_keys(rows, keys).cast(schema) for rows in batches)
        return pa.RecordBatchReader.from_batches(schema, filter(len, own))


def _of_keys(rows: pa.RecordBatch, keys: np.ndarray) -> pa.RecordBatch:
    own = rows["doc_key"].to_numpy()
    return rows.filter(keys[np.searchsorted(keys, own) % len(keys)] == own)


def read_changes(corpus: CorpusFolder, since: int | None) -> Changes:
    """Those after the change `since`; with None, only the latest."""
    storage, description = corpus.storage, read_description(corpus.storage)
    latest = read_manifest(storage)[1].change if description and description.version > 1 else 0
    since = max(latest - 1, 0) if since is None else since
    if not 0 <= since <= latest:
        raise UsageError(f"{storage.url} has no change {since}: its latest is {latest}")
    folders = [change_folder(number) for number in range(since + 1, latest + 1)]
    keys, added = [np.zeros(0, np.int64)], [np.zeros(0, np.bool_)]
    for number, folder in enumerate(folders, since + 1):
        if not (files := [name for name in storage.sizes(folder) if name.endswith(".parquet")]):
            raise ArcmillError(
                f"{storage.url} no longer has its change {number}: read the tables whole, and go "
                f"on from change {latest}"
            )
        for rows in (rows for name in files for rows in read_batches(storage, f"{folder}/{name}")):
            keys.append(rows["doc_key"].to_numpy())
            added.append(np.asarray(pc.equal(rows["change"], ADDED)))
    backwards, came = np.concatenate(keys)[::-1], np.concatenate(added)[::-1]
    distinct, last = np.unique(backwards, return_index=True)
    gained, lost = pa.array(distinct[came[last]]), pa.array(np.unique(backwards[~came]))
    return Changes(latest, gained, lost, [f"{storage.url}/{folder}" for folder in folders], corpus)


def write_changes(changes: Changes, out: str, tables: Sequence[str]) -> None:
    """`removed.parquet`, and a file for each table; with none, for each that the corpus stores."""
    stored = changes._corpus.snapshot().tables
    rows = {
        name: changes.rows(name) for name in tables or (n for n in keyed_tables() if n in stored)
    }
    rows["removed"] = pa.table({"doc_key": changes.removed}).to_reader()
    fs, folder = locate(out)
    if not is_object_store(fs):
        fs.makedirs(folder, exist_ok=True)
    for name, batches in rows.items():
        with (
            writing_whole(fs, f"{folder}/{name}.parquet") as file,
            pq.ParquetWriter(file, batches.schema, compression="zstd") as writer,
        ):
            for batch in batches:
                writer.write_batch(batch)
