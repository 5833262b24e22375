"""The parser's training data: treebanks, auxiliary tasks, entities and distilled trees.

`gather_datasets` collects them as datasets. `Examples` joins those, and draws each epoch's batches.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from arcmill.arrays import Ids, Offsets, Scores, offsets_of
from arcmill.encodings.lemmas import build_lexicon
from arcmill.network.batching import cut_into_batches, with_boundaries
from arcmill.network.config import NetworkConfig
from arcmill.network.vocabularies import Output
from arcmill.text.options import TextOptions
from arcmill.training.auxiliary import load_auxiliary
from arcmill.training.data import Data, rename_entities, with_gold_entities
from arcmill.training.parser.distillation import (
    EntityTeacher,
    Probabilities,
    label_probabilities,
    recased,
    teacher_trees,
    unpunctuated,
)
from arcmill.training.recipe import LoopRecipe, Recipe
from arcmill.training.targets import choose_outputs, count_labels, entity_outputs, label_words
from arcmill.training.tracking import TrainingProgress
from arcmill.trees.columns import distinct_rows
from arcmill.trees.sentences import Sentences

NO_TARGET = -100
# Training truncates words to the same length as parsing does by default.
MAX_WORD_CHARS: int = TextOptions.model_fields["max_word_chars"].default
# Sorting by length with this much noise keeps padding low, and varies the batches by epoch.
_LENGTH_NOISE = 0.15
# Where a word has a teacher's probabilities, they are this share of its target.
_SOFTNESS = 0.5


@dataclass(frozen=True)
class Dataset:
    """Sentences with label columns for some of the outputs."""

    sentences: Sentences
    # About how many of its words an epoch takes. None takes all.
    words_per_epoch: int | None = None
    # By output.
    probabilities: Mapping[str, Probabilities] = field(default_factory=dict)


class Examples:
    def __init__(
        self, sources: Sequence[Dataset], outputs: Sequence[Output], config: NetworkConfig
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
        first_rows = self.sentences.offsets[self._firsts]
        self._soft = {
            output.name: (first, source.probabilities[output.name].of(output.labels))
            for source, first in zip(sources, first_rows, strict=False)
            for output in outputs
            if output.name in source.probabilities
        }
        self._shares = [
            min((source.words_per_epoch or np.inf) / source.sentences.word_count, 1)
            for source in sources
        ]

    def soft_targets(self, output: str, rows: Offsets) -> Scores | None:
        """[rows, labels] probabilities to learn, if a dataset has any for this output."""
        if output not in self._soft:
            return None
        (first, probabilities), targets = self._soft[output], self.targets[output][rows]
        soft: Scores = (targets[:, None] == np.arange(probabilities.shape[1])).astype(np.float32)
        own = np.flatnonzero((rows >= first) & (rows < first + len(probabilities)))
        soft[own] += _SOFTNESS * (probabilities[rows[own] - first] - soft[own])
        return soft

    def batches(
        self, recipe: LoopRecipe, seed: int, epoch: int, sizes: Offsets | None = None
    ) -> list[Offsets]:
        """The sentence indices of each batch, fixed by `seed` and `epoch`.

        Batches are cut by `sizes` if given, and otherwise by the sentences' lengths.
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
        """Epochs cycle through a dataset, so no sentence repeats before all have been seen."""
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


def gather_datasets(
    recipe: Recipe,
    data: Data,
    train: Sentences | None,
    checkpoints: Path,
    progress: TrainingProgress,
) -> tuple[list[Dataset], list[Output], dict[str, list[str]]]:
    """The datasets, outputs and lemma lexicon. `train` has the tags that the network reads."""
    teacher = EntityTeacher(recipe.entities, recipe.training, checkpoints, progress)
    tagged = data.entities["train"].sentences if "train" in data.entities else None
    distilled = _distilled(recipe, teacher, checkpoints)
    datasets, outputs, scripts = [], [], Counter[tuple[str | None, ...]]()
    if train is not None:
        if tagged is not None:
            train, tagged = with_gold_entities(train, tagged)
        train = teacher.tag(train)
        labelled, auxiliary = label_words(train, recipe), None
        if recipe.auxiliary:
            auxiliary = load_auxiliary(recipe.auxiliary, data.splits["train"])
            if recipe.auxiliary.parallel:
                columns = recipe.auxiliary.tasks.values()
                labelled = labelled.with_words(**{name: auxiliary.words[name] for name in columns})
        datasets.append(Dataset(labelled, recipe.mixture.words_per_epoch))
        for each, (trees, _) in zip(recipe.mixture.treebanks, data.mixed, strict=True):
            sentences = label_words(trees, recipe).without_words(*each.without)
            datasets.append(Dataset(sentences, each.words_per_epoch))
        treebanks = [dataset.sentences for dataset in datasets]
        if auxiliary is not None and recipe.auxiliary and not recipe.auxiliary.parallel:
            datasets.append(Dataset(auxiliary))
        floor = recipe.distillation.new_labels_from if recipe.distillation else None
        more = treebanks[1:] + [_without_rare(each.sentences, floor) for each in distilled if floor]
        outputs = choose_outputs(labelled, auxiliary, recipe, more)
        # With a word list, the other treebanks' lemmas are stored there, in far less space.
        scripts = count_labels(treebanks[:1] if recipe.lexicon else treebanks, ("form", "lemma"))
    datasets += distilled
    if tagged is not None and len(tagged):
        datasets.append(Dataset(tagged.select(("form", "entity"))))
    outputs += entity_outputs((dataset.sentences for dataset in datasets), recipe)
    return datasets, outputs, build_lexicon(scripts)


def _distilled(recipe: Recipe, entities: EntityTeacher, checkpoints: Path) -> list[Dataset]:
    if not (settings := recipe.distillation):
        return []
    trees = rename_entities(teacher_trees(settings, checkpoints), recipe.entities.labels)
    trees = entities.tag(trees, recipe.entities.teacher_words)
    random = np.random.default_rng(recipe.seed)
    trees, model = unpunctuated(trees, settings.unpunctuated, random), settings.probabilities_from
    probabilities = label_probabilities(model, trees, recipe.encoding) if model else {}
    trees = recased(trees, settings.recased, random)
    return [Dataset(label_words(trees, recipe), settings.words_per_epoch, probabilities)]


def _without_rare(labelled: Sentences, floor: int) -> Sentences:
    """Only the columns that are labels, with null for each value that is rarer than `floor`."""
    columns = {}
    for name in labelled.words.keys() - {"form", "head"}:
        _, which = distinct_rows([labelled.words[name]])
        rare = np.bincount(which)[which] < floor
        columns[name] = labelled.words[name].take(pa.array(np.arange(len(rare)), mask=rare))
    return Sentences(labelled.offsets, columns)
