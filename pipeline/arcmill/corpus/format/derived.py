"""The rows of a derived table, computed from stored trees a few documents at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import ranges
from arcmill.corpus.format.parts import RowReader, in_groups, stored_sentences
from arcmill.corpus.format.tables import (
    ARCS,
    EDGES,
    ENTITIES,
    SENTENCES,
    ParsedBatch,
    Table,
    columns_of,
    provenance_columns,
)
from arcmill.languages.codes import UNDETERMINED
from arcmill.languages.options import shipped_languages
from arcmill.trees.entities import OUTSIDE
from arcmill.trees.graphs import Edges, with_deps
from arcmill.trees.sentences import Sentences

_BATCH_WORDS = 100_000
_NOT_OF_A_WORD = ["doc_key", "doc_id", "sentence", "word", "head_form", "head_lemma", "head_upos"]

# The batches of one table of a bundle.
PartReader = Callable[[str], Iterator[pa.RecordBatch]]


def derived_rows(
    read: PartReader, kept: Mapping[str, str], wanted: Sequence[Table]
) -> Iterator[tuple[Table, pa.RecordBatch]]:
    """The rows of one bundle, in the order of its documents."""
    for trees, languages in _stored_trees(read, provenance_columns(kept)["text_language"]):
        codes = languages.unique().to_pylist()
        masks = (pc.is_in(languages, pa.array([code], pa.string())) for code in codes)
        parts = [trees.take(np.flatnonzero(mask)) for mask in masks] if codes[1:] else [trees]
        batches = [
            ParsedBatch(part, code, "deps" in part.words)
            for part, code in zip(parts, codes, strict=True)
            if part.word_count
        ]
        for table in wanted:
            rows = pa.concat_batches([table.batch(each).cast(table.schema) for each in batches])
            yield table, rows.take(np.argsort(_sentence_index(trees, rows), kind="stable"))


def _stored_trees(read: PartReader, language: str) -> Iterator[tuple[Sentences, pa.Array]]:
    """Whole documents, and the language that each sentence was parsed in."""
    arcs, sentences, entities, edges = (
        RowReader(map(table.completed, read(table.name)), table.schema)
        for table in (ARCS, SENTENCES, ENTITIES, EDGES)
    )
    for documents in in_groups(read("documents"), _BATCH_WORDS):
        sizes, keys = documents["sentences"].to_numpy(), documents["doc_key"]
        words = arcs.take(documents["words"].to_numpy().sum()).drop_columns(_NOT_OF_A_WORD)
        trees = stored_sentences(sentences.take(sizes.sum()), words)
        if trees.word_count:
            document = np.repeat(np.arange(len(documents)), sizes)
            trees = _with_entities(
                trees.with_info(document=document), entities.take_documents(keys)
            )
            trees = _with_edges(trees, edges.take_documents(keys))
            usual = _languages(columns_of(documents), language).take(document)
            yield trees, pc.coalesce(trees.info["language"], usual)


def _languages(documents: dict[str, pa.Array], detected: str) -> pa.Array:
    """Before format 3, only a shipped model's name or the text told what a parse assumed."""
    names = pc.replace_substring_regex(documents["model"], "-[^-]*$", "")
    shipped = pc.is_in(names, pa.array(sorted(shipped_languages()), pa.string()))
    languages = documents.get(detected, pa.nulls(len(names), pa.string()))
    # English was the default.
    languages = pc.if_else(pc.equal(languages, UNDETERMINED), None, languages).fill_null("en")
    return pc.if_else(shipped, names, languages)


def _with_entities(trees: Sentences, spans: pa.Table) -> Sentences:
    if not len(spans):
        return trees
    first, last = (spans[name].to_numpy() for name in ("first_word", "last_word"))
    starts, sizes = trees.offsets[_sentence_index(trees, spans)] + first - 1, last - first + 1
    labels = spans["label"].combine_chunks().dictionary_encode()
    tags = [OUTSIDE, *(f"{p}-{label}" for label in labels.dictionary.to_pylist() for p in "BI")]
    ids, begins = np.zeros(trees.word_count, np.int32), 2 * labels.indices.to_numpy() + 1
    ids[ranges(starts, sizes)] = np.repeat(begins + 1, sizes)
    ids[starts] = begins
    return trees.with_words(entity=pa.DictionaryArray.from_arrays(ids, tags))


def _with_edges(trees: Sentences, edges: pa.Table) -> Sentences:
    if not len(edges):
        return trees
    rows = trees.offsets[_sentence_index(trees, edges)] + edges["word"].to_numpy() - 1
    return with_deps(trees, Edges(rows, edges["head"].to_numpy(), edges["deprel"].combine_chunks()))


def _sentence_index(trees: Sentences, rows: pa.Table | pa.RecordBatch) -> np.ndarray:
    """A document's sentences stand together, and count from 1."""
    firsts = np.asarray(pc.index_in(rows["doc_key"], trees.info["doc_key"]), np.int64)
    index: np.ndarray = firsts + np.asarray(rows["sentence"]) - 1
    return index
