"""A parser for text held in memory."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, overload

import numpy as np
import pyarrow as pa

from arcmill.api.document import Document, ModelOutput
from arcmill.api.routing import OneModel, Router, warn_of
from arcmill.api.tables import Parsed, ParsedTables, documents_of, library_of
from arcmill.arrays import offsets_of
from arcmill.errors import ArcmillError, UsageError
from arcmill.inputs.fields import well_formed
from arcmill.models.locate import pinned
from arcmill.models.options import AUTO, Device, ParserOptions
from arcmill.models.passages import UNPARSED, Batch, find_passages, segment_passages, whole_texts
from arcmill.text.options import Engine, Newlines, Precision
from arcmill.trees.sentences import Sentences

# Batches double in size, so the first result comes at once and the rest come at full speed.
_FIRST_BATCH_CHARS, _BATCH_CHARS = 2_000, 256_000
# What an item counts for besides its text, or an endless run of empty ones would fill no batch.
_ITEM_CHARS = 20


def load(
    model: str | os.PathLike[str] | None = None,
    *,
    device: Device = "auto",
    precision: Precision | None = None,
    segmenter: Engine | None = None,
    tagger: Engine | None = None,
    udpipe: str | os.PathLike[str] | None = None,
    newlines: Newlines | None = None,
    max_sentence_words: int | None = None,
    enhanced: bool = False,
    model_for: Mapping[str, str | os.PathLike[str]] | None = None,
    fallback_language: str | None = None,
) -> "Parser":
    """The parser of a shipped model's name, a folder, a URL, `models:/NAME@ALIAS` or `auto`.

    The options are those of `arcmill parse`. The default is `auto`, or with UDPipe `en`.
    """
    if model is None and not udpipe and "udpipe" not in (segmenter, tagger):
        model = AUTO
    given = {
        "model": None if model is None else os.fspath(model),
        "device": device,
        "precision": precision,
        "segmenter": segmenter,
        "tagger": tagger,
        "udpipe": udpipe and os.fspath(udpipe),
        "newlines": newlines,
        "max_sentence_words": max_sentence_words,
        "enhanced": enhanced,
        "model_for": model_for and {code: os.fspath(own) for code, own in model_for.items()},
        "fallback_language": fallback_language,
    }
    values = {name: value for name, value in given.items() if value is not None}
    return _parser(pinned(ParserOptions.checked(values, "load")))


def _parser(options: ParserOptions) -> "Parser":
    return Parser(Router(options) if options.by_language else OneModel(options))


class Parser:
    """Made by `load`. Calling it is the same as calling `parse`."""

    def __init__(self, stages: OneModel | Router) -> None:
        self._stages = stages
        # Its caches and buffers serve one batch at a time.
        self._turn = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels as the name of its model, which each process loads once."""
        return _reloaded, (self._stages.options, self.model)

    @property
    def model(self) -> str:
        """The model's name and content hash, as in the `model` column of `documents`.

        Under `auto` it stands for all the models, and each document names its own.
        """
        return self._stages.model_id

    def __repr__(self) -> str:
        return f"<arcmill.Parser {self.model}>"

    @overload
    def parse(self, source: str) -> Document: ...
    @overload
    def parse(self, source: Sequence[Any] | Iterator[Any]) -> Iterator[Document]: ...
    @overload
    def parse(
        self, source: Any, *, text: str | None = None, id: str | None = None
    ) -> ParsedTables: ...
    def parse(
        self, source: Any, *, text: str | None = None, id: str | None = None
    ) -> Document | Iterator[Document]:
        """The document of one text, or lazily a document for each item of an iterable.

        An item is raw text, or a list of words that make one sentence. A column or a frame of
        pandas, Polars, Arrow or Hugging Face gives `ParsedTables`. `text` and `id` name columns.
        """
        _check_source(source)
        if library_of(source) and not isinstance(source, str):
            return ParsedTables(source, text, id, self._batches)
        if text or id:
            raise UsageError("text= and id= name columns of a frame, and this is none")
        if isinstance(source, str):
            return next(documents_of(self._batches([source])))
        return documents_of(self._batches(source))

    __call__ = parse

    def _batches(
        self, items: Iterable[str | Sequence[str]], *, at_once: bool = False
    ) -> Iterator[Parsed]:
        for batch in _batches(items, _BATCH_CHARS if at_once else _FIRST_BATCH_CHARS):
            for is_raw, run in groupby(batch, lambda item: item[1] is None):
                texts, words = map(list, zip(*run, strict=True))
                with self._turn:
                    parts = list(self._parse(texts, None if is_raw else words))
                yield Parsed(texts, parts, self._stages.expected)

    def _parse(self, texts: list[str], words: list[list[str]] | None) -> Iterator[ModelOutput]:
        stages = self._stages
        for own, places in stages.shares(texts):
            model = stages.model_for(own.main)
            if words is None:
                newlines = stages.options.newlines
                passages = find_passages(own, newlines, stages.expected) if stages.routes else {}
                found = segment_passages(own, passages, stages.routes, stages.model_for, newlines)
            else:
                spaced = _spaced(own.texts.to_pylist(), [words[place] for place in places])
                found = whole_texts(own, [model.adopt(spaced)])
            batches = list(map(partial(self._trees, np.array(places)), found))
            yield ModelOutput(model.model_id, model.config.language, places, batches)

    def _trees(self, places: np.ndarray, batch: Batch) -> Batch:
        parsed = {}
        for key, own in batch.items():
            if key == UNPARSED:
                for language in own.info["language"].unique().to_pylist():
                    warn_of(language, "paragraphs")
            else:
                model = self._stages.model_for(key)
                own = model.decode(model.predict(own))
            parsed[key] = own.with_info(document=places[own.info["document"].to_numpy()])
        return parsed


