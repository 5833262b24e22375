"""A loaded model: text in, trees out. Each part loads on first use."""

from collections.abc import Iterator
from functools import cached_property

import pyarrow as pa

from arcmill.encodings.codec import Codec
from arcmill.languages.grammar import grammar_of
from arcmill.models.folder import Decoding
from arcmill.models.labeling import Predictor, decode_labels
from arcmill.models.locate import locate_model
from arcmill.models.options import ParserOptions
from arcmill.models.routes import check_folder
from arcmill.models.weights import load_inference
from arcmill.network.gpus import for_prediction, pick_device
from arcmill.text.options import Newlines
from arcmill.text.pipeline import TextPipeline
from arcmill.trees.graphs import with_deps
from arcmill.trees.sentences import Sentences


class LoadedModel:
    """`decoding` overrides the model's own."""

    def __init__(self, options: ParserOptions, *, decoding: Decoding | None = None) -> None:
        self.options = options
        self.folder = locate_model(options.model)
        self.config = check_folder(self.folder, options)
        self.model_id = self.config.id
        self._decoding = decoding or self.config.decoding
        self._grammar, self._rules = grammar_of(self.config.language), self.config.text.rules
        segments = self._grammar.segments if "segmenter" in self._rules else None
        self._text = TextPipeline(self.folder, self.config.text, options, segments)

    def parse(self, texts: pa.Array) -> Sentences:
        return self.decode(self.predict(self.segment(texts)))

    def segment(self, texts: pa.Array, newlines: Newlines | None = None) -> Sentences:
        """Each document's sentences and words, tagged if UDPipe is the tagger."""
        return self._text.segment(texts, newlines)

    def segment_in_parts(
        self, texts: pa.Array, newlines: Newlines | None, part_words: int
    ) -> Iterator[Sentences]:
        return self._text.segment_in_parts(texts, newlines, part_words)

    def adopt(self, sentences: Sentences) -> Sentences:
        """What `segment` does, for words that are already split."""
        return self._text.adopt(sentences)

    def predict(self, sentences: Sentences) -> Sentences:
        """Add each word's labels and `confidence`, and whichever tag columns are absent."""
        return self._predictor(sentences)

    def decode(self, sentences: Sentences) -> Sentences:
        """Turn the labels into `head`, `deprel` and `repaired`, and any `tree` and `deps`."""
        trees = decode_labels(
            sentences, self._codec, constituency=self.config.constituency, graph=self.config.graph
        )
        return self.with_graphs(trees) if self.options.enhanced else trees

    def with_graphs(self, trees: Sentences) -> Sentences:
        """With `deps`: the model's own if it learned graphs, or else those of the rules."""
        from arcmill.trees.enhancing.rules import enhance

        if "deps" in trees.words:
            return trees
        return with_deps(trees, enhance(trees, self.config.language))

    @cached_property
    def device(self) -> str:
        """`cpu` or `cuda`: where `predict` runs."""
        return pick_device(for_prediction(self.options.device, self.config.network))

    @cached_property
    def _codec(self) -> Codec:
        return Codec(self.config.encoding)

    @cached_property
    def _predictor(self) -> Predictor:
        most, precision = self.options.max_word_chars, self.options.precision
        inference = load_inference(self.config.network, self.folder, self.device, most, precision)
        graph, rules = self.config.graph, self._grammar.lemmas if "lemmas" in self._rules else ()
        entities = "values" in self._rules, self._grammar.names.get("pronouns", ())
        return Predictor(
            inference, self._codec, self._decoding, self.folder, graph, rules, *entities
        )
