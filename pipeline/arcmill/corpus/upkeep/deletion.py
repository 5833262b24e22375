"""Takes documents out of a corpus for good."""

from functools import partial

import numpy as np
import pyarrow as pa

from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.deleted import DELETED, identities, read_deleted
from arcmill.corpus.ledger.parts import check_parts, runs_of
from arcmill.corpus.ledger.rewriting import holdings, side_by_side, without
from arcmill.corpus.runs.records import clear_work
from arcmill.corpus.tables.schema import KEYS_PER_SOURCE


def delete(ledger: Ledger, keys: np.ndarray) -> None:
    """In one change. `keys` are in order, and all the corpus's."""
    if not len(keys):
        return
    # The files of an unfinished run may hold the text. They go first, so that a kill spares none.
    clear_work(ledger)
    storage, register = ledger.storage, ledger.register
    held, remembered = list(holdings(storage, ledger.manifest, keys)), [read_deleted(ledger)]
    for bundle, own in held:
        check_parts(storage, bundle, ["documents"])
        known = identities(ledger, bundle)
        remembered.append(known.filter(np.isin(known["key"].to_numpy(), own)))
    rewrite = partial(without, storage, ledger.manifest.kept)
    remaining = list(side_by_side(lambda holding: rewrite(*holding), held))
    for number, count in runs_of(keys // KEYS_PER_SOURCE):
        origin = register[number]
        counts = {"documents": origin.documents - count, "deleted": origin.deleted + count}
        register.put(origin.counting(counts))
    old = [bundle for bundle, _ in held]
    ledger.commit(remaining, old, lists={DELETED: pa.concat_tables(remembered)})
