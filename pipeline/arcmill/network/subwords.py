"""Cuts words into the subwords of a pretrained tokenizer."""

import string
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from arcmill.arrays import Flags, Ids, Offsets, kernel, offsets_of, ranges
from arcmill.network.batching import WordTypes
from arcmill.network.lookups import Bags, FormIds, Lookup
from arcmill.string_table import EMPTY, Codes, StringTable, code_points, extended, slot_of

SUBWORDS_FILE = "subwords.json"
# `Unigrams` can stand in for a stored tokenizer that has exactly these steps before its model.
PLAIN_STEPS = {
    "normalizer": {"type": "NFKC"},
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [
            {"type": "WhitespaceSplit"},
            {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
        ],
    },
}
_OPENING, _HASH = ord("▁"), np.uint32(ord("#"))
# As in SentencePiece: how far an unknown character scores below the worst subword.
_UNKNOWN_PENALTY = 10.0
_ABSENT = -1
_BERT_STEPS = {
    "normalizer": {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "strip_accents": None,
        "lowercase": True,
    },
    "pre_tokenizer": {"type": "BertPreTokenizer"},
}
# Latin letters and common marks. Every version of Unicode treats them alike.
_COMMON = [*range(0x21, 0x7F), *range(0xBF, 0x250), *range(0x2010, 0x2028), *map(ord, "£«°»€")]


class SubwordLookup(Lookup):
    """Tokenizes with the tokenizer in a model's `folder`."""

    def __init__(self, folder: Path) -> None:
        stored = (folder / SUBWORDS_FILE).read_bytes()
        parsed = orjson.loads(stored)
        self._cut: Callable[[Sequence[str]], Bags]
        if is_plain_unigram(parsed):
            self._cut, self.rows = Unigrams(parsed), len(parsed["model"]["vocab"])
            return
        library = cache(partial(_library, stored))
        self._cut = self._cache = FormIds(lambda form: library()(form))
        if is_uncased_bert(parsed):
            self._cut, self.rows = WordPieces(parsed, self._cache), len(parsed["model"]["vocab"])
        else:
            self.rows = library().count

    def __call__(self, types: WordTypes) -> Bags:
        return self._cut(types.forms)


class Subwords:
    """A form's subword ids, or `fallback` if it gets none.

    Release 1 of `tokenizers` changed its interface, and `transformers` still asks for an earlier
    one, so both are supported.
    """

    def __init__(self, tokenizer: Any, fallback: Sequence[int] = ()) -> None:
        self._fallback = fallback
        self._options: dict[str, Any] = {"add_special_tokens": False}
        # A word that spells a special token, such as "[SEP]", is text like any other.
        if hasattr(tokenizer, "compile"):
            self._tokenizer = tokenizer.compile()
            self._options |= {"encode_special_tokens": True, "padding": None, "truncation": None}
        else:
            self._tokenizer = tokenizer
            tokenizer.no_padding()
            tokenizer.no_truncation()
            tokenizer.encode_special_tokens = True
        self.count: int = self._tokenizer.get_vocab_size()

    def __call__(self, form: str) -> Sequence[int]:
        # Byte-level tokenizers mark the start of a word by the space before it.
        return self._tokenizer.encode(f" {form}", **self._options).ids or self._fallback


def _library(stored: bytes) -> Subwords:
    from tokenizers import Tokenizer

    return Subwords(Tokenizer.from_str(stored.decode()))


def is_uncased_bert(stored: Mapping[str, Any]) -> bool:
    model = stored["model"]
    return (
        all(stored.get(step) == value for step, value in _BERT_STEPS.items())
        and (model.get("type"), model.get("continuing_subword_prefix")) == ("WordPiece", "##")
        and all(t["special"] and t["content"] in model["vocab"] for t in stored["added_tokens"])
    )


class WordPieces:
    """Tokenizes many forms at once, for a tokenizer that `is_uncased_bert`.

    A form with a character that is not `_COMMON` goes to `others`, which takes ten times as long.
    """

    def __init__(self, stored: Mapping[str, Any], others: Callable[[Sequence[str]], Bags]) -> None:
        model, self._others = stored["model"], others
        pieces = model["vocab"]
        table = StringTable.of(*code_points(list(pieces)), list(pieces.values()), _ABSENT)
        self._model = *table, pieces[model["unk_token"]], model["max_input_chars_per_word"]
        # By code point: the small letter without its accents, or 0; and whether it stands alone.
        self._plain = np.zeros(max(_COMMON) + 2, np.uint32)
        self._alone = np.zeros(len(self._plain), np.bool_)
        for code in _COMMON:
            self._plain[code] = ord(unicodedata.normalize("NFD", chr(code))[0].lower())
            mark = unicodedata.category(chr(code))[0] == "P" or chr(code) in string.punctuation
            self._alone[code] = mark

    def __call__(self, forms: Sequence[str]) -> Bags:
        codes, edges = code_points(forms)
        plain, alone = self._plain.take(codes, mode="clip"), self._alone.take(codes, mode="clip")
        ids, offsets = np.empty(len(codes), np.int64), np.zeros(len(edges), np.int64)
        _longest_pieces(plain, alone, edges, self._model, ids, offsets)
        ids = ids[: offsets[-1]]
        if plain.all():
            return ids, offsets
        rare = np.unique(np.searchsorted(edges, np.flatnonzero(plain == 0), "right") - 1)
        other_ids, other_offsets = self._others([forms[place] for place in rare.tolist()])
        starts, sizes = offsets[:-1].copy(), np.diff(offsets)
        starts[rare], sizes[rare] = len(ids) + other_offsets[:-1], np.diff(other_offsets)
        return np.concatenate([ids, other_ids])[ranges(starts, sizes)], offsets_of(sizes)


