"""Finds the paragraphs that are in another language than their text, and sends each to its model.

A passage is a stretch of a text in one language. Each model gets its passages as texts of their
own, and the sentences are then placed and numbered in the whole text.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.languages.codes import UNDETERMINED
from arcmill.languages.detection import Reading, doubted_lines, has_words, read_paragraph
from arcmill.languages.options import Expected
from arcmill.text.options import Newlines
from arcmill.trees.sentences import Sentences

if TYPE_CHECKING:
    from arcmill.models.loaded import LoadedModel

# Consecutive sentences of some texts, by the language of the model that parses them. Each has
# `document`, `sentence` and `language`.
Batch = dict[str, Sentences]
# The key of the sentences with no words: the paragraphs whose language has no model.
UNPARSED = "unparsed"
# The columns that give the order of a batch's sentences.
PLACE = ("document", "sentence")

# A shorter line cannot be plainly in any language.
_LEAST_BYTES = 16
# Passages of several languages are segmented at once up to so many characters. The layout of a
# text is read in stretches of that size too.
_MOST_CHARS = 1 << 19
_SCANNED_BYTES = 1 << 22
_BREAK = re.compile(r"[\n\r\u2028\u2029]\s*")
_BLANK_LINE = re.compile(r"\u2029|(?:\r\n|\r(?!\n)|[\n\u2028])\s*[\n\r\u2028]")


class Texts(NamedTuple):
    texts: pa.Array
    # The language of their model, or "" if it names none.
    main: str


class Passage(NamedTuple):
    start: int
    end: int
    language: str


def find_passages(given: Texts, newlines: Newlines, expected: Expected) -> dict[int, list[Passage]]:
    """By a text's place, in order: its paragraphs that are not in the main language."""
    found = {}
    read = cache(partial(read_paragraph, main=given.main, expected=expected))
    for place, lines in _doubted(given):
        if any(has_words(line) and read(line).plain for line in lines):
            text = given.texts[place].as_py()
            spans = list(_paragraphs(text, newlines))
            readings = [read(text[start:end]) for start, end in spans]
            if passages := _foreign(spans, readings, given.main):
                found[place] = passages
    return found


def _doubted(given: Texts) -> Iterator[tuple[int, Iterator[str]]]:
    """The texts of several lines that have some which may be in another language, and those."""
    from arcmill.text.documents.windows import Documents

    run = Documents(given.texts)
    utf8, edges = run.utf8[: run.offsets[-1]], [run.offsets]
    for start in range(0, len(utf8), _SCANNED_BYTES):
        own = utf8[start : start + _SCANNED_BYTES]
        edges.append(start + np.flatnonzero((own == 0x0A) | (own == 0x0D)))
        # U+2028 and U+2029.
        lasts = start + np.flatnonzero(own | 1 == 0xA9)
        edges.append(lasts[(utf8[lasts - 1] == 0x80) & (utf8[lasts - 2] == 0xE2)] + 1)
    cuts = np.sort(np.concatenate(edges))
    cuts = np.stack([cuts[:-1], cuts[1:]])[:, np.diff(cuts) > 2]
    places = np.searchsorted(run.offsets, cuts[0], "right") - 1
    wanted = (np.bincount(places)[places] > 1) & (cuts[1] - cuts[0] >= _LEAST_BYTES)
    starts, ends, places = cuts[0][wanted], cuts[1][wanted], places[wanted]
    doubted = np.flatnonzero(doubted_lines(run.utf8, starts, ends, given.main)).tolist()
    for place, lines in groupby(doubted, places.item):
        yield place, (utf8[starts[n] : ends[n]].tobytes().decode().strip() for n in lines)


