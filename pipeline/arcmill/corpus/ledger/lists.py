"""The Parquet files that a manifest names beside the tables. Each is stored twice."""

import hashlib
import io
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

from arcmill.corpus.tables.manifest import COPIES, DamagedCorpus, Manifest, StoredPart
from arcmill.errors import ArcmillError
from arcmill.storage.folders import Storage


def read_list(storage: Storage, manifest: Manifest, kind: str, schema: pa.Schema) -> pa.Table:
    if (stored := manifest.lists.get(kind)) is None:
        return pa.Table.from_batches([], schema)
    with pq.ParquetFile(pa.BufferReader(sound_copy(storage, stored))) as file:
        stored_names = [name for name in schema.names if name in file.schema_arrow.names]
        return file.read(stored_names, use_threads=False)


def sound_copy(storage: Storage, stored: StoredPart) -> bytes:
    for copy in COPIES:
        content = storage.read_bytes(f"{copy}/{stored.name}")
        if content is not None and hashlib.sha256(content).hexdigest() == stored.sha256:
            return content
    fault = f"{stored.name} is lost, in both {' and '.join(COPIES)}"
    if stored.name.startswith("sources"):
        raise DamagedCorpus(storage.url, fault)
    raise ArcmillError(f"{storage.url}: {fault}: restore one of them from a backup")


def write_list(storage: Storage, kind: str, rows: pa.Table) -> StoredPart:
    file, name = io.BytesIO(), f"{kind}-{uuid.uuid4().hex[:10]}.parquet"
    pq.write_table(rows, file, compression="zstd", use_dictionary=False, write_statistics=False)
    for copy in COPIES:
        storage.write(f"{copy}/{name}", file)
    content = file.getbuffer()
    return StoredPart(name, len(rows), len(content), hashlib.sha256(content).hexdigest())
