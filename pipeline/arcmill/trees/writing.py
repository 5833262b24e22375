"""Sentences as CoNLL-U.

A treebank's sentences come out as they went in. Any others, such as a parser's, get their range
lines, `SpaceAfter=No` and `# text` from their offsets, and are normalised as the UD validator
demands. Only `form` is required; `entity` goes into MISC. These sentence columns are written where
present:

    sent_id        string
    newdoc         string: the document's id on its first sentence, null on the others
    newpar         bool
    space_after    bool; without it, no space follows a sentence that touches the next one
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from conllu.models import Token, TokenList

from arcmill.arrays import Flags
from arcmill.trees.entities import MISC_KEY, OUTSIDE
from arcmill.trees.graphs import without_empty_nodes
from arcmill.trees.sentences import Sentences, token_starts
from arcmill.trees.treebank import FIELDS, FORM, ID, MISC

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_NO_SPACE = "SpaceAfter=No"

Row = list[str]


def conllu_blocks(sentences: Sentences) -> Iterator[str]:
    """One string for each sentence, ending in a blank line. CoNLL-U has none without words."""
    sentences = sentences.worded()
    describe = _as_read if "extra_lines" in sentences.info else _from_offsets
    for comments, rows in describe(sentences):
        tokens = TokenList([Token(zip(FIELDS, row, strict=True)) for row in rows])
        # conllu keeps comments in a dictionary, which would drop repeated and free-form ones.
        yield "".join(f"{comment}\n" for comment in comments) + tokens.serialize()


def _as_read(sentences: Sentences) -> Iterator[tuple[list[str], list[Row]]]:
    columns = [sentences.strings(name).fill_null("_").to_pylist() for name in FIELDS[1:]]
    for words, comments, extra_lines in zip(
        _word_rows(sentences, columns),
        _info(sentences, "comments"),
        _info(sentences, "extra_lines"),
        strict=True,
    ):
        extra = [line.split("\t") for line in extra_lines.split("\n") if line]
        rows = sorted(extra + words, key=_place) if extra else words
        yield comments.split("\n") if comments else [], rows


def _place(row: Row) -> tuple[int, int]:
    """A range stands before its first word, and an empty node after the word it is numbered by."""
    if "-" in row[ID]:
        return int(row[ID].partition("-")[0]), -1
    word, _, node = row[ID].partition(".")
    return int(word), int(node or 0)


def _from_offsets(sentences: Sentences) -> Iterator[tuple[list[str], list[Row]]]:
    sentences = without_empty_nodes(sentences)
    columns = [_cleaned(sentences.strings(name)) for name in FIELDS[1:MISC]]
    columns.append(["_"] * sentences.word_count)
    entities = _cleaned(sentences.strings("entity"))
    surfaces = _cleaned(sentences.strings("token"))
    starts, joined = token_starts(sentences).tolist(), _joined_to_next(sentences).tolist()
    for words, first, sent_id, newdoc, newpar in zip(
        _word_rows(sentences, columns),
        sentences.offsets[:-1].tolist(),
        *(_info(sentences, name) for name in ("sent_id", "newdoc", "newpar")),
        strict=True,
    ):
        rows: list[Row] = []
        tokens: list[Row] = []
        edges = [index for index in range(len(words)) if starts[first + index]]
        for start, end in zip(edges, [*edges[1:], len(words)], strict=True):
            token = words[start]
            if end - start > 1:
                surface = _clean(surfaces[first + start].replace(" ", ""))
                token = [f"{start + 1}-{end}", surface, *["_"] * 8]
                rows.append(token)
            if joined[first + end - 1]:
                token[MISC] = _NO_SPACE
            rows += words[start:end]
            tokens.append(token)
        comments = [] if newdoc is None else [f"# newdoc id = {_clean(newdoc)}"]
        comments += ["# newpar"] if newpar else []
        if sent_id is not None:
            comments.append(f"# sent_id = {re.sub('[ /]', '_', _clean(str(sent_id)))}")
        comments.append(f"# text = {_join_tokens(tokens)}")
        for row, tag in zip(words, entities[first : first + len(words)], strict=True):
            if tag not in ("_", OUTSIDE):
                row[MISC] = f"{MISC_KEY}={tag}" + ("" if row[MISC] == "_" else f"|{row[MISC]}")
        yield comments, rows


def _join_tokens(tokens: list[Row]) -> str:
    """The sentence's text. Tokens whose characters would compose under NFC are set apart."""
    text = "".join([row[FORM] if row[MISC] == _NO_SPACE else row[FORM] + " " for row in tokens])
    if unicodedata.is_normalized("NFC", text):
        return text.rstrip(" ")
    text = tokens[0][FORM]
    for before, row in pairwise(tokens):
        if not unicodedata.is_normalized("NFC", text + row[FORM]):
            before[MISC] = "_"
        text += row[FORM] if before[MISC] == _NO_SPACE else " " + row[FORM]
    return text


def _joined_to_next(sentences: Sentences) -> Flags:
    """The words that the next token follows with no space."""
    joined = np.zeros(sentences.word_count, np.bool_)
    info, last_words = sentences.info, sentences.offsets[1:] - 1
    if "start_char" in sentences.words:
        starts, ends = (np.asarray(sentences.words[name]) for name in ("start_char", "end_char"))
        joined[:-1] = ends[:-1] == starts[1:]
    if "space_after" in info:
        joined[last_words] = ~np.asarray(info["space_after"])
    elif "document" in info:
        joined[last_words[:-1]] &= np.diff(np.asarray(info["document"])) == 0
    breaks = zip(_info(sentences, "newdoc")[1:], _info(sentences, "newpar")[1:], strict=True)
    joined[last_words[:-1]] &= np.array([doc is None and not par for doc, par in breaks], np.bool_)
    return joined


def _word_rows(sentences: Sentences, columns: list[list[str]]) -> Iterator[list[Row]]:
    values = zip(*columns, strict=True)
    for length in sentences.lengths.tolist():
        yield [[str(number), *next(values)] for number in range(1, length + 1)]


def _info(sentences: Sentences, name: str) -> list[Any]:
    values: list[Any] = sentences.info.get(name, pa.nulls(len(sentences))).to_pylist()
    return values


def _cleaned(column: pa.Array) -> list[str]:
    encoded = pc.dictionary_encode(column.fill_null("_"))
    distinct = [_clean(value) for value in encoded.dictionary.to_pylist()]
    return [distinct[index] for index in encoded.indices.to_numpy().tolist()]


def _clean(value: str) -> str:
    # The validator takes U+FFFD for a byte that is not UTF-8.
    return (
        unicodedata.normalize("NFC", _BLANKS.sub(" ", value).strip()).replace("\ufffd", "?") or "_"
    )
