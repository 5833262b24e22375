"""Gathers all that a network learns from, and the outputs and lemma lexicon that go with it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from arcmill.encodings.lemmas import build_lexicon
from arcmill.errors import ArcmillError
from arcmill.network.vocabularies import Output
from arcmill.training.auxiliary.labels import load_auxiliary
from arcmill.training.data import Data
from arcmill.training.entities import renamed, with_gold_entities
from arcmill.training.network.distillation import teacher_trees
from arcmill.training.network.entity_teacher import EntityTeacher
from arcmill.training.network.examples import Supply
from arcmill.training.network.noise import recased, unpunctuated
from arcmill.training.progress import TrainingProgress
from arcmill.training.recipe import Recipe
from arcmill.training.targets import choose_outputs, count_labels, entity_outputs, label_words
from arcmill.trees.columns import distinct_rows
from arcmill.trees.files import read_text
from arcmill.trees.graphs.reading import parse_gold
from arcmill.trees.sentences import Sentences


@dataclass(frozen=True)
class Gathered:
    supplies: list[Supply]
    outputs: list[Output]
    lexicon: dict[str, list[str]]


def gather(
    recipe: Recipe,
    data: Data,
    train: Sentences | None,
    checkpoints: Path,
    progress: TrainingProgress,
) -> Gathered:
    """`train` is the training treebank, if there is one, with the tags that the network reads."""
    teacher = EntityTeacher(recipe.entities, recipe.training, checkpoints, progress)
    tagged = data.entities["train"].sentences if "train" in data.entities else None
    taught = _taught(recipe, teacher, checkpoints)
    supplies, outputs, scripts = [], [], Counter[tuple[str | None, ...]]()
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
        supplies += [Supply(labelled, recipe.mixture.words_per_epoch), *_mixed_in(recipe)]
        treebanks = [supply.sentences for supply in supplies]
        if auxiliary is not None and recipe.auxiliary and not recipe.auxiliary.parallel:
            supplies.append(Supply(auxiliary))
        floor = recipe.distillation.new_labels_from if recipe.distillation else None
        more = treebanks[1:] + [_without_rare(each.sentences, floor) for each in taught if floor]
        outputs = choose_outputs(labelled, auxiliary, recipe, more)
        # A word list has the other treebanks' lemmas, in far less room.
        scripts = count_labels(treebanks[:1] if recipe.lexicon else treebanks, ("form", "lemma"))
    supplies += taught
    if tagged is not None and len(tagged):
        supplies.append(
            Supply(Sentences(tagged.offsets, {n: tagged.words[n] for n in ("form", "entity")}))
        )
    outputs += entity_outputs((supply.sentences for supply in supplies), recipe)
    return Gathered(supplies, outputs, build_lexicon(scripts))


def _taught(recipe: Recipe, entities: EntityTeacher, checkpoints: Path) -> list[Supply]:
    if not (teaching := recipe.distillation):
        return []
    trees = renamed(teacher_trees(teaching, checkpoints), recipe.entities.labels)
    trees = entities.tag(trees, recipe.entities.teacher_words)
    random = np.random.default_rng(recipe.seed)
    trees = recased(unpunctuated(trees, teaching.unpunctuated, random), teaching.recased, random)
    return [Supply(label_words(trees, recipe), teaching.words_per_epoch)]


def _without_rare(labelled: Sentences, floor: int) -> Sentences:
    """Only the columns that are labels, with null for each value that is rarer than `floor`."""
    columns = {}
    for name in labelled.words.keys() - {"form", "head"}:
        _, which = distinct_rows([labelled.words[name]])
        rare = np.bincount(which)[which] < floor
        columns[name] = labelled.words[name].take(pa.array(np.arange(len(rare)), mask=rare))
    return Sentences(labelled.offsets, columns)


def _mixed_in(recipe: Recipe) -> Iterator[Supply]:
    for treebank in recipe.mixture.treebanks:
        trees = parse_gold(read_text(treebank.file), treebank.file).sentences
        if not len(trees):
            raise ArcmillError(f"{treebank.file} holds no sentences")
        labelled = label_words(trees, recipe).without_words(*treebank.without)
        yield Supply(labelled, treebank.words_per_epoch)