@lru_cache(maxsize=4)
def _reloaded(options: ParserOptions, model: str) -> Parser:
    parser = _parser(options)
    if parser.model != model:
        raise ArcmillError(f"{options.model} is {parser.model} here, and was {model} when pickled")
    return parser


def _check_source(source: Any) -> None:
    """Items are read lazily, so what cannot hold any must be refused here."""
    kind = "None" if source is None else type(source).__name__
    problem = f"a parser takes a string, an iterable of them or a frame, not {kind}"
    if isinstance(source, bytes | bytearray | memoryview):
        raise TypeError(f"{problem}: decode it")
    if isinstance(source, Mapping) and not library_of(source):
        raise TypeError(f"{problem}: pass the field that holds the text, or its values()")
    if not isinstance(source, Iterable) and not hasattr(source, "__getitem__"):
        raise TypeError(problem)
    # The scalars of numpy, such as a missing value, can be indexed.
    if getattr(source, "shape", None) == () and not isinstance(source, str):
        raise TypeError(problem)


# Its text, and its words if it came as words.
_Item = tuple[str, list[str] | None]


def _batches(items: Iterable[str | Sequence[str]], room: int) -> Iterator[list[_Item]]:
    batch: list[_Item] = []
    size = 0
    for position, item in enumerate(items, 1):
        batch.append(_checked(item, position))
        size += len(batch[-1][0]) + _ITEM_CHARS
        if size >= room:
            yield batch
            batch, size, room = [], 0, min(2 * room, _BATCH_CHARS)
    yield batch


def _checked(item: object, position: int) -> _Item:
    if isinstance(item, str):
        return well_formed(item), None
    if not isinstance(item, list | tuple | np.ndarray) or not all(isinstance(w, str) for w in item):
        raise TypeError(f"item {position} is neither a string nor a list of strings: {item!r:.80}")
    words = list(map(well_formed, item))
    if not all(words):
        raise ValueError(f"item {position} has an empty word")
    return " ".join(words), words


def _spaced(texts: list[str], words: list[list[str]]) -> Sentences:
    """A sentence for each list that has words, placed in the text that joins them by spaces."""
    kept = np.flatnonzero([len(sentence) for sentence in words])
    sentences = Sentences.from_lists(form=[words[index] for index in kept])
    sizes = np.array([len(word) for sentence in words for word in sentence], np.int64)
    starts = offsets_of(sizes + 1)[:-1]
    starts -= np.repeat(starts[sentences.offsets[:-1]], sentences.lengths)
    ends = starts + sizes
    return sentences.with_words(start_char=starts, end_char=ends).with_info(
        document=kept,
        start_char=np.zeros_like(kept),
        end_char=ends[sentences.offsets[1:] - 1],
        text=pa.array([texts[index] for index in kept], pa.string()),
    )
