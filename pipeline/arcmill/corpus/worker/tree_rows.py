"""From parsed sentences to the rows of `sentences` and `arcs`."""

import pyarrow as pa

from arcmill.corpus.tables.schema import ARCS, SENTENCES
from arcmill.corpus.worker.rows import in_schema
from arcmill.trees.sentences import Sentences


def sentence_rows(trees: Sentences) -> pa.RecordBatch:
    return in_schema({**trees.info, "words": pa.array(trees.lengths)}, SENTENCES)


def arc_rows(trees: Sentences) -> pa.RecordBatch:
    sentence, heads = trees.sentence_of_word, trees.heads
    head_rows = pa.array(trees.offsets[sentence] + heads - 1, mask=heads == 0)
    columns = {**trees.words, "word": pa.array(trees.positions)}
    of_sentence = pa.array(sentence)
    for name in ("doc_key", "doc_id", "sentence"):
        columns[name] = trees.info[name].take(of_sentence)
    for name in ("form", "lemma", "upos"):
        columns[f"head_{name}"] = trees.words[name].take(head_rows)
    return in_schema(columns, ARCS)
