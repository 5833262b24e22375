"""What each stage does to one batch. `arcmill parse` and `arcmill stage` both come here."""

import threading
from collections.abc import Iterator, Mapping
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
from arcmill.models.options import ParserOptions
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
    job: Job, records: pa.RecordBatch, in_words: bool
) -> tuple[pa.RecordBatch, Iterator[Sentences]]:
    """The records, of which more may be rejects now, and the others' sentences in parts.

    With `in_words`, each record's text is CoNLL-U.
    """
    if not in_words:
        newlines = job.newlines(by_line(records))
        parts = parser_for(job).segment_in_parts(records["text"], newlines, _SLICE_WORDS)
        return records, with_keys(parts, records)
    if STORED_WORDS in records.schema.names:
        return records, with_keys([parser_for(job).adopt(_stored_words(records))], records)
    sentences, faults = _read_conllu(records, job.importing)
    if job.importing:
        sentences = sentences.with_words(repaired=np.zeros(sentences.word_count, np.bool_))
        sentences = sentences.with_info(split=np.zeros(len(sentences), np.bool_))
    else:
        sentences = parser_for(job).adopt(sentences)
    return rejecting(records, faults), with_keys([sentences], records)


def predict(job: Job, sentences: Sentences) -> Sentences:
    return sentences if job.importing else parser_for(job).predict(sentences)


def decode(job: Job, sentences: Sentences) -> Sentences:
    return sentences if job.importing else parser_for(job).decode(sentences)


def slices(sentences: Sentences) -> Iterator[Sentences]:
    id_chars = pc.binary_length(sentences.info["doc_id"]).to_numpy()
    sizes = np.cumsum(sentences.lengths * (1 + id_chars // _ID_CHARS_A_WORD))
    if len(sentences) and sizes[-1] <= _SLICE_WORDS:
        yield sentences
        return
    firsts = np.flatnonzero(np.diff(sizes // _SLICE_WORDS, prepend=-1)).tolist()
    for first, end in pairwise([*firsts, len(sentences)]):
        yield sentences.take(np.arange(first, end))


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
