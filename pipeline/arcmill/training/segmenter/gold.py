"""A treebank as running text with the right cuts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, offsets_of
from arcmill.text.documents.characters import to_codes
from arcmill.text.documents.cleaning import CleanText, clean, clean_forms
from arcmill.text.learned.edits import PLAIN_EDITS, Edit, find_edits
from arcmill.training.segmenter.patterns import UPOS
from arcmill.training.segmenter.spacing import touches_next
from arcmill.trees.sentences import Sentences
from arcmill.trees.tokens import token_starts

# A label or tag that the loss leaves out.
IGNORED = -100
# A label is stored in a byte.
_MOST_EDITS = 256


@dataclass(frozen=True)
class GoldTokens:
    """Columns with a row for each token."""

    form: NDArray[Any]
    # The cutter's label for each character, as bytes.
    labels: NDArray[Any]
    # An index into UPOS, or IGNORED.
    tag: Offsets
    touches: Flags
    ends_sentence: Flags
    ends_paragraph: Flags
    document: Offsets
    # False where it is not known whether a sentence ends, or whether the token is one word.
    sure: Flags

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        columns = ([getattr(part, column.name) for part in parts] for column in fields(cls))
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.form)

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def render(self) -> tuple[CleanText, Offsets, NDArray[np.uint8]]:
        """The text, where each token starts in it, and each character's label."""
        gaps = np.where(self.ends_paragraph, 2, ~self.touches)
        text = "".join(self.form + np.array(["", " ", "\n\n"], object)[gaps])
        labels = b"".join(self.labels + np.array([b"", b"\0", b"\0\0"], object)[gaps])
        starts = offsets_of(np.fromiter(map(len, self.form), np.int64) + gaps)[:-1]
        return clean(to_codes(text)), starts, np.frombuffer(labels, np.uint8)


class FormTable:
    """The labels and the tag that a treebank most often gives a form."""

    def __init__(self, tokens: GoldTokens, ambiguous: Sequence[str] = ()) -> None:
        self._ambiguous = ambiguous
        counts = Counter(zip(tokens.form, tokens.labels, tokens.tag.tolist(), strict=True))
        self._usual = {form: (labels, tag) for (form, labels, tag), _ in counts.most_common()[::-1]}

    def tokens(self, forms: NDArray[Any]) -> GoldTokens:
        """With spaces between them, in one sentence that does not end."""
        usual = [self._usual.get(form) or (plain_labels(form), IGNORED) for form in forms]
        flags = np.zeros((3, len(forms)), np.bool_)
        return GoldTokens(
            forms,
            np.array([labels for labels, _ in usual], object),
            np.array([tag for _, tag in usual], np.int64),
            flags[0],
            flags[1],
            flags[2],
            np.zeros(len(forms), np.int64),
            ~is_among(forms, self._ambiguous),
        )


def read_tokens(sentences: Sentences) -> tuple[GoldTokens, list[Edit]]:
    """The tokens, and the edits that their labels stand for."""
    firsts = np.flatnonzero(token_starts(sentences))
    sizes = np.diff(firsts, append=sentences.word_count)
    words, surfaces = (
        clean_forms(sentences.words[name].cast(pa.string())).to_pylist()
        for name in ("form", "token")
    )
    tokens = [
        (surfaces[first], *words[first : first + size]) if size > 1 else (words[first],)
        for first, size in zip(firsts.tolist(), sizes.tolist(), strict=True)
    ]
    counts = Counter(tokens)
    scripts = {token: find_edits(token[0], token[1:]) for token in counts if len(token) > 1}
    used = Counter(edit for script in scripts.values() for edit in script)
    edits = list(dict.fromkeys([*PLAIN_EDITS, *dict(used.most_common())]))[:_MOST_EDITS]
    numbers = {edit: number for number, edit in enumerate(edits)}
    labels = {token: plain_labels(token[0]) for token in counts} | {
        token: bytes(numbers.get(edit, edit.starts_token) for edit in script)
        for token, script in scripts.items()
    }

    sentence = sentences.sentence_of_word[firsts]
    paragraph = sentences.info["paragraph"].to_numpy()[sentence]
    tags = pc.index_in(sentences.words["upos"].cast(pa.string()), pa.array(UPOS)).fill_null(IGNORED)
    gold = GoldTokens(
        np.array([token[0] for token in tokens], object),
        np.array([labels[token] for token in tokens], object),
        tags.to_numpy()[firsts].astype(np.int64),
        touches_next(sentences),
        np.diff(sentence, append=-1) != 0,
        np.diff(paragraph, append=-1) != 0,
        sentences.info["document"].to_numpy()[sentence],
        np.ones(len(firsts), np.bool_),
    )
    return gold, edits


def plain_labels(form: str) -> bytes:
    return b"\1".ljust(len(form), b"\0")


def is_among(forms: NDArray[Any], listed: Sequence[str]) -> Flags:
    """In any case."""
    if not listed:
        return np.zeros(len(forms), np.bool_)
    return matches(forms, "(?i)" + "|".join(map(regex.escape, listed)))


def is_one_word(tokens: GoldTokens, ambiguous: Sequence[str]) -> Flags:
    """Where an ambiguous token is not cut."""
    found = is_among(tokens.form, ambiguous)
    found[found] = [
        plain_labels(form) == labels
        for form, labels in zip(tokens.form[found], tokens.labels[found], strict=True)
    ]
    return found


def matches(forms: NDArray[Any] | pa.Array, pattern: str) -> Flags:
    """Which forms match as a whole."""
    encoded = pa.array(forms, pa.string()).dictionary_encode()
    found = map(regex.compile(pattern).fullmatch, encoded.dictionary.to_pylist())
    flags: Flags = np.fromiter(map(bool, found), np.bool_).take(encoded.indices.to_numpy())
    return flags
