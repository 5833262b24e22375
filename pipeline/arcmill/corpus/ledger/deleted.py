"""What is remembered of deleted documents, to keep them out: keys and hashes, and never a word."""

import pyarrow as pa

from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.hashes import id_hashes
from arcmill.corpus.ledger.lists import read_list
from arcmill.corpus.ledger.parts import rows_of
from arcmill.corpus.tables.manifest import Bundle
from arcmill.corpus.tables.schema import provenance_columns

DELETED = "deleted"
# What tells one document from another.
IDENTITY = pa.schema([("key", pa.int64()), ("id", pa.string()), ("hash", pa.string())])
# The same of a record, whose text has both kinds of hash.
SURVEYED = IDENTITY.append(pa.field("loose", pa.string()))


def read_deleted(ledger: Ledger) -> pa.Table:
    return read_list(ledger.storage, ledger.manifest, DELETED, IDENTITY)


def identities(ledger: Ledger, bundle: Bundle) -> pa.Table:
    hashes = provenance_columns(ledger.manifest.kept)["text_hash"]
    columns = ["doc_key", "doc_id", "source", "position", hashes]
    batches = (
        pa.record_batch([batch["doc_key"], id_hashes(batch), batch[hashes]], IDENTITY)
        for batch in rows_of(ledger.storage, bundle, "documents", columns)
    )
    return pa.Table.from_batches(batches, IDENTITY)
