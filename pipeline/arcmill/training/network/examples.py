"""Everything that a network trains on, from any number of sources, and an epoch's batches of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from arcmill.arrays import Ids, Offsets, offsets_of
from arcmill.network.batching import cut_into_batches, with_boundaries
from arcmill.network.config import NetworkConfig
from arcmill.network.vocabularies import Output
from arcmill.text.options import TextOptions
from arcmill.training.loop_recipe import LoopRecipe
from arcmill.trees.columns import distinct_rows
from arcmill.trees.sentences import Sentences

NO_TARGET = -100
# Training sees as much of a word as parsing does by default.
MAX_WORD_CHARS: int = TextOptions.model_fields["max_word_chars"].default
# Sorting by a length this uncertain keeps padding low, and batches different in each epoch.
_LENGTH_NOISE = 0.15


@dataclass(frozen=True)
class Supply:
    """Sentences with label columns for some of the outputs."""

    sentences: Sentences
    # An epoch takes about this many words of it; None for all.
    words_per_epoch: int | None = None


class Examples:
    def __init__(
        self, sources: Sequence[Supply], outputs: Sequence[Output], config: NetworkConfig
    ) -> None:
        inputs = ["form", config.tags.column] if config.tags else ["form"]
        columns = {*inputs, *(column for output in outputs for column in output.columns)}
        parts = [source.sentences for source in sources]
        if config.boundaries:
            parts = [with_boundaries(part, columns & set(part.words))[0] for part in parts]
        self.sentences = Sentences.concat([_inputs(part, inputs) for part in parts])
        self.targets = {
            output.name: np.concatenate([_targets(part, output) for part in parts])
            for output in outputs
        }
        self._firsts = offsets_of(np.array([len(part) for part in parts]))
        self._shares = [
            min((source.words_per_epoch or np.inf) / source.sentences.word_count, 1)
            for source in sources
        ]

    def batches(
        self, recipe: LoopRecipe, seed: int, epoch: int, sizes: Offsets | None = None
    ) -> list[Offsets]:
        """The sentences of each batch. They depend on nothing but the arguments.

        `sizes` stand in for the sentences' lengths.
        """
        random = np.random.default_rng([seed, epoch])
        chosen = np.concatenate([self._draw(i, seed, epoch) for i in range(len(self._shares))])
        if size := recipe.batch_sentences:
            return np.split(random.permutation(chosen), range(size, len(chosen), size))
        lengths = self.sentences.lengths if sizes is None else sizes
        noisy = lengths[chosen] * (1 + _LENGTH_NOISE * random.random(len(chosen)))
        batches = cut_into_batches(chosen[np.argsort(-noisy)], lengths, recipe.batch_words)
        return [batches[index] for index in random.permutation(len(batches))]

    def _draw(self, source: int, seed: int, epoch: int) -> Offsets:
        """Epochs go round a source, so that all of it is seen before any of it comes again."""
        first, end = self._firsts[source : source + 2]
        order = first + np.random.default_rng([seed, source]).permutation(end - first)
        count = max(round(len(order) * self._shares[source]), 1)
        drawn: Offsets = order.take(np.arange(epoch * count, (epoch + 1) * count), mode="wrap")
        return drawn


def _inputs(sentences: Sentences, columns: Sequence[str]) -> Sentences:
    absent = pa.nulls(sentences.word_count)
    words = {name: sentences.words.get(name, absent).cast(pa.large_string()) for name in columns}
    return Sentences(sentences.offsets, words)


def _targets(sentences: Sentences, output: Output) -> Ids:
    if not set(output.columns) <= set(sentences.words):
        return np.full(sentences.word_count, NO_TARGET, np.int32)
    rows, row_of_word = distinct_rows([sentences.words[column] for column in output.columns])
    number_of = {label: number for number, label in enumerate(output.labels)}
    labels = zip(*(column.to_pylist() for column in rows), strict=True)
    return np.array([number_of.get(label, NO_TARGET) for label in labels], np.int32)[row_of_word]
