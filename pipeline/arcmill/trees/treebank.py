"""A treebank: its sentences as columns, and the raw text that they come from.

Beside the usual columns, its sentences hold what a faithful copy of the file needs:

    deps, misc (words)     string; null where the file has `_`
    sent_id                string, or null
    line                   int64: where the sentence starts in the file
    paragraph              int64: counts up at each `newpar` and `newdoc`
    space_after            bool: false when the last token has `SpaceAfter=No`
    comments               string: the comment lines, as written
    extra_lines            string: the lines of multiword tokens and empty nodes, as written
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import offsets_of
from arcmill.trees.blocks import FIELDS, FORM, MISC, Block, read_blocks
from arcmill.trees.entity_tags import tags_in_misc
from arcmill.trees.files import read_text
from arcmill.trees.sentences import Sentences

_INFO_TYPES = {
    "document": pa.int64(),
    "start_char": pa.int64(),
    "text": pa.string(),
    "sent_id": pa.string(),
    "line": pa.int64(),
    "paragraph": pa.int64(),
    "space_after": pa.bool_(),
    "comments": pa.string(),
    "extra_lines": pa.string(),
}
_WORD_TYPES = {
    "head": pa.int32(),
    "start_char": pa.int64(),
    "end_char": pa.int64(),
    "token": pa.string(),
}

Span = tuple[int, int]


@dataclass(frozen=True)
class Treebank:
    """`sentences.info["document"]` indexes the two lists; offsets point into `documents`."""

    sentences: Sentences
    documents: list[str]
    document_ids: list[str | None]

    def take(self, indices: Sequence[int] | NDArray[Any]) -> "Treebank":
        """Some of the sentences, with raw text that holds only them."""
        return _lay_out(self.sentences.take(indices), self.document_ids)


def read_treebank(path: str, *, require_trees: bool = True) -> Treebank:
    """Read CoNLL-U or CoNLL-X from a path or fsspec URL, compressed or not."""
    return parse_treebank(read_text(str(path)), str(path), require_trees=require_trees)


def parse_treebank(
    text: str, source: str, *, require_trees: bool = True, first_line: int = 1
) -> Treebank:
    """Read `text`; an error names `source` and a line, counted from `first_line`.

    Without `require_trees`, a head may be `_`, which becomes null, and heads need not form a tree.
    """
    # One flat list, since a list for each word would keep the garbage collector busy.
    cells: list[str] = []
    lengths: list[int] = []
    words: dict[str, list[Any]] = defaultdict(list)
    info: dict[str, list[Any]] = defaultdict(list)
    document_ids: list[str | None] = []
    paragraph = -1
    for block in read_blocks(text, source, first_line, require_trees):
        metadata = block.metadata
        new_document = not document_ids or "newdoc" in metadata or "newdoc id" in metadata
        if new_document:
            document_ids.append(metadata.get("newdoc id") or None)
        paragraph += new_document or "newpar" in metadata or "newpar id" in metadata
        cells += chain.from_iterable(block.words)
        lengths.append(len(block.words))
        values = {
            "document": len(document_ids) - 1,
            "start_char": 0,
            "sent_id": metadata.get("sent_id") or None,
            "line": block.line,
            "paragraph": paragraph,
            "comments": "\n".join(block.comments),
            "extra_lines": "\n".join(block.extra_lines),
        }
        values["text"], values["space_after"] = _add_words(block, metadata.get("text"), words)
        for name, value in values.items():
            info[name].append(value)
    sentences = Sentences(
        offsets_of(np.array(lengths, np.int64)),
        _string_columns(cells) | {k: pa.array(words[k], kind) for k, kind in _WORD_TYPES.items()},
        {name: pa.array(info[name], kind) for name, kind in _INFO_TYPES.items()},
    )
    entities = tags_in_misc(sentences.words["misc"], sentences.offsets)
    return _lay_out(sentences.with_words(entity=entities), document_ids)


def _add_words(block: Block, text: str | None, words: dict[str, list[Any]]) -> tuple[str, bool]:
    """Append heads and spans within the sentence. Return its text, and whether a space follows."""
    tokens = list(block.tokens())
    forms = [fields[FORM] for _, fields in tokens]
    spaces = ["SpaceAfter=No" not in fields[MISC].split("|") for _, fields in tokens]
    spans = _find_spans(forms, text) if text else None
    if not text or spans is None:
        pieces = [form + " " * space for form, space in zip(forms, spaces, strict=True)]
        starts = offsets_of(np.array([len(piece) for piece in pieces]))[:-1].tolist()
        spans = [(start, start + len(form)) for start, form in zip(starts, forms, strict=True)]
        text = "".join(pieces)[: spans[-1][1]]
    words["head"] += block.heads
    for (size, fields), (start, end) in zip(tokens, spans, strict=True):
        words["start_char"] += [start] * size
        words["end_char"] += [end] * size
        words["token"] += [fields[FORM] if size > 1 else None] * size
    return text, spaces[-1]


def _find_spans(forms: list[str], text: str) -> list[Span] | None:
    """Where each token stands, or None when the text is not the tokens and white space."""
    spans, end = [], 0
    for form in forms:
        start = text.find(form, end)
        if start < 0 or text[end:start].strip():
            return None
        end = start + len(form)
        spans.append((start, end))
    return spans if end == len(text) else None


def _string_columns(cells: list[str]) -> dict[str, pa.Array]:
    raw = {
        name: pa.array(cells[index :: len(FIELDS)], pa.string())
        for index, name in enumerate(FIELDS)
    }
    absent = {name: pc.is_in(column, pa.array(["_", ""])) for name, column in raw.items()}
    # The word `_` has the lemma `_`, in a treebank that has lemmas at all.
    if not pc.all(absent["lemma"]).as_py():
        absent["lemma"] = pc.and_not(absent["lemma"], absent["form"])
    # A word with a head always has a relation, so that an unlabelled treebank can be encoded.
    absent["deprel"] = pc.and_(absent["deprel"], absent["head"])
    nullable = ("lemma", "upos", "xpos", "feats", "deprel", "deps", "misc")
    return {"form": raw["form"]} | {
        name: pc.if_else(absent[name], pa.scalar(None, pa.string()), raw[name]) for name in nullable
    }


def _lay_out(sentences: Sentences, document_ids: list[str | None]) -> Treebank:
    """Join the sentences' texts into documents, and move every span to its place there."""
    documents: list[list[str]] = []
    ids, spans = [], []
    last_document, last_paragraph, gap, end = -1, -1, "", 0
    columns = ("document", "paragraph", "text", "space_after")
    for document, paragraph, text, space_after in zip(
        *(sentences.info[name].to_pylist() for name in columns), strict=True
    ):
        if document != last_document:
            documents.append([])
            ids.append(document_ids[document])
            gap, end = "", 0
        elif paragraph != last_paragraph:
            gap = "\n\n"
        documents[-1] += (gap, text)
        start = end + len(gap)
        end = start + len(text)
        spans.append((len(documents) - 1, start, end))
        last_document, last_paragraph, gap = document, paragraph, " " * space_after
    numbers, starts, ends = np.array(spans, np.int64).reshape(-1, 3).T.copy()
    shift = np.repeat(starts - sentences.info["start_char"].to_numpy(), sentences.lengths)
    moved = sentences.with_info(document=numbers, start_char=starts, end_char=ends).with_words(
        start_char=sentences.words["start_char"].to_numpy() + shift,
        end_char=sentences.words["end_char"].to_numpy() + shift,
    )
    return Treebank(moved, ["".join(pieces) for pieces in documents], ids)