def _paragraphs(text: str, newlines: Newlines) -> Iterator[tuple[int, int]]:
    """A line break parts two of them unless it only wraps a line."""
    from arcmill.text.documents.characters import to_codes
    from arcmill.text.documents.lines import CONTEXT, LIKELY_ENDS, WRAPPED, read_layout

    start, first, last, layout = len(text) - len(text.lstrip()), 0, 0, np.zeros(0, np.uint8)
    for gap in _BREAK.finditer(text, start):
        if (after := gap.end()) < len(text) and not _BLANK_LINE.search(gap[0]):
            if newlines == "space":
                continue
            if newlines == "auto":
                if after >= last:
                    first, last = max(after - CONTEXT, 0), after + _MOST_CHARS
                    codes = to_codes(text[first : last + CONTEXT])
                    layout = read_layout(codes, np.zeros(1, np.int64))
                if layout[after - first] & (WRAPPED | LIKELY_ENDS) == WRAPPED:
                    continue
        yield start, start + len(text[start : gap.start()].rstrip())
        start = after
    if start < len(text):
        yield start, start + len(text[start:].rstrip())


def _foreign(spans: list[tuple[int, int]], readings: list[Reading], main: str) -> list[Passage]:
    """A paragraph that only leans to a language goes with a neighbour that is plainly in it."""
    if all(reading.language != main for reading in readings):
        # So the main language is the dump's own label, which is trusted.
        return []
    passages: list[Passage] = []
    for language, run in groupby(zip(spans, readings, strict=True), lambda pair: pair[1].language):
        own = list(run)
        if language != UNDETERMINED and any(reading.plain for _, reading in own):
            passages += (Passage(*span, language) for span, _ in own)
    return passages


class _Piece(NamedTuple):
    """What one model takes as a text."""

    key: str
    document: int
    start: int
    text: str
    language: str


def segment_passages(
    given: Texts,
    passages: Mapping[int, list[Passage]],
    served: Container[str],
    model_for: Callable[[str], "LoadedModel"],
    newlines: Newlines | None,
    part_words: int = sys.maxsize,
) -> Iterator[Batch]:
    """One batch or more, in memory that does not grow with a text's words."""
    if not passages:
        model = model_for(given.main)
        return whole_texts(given, model.segment_in_parts(given.texts, newlines, part_words))

    def segmented(key: str, pieces: list[_Piece], most: int) -> Iterator[Sentences]:
        texts = pa.array([piece.text for piece in pieces], pa.large_string())
        if key == UNPARSED:
            return iter([_placed(_without_words(texts), pieces)])
        parts = model_for(key).segment_in_parts(texts, newlines, most)
        return (_placed(part, pieces) for part in parts)

    def batches() -> Iterator[Batch]:
        for group in _groups(_pieces(given, passages, served)):
            if len(group) == 1:
                [(key, pieces)] = group.items()
                yield from ({key: part} for part in segmented(key, pieces, part_words))
            else:
                found = {key: next(segmented(key, own, sys.maxsize)) for key, own in group.items()}
                yield {key: own for key, own in found.items() if len(own)} or found

    return _numbered(batches(), len(given.texts))


def whole_texts(given: Texts, parts: Iterable[Sentences]) -> Iterator[Batch]:
    """For the sentences that the main model has found in all of the texts."""
    language = pa.scalar(given.main or None, pa.string())
    batches = ({given.main: own.with_info(language=pa.repeat(language, len(own)))} for own in parts)
    return _numbered(batches, len(given.texts))


def _pieces(
    given: Texts, passages: Mapping[int, list[Passage]], served: Container[str]
) -> Iterator[_Piece]:
    """Neighbouring paragraphs of one model are one piece."""
    for place in range(len(given.texts)):
        text, spans = given.texts[place].as_py(), list[Passage]()
        for passage in [*passages.get(place, ()), Passage(len(text), len(text), "")]:
            done = spans[-1].end if spans else 0
            if text[done : passage.start].strip():
                spans.append(Passage(done, passage.start, given.main))
            elif spans and spans[-1].language == passage.language in served:
                passage = passage._replace(start=spans.pop().start)
            spans.append(passage)
        for start, end, language in spans[:-1]:
            key = language if language in served else UNPARSED
            yield _Piece(key, place, start, text[start:end], language)


