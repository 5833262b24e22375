"""Reads CoNLL-U and CoNLL-X into a treebank: sentences as columns, and their raw text.

Beside the usual columns, its sentences hold what a faithful copy of the file needs:

    deps, misc (words)     string; null where the file has `_`
    sent_id                string, or null
    line                   int64: where the sentence starts in the file
    paragraph              int64: counts up at each `newpar` and `newdoc`
    space_after            bool: false when the last token has `SpaceAfter=No`
    comments               string: the comment lines, as written
    extra_lines            string: the lines of multiword tokens and empty nodes, as written
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from conllu.exceptions import ParseException
from conllu.parser import parse_id_value, parse_pair_value
from numpy.typing import NDArray

from arcmill.arrays import offsets_of
from arcmill.errors import ArcmillError
from arcmill.trees.entities import tags_in_misc
from arcmill.trees.files import read_text, split_lines
from arcmill.trees.sdp import is_sdp, sdp_as_conllu
from arcmill.trees.sentences import Sentences

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
ID, FORM, HEAD, MISC = (FIELDS.index(name) for name in ("id", "form", "head", "misc"))
# CoNLL-X files often leave out their last two columns.
_SHORT_ROW = 8


class _LineError(Exception):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")


@dataclass
class Block:
    """One sentence as the file has it."""

    line: int = 0
    comments: list[str] = field(default_factory=list)
    words: list[list[str]] = field(default_factory=list)
    word_lines: list[int] = field(default_factory=list)
    heads: list[int | None] = field(default_factory=list)
    # By the index of its first word: a multiword token's number of words, and its fields.
    ranges: dict[int, tuple[int, list[str]]] = field(default_factory=dict)
    extra_lines: list[str] = field(default_factory=list)

    @property
    def metadata(self) -> dict[str, str | None]:
        return dict(parse_pair_value(comment[1:]) for comment in self.comments)

    def tokens(self) -> Iterator[tuple[int, list[str]]]:
        """Each surface token's number of words, and its fields."""
        index = 0
        while index < len(self.words):
            token = self.ranges.get(index) or (1, self.words[index])
            yield token
            index += token[0]


def read_blocks(text: str, source: str, first_line: int, require_trees: bool) -> Iterator[Block]:
    """Comments that stand apart from any words go with the next sentence."""
    block = Block()
    try:
        for number, line in enumerate([*split_lines(text), ""], first_line):
            # Files joined with `cat` have a byte order mark wherever one of them began.
            line = line.lstrip("\ufeff ")
            if line and not line.isspace():
                block.line = block.line or number
                if line[0] == "#":
                    block.comments.append(line)
                else:
                    _add_row(block, line, number)
            elif block.words or block.extra_lines:
                _finish(block, require_trees)
                yield block
                block = Block()
    except _LineError as error:
        raise ArcmillError(f"{source}, {error}") from None


def _add_row(block: Block, line: str, number: int) -> None:
    # Not conllu's `parse_line`, which also splits at two spaces, as a form may hold.
    fields = line.rstrip(" \t").split("\t")
    if len(fields) == _SHORT_ROW:
        fields += ["_", "_"]
    if len(fields) != len(FIELDS):
        raise _LineError(number, f"expected 10 tab-separated columns, found {len(fields)}")
    if not fields[FORM].strip():
        raise _LineError(number, "the form is empty")
    expected = len(block.words) + 1
    if fields[ID] == str(expected):
        block.words.append(fields)
        block.word_lines.append(number)
        return
    try:
        identifier = parse_id_value(fields[ID])
    except (ParseException, ValueError):
        identifier = None
    match identifier:
        case (int(first), "-", int(last)) if first == expected:
            if any(start + size >= first for start, (size, _) in block.ranges.items()):
                raise _LineError(number, f"the range {fields[ID]} overlaps another")
            block.ranges[first - 1] = (last - first + 1, fields)
        case (int(after), ".", _) if after == expected - 1:
            pass
        case _:
            hint = "; is a blank line missing?" if identifier == 1 else ""
            raise _LineError(number, f"expected word {expected}, found {fields[ID][:20]!r}{hint}")
    block.extra_lines.append("\t".join(fields))


def _finish(block: Block, require_trees: bool) -> None:
    count = len(block.words)
    if not count:
        raise _LineError(block.line, "the sentence has no words")
    for start, (size, fields) in block.ranges.items():
        if start + size > count:
            line = block.word_lines[min(start, count - 1)] - (start < count)
            raise _LineError(line, f"the range {fields[ID]} runs past the last word")
    valid = {str(head): head for head in range(count + 1)}
    block.heads = [valid.get(fields[HEAD]) for fields in block.words]
    for head, fields, line in zip(block.heads, block.words, block.word_lines, strict=True):
        if head is None and (require_trees or fields[HEAD] != "_"):
            found = fields[HEAD][:20]
            raise _LineError(line, f"the head {found!r} is not a number from 0 to {count}")
    if require_trees:
        _check_tree([head or 0 for head in block.heads], block.word_lines)


def _check_tree(heads: list[int], lines: list[int]) -> None:
    roots = [index for index, head in enumerate(heads) if head == 0]
    if len(roots) > 1:
        raise _LineError(lines[roots[1]], f"a second root: word {roots[0] + 1} has head 0 too")
    # The word whose walk towards the root first passed through each word.
    walked_by = [-1] + [0] * len(heads)
    for start in range(1, len(heads) + 1):
        word = start
        while not walked_by[word]:
            walked_by[word] = start
            word = heads[word - 1]
        if walked_by[word] == start:
            raise _LineError(lines[word - 1], f"word {word} is on a cycle of heads")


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


def read_treebank(path: str, *, require_trees: bool = True, allow_empty: bool = True) -> Treebank:
    """Read CoNLL-U or CoNLL-X from a path or fsspec URL, compressed or not."""
    text = read_text(str(path))
    return parse_treebank(text, str(path), require_trees=require_trees, allow_empty=allow_empty)


def parse_treebank(
    text: str,
    source: str,
    *,
    require_trees: bool = True,
    allow_empty: bool = True,
    first_line: int = 1,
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
    if not lengths and not allow_empty:
        raise ArcmillError(f"{source} holds no sentences")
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


_BEFORE_HEAD = r"(?:^|(?<=\r))\d+(?:\t[^\t\r\n]*){5}\t"
_HEAD = re.compile(_BEFORE_HEAD + r"\d", re.MULTILINE)
_DEPS_ALONE = re.compile(_BEFORE_HEAD + r"_\t[^\t\r\n]*\t\d+:", re.MULTILINE)


def parse_gold(text: str, source: str) -> Treebank:
    """Read gold data to train or score on. Raises if it is empty.

    SDP, and CoNLL-U that has DEPS but no HEAD, give graphs with null heads.
    """
    if is_sdp(text):
        text, only_graphs = sdp_as_conllu(text, source), True
    else:
        only_graphs = not _HEAD.search(text) and bool(_DEPS_ALONE.search(text))
    return parse_treebank(text, source, require_trees=not only_graphs, allow_empty=False)
