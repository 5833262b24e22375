"""Raw text to sentences of words, with UDPipe's tags when they are asked for."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from arcmill.text.config import TextConfig, udpipe_location
from arcmill.text.documents.cleaning import clean_forms
from arcmill.text.documents.cuts import Segmenter
from arcmill.text.documents.segmenting import limit_sentences, segment_documents, segment_in_parts
from arcmill.text.options import Newlines, TextOptions
from arcmill.trees.sentences import Sentences

if TYPE_CHECKING:
    from arcmill.languages.grammar import SegmentRules
    from arcmill.text.learned.rules import Rules
    from arcmill.text.udpipe import UDPipeTagger


class TextPipeline:
    """The text side of the model in `folder`. Each part loads on first use, and runs on the CPU.

    The `rules` of a language correct its network segmenter.
    """

    def __init__(
        self,
        folder: Path,
        config: TextConfig,
        options: TextOptions,
        rules: "SegmentRules | None" = None,
    ) -> None:
        self._folder, self._rules = folder, rules
        self._engines = config.overridden(options)
        self._options = options

    def segment(self, texts: pa.Array, newlines: Newlines | None = None) -> Sentences:
        """Find the sentences and words of each document. `newlines` stands in for the options'."""
        return self._finish(
            segment_documents(texts, self._segmenter, newlines or self._options.newlines)
        )

    def segment_in_parts(
        self, texts: pa.Array, newlines: Newlines | None, part_words: int
    ) -> Iterator[Sentences]:
        """`segment`, in memory that does not grow with a document's words."""
        newlines = newlines or self._options.newlines
        return map(self._finish, segment_in_parts(texts, self._segmenter, newlines, part_words))

    def adopt(self, sentences: Sentences) -> Sentences:
        """Treat words that are already split as `segment` treats its own."""
        cleaned = {"form": clean_forms(sentences.words["form"])}
        if "token" in sentences.words:
            cleaned["token"] = clean_forms(sentences.words["token"].cast(pa.string())).cast(
                pa.string()
            )
        return self._finish(sentences.with_words(**cleaned))

    def _finish(self, sentences: Sentences) -> Sentences:
        sentences = limit_sentences(sentences, self._options.max_sentence_words)
        return self._tagger.tag(sentences) if self._engines.tagger == "udpipe" else sentences

    @cached_property
    def _segmenter(self) -> Segmenter:
        if self._engines.segmenter == "network":
            from arcmill.text.learned.segmenter import NetworkSegmenter

            return NetworkSegmenter.load(self._folder, self._options.precision, self._corrections())
        from arcmill.text.udpipe import UDPipeSegmenter

        return UDPipeSegmenter(udpipe_location(self._folder, self._options))

    def _corrections(self) -> "Rules | None":
        if not self._rules:
            return None
        from arcmill.encodings.word_list import WordList
        from arcmill.text.learned.rules import Rules

        return Rules(self._rules, WordList.load(self._folder) if self._rules.hosts else None)

    @cached_property
    def _tagger(self) -> "UDPipeTagger":
        from arcmill.text.udpipe import UDPipeTagger

        location = udpipe_location(self._folder, self._options)
        return UDPipeTagger(location, self._options.max_word_chars)
