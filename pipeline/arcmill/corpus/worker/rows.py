"""From records to keys, and to the rows of `documents` and `rejects`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import offsets_of
from arcmill.corpus.format.hashes import text_hashes
from arcmill.corpus.format.runs import registry_version
from arcmill.corpus.format.tables import (
    REJECTS,
    SENTENCES,
    ParsedBatch,
    columns_of,
    in_schema,
    provenance_columns,
    table_schemas,
    tables,
)
from arcmill.corpus.job import Job
from arcmill.models.passages import PLACE, Batch, in_order
from arcmill.trees.sentences import Sentences

# Records that are made of stored documents have more columns. This begins the names of those that
# go into `documents` as they are.
CARRIED = "document."
# Whether the blanks between its sentences are made up; and the words of one that came as CoNLL-U.
GUESSED, STORED_WORDS = "guessed", "stored_words"


def with_keys(sentences: Sentences, records: pa.RecordBatch) -> Sentences:
    """For sentences whose `document` is a row of `records`."""
    document = sentences.info["document"]
    return sentences.with_info(**{n: records[n].take(document) for n in ("doc_key", "doc_id")})


def table_rows(batch: Batch, job: Job) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Each table's rows for the sentences of every model, in the order of the text."""
    parsed = [
        ParsedBatch(trees, key or None, job.options.enhanced, job.importing)
        for key, trees in batch.items()
    ]
    keys = in_order({key: own.select([], ["doc_key", *PLACE]) for key, own in batch.items()})
    for table in map(tables().__getitem__, job.tables):
        wanted = (own for own in parsed if own.trees.word_count or table is SENTENCES)
        parts = list(filter(len, map(table.batch, wanted)))
        if len(parts) > 1:
            rows = pa.concat_batches([part.cast(table.schema) for part in parts])
            document = pc.index_in(rows["doc_key"], keys.info["doc_key"].unique())
            parts = [rows.take(np.lexsort((rows["sentence"], document)))]
        yield from ((table.name, part) for part in parts)


def outline_of(sentences: Sentences) -> Sentences:
    """All that `document_rows` needs of them, which is none of their words or text."""
    info = {name: sentences.info[name] for name in (*PLACE, "start_char", "end_char")}
    size = pc.binary_length(sentences.info["text"].cast(pa.large_string()))
    return Sentences(sentences.offsets, {}, {**info, "text_bytes": size})


def document_rows(
    records: pa.RecordBatch, sentences: Sentences, job: Job, in_words: bool
) -> pa.RecordBatch:
    document, size = sentences.info["document"].to_numpy(), len(records)
    given, own = columns_of(records), provenance_columns(job.kept)
    columns = {name: given[name] for name in ("doc_key", "doc_id", "source", "position")}
    for index, field in enumerate(job.options.kept_fields):
        columns[field.column] = given[f"kept_{index}"]
    columns[own["ingested_at"]] = pa.array(np.full(size, round(job.started * 1e6)))
    columns[own["text_hash"]] = text_hashes(given["text"])
    columns[own["text_language"]] = given["language"]
    if not in_words:
        spacing = spacing_of(given["text"], sentences)
        columns[own["spacing"]] = pc.if_else(given.get(GUESSED, False), None, spacing)
    columns |= {n.removeprefix(CARRIED): c for n, c in given.items() if n.startswith(CARRIED)}
    version = None if job.importing else registry_version(job.options.model)
    columns |= {
        "sentences": pa.array(np.bincount(document, minlength=size)),
        "words": pa.array(np.bincount(document, sentences.lengths, minlength=size)),
        "model": pa.repeat(job.model, size),
        own["parse_run"]: pa.repeat(job.run_id, size),
        own["model_version"]: pa.repeat(pa.scalar(version, pa.string()), size),
    }
    rows = in_schema(columns, table_schemas(job.kept)["documents"])
    return rows.filter(pc.is_null(given["reason"])) if has_rejects(records) else rows


def has_rejects(records: pa.RecordBatch) -> bool:
    return bool(records["reason"].null_count < len(records))


def reject_rows(records: pa.RecordBatch) -> pa.RecordBatch:
    rejected = records.select(REJECTS.schema.names).filter(pc.is_valid(records["reason"]))
    return in_schema(columns_of(rejected), REJECTS.schema)


def spacing_of(texts: pa.Array, sentences: Sentences) -> pa.Array:
    """Each text without its sentences, which are given in outline."""
    info, texts = sentences.info, texts.cast(pa.large_string())
    document = info["document"].to_numpy()
    # A document is a gap, and then a sentence and a gap in turn. All of these are in one row.
    pieces = offsets_of(2 * np.bincount(document, minlength=len(texts)) + 1)
    own = 2 * np.arange(len(document)) + document + 1
    ends = np.empty(pieces[-1], np.int64)
    ends[own - 1], ends[own] = info["start_char"].to_numpy(), info["end_char"].to_numpy()
    ends[pieces[1:] - 1] = pc.utf8_length(texts).to_numpy()
    sizes = np.diff(ends, prepend=0)
    sizes[pieces[:-1]] = ends[pieces[:-1]]
    sizes[own] = info["text_bytes"].to_numpy()

    # So far a gap is taken to have a byte for each character. The sums tell where one has more.
    offsets, lengths = offsets_of(sizes), pc.binary_length(texts).to_numpy()
    for row in np.flatnonzero(np.diff(offsets[pieces]) != lengths).tolist():
        text, cuts = texts[row].as_py(), [0, *ends[pieces[row] : pieces[row + 1]].tolist()]
        gaps = (text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
        sizes[pieces[row] : pieces[row + 1] : 2] = [len(gap.encode()) for gap in gaps]

    _, starts, content = texts.buffers()
    offsets = offsets_of(sizes) + np.frombuffer(starts, np.int64)[texts.offset]
    cut = pa.LargeStringArray.from_buffers(len(sizes), pa.py_buffer(offsets), content)
    gaps = cut.take(np.delete(np.arange(len(sizes)), own))
    by_document = pa.LargeListArray.from_arrays((pieces + np.arange(len(pieces))) // 2, gaps)
    return pc.binary_join(by_document, pa.scalar("", pa.large_string())).cast(pa.string())
