"""Named entities, as IOB tags on words and as one row per entity.

`B-PER` begins a span, `I-PER` continues it, and `O` is outside any span.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.trees.sentences import Sentences, word_edges

OUTSIDE = "O"
MISC_KEY = "NER"
# Entities that are no names, by their labels in `en` and in OntoNotes.
VALUE_LABELS = ("DATE", "TIME", "MONEY", "QUANTITY", "PERCENT", "CARDINAL", "ORDINAL")
# IOB1 and IOB2 use B and I. BIOES adds E and S, which BILOU spells L and U.
TAG = re.compile(r"O|[BIESLU]-[^\s|]+")
# Stanza writes `ner`, and some treebanks `NE` or `name`.
_IN_MISC = rf"(?:^|\|)(?i:ner|ne|name)=(?P<tag>{TAG.pattern})(?:\||$)"


def well_formed(tags: Iterable[str]) -> list[str]:
    """One sentence's tags, from any of the schemes, in IOB2."""
    result, open_label = [], None
    for tag in tags:
        prefix, _, label = tag.partition("-")
        continues = prefix in "IEL" and label == open_label
        result.append(f"{'I' if continues else 'B'}-{label}" if label else OUTSIDE)
        open_label = label if prefix in "BI" else None
    return result


def tags_in_misc(misc: pa.Array, offsets: Offsets) -> pa.Array:
    """Each word's tag, or null in a sentence that is not annotated.

    If the file never writes `O`, a sentence with no tags counts as having no entities.
    """
    found = pc.struct_field(pc.extract_regex(misc, _IN_MISC), "tag")
    if found.null_count == len(found):
        return found
    tags = found.to_pylist()
    annotated = np.logical_or.reduceat(np.asarray(found.is_valid()), offsets[:-1])
    for sentence in np.flatnonzero(annotated | (OUTSIDE not in tags)):
        words = slice(*offsets[sentence : sentence + 2])
        tags[words] = well_formed(tag or OUTSIDE for tag in tags[words])
    return pa.array(tags, pa.string())


SPANS = pa.schema(
    [
        ("sentence_index", pa.int64()),
        *((name, pa.int32()) for name in ("first_word", "last_word", "head_word")),
        *((name, pa.int64()) for name in ("start_char", "end_char")),
        *((name, pa.string()) for name in ("text", "label")),
    ]
)


class Runs(NamedTuple):
    """Entity `i` is the words at rows `firsts[i]` to `lasts[i]`."""

    firsts: Offsets
    lasts: Offsets
    labels: pa.Array


def entity_runs(sentences: Sentences) -> Runs:
    """An `I` that continues nothing, as in a piece of a long sentence, begins an entity."""
    if not sentences.has_values("entity"):
        return Runs(np.zeros(0, np.int64), np.zeros(0, np.int64), pa.array([], pa.string()))
    column = sentences.words["entity"].dictionary_encode()
    tags = [*(tag or OUTSIDE for tag in column.dictionary.to_pylist()), OUTSIDE]
    ids = column.indices.cast(pa.int32()).fill_null(len(tags) - 1).to_numpy()
    # `O` has the empty label, which sorts first.
    labels, label_of_tag = np.unique([tag[2:] for tag in tags], return_inverse=True)
    label = label_of_tag[ids]
    continues = np.zeros(len(ids) + 1, np.bool_)
    continues[1:-1] = np.array([tag[0] == "I" for tag in tags])[ids[1:]] & (label[1:] == label[:-1])
    continues[sentences.offsets] = False
    firsts, lasts = (np.flatnonzero((label > 0) & ~on) for on in (continues[:-1], continues[1:]))
    return Runs(firsts, lasts, pa.array(labels.tolist(), pa.string()).take(label[firsts]))


def entity_spans(sentences: Sentences) -> pa.RecordBatch:
    """A row for each entity, in order. Words count from 1 in the sentence at `sentence_index`.

    `head_word` is its word nearest the root. Of a token such as `Ada's`, it may take only `Ada`.
    """
    firsts, lasts, labels = entity_runs(sentences)
    if not len(firsts):
        return pa.RecordBatch.from_pylist([], SPANS)
    sentence = np.searchsorted(sentences.offsets, firsts, "right") - 1
    before = sentences.offsets[sentence] - 1
    edges = word_edges(
        sentences, *(sentences.words[n].to_numpy() for n in ("start_char", "end_char"))
    )
    starts, ends = edges[0][firsts], edges[1][lasts]
    words = [firsts - before, lasts - before, _head_rows(sentences, firsts, lasts, before) - before]
    columns = [sentence, *words, starts, ends, _texts(sentences, sentence, starts, ends), labels]
    return pa.record_batch(columns, names=SPANS.names).cast(SPANS)


def _head_rows(sentences: Sentences, firsts: Offsets, lasts: Offsets, before: Offsets) -> Offsets:
    lengths, heads = lasts - firsts + 1, sentences.heads
    rows, entity = ranges(firsts, lengths), np.repeat(np.arange(len(firsts)), lengths)
    above = heads[rows] + before[entity]
    leaving = (above < firsts[entity]) | (above > lasts[entity])
    rows, entity = rows[leaving], entity[leaving]
    # Where several arcs leave the span, all climb together, and the first to reach the root wins.
    found = np.zeros(len(firsts), np.int64)
    found[entity] = rows
    at = rows
    climbing = np.bincount(entity)[entity] > 1
    while climbing.any():
        rows, entity, at = rows[climbing], entity[climbing], at[climbing]
        arrived = np.flatnonzero(heads[at] == 0)
        settled, leftmost = np.unique(entity[arrived], return_index=True)
        found[settled] = rows[arrived[leftmost]]
        at, climbing = heads[at] + before[entity], ~np.isin(entity, settled)
    return found


def _texts(sentences: Sentences, sentence: Offsets, starts: Offsets, ends: Offsets) -> pa.Array:
    """These characters of the document, cut from the text of their sentences."""
    used, place = np.unique(sentence, return_inverse=True)
    texts = sentences.info["text"].take(used).cast(pa.large_string())
    data = np.frombuffer(texts.buffers()[2], np.uint8, pc.sum(pc.binary_length(texts)).as_py())
    shift = offsets_of(pc.utf8_length(texts).to_numpy())[place]
    shift -= sentences.info["start_char"].to_numpy()[sentence]
    # A character begins one byte later for each continuation byte before it.
    later = np.flatnonzero(data & 0xC0 == 0x80)
    later -= np.arange(len(later))
    first, end = (at + np.searchsorted(later, at, "right") for at in (starts + shift, ends + shift))
    buffers = [
        pa.py_buffer(part) for part in (offsets_of(end - first), data[ranges(first, end - first)])
    ]
    return pa.Array.from_buffers(pa.large_string(), len(starts), [None, *buffers])
