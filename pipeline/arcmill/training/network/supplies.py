"""Gathers all that a network learns from, and the outputs and lemma lexicon that go with it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from arcmill.encodings.lemmas import build_lexicon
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
from arcmill.training.targets import choose_outputs, entity_outputs, label_words
from arcmill.trees.columns import count_rows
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
        supplies.append(Supply(labelled))
        if auxiliary is not None and recipe.auxiliary and not recipe.auxiliary.parallel:
            supplies.append(Supply(auxiliary))
        outputs = choose_outputs(labelled, auxiliary, recipe)
        if "lemma" in labelled.words:
            scripts = count_rows([labelled.words["form"], labelled.words["lemma"]])
    if teaching := recipe.distillation:
        taught = teacher.tag(
            renamed(teacher_trees(teaching, checkpoints), recipe.entities.labels),
            recipe.entities.teacher_words,
        )
        random = np.random.default_rng(recipe.seed)
        taught = recased(
            unpunctuated(taught, teaching.unpunctuated, random), teaching.recased, random
        )
        supplies.append(Supply(label_words(taught, recipe), teaching.words_per_epoch))
    if tagged is not None and len(tagged):
        supplies.append(
            Supply(Sentences(tagged.offsets, {n: tagged.words[n] for n in ("form", "entity")}))
        )
    outputs += entity_outputs((supply.sentences for supply in supplies), recipe)
    return Gathered(supplies, outputs, build_lexicon(scripts))
