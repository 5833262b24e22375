"""Gives old documents the values of a kept column that was added later, without parsing them."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.faults import InputFault, unreadable
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.rewriting import bundles_holding, with_documents
from arcmill.corpus.format.tables import Columns
from arcmill.corpus.job import Job
from arcmill.inputs.records import Counts, Interpreter, batches
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source, SourceError

# The values of about this many records are in memory at once.
_RECORDS = 2_000_000


def fill_kept_columns(ledger: Ledger, job: Job, sources: Collection[int]) -> list[InputFault]:
    """Read these sources, which have not changed, again. Gives the faults of those it could not."""
    faults = []
    for group in _groups(ledger, sources):
        values, read = [], []
        for entry in map(ledger.register.__getitem__, group):
            try:
                values += list(_values(job, entry.source, counts := Counts()))
            except SourceError as error:
                faults.append(unreadable(error))
                continue
            # A later release may count a file's records in another way, and then no position holds.
            if counts.records == entry.records:
                read.append(entry.number)
                ledger.register.put(
                    entry._replace(options_id=job.options_id, misfits=counts.misfits)
                )
            else:
                ledger.register.put(entry._replace(stale=True))
        old = [b for b in bundles_holding(ledger.manifest, read) if values and b.rows("documents")]
        fill = partial(_filled, job, pa.concat_batches(values) if values else None, read)
        new = [with_documents(ledger.storage, job.kept, bundle, fill) for bundle in old]
        ledger.commit(new, old, options_by_id=ledger.manifest.options_by_id | job.options_by_id)
    return faults


def _groups(ledger: Ledger, sources: Collection[int]) -> Iterator[list[int]]:
    group, records = [], 0
    for number in sorted(sources):
        group.append(number)
        if (records := records + ledger.register[number].records) >= _RECORDS:
            yield group
            group, records = [], 0
    if group:
        yield group


def _values(job: Job, source: Source, counts: Counts) -> Iterator[pa.RecordBatch]:
    names = ["doc_key", *(f"kept_{index}" for index in range(len(job.options.keep)))]
    for batch in batches(
        Interpreter(job.options, job.language).read(source, None, counts), job.options
    ):
        yield batch.select(names)


def _filled(job: Job, values: pa.RecordBatch, sources: list[int], stored: Columns) -> Columns:
    """The `doc_key` of `values` is made of a position, which a stored one need not be."""
    numbers = stored["doc_key"].to_numpy() // KEYS_PER_SOURCE
    wanted, have = numbers * KEYS_PER_SOURCE + stored["position"].to_numpy(), values["doc_key"]
    found = values.take(np.searchsorted(have.to_numpy(), wanted).clip(0, len(values) - 1))
    own = pa.array(np.isin(numbers, sources) & (found["doc_key"].to_numpy() == wanted))
    return stored | {
        field.column: pc.if_else(own, found[f"kept_{index}"], stored[field.column])
        for index, field in enumerate(job.options.kept_fields)
    }
