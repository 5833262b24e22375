"""What is remembered of deleted documents, to keep them out: keys and hashes, and never a word."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.hashes import id_hashes
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Bundle, read_list
from arcmill.corpus.format.parts import rows_of, runs_of
from arcmill.corpus.format.rewriting import holdings, side_by_side, without
from arcmill.corpus.format.tables import provenance_columns
from arcmill.inputs.sources import KEYS_PER_SOURCE

DELETED = "deleted"
# What tells one document from another.
IDENTITY = pa.schema([("key", pa.int64()), ("id", pa.string()), ("hash", pa.string())])
# The ids that `delete --ids` was given, whether or not a document had them.
DELETED_IDS, NAMES = "deleted_ids", pa.schema([("name", pa.string())])
LISTS = {DELETED: IDENTITY, DELETED_IDS: NAMES}
# What a reject's detail, or a message that repeats it, quotes of its record.
_QUOTED = r"(?s)(?:: |, found | the head )b?['\"].*"
_VALUE = r"(?s)' is .*, not a string"


def read_deleted(ledger: Ledger, kind: str = DELETED) -> pa.Table:
    return read_list(ledger.storage, ledger.manifest, kind, LISTS[kind])


def unquoted(details: pa.Array) -> pa.Array:
    """A broken record may be part of a deleted one, and nothing tells which part."""
    details = pc.replace_substring_regex(details, _VALUE, "' is not a string")
    return pc.replace_substring_regex(details, _QUOTED, "")


def with_unquoted_details(rows: pa.RecordBatch) -> pa.RecordBatch:
    return rows.set_column(
        rows.schema.get_field_index("detail"), "detail", unquoted(rows["detail"])
    )


def take_out(ledger: Ledger, keys: np.ndarray, fate: str) -> tuple[list[Bundle], list[Bundle]]:
    """Count these documents under `fate`. Gives the bundles without them, and those with them.

    `keys` are in order, and all the corpus's.
    """
    held = list(holdings(ledger.storage, ledger.manifest, keys))
    rewrite = partial(without, ledger.storage, ledger.manifest.kept)
    remaining = list(side_by_side(lambda holding: rewrite(*holding), held))
    for number, count in runs_of(keys // KEYS_PER_SOURCE):
        entry = ledger.register[number]
        counts = {"documents": entry.documents - count, fate: getattr(entry, fate) + count}
        ledger.register.put(entry.counting(counts))
    return remaining, [bundle for bundle, _ in held]


def identities(ledger: Ledger, bundle: Bundle) -> pa.Table:
    hashes = provenance_columns(ledger.manifest.kept)["text_hash"]
    columns = ["doc_key", "doc_id", "source", "position", hashes]
    batches = (
        pa.record_batch([batch["doc_key"], id_hashes(batch), batch[hashes]], IDENTITY)
        for batch in rows_of(ledger.storage, bundle, "documents", columns)
    )
    return pa.Table.from_batches(batches, IDENTITY)