def _groups(pieces: Iterable[_Piece]) -> Iterator[dict[str, list[_Piece]]]:
    """Consecutive pieces by their model. A huge one is alone."""
    group, size = defaultdict[str, list[_Piece]](list), 0
    for piece in pieces:
        if group and size + len(piece.text) > _MOST_CHARS:
            yield group
            group, size = defaultdict(list), 0
        group[piece.key].append(piece)
        size += len(piece.text)
    yield group


def _without_words(texts: pa.Array) -> Sentences:
    zeros = np.zeros(len(texts), np.int64)
    empty = Sentences(np.append(zeros, 0), {"form": pa.array([], pa.string())})
    return empty.with_words(start_char=zeros[:0], end_char=zeros[:0]).with_info(
        document=np.arange(len(texts)),
        start_char=zeros,
        end_char=pc.utf8_length(texts),
        text=texts.cast(pa.string()),
        split=zeros > 0,
    )


def _placed(sentences: Sentences, pieces: list[_Piece]) -> Sentences:
    """With the places that they have in the whole texts."""
    _, documents, starts, _, languages = zip(*pieces, strict=True)
    piece = sentences.info["document"].to_numpy()
    shifts = np.array(starts)[piece]
    of_words, span = np.repeat(shifts, sentences.lengths), ("start_char", "end_char")
    moved = sentences.with_words(**{n: sentences.words[n].to_numpy() + of_words for n in span})
    return moved.with_info(
        **{name: sentences.info[name].to_numpy() + shifts for name in span},
        document=np.array(documents)[piece],
        language=pa.array(languages, pa.string()).take(piece),
    )


def _numbered(batches: Iterable[Batch], documents: int) -> Iterator[Batch]:
    firsts = np.ones(documents, np.int64)
    for batch in batches:
        counts = sum(np.bincount(s.info["document"], minlength=documents) for s in batch.values())
        numbers = ranges(firsts, np.asarray(counts))
        ranks = ranks_of(batch, "start_char")
        yield {key: own.with_info(sentence=numbers[ranks[key]]) for key, own in batch.items()}
        firsts += counts


def ranks_of(batch: Batch, column: str = "sentence") -> dict[str, Offsets]:
    """Where each of its sentences stands among all of them."""
    if len(batch) == 1:
        return {key: np.arange(len(own)) for key, own in batch.items()}
    keys = [np.concatenate([own.info[n] for own in batch.values()]) for n in (column, "document")]
    ends = np.cumsum([len(own) for own in batch.values()])
    return dict(zip(batch, np.split(np.lexsort(keys).argsort(), ends[:-1]), strict=True))


def gathered(ranks: Mapping[str, Offsets], values: Iterable[np.ndarray]) -> np.ndarray:
    """Each model's values for its sentences, in the order of the text."""
    return np.concatenate(list(values))[np.concatenate(list(ranks.values())).argsort()]


def in_order(*batches: Batch) -> Sentences:
    """All of their sentences. A column that some model does not give is null there."""
    parts = [own for batch in batches for own in batch.values()]
    if len(parts) == 1:
        return parts[0]

    def joined(parts: list[Mapping[str, pa.Array]], sizes: Iterable[int]) -> dict[str, pa.Array]:
        kinds = {name: column.type for part in parts for name, column in part.items()}
        pairs = list(zip(parts, sizes, strict=True))
        return {
            name: pa.concat_arrays(
                [part.get(name, pa.nulls(size)).cast(plain) for part, size in pairs]
            )
            for name, kind in kinds.items()
            for plain in [kind.value_type if pa.types.is_dictionary(kind) else kind]
        }

    whole = Sentences(
        offsets_of(np.concatenate([part.lengths for part in parts])),
        joined([part.words for part in parts], (part.word_count for part in parts)),
        joined([part.info for part in parts], map(len, parts)),
    )
    return whole.take(np.lexsort([whole.info[name] for name in reversed(PLACE)]))
