"""What unlabelled text teaches: words, abbreviations, and the sentence ends that are sure."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import regex

from arcmill.arrays import Flags
from arcmill.errors import ArcmillError
from arcmill.text.documents.cleaning import CleanText
from arcmill.text.documents.cuts import Cuts
from arcmill.text.documents.segmenting import segment_documents
from arcmill.text.learned.cutter import Cutter
from arcmill.training.segmenter.tokens import FormTable, GoldTokens, matches
from arcmill.trees.files import read_text
from arcmill.trees.sentences import token_starts

TERMINAL = r"\p{Sentence_Terminal}+"
# German closes a quotation with the mark that English opens one with, and Swedish the reverse.
_CLOSER, _OPENER = r"""[\p{Pe}\p{Pi}\p{Pf}"']""", r"""[\p{Ps}\p{Pi}\p{Pf}"'¿¡]"""
_WORD = regex.compile(r"\p{P}*(\p{L}[\p{L}\p{M}]*(?:\.\p{L}{1,2})*)(\.?)\p{P}*")
_LONGEST_ABBREVIATION, _LONGEST_WORD = 6, 14


def read_paragraphs(paths: Sequence[str], words: int, random: np.random.Generator) -> list[str]:
    """A sample of about so many words, from JSON lines with `text` or from plain UTF-8."""
    paragraphs = []
    for path in paths:
        try:
            if ".json" in path.rpartition("/")[2]:
                only_text = pyarrow.json.ParseOptions(
                    pa.schema({"text": pa.string()}), unexpected_field_behavior="ignore"
                )
                blocks = pyarrow.json.ReadOptions(block_size=1 << 26)
                texts = (
                    pyarrow.json.read_json(path, blocks, only_text)["text"].drop_null().to_pylist()
                )
            else:
                texts = [pa.input_stream(path).read().decode("utf-8-sig")]
        except (OSError, ValueError) as error:
            raise ArcmillError(f"cannot read the segmenter's text {path}: {error}") from None
        found = [part for text in texts for part in regex.split(r"\n\s*\n", text) if part.strip()]
        if not found:
            raise ArcmillError(f"{path} has no text for the segmenter, or none in a field 'text'")
        paragraphs += found
    order = random.permutation(len(paragraphs))
    sizes = np.array([paragraph.count(" ") + 1 for paragraph in paragraphs], np.int64)[order]
    chosen = order[np.cumsum(sizes) - sizes < words]
    return [unicodedata.normalize("NFC", paragraphs[index]) for index in chosen]


def read_listed_words(paths: Sequence[str]) -> list[str]:
    """The entries of word lists that are letters alone, since "it's" and "mid-air" may be cut."""
    words = set[str]()
    for path in paths:
        try:
            words.update(read_text(path).split())
        except ArcmillError as error:
            raise ArcmillError(f"cannot read the segmenter's word list {path}: {error}") from None
    return sorted(filter(str.isalpha, {unicodedata.normalize("NFC", word) for word in words}))


@dataclass(frozen=True)
class WordStatistics:
    # Words that are mostly in lower case or have no case, and those that always have a capital.
    common: list[str]
    proper: list[str]
    # The first letters of words that are no word themselves, as unknown abbreviations are.
    stumps: list[str]
    # With their periods.
    abbreviations: list[str]

    @classmethod
    def of(cls, tokens: GoldTokens, paragraphs: Sequence[str]) -> Self:
        """An abbreviation is one in the treebank, or a short word that hardly lacks its period."""
        bare, dotted = Counter[str](), Counter[str]()
        labelled = Counter(tokens.form.tolist())
        for chunk, count in (labelled + Counter(chain(*map(str.split, paragraphs)))).items():
            if word := _WORD.fullmatch(chunk):
                (dotted if word[2] else bare)[word[1]] += count
        known = {form for form, count in labelled.items() if count > 1 and form.endswith(".")}
        abbreviations = [
            word
            for word, count in dotted.items()
            if len(word) <= _LONGEST_ABBREVIATION
            and count > 4 * (bare[word] + (bare[word.lower()] if len(word) > 1 else 0))
            and (count >= 6 or f"{word}." in known)
        ]
        taken = {word.lower() for word in abbreviations}
        words = [w for w in bare if 2 < len(w) <= _LONGEST_WORD and w.isalpha()]
        words = [word for word in words if word.lower() not in taken]
        common = [word for word in words if word == word.lower()]
        stumps = {word[: 3 + index % 3] for index, word in enumerate(common) if len(word) > 6}
        return cls(
            common,
            [word for word in words if word.istitle() and word.lower() not in bare],
            sorted(stump for stump in stumps if not bare[stump] + bare[stump.title()]),
            [f"{word}." for word in abbreviations],
        )


def label_paragraphs(paragraphs: Sequence[str], cutter: Cutter, forms: FormTable) -> GoldTokens:
    """The cutter's tokens. A sentence ends, or goes on, only where the spelling leaves no doubt."""
    found = segment_documents(pa.array(paragraphs, pa.large_string()), _TokensOnly(cutter), "space")
    firsts = np.flatnonzero(token_starts(found))
    surfaces = pc.coalesce(found.words["token"], found.words["form"].cast(pa.string()))
    encoded = surfaces.take(firsts).dictionary_encode()
    which = encoded.indices.to_numpy()
    tokens = forms.tokens(encoded.dictionary.to_numpy(zero_copy_only=False)).take(which)
    starts, ends = (found.words[name].to_numpy()[firsts] for name in ("start_char", "end_char"))
    tokens.document[:] = found.sentence_of_word[firsts]
    last = tokens.ends_paragraph[:] = np.diff(tokens.document, append=-1) != 0
    touches = tokens.touches[:] = (ends == np.roll(starts, -1)) & ~last

    def spelled(pattern: str) -> Flags:
        flags: Flags = matches(encoded.dictionary, pattern)[which]
        return flags

    def carried(flags: Flags) -> Flags:
        """From each token to the closing marks that touch it."""
        closes = spelled(_CLOSER) & np.roll(touches, 1)
        return flags[np.maximum.accumulate(np.where(closes, 0, np.arange(len(flags))))]

    # What is true of a token is here true of the place after it.
    lower, capital = spelled(r"\p{Ll}.*"), spelled(r"[^\P{L}\p{Ll}].*")
    opens = np.roll(capital | spelled(_OPENER) & touches & np.roll(capital, -1), -1)
    period, terminal = spelled(r"\."), spelled(TERMINAL) & ~spelled(r"\.\.+")
    dotted = spelled(r".*[\p{L}\p{N}]\.")
    apart = ~touches | spelled(r"[。！？]") & ~np.roll(spelled(_CLOSER), -1)
    # A period after one letter or a small number may be that of an initial or of a list's item.
    stop = terminal & ~(period & np.roll(spelled(r"[^\P{L}\p{Han}]|\d\d?|[IVXivx]+"), 1))
    # Who spoke may follow a question in quotation marks.
    plain_end = (stop | carried(stop & period)) & apart & opens

    after_end = np.roll(plain_end | last, 1)
    starting = (np.bincount(which, after_end) + 0.5) / (np.bincount(which) + 2)
    starter = np.roll(starting[which], -1)
    tokens.ends_sentence[:] = last | plain_end | dotted & apart & opens & (starter > 0.7)
    doubtful = carried(terminal | dotted | spelled(r"\.\.+|…|:|\]|\p{So}+")) & apart
    # French sets a closing mark apart.
    doubtful |= spelled(_CLOSER) & np.roll(terminal, 1) & apart
    goes_on = dotted & (~opens | (starter < 0.2)) | carried(terminal & ~period) & np.roll(lower, -1)
    tokens.sure[:] &= tokens.ends_sentence | ~doubtful | goes_on
    return tokens


class _TokensOnly:
    window = 1 << 18

    def __init__(self, cutter: Cutter) -> None:
        self._cutter = cutter

    def cut(self, text: CleanText, paragraphs: Flags) -> Cuts:
        starts, ends, multiword, words = self._cutter.cut(text, paragraphs)
        return Cuts(starts, starts[:0], starts[multiword], ends[multiword], words)
