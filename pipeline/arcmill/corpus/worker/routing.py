"""Under `--model auto`, sorts a shard's records into batches that one model parses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.inputs.records import BATCH_CHARS, usual_newlines
from arcmill.corpus.job import Job
from arcmill.corpus.tables.schema import NO_MODEL_FOR, columns_of
from arcmill.languages.codes import UNDETERMINED
from arcmill.store.routes import UNSUPPORTED

# What a record costs beside its text, so that a batch of rejects ends too.
_RECORD_BYTES = 100


class Routed(NamedTuple):
    """Records, the job of their model, and whether their texts are CoNLL-U."""

    job: Job
    records: pa.RecordBatch
    in_words: bool


def rejecting_unsupported(job: Job, records: pa.RecordBatch) -> pa.RecordBatch:
    if not job.routes:
        return records
    columns, served = columns_of(records), pa.array([*job.routes, UNDETERMINED])
    language = columns["language"]
    refused = pc.and_(pc.is_null(columns["reason"]), pc.invert(pc.is_in(language, served)))
    detail = pc.binary_join_element_wise(NO_MODEL_FOR, language, "")
    for name, value in (("reason", UNSUPPORTED), ("detail", detail), ("text", "")):
        columns[name] = pc.if_else(refused, value, columns[name])
    return pa.record_batch(columns)


def routed(job: Job, batches: Iterable[tuple[pa.RecordBatch, bool]]) -> Iterator[Routed]:
    """A language's records wait until they fill a batch, which pays for loading its model."""
    if not job.routes:
        yield from (Routed(job, *each) for each in batches)
        return
    for (in_words, _), alike in groupby(batches, lambda each: (each[1], usual_newlines(each[0]))):
        for language, records in _by_language(job, (records for records, _ in alike)):
            yield Routed(job.for_language(language), records, in_words)


def _by_language(
    job: Job, batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Rejects go with the fallback, and so keep their order."""
    languages = list(job.routes)
    fallback = languages.index(job.options.fallback_language)
    waiting: dict[str, list[pa.RecordBatch]] = defaultdict(list)
    for records in batches:
        places = pc.index_in(records["language"], pa.array(languages))
        places = pc.if_else(pc.is_null(records["reason"]), places, None).fill_null(fallback)
        for place in np.unique(places).tolist():
            held = waiting[language := languages[place]]
            held.append(records.filter(pc.equal(places, place)))
            if sum(each.nbytes + _RECORD_BYTES * len(each) for each in held) >= BATCH_CHARS:
                yield language, pa.concat_batches(waiting.pop(language))
    yield from ((language, pa.concat_batches(held)) for language, held in waiting.items())
