"""A treebank as running text with the right cuts."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, offsets_of
from arcmill.text.documents.characters import to_codes
from arcmill.text.documents.cleaning import CleanText, clean, clean_forms
from arcmill.text.learned.edits import PLAIN_EDITS, Edit, find_edits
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
    tag: Offsets
    touches: Flags
    ends_sentence: Flags
    ends_paragraph: Flags
    document: Offsets

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def render(self) -> tuple[CleanText, Offsets, NDArray[np.uint8]]:
        """The text, where each token starts in it, and each character's label."""
        gaps = np.where(self.ends_paragraph, 2, ~self.touches)
        text = "".join(self.form + np.array(["", " ", "\n\n"], object)[gaps])
        labels = b"".join(self.labels + np.array([b"", b"\0", b"\0\0"], object)[gaps])
        starts = offsets_of(np.fromiter(map(len, self.form), np.int64) + gaps)[:-1]
        return clean(to_codes(text)), starts, np.frombuffer(labels, np.uint8)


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
    tags = sentences.words["upos"].cast(pa.string()).fill_null("").dictionary_encode().indices
    gold = GoldTokens(
        np.array([token[0] for token in tokens], object),
        np.array([labels[token] for token in tokens], object),
        tags.to_numpy()[firsts].astype(np.int64),
        touches_next(sentences),
        np.diff(sentence, append=-1) != 0,
        np.diff(paragraph, append=-1) != 0,
        sentences.info["document"].to_numpy()[sentence],
    )
    return gold, edits


def plain_labels(form: str) -> bytes:
    return b"\1".ljust(len(form), b"\0")
