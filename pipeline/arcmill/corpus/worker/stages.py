"""What each stage does to one batch. `arcmill parse` and `arcmill stage` both come here."""

import threading
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.job import Job
from arcmill.corpus.worker.rows import STORED_WORDS, with_keys
from arcmill.errors import ArcmillError
from arcmill.inputs.records import by_line
from arcmill.languages.codes import UNDETERMINED
from arcmill.models.options import ParserOptions
from arcmill.models.passages import (
    UNPARSED,
    Batch,
    Texts,
    find_passages,
    gathered,
    ranks_of,
    segment_passages,
    whole_texts,
)
from arcmill.models.routes import MOST_LOADED
from arcmill.trees.sentences import TAG_COLUMNS, Sentences

if TYPE_CHECKING:
    from arcmill.models.loaded import LoadedModel

# A long document goes on in slices, which bounds the memory of its scores and rows. An id stands
# in each of its document's rows, so a very long one counts as more words.
_SLICE_WORDS, _ID_CHARS_A_WORD = 100_000, 128
_WORD_COLUMNS = ("form", "start_char", "end_char", "token")
_TREE_COLUMNS = (*TAG_COLUMNS, "head", "deprel", "deps", "entity")
_SENTENCE_COLUMNS = ("document", "start_char", "end_char", "text")

# A worker's threads would share a parser's caches, so each has a parser of its own.
_loaded = threading.local()

Faults = Mapping[int, tuple[str, str]]


def parser_for(job: Job) -> "LoadedModel":
    """Loaded once a worker, for as long as it is among the last few that the jobs named."""
    # Graphs by rule are made at `publish`, which spares writing them out as text.
    wanted = ParserOptions.model_fields.keys() - {"enhanced"}
    options = ParserOptions(**job.options.model_dump(include=wanted))
    if not hasattr(_loaded, "parser"):
        _loaded.parser = lru_cache(MOST_LOADED)(_load)
    parser: LoadedModel = _loaded.parser(options, job.model)
    return parser


def _load(options: ParserOptions, model: str) -> "LoadedModel":
    from arcmill.models.loaded import LoadedModel

    loaded = LoadedModel(options)
    if loaded.model_id != model:
        raise ArcmillError(f"the model {options.model} has changed since the run was planned")
    return loaded


def segment(
    job: Job, language: str, records: pa.RecordBatch, in_words: bool
) -> tuple[pa.RecordBatch, Iterator[Batch]]:
    """The records, of which more may be rejects now, and the others' sentences in batches.

    `language` chooses their model among the job's. With `in_words`, each text is CoNLL-U.
    """

    def model_for(language: str) -> "LoadedModel":
        return parser_for(job.for_language(language))

    texts = Texts(records["text"], language)
    if not in_words:
        newlines = job.newlines(by_line(records))
        passages = find_passages(texts, newlines, job.options.expected) if job.routes else {}
        found = segment_passages(texts, passages, job.routes, model_for, newlines, _SLICE_WORDS)
    elif STORED_WORDS in records.schema.names:
        found = whole_texts(texts, [model_for(language).adopt(_stored_words(records))])
    else:
        sentences, faults = _read_conllu(records, job.importing)
        if job.importing:
            sentences = sentences.with_words(repaired=np.zeros(sentences.word_count, np.bool_))
            sentences = sentences.with_info(split=np.zeros(len(sentences), np.bool_))
        else:
            sentences = model_for(language).adopt(sentences)
        records, found = rejecting(records, faults), whole_texts(texts, [sentences])
        if job.importing and len(sentences):
            found = (_by_detected_language(job, batch[language], records) for batch in found)
    return records, ({k: with_keys(own, records) for k, own in batch.items()} for batch in found)


def _by_detected_language(job: Job, trees: Sentences, records: pa.RecordBatch) -> Batch:
    """No model says which language imported trees are in."""
    detected = records["language"].take(trees.info["document"])
    codes = pc.if_else(pc.equal(detected, UNDETERMINED), job.options.fallback_language, detected)
    trees = trees.with_info(language=codes)
    return {c: trees.take(np.flatnonzero(pc.equal(codes, c))) for c in codes.unique().to_pylist()}


def predict(job: Job, batch: Batch) -> Batch:
    return _through(job, batch, lambda model, sentences: model.predict(sentences))


def decode(job: Job, batch: Batch) -> Batch:
    return _through(job, batch, lambda model, sentences: model.decode(sentences))


def _through(
    job: Job, batch: Batch, step: Callable[["LoadedModel", Sentences], Sentences]
) -> Batch:
    if job.importing:
        return batch
    return {
        key: own if key == UNPARSED else step(parser_for(job.for_language(key)), own)
        for key, own in batch.items()
    }


def slices(batch: Batch) -> Iterator[Batch]:
    def size(own: Sentences) -> np.ndarray:
        id_chars = pc.binary_length(own.info["doc_id"]).to_numpy()
        return np.maximum(own.lengths, 1) * (1 + id_chars // _ID_CHARS_A_WORD)  # type: ignore[no-any-return]

    ranks = ranks_of(batch)
    sizes = np.cumsum(gathered(ranks, map(size, batch.values())))
    if len(sizes) and sizes[-1] <= _SLICE_WORDS:
        yield batch
        return
    firsts = np.flatnonzero(np.diff(sizes // _SLICE_WORDS, prepend=-1)).tolist()
    for edges in pairwise([*firsts, len(sizes)]):
        rows = {key: np.arange(*np.searchsorted(ranks[key], edges)) for key in batch}
        yield {key: batch[key].take(own) for key, own in rows.items() if len(own)}


def rejecting(records: pa.RecordBatch, faults: Faults) -> pa.RecordBatch:
    """The records, with a reason and a detail for the text of each `doc_key` in `faults`."""
    if not faults:
        return records
    columns = {name: records[name].to_pylist() for name in ("reason", "detail", "text")}
    for row, key in enumerate(records["doc_key"].to_pylist()):
        if key in faults:
            (columns["reason"][row], columns["detail"][row]), columns["text"][row] = faults[key], ""
    for name, values in columns.items():
        place = records.schema.get_field_index(name)
        records = records.set_column(place, name, pa.array(values, pa.string()))
    return records


def _stored_words(records: pa.RecordBatch) -> Sentences:
    rows = np.flatnonzero(records["reason"].is_null())
    nested = records[STORED_WORDS].take(rows)
    sentences = Sentences.from_arrow(pa.RecordBatch.from_struct_array(nested.flatten()))
    return sentences.with_info(document=np.repeat(rows, nested.value_lengths()))


def _read_conllu(records: pa.RecordBatch, with_trees: bool) -> tuple[Sentences, Faults]:
    from arcmill.trees.treebank import parse_treebank

    def read(text: str, source: str, line: int, row: int) -> Sentences:
        found = parse_treebank(text, source, require_trees=with_trees, first_line=line).sentences
        names = (*_WORD_COLUMNS, *(_TREE_COLUMNS if with_trees else ()))
        info = {name: found.info[name] for name in _SENTENCE_COLUMNS}
        words = Sentences(found.offsets, {name: found.words[name] for name in names}, info)
        return words.with_info(document=np.full(len(found), row))

    documents, faults = [], {}
    columns = (records[name].to_pylist() for name in ("doc_key", "text", "source", "line"))
    for row, (key, text, source, line) in enumerate(zip(*columns, strict=True)):
        try:
            documents.append(read(text, source, line, row))
        except ArcmillError as error:
            faults[key] = ("invalid_conllu", str(error).removeprefix(f"{source}, "))
    return Sentences.concat(documents or [read("", "", 1, 0)]), faults
