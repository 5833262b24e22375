"""Gold tokens for the segmenters: treebanks as running text, with the right cuts."""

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
from arcmill.errors import ArcmillError
from arcmill.text.documents.characters import to_codes
from arcmill.text.documents.cleaning import CleanText, clean, clean_forms
from arcmill.text.learned.edits import PLAIN_EDITS, Edit, find_edits
from arcmill.trees.files import read_text, split_lines
from arcmill.trees.sentences import Sentences, token_starts
from arcmill.trees.treebank import Treebank, parse_treebank

UPOS = tuple(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905
)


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
        """Tokens for `forms`: separated by spaces, with no sentence end."""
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
    """Which forms are listed, ignoring case."""
    if not listed:
        return np.zeros(len(forms), np.bool_)
    return matches(forms, "(?i)" + "|".join(map(regex.escape, listed)))


def is_one_word(tokens: GoldTokens, ambiguous: Sequence[str]) -> Flags:
    """Which tokens are ambiguous and are a single word here."""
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


def touches_next(sentences: Sentences) -> Flags:
    """For each token, whether the next one follows with no space."""
    firsts = np.flatnonzero(token_starts(sentences))
    starts, ends = (sentences.words[name].to_numpy()[firsts] for name in ("start_char", "end_char"))
    sentence = sentences.sentence_of_word[firsts]
    last = np.diff(sentence, append=len(sentences)) > 0
    touches = np.append(ends[:-1] == starts[1:], False)[: len(firsts)]
    touches[last] = ~sentences.info["space_after"].to_numpy(zero_copy_only=False)
    if touches.any():
        return touches

    # A treebank that records no spacing would teach that "rain." is one word. Every other
    # sentence gets the usual spacing of punctuation; the rest stay as its own raw text has them.
    forms = sentences.words["form"].cast(pa.string()).take(firsts)
    opening, closing = (
        pc.match_substring_regex(forms, pattern).to_numpy(zero_copy_only=False)
        for pattern in (r"^[\p{Ps}\p{Pi}¿¡]$", r"^[\p{Pe}\p{Pf}.,;:!?…،؛؟।]+$")
    )
    guessed: Flags = (opening | np.roll(closing, -1)) & ~last & (sentence % 2 == 0)
    return guessed


def read_multiwords(paths: Sequence[str]) -> list[list[str]]:
    """Each line has a token and then its words."""
    rows = []
    for path in paths:
        for number, line in enumerate(split_lines(read_text(path)), 1):
            if 0 < len(row := line.split()) < 3:
                raise ArcmillError(f"{path}, line {number}: expected a token and two words or more")
            rows += [row] * bool(row)
    return rows


def all_tokens(
    train: Treebank, treebanks: Sequence[tuple[str, str]], multiwords: Sequence[Sequence[str]]
) -> tuple[GoldTokens, GoldTokens, list[Edit]]:
    """The running text, the listed multiword tokens, and the edits that their labels stand for.

    `treebanks` holds the name and the text of each further CoNLL-U file.
    """
    if multiwords:
        treebanks = [*treebanks, ("segmenter.multiwords", "".join(map(_document, multiwords)))]
    more = [parse_treebank(t, n, require_trees=False, allow_empty=False) for n, t in treebanks]
    tokens, edits = read_tokens(_joined([each.sentences for each in (train, *more)]))
    listed = tokens.document > tokens.document[-1] - len(multiwords)
    return tokens.take(~listed), tokens.take(listed), edits


def _joined(treebanks: Sequence[Sentences]) -> Sentences:
    """One batch, whose documents and paragraphs are numbered throughout."""
    parts, firsts = [], {"document": 0, "paragraph": 0}
    for sentences in treebanks:
        numbers = {name: sentences.info[name].to_numpy() + first for name, first in firsts.items()}
        firsts = {name: int(column.max()) + 1 for name, column in numbers.items()}
        words = ("form", "token", "upos", "start_char", "end_char")
        parts.append(sentences.select(words, ["space_after"]).with_info(**numbers))
    return Sentences.concat(parts)


def _document(row: Sequence[str]) -> str:
    """A multiword token and its words, as a CoNLL-U document."""
    numbers = [f"1-{len(row) - 1}", *map(str, range(1, len(row)))]
    lines = ("\t".join([*each, *"_" * 8]) for each in zip(numbers, row, strict=True))
    return "\n".join(["# newdoc", *lines, "\n"])