@kernel
def _longest_pieces(
    codes: Codes,
    alone: Flags,
    edges: Offsets,
    model: tuple[NDArray[np.uint64], Ids, int, int],
    ids: Offsets,
    offsets: Offsets,
) -> None:
    """A stretch between marks that cannot be covered with pieces is one unknown piece."""
    keys, rows, unknown, most = model
    count, continuing = 0, extended(extended(EMPTY, _HASH), _HASH)
    for form in range(len(edges) - 1):
        end = edges[form]
        while end < edges[form + 1]:
            start, before = end, count
            end += 1
            while end < edges[form + 1] and not alone[start] and not alone[end]:
                end += 1
            at = start
            while at < end and end - start <= most:
                key, reached = continuing, at
                if at == start:
                    key = EMPTY
                for place in range(at, end):
                    key = extended(key, codes[place])
                    row = rows[slot_of(key, keys)]
                    if row != _ABSENT:
                        ids[count], reached = row, place + 1
                if reached == at:
                    break
                at, count = reached, count + 1
            if at < end:
                ids[before], count = unknown, before + 1
        offsets[form + 1] = count


def is_plain_unigram(stored: Mapping[str, Any]) -> bool:
    model = stored["model"]
    plain = all(stored.get(step) == value for step, value in PLAIN_STEPS.items())
    return plain and model.get("type") == "Unigram" and not model.get("byte_fallback")


class Unigrams:
    """Tokenizes many forms at once, for a tokenizer that `is_plain_unigram`.

    The `tokenizers` package gives the same subwords, but takes longer for a new word than the whole
    network does, and in a language with many endings every tenth word is new.
    """

    def __init__(self, stored: Mapping[str, Any]) -> None:
        pieces, scores = zip(*stored["model"]["vocab"], strict=True)
        self._table = StringTable.of(*code_points(pieces), np.arange(len(pieces)), _ABSENT)
        self._scores = np.array([*scores, min(scores) - _UNKNOWN_PENALTY], np.float64)
        self._unknown, self._longest = stored["model"]["unk_id"], max(map(len, pieces))

    def __call__(self, forms: Sequence[str]) -> Bags:
        parts = map(str.split, map(partial(unicodedata.normalize, "NFKC"), forms))
        codes, edges = code_points(list(map("▁".__add__, map("▁".join, parts))))
        ids, offsets = np.empty(len(codes), np.int64), np.zeros(len(edges), np.int64)
        room = int(np.diff(edges).max(initial=0)) + 1
        path = np.empty(room), np.empty(room, np.int64), np.empty(room, np.int64)
        model = *self._table, self._scores, self._unknown, self._longest
        _best_cuts(codes, edges, model, path, ids, offsets)
        return ids[: offsets[-1]], offsets


@kernel
def _best_cuts(
    codes: Codes,
    edges: Offsets,
    model: tuple[NDArray[np.uint64], Ids, NDArray[np.float64], int, int],
    path: tuple[NDArray[np.float64], Offsets, Offsets],
    ids: Offsets,
    offsets: Offsets,
) -> None:
    """`path` is scratch: for each place, the best score, and the last subword's id and start."""
    keys, rows, scores, unknown, longest = model
    best, last_id, last_start = path
    count = 0
    for form in range(len(edges) - 1):
        first, size = edges[form], edges[form + 1] - edges[form]
        best[0] = 0
        for place in range(1, size + 1):
            best[place] = -np.inf
        for start in range(size):
            key = EMPTY
            for end in range(start + 1, min(start + longest, size) + 1):
                code = codes[first + end - 1]
                if code == _OPENING and end > start + 1:
                    break
                key = extended(key, code)
                row = rows[slot_of(key, keys)]
                if row == _ABSENT and end > start + 1:
                    continue
                # An absent row reads the last score, which is that of an unknown character.
                if best[start] + scores[row] > best[end]:
                    best[end], last_start[end] = best[start] + scores[row], start
                    last_id[end] = unknown if row == _ABSENT else row
        end = size
        while end:
            # A run of unknown characters is one subword.
            if not (last_id[end] == unknown and end < size and ids[count - 1] == unknown):
                ids[count] = last_id[end]
                count += 1
            end = last_start[end]
        for step in range((count - offsets[form]) // 2):
            left, right = offsets[form] + step, count - 1 - step
            ids[left], ids[right] = ids[right], ids[left]
        offsets[form + 1] = count
